//! The folders that a crate's manifest names. cargo cannot be asked while one of them is missing.

use std::fs;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

const DEPENDENCIES: [&str; 3] = ["dependencies", "dev-dependencies", "build-dependencies"];

/// A manifest that cannot be read counts as empty, and is left for cargo to refuse.
fn read(folder: &Path) -> Table {
    let text = fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
    text.parse().unwrap_or_default()
}

/// The top of a crate's workspace, which is its own folder if it has none.
pub fn workspace(folder: &Path) -> &Path {
    let is_top = |top: &&Path| {
        read(top).get("workspace").is_some_and(|workspace| {
            let excluded = workspace.get("exclude").and_then(Value::as_array);
            let mut excluded = excluded.into_iter().flatten().filter_map(Value::as_str);
            !excluded.any(|excluded| folder.starts_with(top.join(excluded)))
        })
    };
    folder.ancestors().find(is_top).unwrap_or(folder)
}

/// The folders of a crate's path dependencies, with those that it inherits from its workspace.
pub fn path_dependencies(folder: &Path) -> Vec<PathBuf> {
    let (own, top) = (Value::Table(read(folder)), workspace(folder));
    let shared = read(top);
    let folder_of = |(name, dependency): (&String, &Value)| {
        let (base, dependency) = match dependency.get("workspace") {
            Some(_) => (
                top,
                shared.get("workspace")?.get("dependencies")?.get(name)?,
            ),
            None => (folder, dependency),
        };
        Some(base.join(dependency.get("path")?.as_str()?))
    };
    let targets = own.get("target").and_then(Value::as_table);
    let sections = targets.into_iter().flat_map(Table::values).chain([&own]);
    let lists = sections.flat_map(|section| DEPENDENCIES.map(|kind| section.get(kind)?.as_table()));
    lists.flatten().flatten().filter_map(folder_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn own_and_inherited_paths_are_found_as_editors_save_them() {
        let top = tempfile::tempdir().unwrap();
        let (top, member) = (top.path(), &top.path().join("member"));
        fs::create_dir(member).unwrap();
        let shared = "[workspace.dependencies]\nkpi.path = 'kit/kpi'\nunused.path = 'unused'";
        fs::write(top.join("Cargo.toml"), shared).unwrap();
        let own = "\u{feff}[lib]\r\npath = 'lib.rs'\r\n[dependencies]\r\nkpi.workspace = true\r\n\
                   log = '1'\r\n[target.'cfg(unix)'.dev-dependencies]\r\nphy = { path = 'phy' }\r\n";
        fs::write(member.join("Cargo.toml"), own).unwrap();
        assert_eq!(workspace(member), top);
        assert_eq!(
            path_dependencies(member),
            [member.join("phy"), top.join("kit/kpi")]
        );

        fs::write(top.join("Cargo.toml"), "workspace.exclude = ['member']").unwrap();
        assert_eq!(workspace(member), member);
    }
}
