//! Traces a stack for a debugger. When one of its threads stops, all are stopped.

// ptrace, and waiting for one thread, have no safe wrappers.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use control::debug::{Resume, Stop, Thread};

use crate::procfs;

/// Any other signal is passed on at once.
const STOPPING: [i32; 6] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGABRT,
    libc::SIGTRAP,
];

const BREAKPOINT: u8 = 0xcc;

/// A thread that has not stopped by then is in the kernel, and is left out.
const HALT_PATIENCE: Duration = Duration::from_secs(10);

const MAX_READ: u32 = 1 << 20;

/// Where the SSE registers are among those that `fxsave` stores, in units of their size.
const FIRST_XMM: usize = 10;

/// All calls must come from the thread that made it.
pub(crate) struct Tracer {
    pid: u32,
    memory: File,
    /// Each thread, and whether it has stopped.
    threads: BTreeMap<i32, bool>,
    stepping: Option<i32>,
}

/// Makes a request that takes a number, or nothing.
fn command(request: libc::c_uint, thread: i32, number: i32) -> io::Result<()> {
    // SAFETY: such a request touches no memory of ours.
    match unsafe { libc::ptrace(request, thread, 0usize, number as usize) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Makes a request that reads or fills a record.
///
/// # Safety
/// `T` is plain numbers, with the size of that record.
unsafe fn transfer<T>(request: libc::c_uint, thread: i32, mut record: T) -> io::Result<T> {
    // SAFETY: the caller vouches for the record.
    match unsafe { libc::ptrace(request, thread, 0usize, &raw mut record) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(record),
    }
}

fn registers(thread: i32) -> io::Result<[u64; 27]> {
    // SAFETY: `user_regs_struct` is 27 words.
    unsafe { transfer(libc::PTRACE_GETREGS, thread, [0; 27]) }
}

pub(crate) fn set_registers(thread: i32, general: [u64; 27]) -> io::Result<()> {
    // SAFETY: as above.
    unsafe { transfer(libc::PTRACE_SETREGS, thread, general) }.map(drop)
}

impl Tracer {
    /// The process must have only one thread yet. It goes on running.
    pub(crate) fn seize(pid: u32) -> io::Result<Self> {
        let options = libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_EXITKILL;
        command(libc::PTRACE_SEIZE, pid as i32, options).map_err(|cause| {
            io::Error::other(format!(
                "cannot trace the stack: {cause}; --debug needs ptrace, which a container's \
                 seccomp profile or kernel.yama.ptrace_scope above 1 forbids"
            ))
        })?;
        let memory = format!("/proc/{pid}/mem");
        Ok(Self {
            pid,
            memory: File::options().read(true).write(true).open(memory)?,
            threads: BTreeMap::from([(pid as i32, false)]),
            stepping: None,
        })
    }

    /// Keeps the threads going, unless one has stopped for a debugger.
    pub(crate) fn poll(&mut self) -> Option<Stop> {
        for thread in self.running() {
            match self.look_at(thread) {
                Some(signal) if STOPPING.contains(&signal) => {
                    let mut stop = self.halt();
                    stop.threads.sort_by_key(|other| other.id != thread);
                    return Some(Stop { signal, ..stop });
                }
                Some(signal) => self.release(thread, signal),
                None => {}
            }
        }
        None
    }

    pub(crate) fn halt(&mut self) -> Stop {
        for thread in self.running() {
            // It fails only if the thread has ended, which the next look shows.
            let _ = command(libc::PTRACE_INTERRUPT, thread, 0);
        }
        let start = Instant::now();
        while !self.running().is_empty() && start.elapsed() < HALT_PATIENCE {
            for thread in self.running() {
                // A fault that is dropped here comes again when the thread goes on.
                if self.look_at(thread) == Some(libc::SIGTRAP) && self.stepping != Some(thread) {
                    let _ = self.back_up_to_breakpoint(thread);
                }
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        let threads = self.threads.keys().flat_map(|&id| self.describe(id));
        Stop {
            signal: 0,
            threads: threads.collect(),
        }
    }

    pub(crate) fn resume(&mut self, how: Resume) {
        self.stepping = how.thread.filter(|_| how.step);
        for (thread, has_stopped) in self.threads.clone() {
            let is_named = how.thread == Some(thread);
            if has_stopped && (is_named || !how.alone) {
                self.release(thread, if is_named { how.signal } else { 0 });
            }
        }
    }

    pub(crate) fn read(&self, address: u64, len: u32) -> Vec<u8> {
        let mut bytes = vec![0; len.min(MAX_READ) as usize];
        let len = self.memory.read_at(&mut bytes, address).unwrap_or(0);
        bytes.truncate(len);
        bytes
    }

    pub(crate) fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.memory.write_all_at(bytes, address)
    }

    /// Follows the kill. A process cannot be waited for until its tracer has waited for its other threads.
    pub(crate) fn reap(self) {
        let threads = procfs::threads(self.pid).unwrap_or_default();
        for thread in threads.iter().filter(|it| it.id != self.pid as i32) {
            let mut status = 0;
            // SAFETY: the status outlives the call.
            while unsafe { libc::waitpid(thread.id, &mut status, libc::__WALL) } > 0
                && libc::WIFSTOPPED(status)
            {}
        }
    }

    fn running(&self) -> Vec<i32> {
        let running = self.threads.iter().filter(|(_, stopped)| !**stopped);
        running.map(|(thread, _)| *thread).collect()
    }

    /// If a thread has stopped, gives its signal, or 0 for a stop that only tracing causes.
    fn look_at(&mut self, thread: i32) -> Option<i32> {
        // The first thread's end is the process's, which `Child` waits for.
        let ends = if thread == self.pid as i32 {
            0
        } else {
            libc::WEXITED
        };
        let flags = libc::WSTOPPED | libc::WNOHANG | libc::__WALL | ends;
        // SAFETY: zero is a valid `siginfo_t`, which is what is left there if nothing has happened.
        let (result, who, code, status) = unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let result = libc::waitid(libc::P_PID, thread as libc::id_t, &mut info, flags);
            (result, info.si_pid(), info.si_code, info.si_status())
        };
        if result == 0 && who == 0 {
            return None;
        } else if result != 0 || code != libc::CLD_TRAPPED {
            self.threads.remove(&thread);
            return None;
        }
        self.threads.insert(thread, true);
        let event = status >> 8;
        if event == libc::PTRACE_EVENT_CLONE {
            // SAFETY: the message is one word.
            let child = unsafe { transfer(libc::PTRACE_GETEVENTMSG, thread, 0u64) };
            self.threads.extend(child.map(|id| (id as i32, false)));
        }
        Some(if event == 0 { status } else { 0 })
    }

    fn release(&mut self, thread: i32, signal: i32) {
        let request = match self.stepping == Some(thread) {
            true => libc::PTRACE_SINGLESTEP,
            false => libc::PTRACE_CONT,
        };
        // It fails only if the thread was killed, which the next look shows.
        let _ = command(request, thread, signal);
        self.threads.insert(thread, false);
    }

    /// Only one stop is reported, so a second thread must meet its breakpoint again.
    fn back_up_to_breakpoint(&self, thread: i32) -> io::Result<()> {
        let mut general = registers(thread)?;
        let counter = &mut general[libc::RIP as usize];
        *counter = counter.wrapping_sub(1);
        match self.read(*counter, 1) == [BREAKPOINT] {
            true => set_registers(thread, general),
            false => Ok(()),
        }
    }

    fn describe(&self, id: i32) -> io::Result<Thread> {
        let name = fs::read_to_string(format!("/proc/{}/task/{id}/comm", self.pid))?;
        // SAFETY: `user_fpregs_struct` is 512 bytes.
        let saved = unsafe { transfer(libc::PTRACE_GETFPREGS, id, [0u128; 32]) }?;
        Ok(Thread {
            id,
            name: name.trim_end().into(),
            general: registers(id)?,
            xmm: std::array::from_fn(|index| saved[FIRST_XMM + index]),
        })
    }
}
