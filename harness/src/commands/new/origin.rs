//! Where `cargo install --git` got this program, so that a workflow can install the same one.

use std::{env, fs};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub git: String,
    pub commit: String,
}

impl Origin {
    pub fn of_this_program() -> Option<Self> {
        let program = env::current_exe().ok()?;
        let root = program.parent()?.parent()?;
        Self::among(&fs::read_to_string(root.join(".crates.toml")).ok()?)
    }

    /// cargo lists each package as `NAME VERSION (git+URL?BRANCH#COMMIT)`.
    fn among(installed: &str) -> Option<Self> {
        let installed: toml::Table = installed.parse().ok()?;
        let mut packages = installed.get("v1")?.as_table()?.keys();
        let ours = concat!("nicbench ", env!("CARGO_PKG_VERSION"), " (git+");
        let source = packages.find_map(|package| package.strip_prefix(ours))?;
        let (url, commit) = source.strip_suffix(')')?.rsplit_once('#')?;
        let git = url.split('?').next()?;
        // A runner cannot reach a local path, and a password must not be committed.
        let place = ["https://", "ssh://git@"].map(|scheme| git.strip_prefix(scheme));
        let place = place.into_iter().flatten().next()?;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~/:%".contains(c);
        (place.chars().chain(commit.chars()).all(is_plain)).then(|| Self {
            git: git.into(),
            commit: commit.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::Origin;

    #[rstest]
    #[case(
        "git+https://example.org/n.git#0a1b",
        Some("https://example.org/n.git")
    )]
    #[case("git+https://example.org/n?tag=v1#0a1b", Some("https://example.org/n"))]
    #[case("git+ssh://git@example.org/n#0a1b", Some("ssh://git@example.org/n"))]
    #[case::password("git+https://me:secret@example.org/n#0a1b", None)]
    #[case::local("git+file:///src/n#0a1b", None)]
    #[case::path("path+file:///src/n", None)]
    #[case::expansion("git+https://example.org/$HOME#0a1b", None)]
    fn only_what_a_runner_can_use_is_taken(#[case] source: &str, #[case] git: Option<&str>) {
        let version = env!("CARGO_PKG_VERSION");
        let installed = format!(
            "[v1]\n\"a 1.0.0 (git+https://example.org/a#ff)\" = [\"a\"]\n\
             \"nicbench {version} ({source})\" = [\"nicbench\"]\n"
        );
        let expected = git.map(|git| Origin {
            git: git.into(),
            commit: "0a1b".into(),
        });
        assert_eq!(Origin::among(&installed), expected);
    }
}
