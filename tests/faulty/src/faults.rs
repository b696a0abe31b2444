//! The faults that the driver can plant. The tests include this file too.
//!
//! To add one, append it here, and put `// fault: NAME` above the line that a finding should cite.

macro_rules! faults {
    ($($fault:ident = $name:literal,)*) => {
        /// Its number is the value of `hw.faulty.fault`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Fault {
            $($fault,)*
        }

        /// Each fault and its name, in the order of their numbers.
        pub const FAULTS: &[(Fault, &str)] = &[$((Fault::$fault, $name),)*];
    };
}

faults! {
    None = "none",

    LeakMalloc = "leak-malloc",
    LeakStatic = "leak-static",
    LeakMap = "leak-map",
    LeakLro = "leak-lro",
    LeakCallout = "leak-callout",
    LeakLock = "leak-lock",
    LeakTask = "leak-task",
    LeakSysctl = "leak-sysctl",
    LeakBar = "leak-bar",
    LeakTag = "leak-tag",
    LeakRing = "leak-ring",
    LeakMbuf = "leak-mbuf",
    LeakPort = "leak-port",
    LeakFd = "leak-fd",
    ThreadLocal = "thread-local",
    LroAtEachInit = "lro-at-each-init",

    Kassert = "kassert",
    Panic = "panic",
    Segfault = "segfault",
    StackOverflow = "stack-overflow",
    Abort = "abort",
    Exit = "exit",
    Trap = "trap",
    Spin = "spin",
    Poll = "poll",
    Deadlock = "deadlock",

    LockAssertion = "lock-assertion",
    LockRecursion = "lock-recursion",
    DoubleUnlock = "double-unlock",
    DestroyHeldLock = "destroy-held-lock",
    SleepUnderLock = "sleep-under-lock",
    HeapOverflow = "heap-overflow",
    DoubleFree = "double-free",
    BadSync = "bad-sync",
    MissingSync = "missing-sync",
    SyncUnloaded = "sync-unloaded",
    OverlappingMaps = "overlapping-maps",

    FreeLiveRing = "free-live-ring",
    NoStop = "no-stop",
    TruncatedRing = "truncated-ring",
    RingTooLong = "ring-too-long",
    WildBuffer = "wild-buffer",
    BusMasterLeftOn = "bus-master-left-on",
    CorruptRing = "corrupt-ring",

    WrongEncap = "wrong-encap",
    WrongCompleted = "wrong-completed",
    WrongReceive = "wrong-receive",
    NoDoorbell = "no-doorbell",

    FcsLeftOn = "fcs-left-on",
    LoseFrame = "lose-frame",
    DuplicateFrame = "duplicate-frame",
    WrongVerdict = "wrong-verdict",
    NoLink = "no-link",
    LinkDrops = "link-drops",

    FailAttach = "fail-attach",
    FailTxQueue = "fail-tx-queue",
    FailRxQueue = "fail-rx-queue",
    FailInterrupts = "fail-interrupts",
    FailAttached = "fail-attached",
    FailInit = "fail-init",
    BadConfig = "bad-config",
    HugeAllocation = "huge-allocation",

    NvmWrite = "nvm-write",
    NvmWriteByPorts = "nvm-write-by-ports",
    NvmCommit = "nvm-commit",

    RareLength = "rare-length",

    ReadAfterFree = "read-after-free",
    ReadPastEnd = "read-past-end",
    WriteBeforeStart = "write-before-start",
    RingAfterFree = "ring-after-free",
    TouchOwnedBuffer = "touch-owned-buffer",
    LoadTooMuch = "load-too-much",
    SyncAfterFree = "sync-after-free",
    NoWriteBarrier = "no-write-barrier",
    NoReadBarrier = "no-read-barrier",
    WildRefill = "wild-refill",
    UnsetPointer = "unset-pointer",

    EarlyReceiver = "early-receiver",
    ReservedBits = "reserved-bits",
    RequiredBits = "required-bits",
    KeepSemaphore = "keep-semaphore",
    FutilePoll = "futile-poll",
    EarlyCompleted = "early-completed",
    StaleStatus = "stale-status",
}
