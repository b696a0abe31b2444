//! The small formats that users type.

use std::fs;

use harness::fuzz::{self as hooks, is_stable};

use crate::input::{tagged, with_file};

const LAB_FILE: &str = include_str!("../../../lab/file/tests/fixtures/format-1.toml");
const MANIFEST: &str = "format = 1\nname = \"demo\"\nsources = [\"*.c\"]\nexclude = []\n\
    include = [\".\"]\ndefines = [\"A=1\"]\ncflags = [\"-Wall\"]\nfreebsd = 13\n";
const INTERFACE: &str = "#include <sys/bus.h>\nINTERFACE knob;\nCODE { int a; }; /* b */\n\
    METHOD int turn { device_t dev; int *by; } DEFAULT stay;\n";

type Reader = fn(&[u8]) -> bool;

/// Each with a sample.
const FORMATS: [(Reader, &str); 12] = [
    (|it| with_file(it, labfile::Lab::read).is_ok(), LAB_FILE),
    (manifest, MANIFEST),
    (|it| text(it, hooks::kobj_interface), INTERFACE),
    (
        |it| with_file(it, hooks::tunables),
        "# a\nhw.em.x=\"0x10\"\ndebug.fail_point.a=off\n",
    ),
    (
        |it| text(it, hooks::driver_options),
        "eee=0,iflib.nrxd=256,msix",
    ),
    (
        is_stable::<fail_grammar::Setting>,
        "2.5%3*return(-0x12)[pid 7]->1*sleep(5)->panic",
    ),
    (is_stable::<device::PciAddress>, "0000:01:00.1"),
    (is_stable::<labfile::Destination>, "ssh://me@lab-1:2222"),
    (|it| text(it, hooks::selection), "model:82574"),
    (|it| text(it, hooks::selection), "vfio:01:00.0"),
    (hooks::allowance, "leak/*=it is known"),
    (hooks::share, "2/4"),
];

pub fn seeds() -> Vec<Vec<u8>> {
    let each = (0..).zip(FORMATS);
    each.map(|(tag, (_, sample))| tagged(tag, sample)).collect()
}

pub fn run(input: &[u8]) -> bool {
    let first = input.split_first();
    first.is_some_and(|(&tag, rest)| FORMATS[usize::from(tag) % FORMATS.len()].0(rest))
}

fn text(bytes: &[u8], read: impl FnOnce(&str) -> bool) -> bool {
    str::from_utf8(bytes).is_ok_and(read)
}

fn manifest(bytes: &[u8]) -> bool {
    // Its paths are followed, and must not lead out of the folder.
    if bytes.iter().any(|byte| b"/\\".contains(byte)) || bytes.windows(2).any(|it| it == b"..") {
        return false;
    }
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    for (name, contents) in [("nicbench-driver.toml", bytes), ("a.c", b"")] {
        fs::write(folder.path().join(name), contents).expect("the folder can be written");
    }
    hooks::c_manifest(folder.path())
}
