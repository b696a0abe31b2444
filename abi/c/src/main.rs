//! Prints `nicbench/abi.h`, for an editor that has the shim open.

fn main() -> abi_c::Result<()> {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../src");
    print!("{}", abi_c::View::of(source.as_ref())?.header);
    Ok(())
}
