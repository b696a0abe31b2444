use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::*;
use crate::scenarios;

/// Folders that hold no check of the product's.
const NOT_THE_PRODUCT: [&str; 3] = ["target", "tests", "explain"];

/// The text of the files with this extension below a folder, less their unit tests.
fn text_below(folder: &Path, extension: &str) -> String {
    let read = |entry: std::io::Result<fs::DirEntry>| {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_string_lossy();
        if name.starts_with('.') || NOT_THE_PRODUCT.contains(&&*name) {
            String::new()
        } else if path.is_dir() {
            text_below(&path, extension)
        } else if path.extension().is_some_and(|it| it == extension) {
            let text = fs::read_to_string(path).unwrap();
            text.split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .into()
        } else {
            String::new()
        }
    };
    fs::read_dir(folder).unwrap().map(read).collect()
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn product() -> String {
    text_below(root(), "rs") + &text_below(&root().join("c/shim"), "c")
}

#[test]
fn each_check_in_the_source_is_explained() {
    let families = BTreeSet::from_iter(CHECKS.keys().filter_map(|it| it.split('/').next()));
    let is_check = |text: &&str| {
        text.split_once('/').is_some_and(|(family, name)| {
            let is_word = |byte: u8| byte.is_ascii_lowercase() || byte == b'-';
            families.contains(family) && !name.is_empty() && name.bytes().all(is_word)
        })
    };
    let source = product();
    let mut unexplained = BTreeSet::from_iter(source.split('"').filter(is_check));
    assert!(unexplained.contains("dma/iommu-fault"));
    // A path in sysfs.
    unexplained.remove("driver/unbind");
    unexplained.retain(|name| !CHECKS.contains_key(*name));
    unexplained.retain(|name| scenarios::all().all(|it| it.name != *name));
    assert_eq!(unexplained, BTreeSet::new());
}

#[test]
fn each_explained_check_is_in_the_source_and_in_the_manual() {
    let (source, manual) = (product(), text_below(&root().join("docs"), "md"));
    let is_missing = |name: &&String| {
        // A leak is named after the kind of thing that was left.
        let literal = format!("\"{}\"", name.trim_start_matches("leak/"));
        let is_coded = source.contains(&literal) || source.contains(&format!("\"{name}\""));
        !is_coded || !manual.contains(&format!("`{name}`"))
    };
    assert_eq!(Vec::from_iter(CHECKS.keys().filter(is_missing)), [""; 0]);
}

#[test]
fn no_part_of_an_entry_is_empty() {
    for (name, Entry { rule, source, fix }) in CHECKS.iter() {
        assert!(
            [rule, source, fix].iter().all(|it| it.trim().len() > 8),
            "{name}"
        );
    }
}

#[test]
fn a_misspelt_name_gets_the_nearest() {
    for typed in ["leak/maloc", "Leaks/Malloc", "malloc"] {
        let error = select(typed).map(drop).unwrap_err();
        assert!(error.contains("did you mean leak/malloc?"), "{error}");
    }
    assert!(
        !select("zzz")
            .map(drop)
            .unwrap_err()
            .contains("did you mean")
    );
}
