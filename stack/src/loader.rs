//! Finding, checking, loading and unloading a driver module.

// A module is foreign code behind dlopen.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::ptr::NonNull;
use std::sync::Arc;

use abi::{Flavour, Header};
use control::Build;
use control::names::{MAX_NAME, RESERVED_NAMES, is_plain_name};
use control::stack::{ModuleInfo, Refusal};
use kern::Violation;
use kern::image::{self, Image};
use kern::malloc::ModuleType;

use crate::framework::Methods;
use crate::{BUILD, classic, services};

/// The modules in a stack's reach, by file name.
#[derive(Default)]
pub struct Shelf(BTreeMap<String, Installed>);

struct Installed {
    /// It stays open while it may be loaded: dlopen takes a path that it has seen before for the
    /// module that the path named then.
    file: Arc<File>,
    image: u16,
}

/// The file that a name stands for. A short name picks the twin of this build.
pub fn file_name(name: &str) -> String {
    if name.ends_with(".so") {
        name.to_owned()
    } else {
        BUILD.module_name(name)
    }
}

/// Makes the stack's own code known to backtraces.
pub fn register_executable() -> Option<Image> {
    Image::register(image::STACK, image_of(c"")?)
}

impl Shelf {
    pub fn install(&mut self, name: String, image: u16, bytes: &[u8]) -> io::Result<()> {
        let mut file = control::memory_file(&name)?;
        file.write_all(bytes)?;
        self.0.insert(
            name,
            Installed {
                file: Arc::new(file),
                image,
            },
        );
        Ok(())
    }

    /// Loads a module. `is_taken` tells whether a short name is that of a loaded one.
    pub fn load(&self, name: &str, is_taken: impl Fn(&str) -> bool) -> Result<Module, Refusal> {
        let file = file_name(name);
        let Some(installed) = self.0.get(&file) else {
            let known = Vec::from_iter(self.0.keys().map(String::as_str)).join(", ");
            return Err(Refusal::BadModule(format!(
                "there is no module {file}; there is: {known}"
            )));
        };
        let library = Library::open(installed)
            .map_err(|cause| Refusal::BadModule(format!("{file} cannot be loaded: {cause}")))?;
        let record = library.symbol(abi::MODULE_SYMBOL).ok_or_else(|| {
            Refusal::BadModule(format!(
                "{file} is not a driver module: it has no `kpi::driver!`"
            ))
        })?;
        // SAFETY: every version of the record starts with a header, which vouches for the rest.
        check_header(&file, unsafe { record.cast().as_ref() })?;
        let record = record.cast::<abi::Module>();
        let refuse = |problem| Refusal::BadModule(format!("{file} {problem}"));
        let check = |info: ModuleInfo| {
            check_names(&info).map_err(refuse)?;
            match is_taken(&info.short_name) {
                true => Err(refuse(format!(
                    "cannot be loaded: a driver called {} is loaded already",
                    info.short_name
                ))),
                false => Ok(info),
            }
        };
        // SAFETY: all that the record points to is valid while the library is open.
        let heap = ModuleType::new(&check(unsafe { describe(record.as_ref()) })?.short_name);
        // SAFETY: the record is the library's, and was checked.
        let library = unsafe { Running::start(library, record, heap) }?;
        // SAFETY: from now on the record is constant too.
        let record = unsafe { record.as_ref() };
        // SAFETY: as above.
        let info = check(unsafe { describe(record) })?;
        // SAFETY: the methods are given out only to an interface, which a `Mount` drops before its module.
        let methods = unsafe {
            match (record.classic.as_ref(), record.driver.as_ref()) {
                (Some(table), _) if table.size >= size_of::<abi::classic::Driver>() => {
                    Methods::Classic(classic::Methods::new(table))
                }
                (None, Some(table)) if table.size >= size_of::<abi::iflib::Driver>() => {
                    Methods::Iflib(iflib::Methods::new(table))
                }
                (Some(_), _) | (_, Some(_)) => {
                    return Err(refuse("has a method table that is too short".into()));
                }
                _ => {
                    return Err(refuse(
                        "has no DRIVER_MODULE of a network driver on pci".into(),
                    ));
                }
            }
        };
        Ok(Module {
            file,
            info,
            methods,
            probe: record.probe,
            _library: library,
        })
    }
}

/// A loaded module. Dropping it unloads it, and warns of memory that it leaked.
pub struct Module {
    pub file: String,
    pub info: ModuleInfo,
    pub methods: Methods,
    pub probe: Option<crate::probe::Probe>,
    _library: Running,
}

/// A library whose `load` has been called.
struct Running {
    unload: Option<unsafe extern "C" fn()>,
    _library: Library,
    _heap: ModuleType,
}

impl Running {
    /// # Safety
    /// The record is the library's.
    unsafe fn start(
        library: Library,
        record: NonNull<abi::Module>,
        heap: ModuleType,
    ) -> Result<Self, Refusal> {
        // SAFETY: the caller vouches for it. No reference to it lasts into `load`, which may change it.
        let &abi::Module { load, unload, .. } = unsafe { record.as_ref() };
        let handle = std::ptr::from_ref(heap.kind()).cast_mut().cast();
        let running = Self {
            unload,
            _library: library,
            _heap: heap,
        };
        // SAFETY: the services and the malloc type are static.
        let loaded = unsafe { load(&services::ALL, handle) }.into_result();
        loaded.map_err(crate::mount::failed)?;
        Ok(running)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // SAFETY: the library is still open, and nothing else of it is called after this.
        self.unload.inspect(|unload| unsafe { unload() });
    }
}

fn check_header(file: &str, header: &Header) -> Result<(), Refusal> {
    let stack = BUILD.stack_name();
    if header.magic != abi::MAGIC {
        return Err(Refusal::BadModule(format!(
            "{file} is not a driver module: its record has the wrong magic"
        )));
    }
    if header.version != abi::VERSION {
        let (theirs, ours) = (header.version, abi::VERSION);
        return Err(Refusal::BadModule(format!(
            "{file} has ABI version {theirs}, but {stack} has ABI version {ours}; rebuild it against this release's kpi"
        )));
    }
    let module = match header.flavour {
        _ if header.size < size_of::<abi::Module>() => None,
        Flavour::STANDARD => Some(Build::Standard),
        Flavour::DIAG => Some(Build::Diag),
        _ => None,
    };
    match module {
        None => Err(Refusal::BadModule(format!(
            "{file} has a damaged header: {header:?}"
        ))),
        Some(BUILD) => Ok(()),
        Some(module) => {
            let message = format!(
                "{file} is a {module} module, but {stack} is the {BUILD} stack and loads only {BUILD} modules"
            );
            Err(Refusal::WrongBuild { module, message })
        }
    }
}

fn check_names(info: &ModuleInfo) -> Result<(), String> {
    if let Some(name) = [&info.name, &info.short_name]
        .into_iter()
        .chain(&info.stems)
        .find(|name| !is_plain_name(name))
    {
        Err(format!(
            "has the name {name:?}; use 1 to {MAX_NAME} letters, digits, `_` and `-`"
        ))
    } else if RESERVED_NAMES.contains(&info.short_name.as_str()) {
        Err(format!(
            "has the short name {:?}, which is a malloc type of the stack; choose another",
            info.short_name
        ))
    } else {
        Ok(())
    }
}

/// # Safety
/// The record's pointers are valid.
unsafe fn describe(record: &abi::Module) -> ModuleInfo {
    // SAFETY: the caller vouches for them.
    unsafe {
        let stems = match record.stems.get() {
            [] => std::slice::from_ref(&record.short_name),
            stems => stems,
        };
        ModuleInfo {
            stems: stems
                .iter()
                .map(|&stem| services::text(stem).into())
                .collect(),
            is_unlisted: record.probe.is_some() && record.devices.get().is_empty(),
            name: services::text(record.name).into(),
            short_name: services::text(record.short_name).into(),
            devices: record
                .devices
                .get()
                .iter()
                .map(|id| (id.vendor, id.device))
                .collect(),
        }
    }
}

/// An open shared object. Dropping it checks that it was really unmapped.
struct Library {
    handle: NonNull<c_void>,
    path: CString,
    file: Arc<File>,
    image: Option<Image>,
}

impl Library {
    fn open(installed: &Installed) -> Result<Self, String> {
        let path = format!("/proc/self/fd/{}", installed.file.as_raw_fd());
        let c_path = CString::new(path.clone()).expect("the path is ours");
        // SAFETY: running the module's code is the point, and the process is expendable.
        let Some(handle) = NonNull::new(unsafe { libc::dlopen(c_path.as_ptr(), libc::RTLD_NOW) })
        else {
            // SAFETY: after a failure, dlerror gives a string.
            let cause = unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy();
            return Err(cause.trim_start_matches(&format!("{path}: ")).to_owned());
        };
        let image =
            image_of(&c_path).and_then(|addresses| Image::register(installed.image, addresses));
        let library = Self {
            handle,
            path: c_path,
            file: installed.file.clone(),
            image,
        };
        match library.image {
            Some(_) => Ok(library),
            None => Err(format!(
                "{} modules are loaded, which is the limit",
                image::MAX_IMAGES - 1
            )),
        }
    }

    fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open.
        NonNull::new(unsafe { libc::dlsym(self.handle.as_ptr(), name.as_ptr()) })
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use, and nothing refers to the module any more.
        unsafe { libc::dlclose(self.handle.as_ptr()) };
        if image_of(&self.path).is_some() {
            // Its fd's number must never name another module.
            std::mem::forget(self.file.clone());
            let message = "the module stays mapped after its unload; a thread-local with a destructor does that";
            Violation::new("leak/module", message).report();
        }
    }
}

/// The addresses of a loaded shared object. The executable's path is empty.
fn image_of(path: &CStr) -> Option<Range<usize>> {
    type Search<'a> = (&'a CStr, Option<Range<usize>>);

    unsafe extern "C" fn visit(
        object: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid record, and `search` is the one below.
        unsafe {
            let (object, (path, found)) = (&*object, &mut *search.cast::<Search<'_>>());
            if found.is_none() && CStr::from_ptr(object.dlpi_name) == *path {
                let headers =
                    std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
                let size = headers
                    .iter()
                    .map(|header| header.p_vaddr + header.p_memsz)
                    .max()
                    .unwrap_or(0);
                *found = Some(object.dlpi_addr as usize..(object.dlpi_addr + size) as usize);
            }
        }
        0
    }

    let mut search: Search<'_> = (path, None);
    // SAFETY: `search` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}
