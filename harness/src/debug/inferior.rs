//! A stack that has stopped: its threads, its memory and its files, wherever it runs.

use std::fs::{self, File};
use std::io::Read;
use std::ops::Range;

use control::agent::{Order, Report};
use control::debug::{Cause, Probe, Stop, TRAP_MARK, Thread, Trapped};
use control::evidence::STACK_IMAGE;
use control::framing;

use crate::bench::{Control, Step, out_of_step};
use crate::error::cannot;
use crate::symbols::Site;

/// The numbers of coroutines start here, above any of Linux's.
pub const FIRST_COROUTINE: i32 = 1 << 24;

/// A file's headers and its build id are within so many bytes.
const HEAD: u32 = 1024;

const MAX_DEPTH: usize = 64;

const RIP: usize = libc::RIP as usize;
const RBP: usize = libc::RBP as usize;
const RSP: usize = libc::RSP as usize;

pub struct Inferior<'c> {
    pub control: &'c mut Control,
    /// gdb starts in the first.
    pub threads: Vec<Thread>,
    pub files: Vec<Mapped>,
    /// It waits for a request, and none will come.
    pub is_idle: bool,
}

/// A program or library in the stack's memory.
pub struct Mapped {
    pub addresses: Range<u64>,
    /// Its name, if the harness has it as an image, and else its path.
    pub name: String,
    pub image: Option<u16>,
}

impl<'c> Inferior<'c> {
    /// Also gives the cause, if the stack has stopped itself.
    pub fn new(control: &'c mut Control, stop: Stop) -> Step<(Self, Option<Cause>)> {
        let mut inferior = Self {
            control,
            threads: stop.threads,
            files: Vec::new(),
            is_idle: false,
        };
        let first = inferior.threads.first().map(|thread| thread.general);
        let first = first.ok_or_else(|| out_of_step("a stop without threads"))?;
        inferior.files = inferior.find_files()?;
        let [mark, address, len] = [libc::RAX, libc::RDI, libc::RSI].map(|it| first[it as usize]);
        if stop.signal != libc::SIGTRAP || mark != TRAP_MARK {
            return Ok((inferior, None));
        }
        let told = inferior.read(address, len as u32)?;
        let told: Trapped = framing::receive(&told[..]).map_err(cannot("read why it stopped"))?;
        for (id, (name, frame)) in (FIRST_COROUTINE..).zip(told.coroutines) {
            // It is shown as if its switch had just returned.
            if let Some([caller, address]) = inferior.frame_record(frame)? {
                let mut general = [0; _];
                (general[RIP], general[RBP], general[RSP]) = (address, caller, frame + 16);
                inferior.threads.push(Thread {
                    id,
                    name,
                    general,
                    ..Thread::default()
                });
            }
        }
        Ok((inferior, Some(told.cause)))
    }

    pub fn probe(&mut self, probe: Probe) -> Step<Report> {
        self.control.order(Order::Probe(probe))
    }

    fn bytes(&mut self, probe: Probe) -> Step<Vec<u8>> {
        match self.probe(probe)? {
            Report::Bytes(bytes) => Ok(bytes.into_vec()),
            other => Err(out_of_step(other)),
        }
    }

    /// As many of the bytes as are mapped.
    pub fn read(&mut self, address: u64, len: u32) -> Step<Vec<u8>> {
        self.bytes(Probe::Read(address, len))
    }

    pub fn has_module(&self) -> bool {
        let mut images = self.files.iter().filter_map(|file| file.image);
        images.any(|image| image != STACK_IMAGE)
    }

    /// Whether a thread is within a driver's line, which is given as a finding cites it.
    pub fn is_at(&mut self, thread: usize, site: Option<&str>) -> Step<bool> {
        let sites = self.sites(thread)?;
        Ok(sites
            .iter()
            .any(|it| Some(&*self.control.symbols.show(it)) == site))
    }

    /// Puts first the thread that is within a site, or else the first that is within the driver at
    /// all. Gives that line.
    pub fn lead_with(&mut self, site: Option<&str>) -> Step<Option<String>> {
        let mut found = Vec::new();
        for thread in 0..self.threads.len() {
            found.extend(self.sites(thread)?.into_iter().map(|it| (thread, it)));
        }
        let is_cited = |(_, it): &&(usize, Site)| Some(&*self.control.symbols.show(it)) == site;
        let Some((thread, line)) = found.iter().find(is_cited).or(found.first()) else {
            return Ok(None);
        };
        self.threads[..=*thread].rotate_right(1);
        Ok(Some(self.control.symbols.show(line)))
    }

    /// A thread's lines of the driver, innermost first.
    fn sites(&mut self, thread: usize) -> Step<Vec<Site>> {
        let general = self.threads[thread].general;
        let (mut addresses, mut frame) = (vec![general[RIP].wrapping_add(1)], general[RBP]);
        while addresses.len() < MAX_DEPTH
            && let Some([caller, address]) = self.frame_record(frame)?
        {
            addresses.push(address);
            frame = caller;
        }
        let as_frame = |address: &u64| {
            let file = self
                .files
                .iter()
                .find(|it| it.addresses.contains(address))?;
            Some(u64::from(file.image?) << 48 | (address - file.addresses.start))
        };
        let frames = Vec::from_iter(addresses.iter().filter_map(as_frame));
        Ok(self.control.symbols.driver_sites(&frames))
    }

    /// The caller's frame pointer, and the return address.
    fn frame_record(&mut self, frame: u64) -> Step<Option<[u64; 2]>> {
        Ok(match self.read(frame, 16)?.as_chunks().0 {
            &[caller, address] => Some([caller, address].map(u64::from_le_bytes)),
            _ => None,
        })
    }

    /// The stack, its module, and those of its libraries of which this machine has the very same.
    fn find_files(&mut self) -> Step<Vec<Mapped>> {
        let maps = self.bytes(Probe::Maps)?;
        let mut files = Vec::<Mapped>::new();
        for (addresses, path) in String::from_utf8_lossy(&maps).lines().filter_map(parse_map) {
            let memory_file = path.strip_prefix("/memfd:");
            let name = memory_file.map_or(path, |it| it.trim_end_matches(" (deleted)"));
            match files.iter_mut().find(|file| file.name == name) {
                Some(file) => file.addresses.end = addresses.end,
                None => files.push(Mapped {
                    addresses,
                    name: name.into(),
                    image: self.control.image_of(name),
                }),
            }
        }
        let mut known = Vec::new();
        for mut file in files {
            if file.image.is_some() {
                known.push(file);
            } else if let Some(path) = self.find_library(&file)? {
                file.name = path;
                known.push(file);
            }
        }
        Ok(known)
    }

    /// A guest has copies of this program's libraries, at other paths.
    fn find_library(&mut self, file: &Mapped) -> Step<Option<String>> {
        // Anything else may be a device's registers, which a read can change.
        if !file.name.contains(".so") {
            return Ok(None);
        }
        let head = self.read(file.addresses.start, HEAD)?;
        let is_the_same = |path: &&str| {
            let mut own = [0; HEAD as usize];
            File::open(path).is_ok_and(|mut it| it.read_exact(&mut own).is_ok()) && head == own
        };
        let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
        let ours = maps.lines().filter_map(parse_map).map(|(_, path)| path);
        let mut libraries = ours
            .chain([&*file.name])
            .filter(|path| path.contains(".so"));
        Ok(libraries.find(is_the_same).map(String::from))
    }
}

/// A line of `/proc/PID/maps` that has a path.
fn parse_map(line: &str) -> Option<(Range<u64>, &str)> {
    let (start, end) = line.split(' ').next()?.split_once('-')?;
    let [start, end] = [start, end].map(|it| u64::from_str_radix(it, 16).ok());
    Some((start?..end?, &line[line.find('/')?..]))
}
