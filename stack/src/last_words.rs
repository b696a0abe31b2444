//! The journal, and every way in which the stack dies: each leaves its evidence there first.

// Signal handlers read raw contexts and stacks.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::panic::Location;
use std::sync::OnceLock;

use control::evidence::{LastWord, ThreadState};
use control::journal::Writer;
use kern::log::{Level, Sink, TRACE_PARAMETERS, TraceClass};
use kern::{Backtrace, Violation, malloc, thread, time, violation};

use crate::evidence;

const FATAL_SIGNALS: [c_int; 6] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGABRT,
    libc::SIGTRAP,
];

/// The agent sends the first to running threads, and the second to blocked ones.
const POSITION_SIGNALS: [c_int; 2] = [libc::SIGUSR1, libc::SIGUSR2];

/// In an x86 page fault's error code.
const FAULT_WRITE: i64 = 1 << 1;
const FAULT_FETCH: i64 = 1 << 4;

/// A fault this near to address 0 came through a null pointer, and this near to the bottom of a
/// stack from overflowing it.
const NEAR: usize = 64 * 1024;

struct Journal(Writer);

static JOURNAL: OnceLock<Journal> = OnceLock::new();

impl Sink for Journal {
    fn line(&self, level: Level, text: &str) {
        self.0.line(time::uptime(), level.0, text);
    }

    fn event(&self, class: TraceClass, text: &str, parameters: [u64; TRACE_PARAMETERS]) {
        self.0.event(time::uptime(), class.bits(), text, parameters);
    }
}

/// The crates that are under test along with a driver, as the compiler names their files.
const FRAMEWORK: [&str; 2] = ["iflib/", "net/"];

pub fn install(writer: Writer) {
    kern::log::set_sink(JOURNAL.get_or_init(|| Journal(writer)));
    violation::on_fatal(|violation| {
        say(&LastWord::Fatal(evidence::violation(violation)));
        exit()
    });
    // A driver's panics have a hook of their own, in its module.
    std::panic::set_hook(Box::new(|panic| {
        let is_under_test =
            |at: &&Location<'_>| FRAMEWORK.iter().any(|it| at.file().starts_with(it));
        match panic.location().filter(is_under_test) {
            Some(place) => {
                let text = panic.payload_as_str().unwrap_or_default();
                Violation::new("crash/panic", format!("the framework panicked: {text}"))
                    .at("panicked here", place)
                    .here("called from here")
            }
            None => Violation::lab_fault(format!("the stack {panic}")),
        }
        .fatal()
    }));
    // SAFETY: the handler is a plain function of this executable.
    unsafe { libc::atexit(on_exit) };
    // A handler cannot make the record of its thread.
    thread::with_current(|_| ());
    for signal in FATAL_SIGNALS.into_iter().chain(POSITION_SIGNALS) {
        // SAFETY: zero is a valid `sigaction`, and the handler is safe in a signal. Rust's runtime
        // has given each thread an alternate stack.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            // Where registers are wide, that stack is too small for the unwinder.
            if signal != libc::SIGABRT {
                action.sa_flags |= libc::SA_ONSTACK;
            }
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// Records where every other thread of the seeded scheduler is, and ends the stack.
pub fn deadline_missed() -> ! {
    crate::trap::stop(control::debug::Cause::Deadline);
    for other in thread::suspended() {
        with_state(&other.name, other.busy, &other.trace, |state| {
            say(&LastWord::Stuck(state))
        });
    }
    exit()
}

pub fn say(word: &LastWord<'_>) {
    if let Some(journal) = JOURNAL.get() {
        journal.0.last_word(word);
    }
}

fn exit() -> ! {
    exit_with(70)
}

/// The stack's only way out, so that a call to `exit` can be only a module's.
pub fn exit_with(status: c_int) -> ! {
    // SAFETY: this ends the process at once. Exit handlers could run a broken module's code.
    unsafe { libc::_exit(status) }
}

extern "C" fn on_exit() {
    eprintln!("exit was called");
    std::process::abort()
}

/// Describes a thread without allocating.
fn with_state(name: &str, busy: bool, trace: &Backtrace, then: impl FnOnce(ThreadState<'_>)) {
    then(ThreadState {
        name: name.into(),
        busy,
        calls: trace.frames().into(),
    });
}

extern "C" fn on_signal(number: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both records to a handler with SA_SIGINFO.
    let (address, registers) = unsafe {
        (
            (*info).si_addr().addr(),
            &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs,
        )
    };
    if number == libc::SIGSEGV && malloc::is_guarded(address) && divert(address, registers) {
        return;
    }
    let fatal = FATAL_SIGNALS.contains(&number);
    let record = |name: &str, stack: std::ops::Range<usize>| {
        let trace = match number {
            libc::SIGABRT => unwound_trace(registers),
            _ => interrupted_trace(registers, stack.clone()),
        };
        with_state(name, number != libc::SIGUSR2, &trace, |state| {
            if fatal {
                let access = describe_access(number, address, registers, stack.start).into();
                say(&LastWord::Signal {
                    number,
                    access,
                    thread: state,
                });
            } else {
                say(&LastWord::Stuck(state));
            }
        });
    };
    let known = thread::with_interrupted(|thread| record(thread.name(), thread.stack()));
    // `exit` has destroyed its thread's record by the time that it aborts.
    if known.is_none() && number == libc::SIGABRT {
        record("exiting", 0..0);
    }
    if fatal {
        exit();
    }
}

/// Has a thread that touched a guard page go on in a function that says so. That takes locks and
/// memory, and more room than a signal's stack has. Only the first such thread is diverted.
fn divert(address: usize, registers: &mut [libc::greg_t; 23]) -> bool {
    /// What a leaf function may use below its stack pointer.
    const RED_ZONE: libc::greg_t = 128;
    static ACCESS: OnceLock<(usize, bool, Backtrace)> = OnceLock::new();

    extern "C" fn report() -> ! {
        let &(address, is_write, trace) = ACCESS.wait();
        malloc::explain_fault(address, is_write, trace).fatal()
    }

    let is_write = registers[libc::REG_ERR as usize] & FAULT_WRITE != 0;
    let trace = thread::with_interrupted(|thread| interrupted_trace(registers, thread.stack()));
    if trace.is_none_or(|trace| ACCESS.set((address, is_write, trace)).is_err()) {
        return false;
    }
    // Aligned as after a call.
    registers[libc::REG_RSP as usize] = ((registers[libc::REG_RSP as usize] - RED_ZONE) & !15) - 8;
    registers[libc::REG_RIP as usize] = report as *const () as libc::greg_t;
    true
}

fn interrupted_trace(registers: &[libc::greg_t; 23], stack: std::ops::Range<usize>) -> Backtrace {
    let [pc, sp, frame] =
        [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|name| registers[name as usize] as usize);
    // As a return address would, the first entry points just past its instruction's start.
    let mut innermost = [pc.wrapping_add(1).max(1), 1];
    if stack.contains(&sp) && sp.is_multiple_of(8) && !kern::image::is_in_module(pc) {
        // A leaf such as memcpy, or a wild jump, has pushed no frame: its caller is on top.
        // SAFETY: the interrupted thread's stack is mapped from its pointer up.
        innermost[1] =
            unsafe { std::ptr::with_exposed_provenance::<usize>(sp).read_volatile() }.max(1);
    }
    // SAFETY: as above. If the thread was on another stack, the range is empty or all its own.
    unsafe { Backtrace::walk(&innermost, frame, sp.max(stack.start)..stack.end) }
}

/// An abort is raised deep in the C library, which keeps no frame pointers. The stack is sound
/// then, so the unwind tables can be trusted.
fn unwound_trace(registers: &[libc::greg_t; 23]) -> Backtrace {
    type Room<'a> = std::slice::IterMut<'a, usize>;
    const GO_ON: c_int = 0;
    const END: c_int = 5;

    unsafe extern "C" {
        fn _Unwind_Backtrace(
            visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
            argument: *mut c_void,
        ) -> c_int;
        fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    }

    unsafe extern "C" fn visit(frame: *mut c_void, room: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes its own frame, and the `Room` below.
        let (address, room) = unsafe { (_Unwind_GetIP(frame), &mut *room.cast::<Room<'_>>()) };
        room.next().map_or(END, |slot| {
            *slot = address;
            GO_ON
        })
    }

    let mut addresses = [0; 2 * Backtrace::DEPTH];
    let mut room: Room<'_> = addresses.iter_mut();
    // SAFETY: `room` outlives the call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut room).cast()) };
    let pc = registers[libc::REG_RIP as usize] as usize;
    let handler = addresses.iter().position(|&address| address == pc);
    // SAFETY: no frame pointer is followed, as 0 lies in no stack.
    unsafe { Backtrace::walk(&addresses[handler.unwrap_or(0)..], 0, 1..usize::MAX) }
}

fn describe_access(
    signal: c_int,
    address: usize,
    registers: &[libc::greg_t; 23],
    stack_bottom: usize,
) -> &'static str {
    let code = registers[libc::REG_ERR as usize];
    // A general protection fault, as from an address that is not canonical, reports none.
    let page_fault = registers[libc::REG_TRAPNO as usize] == 14;
    let general = &registers[..libc::REG_RSP as usize];
    let holds_poison = general.iter().any(|&word| malloc::is_poison(word as u64));
    match (
        code & FAULT_FETCH != 0,
        code & FAULT_WRITE != 0,
        address < NEAR,
    ) {
        _ if signal != libc::SIGSEGV => "",
        _ if !page_fault && holds_poison => {
            "an access through a pointer from freed or uninitialised memory"
        }
        _ if !page_fault => "an access through a wild pointer",
        _ if address.abs_diff(stack_bottom) < NEAR => "a stack overflow",
        (true, _, true) => "a call through a null pointer",
        (true, _, false) => "a call through a wild pointer",
        (_, true, true) => "a write through a null pointer",
        (_, true, false) => "a write through a wild pointer",
        (_, _, true) => "a read through a null pointer",
        (_, _, false) => "a read through a wild pointer",
    }
}
