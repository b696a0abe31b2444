//! Finding a C driver's sources and headers, and building only what has changed.

use std::fs;

use rstest::rstest;
use serde_json::Value;

use crate::bench::new_driver;
use crate::desk::Desk;
use crate::support::{assert_contains, list, text};

fn write(desk: &Desk, file: &str, contents: &str) {
    let file = desk.here.join(file);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, contents).unwrap();
}

/// Builds, and gives the driver's files whose objects were written.
fn rebuilt(desk: &Desk) -> String {
    let objects = "find target -name '*.o' -newer .mark -printf '%f\\n' | cut -d- -f1 | sort -u";
    let line = format!("touch .mark && CC=gcc nicbench build >/dev/null && {objects} | xargs");
    desk.run(&line).ok().trim().into()
}

#[test]
fn only_what_has_changed_is_built_and_editors_are_told_how() {
    let desk = new_driver("--c");
    write(&desk, "one.c", "#include \"one.h\"\nint one = ONE;");
    write(&desk, "one.h", "#define ONE 1");
    assert_contains(&rebuilt(&desk), "one");
    assert_eq!(rebuilt(&desk), "");
    // As a checkout of an older commit might leave it.
    desk.run("echo '#define ONE 2' >one.h && touch -d 2001-01-01 one.h")
        .ok();
    assert_eq!(rebuilt(&desk), "one");

    let commands: Value = serde_json::from_str(&desk.read("compile_commands.json")).unwrap();
    let is_one = |it: &&Value| text(&it["file"]).ends_with("/one.c");
    let words = list(&list(&commands).iter().find(is_one).unwrap()["arguments"]);
    // Editors run clang on what was written for gcc.
    let mut clang = std::process::Command::new("clang");
    clang.args(words[1..].iter().map(text)).arg("-fsyntax-only");
    crate::live_support::Said::by(&mut clang).ok();
}

const LACKING: &str = "#include <sys/systm.h>
#include <sys/nonesuch.h>
#include <dev/other/regs.h>
UNKNOWN_DEFINE(thing, 1,
    \"text\");
static unknown_t value;
int f(struct timeval *time) {
	unknown_call(UNKNOWN_FLAG);
	return time->unknown_field;
}
";

#[rstest]
fn all_that_is_missing_is_listed_at_once(#[values("gcc", "clang")] compiler: &str) {
    let desk = Desk::new();
    write(&desk, "a.c", LACKING);
    write(&desk, "b.c", "void g(void) { second_call(); }");
    let expected = [
        "header dev/other/regs.h a.c:3",
        "header sys/nonesuch.h a.c:2",
        "macro UNKNOWN_DEFINE a.c:",
        "name UNKNOWN_FLAG a.c:8",
        "function second_call b.c:1",
        "function unknown_call a.c:8",
        "field unknown_field a.c:9",
        "type unknown_t a.c:6",
    ];
    // The headers that stood in for the missing ones must not last.
    for _ in 0..2 {
        let said = desk.run(&format!("CC={compiler} nicbench build"));
        let words = Vec::from_iter(said.stderr.split_whitespace()).join(" ");
        expected.iter().for_each(|it| assert_contains(&words, it));
        said.fails(125, "it uses 2 headers and 6 names");
    }
}

#[test]
fn what_only_the_linker_misses_is_listed_and_libc_does_not_stand_in() {
    let desk = Desk::new();
    let source =
        "int puts(const char *), absent(void);\nint f(void) { return puts(\"\") + absent(); }";
    write(&desk, "a.c", source);
    let said = desk.run("CC=gcc nicbench build");
    assert_contains(&said.stderr, "absent  a.c:2");
    said.fails(125, "it uses 2 names");

    write(&desk, "a.c", "int f(void) { return 1 }");
    desk.run("CC=gcc nicbench build").fails(125, "a.c:1:");
    write(&desk, "a.c", "int f;");
    desk.run("CC=gcc nicbench build")
        .fails(2, "has no DRIVER_MODULE");
}

const INTERFACE: &str = "# A comment.\r\n#include <sys/bus.h>\r\nINTERFACE knob;\r\n
CODE { static int seven(device_t dev, int *by) { return 7 + *by; } };
/* Another; { */
METHOD int turn { device_t dev; int *by; } DEFAULT seven;
METHOD void press { device_t dev; };
";

const USER: &str = "#include <machine/rtems-bsd-kernel-space.h>
#include <rtems/bsd/local/opt_inet6.h>
#include <rtems/bsd/local/bus_if.h>
#include \"opt_netmap.h\"
#include <dev/own/own.h>
#include <dev/sibling/regs.h>
#include \"knob_if.h\"
#include <sys/malloc.h>
_Static_assert(INET6 + OWN + SIBLING == 3 && __FreeBSD_version / 100000 == 14, \"\");
static int pressed;
static void press(device_t dev) { pressed++; }
static kobj_method_t methods[] = { KOBJMETHOD(knob_press, press), KOBJMETHOD_END };
static DEFINE_CLASS_0(knob, knob_class, methods, sizeof(struct kobj));
static void try(void *nothing) {
	struct kobj knob;
	kobj_init(&knob, &knob_class);
	KNOB_PRESS((device_t)&knob);
	panic(\"pressed %d, turned %d\", pressed, KNOB_TURN((device_t)&knob, &pressed));
}
SYSINIT(try, SI_SUB_DRIVERS, SI_ORDER_ANY, try, NULL);
";

#[test]
fn a_driver_in_a_kernels_tree_gets_what_that_would_generate() {
    let desk = Desk::new();
    write(
        &desk,
        "sys/sys/malloc.h",
        "#error the tree's own kernel headers are of no use",
    );
    write(&desk, "sys/dev/sibling/regs.h", "#define SIBLING 1");
    write(&desk, "sys/dev/own/own.h", "#define OWN 1");
    write(&desk, "sys/dev/own/knob_if.m", INTERFACE);
    write(&desk, "sys/dev/own/own.c", USER);
    let other_bus = "#include <isa/isavar.h>\nDRIVER_MODULE(own, isa, own_driver, 0, 0);";
    write(&desk, "sys/dev/own/own_isa.c", other_bus);
    let said = desk.run("CC=gcc nicbench build sys/dev/own");
    assert_contains(&said.stderr, "at sys/dev/own/own.c:18");
    said.fails(1, "pressed 1, turned 8");
}

#[test]
fn a_manifest_is_read_as_editors_save_it() {
    let desk = Desk::new();
    let manifest = "\u{feff}format = 1\r\n\r\nsources = ['../shared/*.c']\r\nexclude = ['../shared/b.c']\r\n\
                    include = ['headers']\r\ndefines = ['TEXT=\"a b\"']\r\n";
    write(&desk, "nic/nicbench-driver.toml", manifest);
    write(
        &desk,
        "nic/headers/own.h",
        "#include <qnx/qnx_modload.h>\n#define OWN 1",
    );
    // An io-sock driver is built for FreeBSD 13.
    let source =
        "#include <own.h>\n_Static_assert(OWN + sizeof(TEXT) + __FreeBSD__ != 18, \"all arrive\");";
    write(&desk, "shared/a.c", source);
    write(&desk, "shared/b.c", "#include <excluded.h>");
    let said = desk.run("CC=gcc nicbench build nic");
    assert!(!said.stderr.contains("excluded"));
    said.fails(125, "static assertion failed: \"all arrive\"");
}

#[rstest]
#[case("source = ['a.c']", "unknown field `source`")]
#[case(
    "sources = ['b*.c']",
    "`sources` has \"b*.c\", which matches no .c file"
)]
#[case("exclude = ['a.c']", "there is no .c file")]
#[case("include = ['a.c']", "which is no folder")]
#[case("defines = ['-DX']", "write NAME or NAME=VALUE")]
#[case("name = 'mbuf'", "cannot be called")]
#[case("freebsd = 12", "use 13 or 14")]
#[case("defines = ['RING 64']", "write NAME or NAME=VALUE")]
#[case("format = 2\nlater = true", "reads format 1")]
#[case(
    "\nsources = '*.c'",
    "line 2: invalid type: string \"*.c\", expected a sequence; lines are written"
)]
#[case("sources = ['**/*.c']", "only in its last part")]
#[case(&format!("cflags = {:?}", ["-g"; 901]), "901 items, and the limit is 900")]
fn a_bad_manifest_is_refused(#[case] manifest: &str, #[case] why: &str) {
    let desk = Desk::new();
    write(&desk, "a.c", "");
    write(&desk, "nicbench-driver.toml", manifest);
    desk.run("nicbench build").fails(2, why);
}

#[rstest]
#[case("nonesuch-cc", "cannot be run")]
#[case("true", "is no C compiler")]
fn a_bad_compiler_is_refused(#[case] compiler: &str, #[case] why: &str) {
    let desk = Desk::new();
    write(&desk, "a.c", "");
    desk.run(&format!("CC={compiler} nicbench build"))
        .fails(2, why);
}

#[test]
fn a_cache_that_has_lost_a_header_is_mended() {
    let desk = Desk::new();
    write(&desk, "a.c", "#include <sys/param.h>\n#error reached");
    let build = "NICBENCH_CACHE=cache nicbench build";
    let line = format!("{build}; rm cache/c/kits/*/include/sys/param.h && {build}");
    let said = desk.run(&line);
    assert_eq!(said.stderr.matches("the compiler failed").count(), 2);
}

#[test]
fn runs_that_share_an_empty_cache_each_find_all_of_its_headers() {
    let desk = Desk::new();
    for folder in ["a", "b"] {
        let source = "#include <sys/param.h>\n#include <vm/vm_param.h>\n#error reached";
        write(&desk, &format!("{folder}/nic.c"), source);
    }
    let said =
        desk.run("for it in a a b b; do NICBENCH_CACHE=cache nicbench build $it & done; wait");
    assert_eq!(said.stderr.matches("error: #error reached").count(), 4);
    assert_eq!(said.stderr.matches("the compiler failed").count(), 4);
}
