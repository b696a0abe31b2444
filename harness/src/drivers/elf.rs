//! What can be told from a module's file without running it.

use std::fs;
use std::path::Path;

use control::Build;
use object::read::elf::ElfFile64;
use object::{Architecture, Endianness, Object, ObjectKind, ObjectSegment, ObjectSymbol};

use crate::error::{Error, Result};

/// A module with full debug information is some tens of megabytes.
const MAX_FILE: u64 = 512 << 20;

/// What is loaded must fit a control message.
const MAX_LOADED: usize = control::framing::MAX_MESSAGE / 2;

/// The start of a file that is all that running it takes. Debug information comes after that.
pub fn loadable_part(elf: &[u8]) -> &[u8] {
    let end = ElfFile64::<Endianness>::parse(elf).ok().and_then(|file| {
        file.segments()
            .map(|segment| segment.file_range())
            .map(|(start, len)| start.saturating_add(len))
            .max()
    });
    end.and_then(|end| elf.get(..end as usize)).unwrap_or(elf)
}

/// Reads a module, and tells its build from its header. The stack judges the rest.
pub fn read_module(path: &Path) -> Result<(Build, Vec<u8>)> {
    let refuse = |why: &dyn std::fmt::Display| {
        Error::Usage(format!("{} is not a driver module: {why}", path.display()))
    };
    let unreadable = |cause| Error::Usage(format!("cannot read {}: {cause}", path.display()));
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE {
        return Err(refuse(&format_args!(
            "it is not a regular file of at most {} MiB",
            MAX_FILE >> 20
        )));
    }
    let bytes = fs::read(path).map_err(unreadable)?;
    let build = build_of(&bytes).map_err(|why| {
        refuse(&format_args!(
            "{why}; name a devs-*.so or a driver's source folder"
        ))
    })?;
    Ok((build, bytes))
}

fn build_of(bytes: &[u8]) -> std::result::Result<Build, &'static str> {
    let file =
        ElfFile64::<Endianness>::parse(bytes).map_err(|_| "it is not a whole 64-bit ELF file")?;
    if file.kind() != ObjectKind::Dynamic || file.architecture() != Architecture::X86_64 {
        return Err("it is not a shared object for x86-64");
    }
    if loadable_part(bytes).len() > MAX_LOADED {
        return Err("its code and data exceed 64 MiB");
    }
    let is_record = |symbol: &object::read::elf::ElfSymbol64<'_, '_, Endianness>| {
        symbol.is_definition() && symbol.name_bytes() == Ok(abi::MODULE_SYMBOL.to_bytes())
    };
    let record = file
        .dynamic_symbols()
        .find(is_record)
        .ok_or("it was not made with `kpi::driver!`")?;
    let flavour = (record.address()).checked_add(std::mem::offset_of!(abi::Header, flavour) as u64);
    let flavour = file
        .segments()
        .find_map(|segment| segment.data_range(flavour?, 4).ok()?)
        .ok_or("its header is missing")?;
    Ok(if flavour == abi::Flavour::DIAG.0.to_le_bytes() {
        Build::Diag
    } else {
        Build::Standard
    })
}
