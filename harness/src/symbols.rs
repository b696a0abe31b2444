//! Turning a stack's frames into lines of source.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use addr2line::Loader;
use control::Bytes;
use control::evidence::{Origin, STACK_IMAGE, split_frame};

use crate::drivers::{c, loadable_part};

/// Parts of the paths of code that is linked into a module and is not the driver's.
const NOT_THE_DRIVER: [&str; 7] = [
    c::OURS,
    "/rustc/",
    "/rust/deps/",
    "/rustlib/src/",
    "/registry/src/",
    "/kpi/src/",
    "/abi/src/",
];

/// Parts of the paths of the stack's code that only carries out what its caller asks.
const MACHINERY: [&str; 3] = ["/kern/src/", "/busdma/src/", "/stack/src/services/"];

/// Parts of the paths of the stack's code that is under test along with the driver.
const FRAMEWORK: [&str; 2] = ["/iflib/src/", "/net/src/"];

/// Where a module's register accesses are carried out.
const REGISTER_ACCESS: [&str; 2] = ["kpi/src/pci.rs", "shim/bus_space.c"];

/// What drivers call their wrappers around a register access, less any `_reg` or width.
const ACCESSORS: [&str; 6] = ["read", "write", "modify", "has", "rd", "wr"];

/// The same for wrappers around those, in the same file.
const OUTER_ACCESSORS: [&str; 5] = ["set", "clear", "flush", "wait", "poll"];

/// A line of source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub file: PathBuf,
    pub line: u32,
    /// The image whose line tables named it.
    pub image: u16,
}

/// A program or module, with its line tables.
#[derive(Clone)]
pub struct Elf {
    pub bytes: Cow<'static, [u8]>,
    /// Its sites below this folder are shown relative to it.
    pub source_base: PathBuf,
}

/// The stack's executable and every module that it was given, by image number.
#[derive(Default)]
pub struct Symbols(RefCell<Vec<Image>>);

struct Image {
    elf: Elf,
    /// Read only when a line is asked for.
    loader: OnceCell<Option<Loader>>,
}

impl Symbols {
    /// Numbers a file. The first is the stack's executable. The same bytes keep their number.
    pub fn add(&self, elf: &Elf) -> Option<u16> {
        let mut images = self.0.borrow_mut();
        let known = images.iter().position(|image| image.elf.bytes == elf.bytes);
        let number = u16::try_from(known.unwrap_or(images.len())).ok()?;
        if known.is_none() {
            images.push(Image {
                elf: elf.clone(),
                loader: OnceCell::new(),
            });
        }
        Some(number)
    }

    /// What there is to load of an image.
    pub fn loadable(&self, image: u16) -> Bytes {
        loadable_part(&self.0.borrow()[usize::from(image)].elf.bytes)
            .to_vec()
            .into()
    }

    /// All of an image, with its debug information.
    pub fn whole(&self, image: u16) -> Cow<'static, [u8]> {
        self.0.borrow()[usize::from(image)].elf.bytes.clone()
    }

    /// The driver's lines among some frames, innermost first, inlined calls included.
    pub fn driver_sites(&self, frames: &[u64]) -> Vec<Site> {
        let in_module = |frame: &&u64| split_frame(**frame).0 != STACK_IMAGE;
        // The stack's line tables are large, and are not read for this.
        sites(&past_accessors(self.calls(frames.iter().filter(in_module))))
    }

    /// The lines of iflib and of the network code among some frames.
    pub fn framework_sites(&self, frames: &[u64]) -> Vec<Site> {
        let mut sites = sites(&self.calls(frames.iter()));
        sites.retain(|site| {
            site.image == STACK_IMAGE && is_framework_source(&site.file.to_string_lossy())
        });
        sites
    }

    /// The lines among some frames that tell who was at work: the driver's and the stack's, but
    /// not those of the kernel's own machinery.
    pub fn telling_sites(&self, frames: &[u64]) -> Vec<Site> {
        let mut sites = sites(&self.calls(frames.iter()));
        sites.retain(|site| {
            !MACHINERY
                .iter()
                .any(|part| site.file.to_string_lossy().contains(part))
        });
        sites
    }

    /// Who was at work in an origin, as `file:line`: the driver, if it was involved.
    pub fn describe(&self, origin: &Origin) -> Option<String> {
        match origin {
            Origin::Line { file, line } => Some(format!("{file}:{line}")),
            Origin::Calls(frames) => {
                let site = self.driver_sites(frames).into_iter().next();
                Some(self.show(&site.or_else(|| self.telling_sites(frames).into_iter().next())?))
            }
        }
    }

    /// Each frame's calls, inlined ones included.
    fn calls<'a>(&self, frames: impl Iterator<Item = &'a u64>) -> Vec<Call> {
        let (images, mut calls) = (self.0.borrow(), Vec::new());
        for (image, offset) in frames.map(|&frame| split_frame(frame)) {
            let loader = images.get(usize::from(image)).and_then(Image::loader);
            // A return address is just past its call.
            let Some(Ok(mut inlined)) =
                loader.map(|loader| loader.find_frames(offset.saturating_sub(1)))
            else {
                continue;
            };
            while let Ok(Some(frame)) = inlined.next() {
                let name = frame.function.as_ref().and_then(|it| it.raw_name().ok());
                if let Some(addr2line::Location {
                    file: Some(file),
                    line: Some(line),
                    ..
                }) = frame.location
                {
                    let file = file.into();
                    calls.push(Call {
                        site: Site { file, line, image },
                        function: own_name(&name.unwrap_or_default()),
                    });
                }
            }
        }
        calls
    }

    /// As `file:line`.
    pub fn show(&self, site: &Site) -> String {
        let images = self.0.borrow();
        let relative = images
            .get(usize::from(site.image))
            .and_then(|image| site.file.strip_prefix(&image.elf.source_base).ok());
        format!("{}:{}", relative.unwrap_or(&site.file).display(), site.line)
    }
}

impl Image {
    fn loader(&self) -> Option<&Loader> {
        let load = || -> Result<Loader, Box<dyn std::error::Error>> {
            let mut file = control::memory_file("symbols")?;
            file.write_all(&self.elf.bytes)?;
            Loader::new(format!("/proc/self/fd/{}", file.as_raw_fd()))
        };
        let loader = self.loader.get_or_init(|| {
            load()
                .inspect_err(|cause| tracing::warn!(%cause, "no line tables"))
                .ok()
        });
        loader.as_ref()
    }
}

/// A line, and the function that it is in.
struct Call {
    site: Site,
    function: String,
}

impl Call {
    fn is_telling(&self) -> bool {
        // The allocator's entry points stand at the driver's `driver!` line.
        let is_allocator = ["__rust_", "__rg_"]
            .iter()
            .any(|it| self.function.contains(it));
        is_driver_source(&self.site.file.to_string_lossy()) && !is_allocator
    }

    fn is_named_as(&self, names: &[&str]) -> bool {
        let name = self.function.trim_end_matches(|c: char| c.is_ascii_digit());
        let ends = ["_register", "_reg", "_"];
        let name = ends
            .iter()
            .fold(name, |name, end| name.trim_end_matches(end));
        // C has no modules, so its names start with the driver's.
        let is_c = self.site.file.extension() != Some("rs".as_ref());
        let unprefixed = name.split_once('_').filter(|_| is_c).map(|(_, rest)| rest);
        names.contains(&unprefixed.unwrap_or(name))
    }
}

fn sites(calls: &[Call]) -> Vec<Site> {
    let telling = calls.iter().filter(|call| call.is_telling());
    let mut sites = Vec::from_iter(telling.map(|call| call.site.clone()));
    sites.dedup();
    sites
}

/// A function's name without its path and its type arguments.
fn own_name(symbol: &str) -> String {
    let path = format!("{:#}", rustc_demangle::demangle(symbol));
    let mut depth = 0;
    let is_outside = |c: &char| {
        let before = depth;
        depth += i32::from(*c == '<') - i32::from(*c == '>');
        before == 0 && depth == 0
    };
    let path = String::from_iter(path.chars().filter(is_outside));
    let mut parts = path.rsplit("::").filter(|part| !part.is_empty());
    parts.next().unwrap_or_default().into()
}

/// Leaves out a driver's own wrappers around a register access, which all its accesses share.
fn past_accessors(mut calls: Vec<Call>) -> Vec<Call> {
    let mut inner = calls.iter().take_while(|call| !call.is_telling());
    let is_access = inner.any(|call| {
        REGISTER_ACCESS
            .iter()
            .any(|it| call.site.file.ends_with(it))
    });
    calls.retain(Call::is_telling);
    let Some(first) = calls
        .first()
        .filter(|it| is_access && it.is_named_as(&ACCESSORS))
    else {
        return calls;
    };
    let is_wrapper = |call: &Call| {
        let is_closure = call.function.starts_with('{');
        call.site.file == first.site.file
            && (is_closure || call.is_named_as(&ACCESSORS) || call.is_named_as(&OUTER_ACCESSORS))
    };
    let wrappers = calls.iter().position(|call| !is_wrapper(call));
    calls.split_off(wrappers.unwrap_or(0))
}

pub fn is_framework_source(file: &str) -> bool {
    let file = format!("/{file}");
    is_driver_source(&file) && FRAMEWORK.iter().any(|part| file.contains(part))
}

pub fn is_driver_source(file: &str) -> bool {
    let file = format!("/{file}");
    !NOT_THE_DRIVER.iter().any(|part| file.contains(part))
}
