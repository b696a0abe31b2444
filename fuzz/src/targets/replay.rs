//! Replay files.

use crate::input::with_file;

pub fn seeds() -> Vec<Vec<u8>> {
    let typed =
        "\u{feff}NICBENCH replay 1\r\nset debug.fail_point.x = 5%return(12)\r\nmount # up\r\n";
    vec![
        include_bytes!("../../../tests/fixtures/version-1.replay").into(),
        typed.into(),
    ]
}

pub fn run(input: &[u8]) -> bool {
    with_file(input, harness::fuzz::replay)
}
