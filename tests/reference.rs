//! `docs/kpi.md` against the kpi crate.

use std::fs;
use std::path::Path;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// These modules serve the macros, and are hidden from the reference.
const HIDDEN: [&str; 2] = ["log", "module"];

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty())
}

/// The names that the files of a folder export, without methods.
fn public_names(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            names.extend(public_names(&path));
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let macros = text.split("#[macro_export]").skip(1);
        names.extend(macros.flat_map(|rest| words(rest).nth(1)).map(String::from));
        if HIDDEN
            .iter()
            .any(|name| path.file_stem() == Some(name.as_ref()))
        {
            continue;
        }
        for item in text.split("\npub ").skip(1) {
            if item.starts_with("use ") {
                let listed = words(item.split(';').next().unwrap());
                let is_type = |word: &&str| word.starts_with(char::is_uppercase);
                names.extend(listed.filter(is_type).map(String::from));
            } else {
                names.extend(words(item).nth(1).map(String::from));
            }
        }
    }
    names
}

#[test]
fn the_map_of_the_kpi_names_each_public_item() {
    let map = fs::read_to_string(Path::new(ROOT).join("docs/kpi.md")).unwrap();
    let mapped = Vec::from_iter(map.split('`').skip(1).step_by(2).flat_map(words));
    let mut names = public_names(&Path::new(ROOT).join("kpi/src"));
    for known in ["kassert", "Callout", "Errno", "try_box"] {
        assert!(names.iter().any(|name| name == known), "{known}");
    }
    names.retain(|name| !mapped.contains(&name.as_str()) && !HIDDEN.contains(&name.as_str()));
    assert_eq!(names, [""; 0]);
}
