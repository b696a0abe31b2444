//! A module's ELF headers and its record, as the harness reads them before any of it runs.

use std::fs;
use std::process::Command;

use crate::input::with_file;

/// The smallest shared object with a record, for each build.
pub fn seeds() -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let [source, module] = ["module.c", "module.so"].map(|name| folder.path().join(name));
    let build = |flavour: abi::Flavour| {
        let (symbol, version) = (abi::MODULE_SYMBOL.to_string_lossy(), abi::VERSION);
        let record = format!(
            "struct {{ char magic[8]; unsigned version, flavour; }} {symbol} = {{ \"nicbench\", {version}, {} }};",
            flavour.0
        );
        fs::write(&source, record).expect("the folder can be written");
        let mut cc = Command::new("cc");
        cc.args([
            "-shared",
            "-nostdlib",
            "-s",
            "-Wl,-z,noseparate-code,-z,norelro",
            "-o",
        ]);
        let status = cc.args([&module, &source]).status();
        assert!(status.expect("cc is installed").success());
        fs::read(&module).expect("cc made it")
    };
    [abi::Flavour::STANDARD, abi::Flavour::DIAG]
        .map(build)
        .into()
}

pub fn run(input: &[u8]) -> bool {
    with_file(input, harness::fuzz::module)
}

#[cfg(test)]
mod tests {
    /// The record's address is among them.
    #[test]
    fn any_word_of_a_module_may_be_huge() {
        let module = super::seeds().remove(0);
        let refused = (0..module.len() / 8).filter(|word| {
            let mut spoilt = module.clone();
            spoilt[8 * word..][..8].copy_from_slice(&(u64::MAX - 3).to_le_bytes());
            !super::run(&spoilt)
        });
        assert!(refused.count() > 4);
    }
}
