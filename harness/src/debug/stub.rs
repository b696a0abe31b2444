//! Serves a stopped stack to gdb, in its remote protocol. So a guest needs no debugger of its own.

use std::marker::PhantomData;
use std::os::unix::net::UnixStream;

use control::agent::Report;
use control::debug::{Probe, Resume, Stop, Thread};
use gdbstub::common::{Signal, Tid};
use gdbstub::conn::ConnectionExt;
use gdbstub::stub::run_blocking::{BlockingEventLoop, Event, WaitForStopReasonError};
use gdbstub::stub::{GdbStub, MultiThreadStopReason};
use gdbstub::target::ext::base::BaseOps;
use gdbstub::target::ext::base::multithread::{
    MultiThreadBase, MultiThreadResume, MultiThreadResumeOps, MultiThreadSchedulerLocking,
    MultiThreadSchedulerLockingOps, MultiThreadSingleStep, MultiThreadSingleStepOps,
};
use gdbstub::target::ext::thread_extra_info::{ThreadExtraInfo, ThreadExtraInfoOps};
use gdbstub::target::{Target, TargetError, TargetResult};
use gdbstub_arch::x86::X86_64_SSE;
use gdbstub_arch::x86::reg::X86_64CoreRegs;

use super::inferior::{FIRST_COROUTINE, Inferior};
use crate::bench::{Halt, Step, out_of_step};
use crate::report::text::one_line;

type StopReason = MultiThreadStopReason<u64>;

/// gdb's general registers, by their indexes among Linux's.
const GENERAL: [i32; 16] = {
    use libc::{R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};
    [
        RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15,
    ]
};

/// Linux's numbers and gdb's. A halt shows as an interrupt.
const SIGNALS: [(i32, Signal); 7] = [
    (0, Signal::SIGINT),
    (libc::SIGSEGV, Signal::SIGSEGV),
    (libc::SIGBUS, Signal::SIGBUS),
    (libc::SIGILL, Signal::SIGILL),
    (libc::SIGFPE, Signal::SIGFPE),
    (libc::SIGABRT, Signal::SIGABRT),
    (libc::SIGTRAP, Signal::SIGTRAP),
];

struct Stub<'c> {
    inferior: Inferior<'c>,
    next: Resume,
}

/// Returns when gdb lets go, or the stack's present request ends.
pub fn serve(inferior: Inferior<'_>, stream: UnixStream) -> Step<()> {
    let next = Resume::default();
    let served = GdbStub::new(stream).run_blocking::<Loop<'_>>(&mut Stub { inferior, next });
    match served {
        Err(error) if error.is_target_error() => error.into_target_error().map_or(Ok(()), Err),
        Err(error) if !error.is_connection_error() => Err(out_of_step(error)),
        _ => Ok(()),
    }
}

fn tid(thread: &Thread) -> Tid {
    Tid::new(thread.id as usize).unwrap_or(Tid::MAX)
}

impl Stub<'_> {
    fn thread(&mut self, id: Tid) -> TargetResult<&mut Thread, Self> {
        let found = self.inferior.threads.iter_mut().find(|it| tid(it) == id);
        found.ok_or(TargetError::NonFatal)
    }

    fn reason(&mut self, report: Step<Report>) -> Step<Option<StopReason>> {
        Ok(match report {
            Ok(Report::Done) => None,
            Ok(Report::Stopped(Stop { signal, threads })) if !threads.is_empty() => {
                let known = SIGNALS.iter().find(|(number, _)| *number == signal);
                let (tid, signal) = (tid(&threads[0]), known.map_or(Signal::SIGTRAP, |it| it.1));
                self.inferior.threads = threads;
                Some(StopReason::SignalWithThread { tid, signal })
            }
            Ok(_) => Some(StopReason::Exited(0)),
            Err(Halt::Died(_)) => Some(StopReason::Exited(1)),
            Err(halt) => return Err(halt),
        })
    }

    fn plan(&mut self, id: Tid, signal: Option<Signal>, step: bool) -> Step<()> {
        // A coroutine runs when the scheduler says so, on the stack's one thread.
        let mut real = self
            .inferior
            .threads
            .iter()
            .filter(|it| it.id < FIRST_COROUTINE);
        let thread = real.clone().find(|it| tid(it) == id).or(real.next());
        let known = SIGNALS.iter().find(|(_, it)| Some(*it) == signal);
        if !self.next.step && self.next.signal == 0 {
            self.next = Resume {
                thread: thread.map(|it| it.id),
                signal: known.map_or(0, |it| it.0),
                step,
                alone: false,
            };
        }
        Ok(())
    }
}

struct Loop<'c>(PhantomData<Stub<'c>>);

impl<'c> BlockingEventLoop for Loop<'c> {
    type Target = Stub<'c>;
    type Connection = UnixStream;
    type StopReason = StopReason;

    fn wait_for_stop_reason(
        stub: &mut Stub<'c>,
        stream: &mut UnixStream,
    ) -> Result<Event<StopReason>, WaitForStopReasonError<Halt, std::io::Error>> {
        use WaitForStopReasonError::{Connection, Target};
        while !stub.inferior.is_idle {
            if ConnectionExt::peek(stream).map_err(Connection)?.is_some() {
                let byte = ConnectionExt::read(stream).map_err(Connection)?;
                return Ok(Event::IncomingData(byte));
            }
            // The peek has left it so that a long answer would fail.
            stream.set_nonblocking(false).map_err(Connection)?;
            let report = stub.inferior.probe(Probe::Wait);
            if let Some(reason) = stub.reason(report).map_err(Target)? {
                return Ok(Event::TargetStopped(reason));
            }
        }
        Ok(Event::TargetStopped(StopReason::Exited(0)))
    }

    fn on_interrupt(stub: &mut Stub<'c>) -> Step<Option<StopReason>> {
        let report = stub.inferior.probe(Probe::Halt);
        stub.reason(report)
    }
}

impl Target for Stub<'_> {
    type Arch = X86_64_SSE;
    type Error = Halt;

    fn base_ops(&mut self) -> BaseOps<'_, X86_64_SSE, Halt> {
        BaseOps::MultiThread(self)
    }

    /// gdb writes its breakpoints into the code itself.
    fn guard_rail_implicit_sw_breakpoints(&self) -> bool {
        true
    }

    /// Without one, gdb takes the registers to be those of any x86-64 process.
    fn use_target_description_xml(&self) -> bool {
        false
    }
}

impl MultiThreadBase for Stub<'_> {
    fn read_registers(&mut self, into: &mut X86_64CoreRegs, id: Tid) -> TargetResult<(), Self> {
        let Thread { general, xmm, .. } = *self.thread(id)?;
        let get = |index: i32| general[index as usize];
        (into.regs, into.rip, into.xmm) = (GENERAL.map(get), get(libc::RIP), xmm);
        into.eflags = get(libc::EFLAGS) as u32;
        (into.segments.cs, into.segments.ss) = (get(libc::CS) as u32, get(libc::SS) as u32);
        Ok(())
    }

    fn write_registers(&mut self, from: &X86_64CoreRegs, id: Tid) -> TargetResult<(), Self> {
        let thread = self.thread(id)?;
        let more = [(libc::RIP, from.rip), (libc::EFLAGS, from.eflags.into())];
        let mut general = thread.general;
        for (index, value) in GENERAL.into_iter().zip(from.regs).chain(more) {
            general[index as usize] = value;
        }
        let probe = Probe::SetRegisters(thread.id, general.into());
        (self.inferior.probe(probe)).map_err(|_| TargetError::NonFatal)?;
        self.thread(id)?.general = general;
        Ok(())
    }

    fn read_addrs(&mut self, address: u64, into: &mut [u8], _: Tid) -> TargetResult<usize, Self> {
        let read = self.inferior.read(address, into.len() as u32);
        let bytes = read.map_err(TargetError::Fatal)?;
        into[..bytes.len()].copy_from_slice(&bytes);
        match bytes.len() {
            0 => Err(TargetError::NonFatal),
            len => Ok(len),
        }
    }

    fn write_addrs(&mut self, address: u64, bytes: &[u8], _: Tid) -> TargetResult<(), Self> {
        let written = self
            .inferior
            .probe(Probe::Write(address, bytes.to_vec().into()));
        written.map(drop).map_err(|_| TargetError::NonFatal)
    }

    fn list_active_threads(&mut self, list: &mut dyn FnMut(Tid)) -> Step<()> {
        self.inferior.threads.iter().map(tid).for_each(list);
        Ok(())
    }

    fn support_resume(&mut self) -> Option<MultiThreadResumeOps<'_, Self>> {
        Some(self)
    }

    fn support_thread_extra_info(&mut self) -> Option<ThreadExtraInfoOps<'_, Self>> {
        Some(self)
    }
}

impl ThreadExtraInfo for Stub<'_> {
    fn thread_extra_info(&self, id: Tid, into: &mut [u8]) -> Step<usize> {
        let thread = self.inferior.threads.iter().find(|it| tid(it) == id);
        let name = thread.map(|it| one_line(&it.name)).unwrap_or_default();
        let len = name.len().min(into.len());
        into[..len].copy_from_slice(&name.as_bytes()[..len]);
        Ok(len)
    }
}

impl MultiThreadResume for Stub<'_> {
    fn resume(&mut self) -> Step<()> {
        self.inferior.probe(Probe::Resume(self.next)).map(drop)
    }

    fn clear_resume_actions(&mut self) -> Step<()> {
        self.next = Resume::default();
        Ok(())
    }

    fn set_resume_action_continue(&mut self, id: Tid, signal: Option<Signal>) -> Step<()> {
        self.plan(id, signal, false)
    }

    fn support_single_step(&mut self) -> Option<MultiThreadSingleStepOps<'_, Self>> {
        Some(self)
    }

    fn support_scheduler_locking(&mut self) -> Option<MultiThreadSchedulerLockingOps<'_, Self>> {
        Some(self)
    }
}

impl MultiThreadSingleStep for Stub<'_> {
    fn set_resume_action_step(&mut self, id: Tid, signal: Option<Signal>) -> Step<()> {
        self.plan(id, signal, true)?;
        // Another thread's stop must not overtake the step's.
        self.set_resume_action_scheduler_lock()
    }
}

impl MultiThreadSchedulerLocking for Stub<'_> {
    fn set_resume_action_scheduler_lock(&mut self) -> Step<()> {
        self.next.alone = true;
        Ok(())
    }
}
