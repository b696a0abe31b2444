//! The system's gcc or clang, and the options that make a kernel's C into a module.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use control::Build;

use super::headers::Headers;
use super::kit::Kit;
use super::manifest::Manifest;
use super::{OURS, hash};
use crate::error::{Error, Result};

const CANDIDATES: [&str; 3] = ["cc", "gcc", "clang"];

/// A kernel's dialect, with none of libc: its `malloc` and `pause` would capture the kernel's.
const DIALECT: &str = "-std=gnu11 -ffreestanding -nostdinc -fPIC -fvisibility=hidden -fno-common \
    -fwrapv -fno-strict-aliasing -fno-delete-null-pointer-checks -fno-stack-protector \
    -U_FORTIFY_SOURCE -U__linux__ -U__linux -Ulinux -U__gnu_linux__ -Uunix -D_KERNEL -DKLD_MODULE \
    -Werror=implicit-function-declaration -Werror=implicit-int -Wno-pointer-sign \
    -Wno-address-of-packed-member -Wno-error=incompatible-pointer-types -Wno-error=int-conversion";

/// Findings need every caller's frame, and line tables.
const FRAMES: &str =
    "-g -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls";

const STANDARD: &str = "-O2";
/// As io-sock's makefile has it.
const DIAG: &str = "-O1 -DINVARIANTS -DINVARIANT_SUPPORT -DKTR";

/// One compiler's words for the same wishes.
struct Dialect {
    always: &'static str,
    /// Like calls in two branches must stay two, each with its line.
    diag: &'static str,
    /// Each access calls the shim, which consults the stack's shadow of memory.
    checks: &'static str,
    shadow_offset: &'static str,
}

const GCC: Dialect = Dialect {
    always: "-fno-shrink-wrap -fno-ipa-icf -fno-reorder-blocks-and-partition -ftrack-macro-expansion=0 \
        -fno-isolate-erroneous-paths-dereference -fno-var-tracking-assignments",
    diag: "-fno-crossjumping -fno-tree-tail-merge",
    checks: "-fsanitize=kernel-address,bounds --param=asan-stack=1 --param=asan-globals=1 \
        --param=asan-instrumentation-with-call-threshold=0",
    shadow_offset: "-fasan-shadow-offset=",
};

const CLANG: Dialect = Dialect {
    always: "-ferror-limit=0 -fno-spell-checking -Wno-unused-command-line-argument",
    diag: "-mllvm -enable-tail-merge=false -mllvm -simplifycfg-hoist-common=false \
        -mllvm -simplifycfg-sink-common=false",
    checks: "-fsanitize=kernel-address,array-bounds -mllvm -asan-stack=1 -mllvm -asan-globals=1 \
        -mllvm -asan-instrumentation-with-call-threshold=0 -mllvm -asan-instrument-dynamic-allocas=0",
    shadow_offset: "-mllvm -asan-mapping-offset=",
};

/// The shim's files that the checks call, and so cannot have.
const UNCHECKED: &str = "unchecked";

pub const LINK: &str = "-shared -nostdlib -Wl,-Bsymbolic,-z,defs,-z,noexecstack,-u,nicbench_module";

pub struct Compiler {
    /// Its command, as in `ccache gcc`.
    pub words: Vec<String>,
    /// Stands for its release and its options, whatever it is called.
    pub identity: u64,
    dialect: &'static Dialect,
}

impl Compiler {
    /// `$CC`, or else the first that is installed.
    pub fn find() -> Result<Self> {
        match env::var("CC").ok().filter(|it| !it.trim().is_empty()) {
            Some(named) => Self::ask(shlex::split(&named).unwrap_or_default())
                .map_err(|why| Error::Usage(format!("CC={named} {why}; name gcc or clang"))),
            None => CANDIDATES
                .iter()
                .find_map(|&name| Self::ask(vec![name.into()]).ok())
                .ok_or_else(|| {
                    Error::Lab(
                        "a C driver needs gcc or clang; install one, or name it in CC".into(),
                    )
                }),
        }
    }

    fn ask(words: Vec<String>) -> std::result::Result<Self, String> {
        let mut compiler = Self {
            words,
            identity: 0,
            dialect: &GCC,
        };
        let macros = compiler.command().args(["-dM", "-E", "-xc", "-"]).output();
        let macros = macros.map_err(|cause| format!("cannot be run: {cause}"))?;
        let macros = String::from_utf8_lossy(&macros.stdout);
        compiler.identity = hash((&macros, compiler.words.get(1..)));
        let has = |name| macros.contains(&format!("#define {name} "));
        if !["__GNUC__", "__x86_64__", "__ELF__"].into_iter().all(has) {
            return Err("is no C compiler for Linux on x86-64".into());
        }
        compiler.dialect = if has("__clang__") { &CLANG } else { &GCC };
        Ok(compiler)
    }

    /// Its messages are in English, since they are read for missing names.
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.words.first().map_or("", String::as_str));
        command.args(self.words.iter().skip(1));
        command.env("LC_ALL", "C").stdin(Stdio::null());
        // These would let libc's headers in.
        command.env_remove("CPATH").env_remove("C_INCLUDE_PATH");
        command
    }

    /// Whether an option is one that the other compiler would not know.
    pub fn is_own_option(&self, word: &str) -> bool {
        let own = self.dialect;
        let lists = [own.always, own.diag, own.checks, own.shadow_offset];
        let mut options = lists.into_iter().flat_map(str::split_whitespace);
        options.any(|it| it == word || it.ends_with('=') && word.starts_with(it))
    }

    fn flags(&self, build: Build, is_checked: bool, freebsd: u32, kit: &Kit) -> Vec<String> {
        let own = self.dialect;
        let shadow = format!("{}{:#x}", own.shadow_offset, abi::kern::SHADOW_OFFSET);
        let release = if freebsd == 13 { 1_305_000 } else { 1_402_000 };
        let system = format!("-D__FreeBSD__={freebsd} -D__FreeBSD_version={release}");
        let mut lists = vec![DIALECT, FRAMES, own.always, &system];
        match build {
            Build::Standard => lists.push(STANDARD),
            Build::Diag if is_checked => lists.extend([DIAG, own.diag, own.checks, &shadow]),
            Build::Diag => lists.extend([DIAG, own.diag]),
        }
        let words = lists.into_iter().flat_map(str::split_whitespace);
        let mut flags = Vec::from_iter(words.map(String::from));
        flags.extend([&kit.carried, &kit.top].map(|it| as_ours(it)));
        flags
    }

    pub fn shim_flags(&self, build: Build, source: &Path, freebsd: u32, kit: &Kit) -> Vec<String> {
        let name = source.file_name().unwrap_or_default().to_string_lossy();
        let mut flags = self.flags(build, !name.starts_with(UNCHECKED), freebsd, kit);
        flags.extend(kit_includes(kit));
        // Nobody looks at its variables, and it builds faster without them.
        flags.extend([include(&kit.top.join("shim")), "-g1".into()]);
        flags
    }

    pub fn driver_flags(
        &self,
        build: Build,
        manifest: &Manifest,
        kit: &Kit,
        headers: &Headers<'_>,
    ) -> Vec<String> {
        let mut flags = self.flags(build, true, manifest.freebsd, kit);
        flags.push(as_ours(&headers.folder));
        flags.extend(manifest.include.iter().map(|it| include(it)));
        flags.extend(kit_includes(kit));
        flags.push(include(&headers.folder));
        flags.extend(manifest.defines.iter().map(|it| format!("-D{it}")));
        flags.extend(manifest.cflags.iter().cloned());
        flags
    }
}

fn include(folder: &Path) -> String {
    format!("-I{}", folder.display())
}

fn kit_includes(kit: &Kit) -> Vec<String> {
    let mut flags = Vec::from([&kit.top, &kit.carried].map(|it| include(&it.join("include"))));
    flags.dedup();
    flags
}

/// Has the line tables mark a folder's files as not the driver's.
fn as_ours(folder: &Path) -> String {
    format!("-fdebug-prefix-map={}/={OURS}", folder.display())
}
