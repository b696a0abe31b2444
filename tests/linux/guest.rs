//! A Debian guest with a shell, on the kernel that has Linux's own NIC drivers.

use std::env;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use qemu::{Accel, Boot, Initramfs, Kernel, Machine, Nic, Qemu};
use rustix::event::{PollFd, PollFlags, Timespec};

/// All that any test loads, so that one download serves them all.
const MODULES: [&str; 6] = ["e1000", "e1000e", "ixgbe", "bridge", "8021q", "pktgen"];
const STATUS_LINE: &str = "exit status: ";

pub struct Guest {
    pub machine: Machine,
    /// What the running command has printed.
    output: Vec<u8>,
}

/// What a guest boots. A test may add to its files.
pub struct System {
    kernel: Kernel,
    pub files: Initramfs,
}

impl System {
    /// BusyBox, ethtool and `modules`.
    pub fn new(modules: &[&str]) -> Result<Self> {
        let progress = |line: &str| eprintln!("{line}");
        let kernel = Kernel::download_full(&MODULES, &qemu::default_cache(), &progress)?;
        let mut files = Initramfs::new();
        files
            .host_program("/bin/busybox", &tool("busybox", "busybox-static")?)?
            .host_program("/bin/ethtool", &tool("ethtool", "ethtool")?)?
            .modules(&kernel, &["virtio_pci", "virtio_console"])?
            .modules(&kernel, modules)?
            .file("/init", include_str!("init"));
        Ok(Self { kernel, files })
    }

    /// Boots. `append` is for the kernel, and names as `driver=NAME` the one module not to load.
    pub fn boot(
        &self,
        nics: &[Nic],
        processors: u8,
        mebibytes: u32,
        append: &str,
    ) -> Result<Guest> {
        let machine = Machine::boot(Boot {
            qemu: &qemu_for(nics)?,
            kernel: &self.kernel,
            initramfs: &self.files.to_cpio()?,
            nics,
            // The same on every machine; KVM would route interrupts another way.
            accel: Accel::Tcg,
            processors,
            mebibytes,
            append,
        })?;
        Ok(Guest {
            machine,
            output: Vec::new(),
        })
    }
}

impl Guest {
    /// Boots with the model at `socket`, its `driver` not yet loaded, and `payload` in /payload.
    pub fn boot(socket: &Path, driver: &str, processors: u8, payload: &[u8]) -> Result<Self> {
        let mut system = System::new(&[driver, "8021q"])?;
        system.files.file("/payload", payload);
        system.boot(
            &[Nic::VfioUser(socket.into())],
            processors,
            512,
            &format!("driver={driver}"),
        )
    }

    /// Starts one line of shell.
    pub fn start(&mut self, command: &str) -> Result<()> {
        self.output.clear();
        Ok(writeln!(self.machine.control, "{command}")?)
    }

    pub fn poll_fd(&self) -> PollFd<'_> {
        PollFd::new(&self.machine.control, PollFlags::IN)
    }

    /// What the command printed, once it has succeeded. This does not block.
    pub fn finished(&mut self) -> Result<Option<String>> {
        while rustix::event::poll(&mut [self.poll_fd()], Some(&Timespec::default()))? > 0 {
            let mut chunk = [0; 4096];
            let len = self.machine.control.read(&mut chunk).unwrap_or(0);
            if len == 0 {
                bail!(self.machine.failure(
                    "hear from the guest",
                    &std::io::ErrorKind::UnexpectedEof.into()
                ));
            }
            self.output.extend(&chunk[..len]);
        }
        let output = String::from_utf8_lossy(&self.output);
        match output.rsplit_once(STATUS_LINE) {
            Some((printed, "0.\n")) => Ok(Some(printed.trim().into())),
            Some((_, status)) if status.ends_with(".\n") => bail!("it printed:\n{output}"),
            _ => Ok(None),
        }
    }
}

pub fn tool(name: &str, package: &str) -> Result<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain(["/usr/sbin".into(), "/sbin".into()])
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .with_context(|| format!("the test needs {name}: run `sudo apt-get install {package}`"))
}

/// The user's QEMU if that will do, else a private one.
fn qemu_for(nics: &[Nic]) -> Result<Qemu> {
    let is_served = nics.iter().any(|nic| matches!(nic, Nic::VfioUser(_)));
    let will_do = |qemu: &Qemu| !is_served || qemu.supports_vfio_user();
    if let Some(qemu) = Qemu::find().ok().filter(will_do) {
        return Ok(qemu);
    }
    Ok(Qemu::at(&unpacked("qemu11")?)?)
}

/// Runs one of the scripts in `ci` that unpack a package, and returns the path that it prints.
pub fn unpacked(script: &str) -> Result<PathBuf> {
    let installed = Command::new(format!("{}/ci/{script}", env!("CARGO_MANIFEST_DIR")))
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(
        installed.status.success(),
        "ci/{script} failed, as it says above"
    );
    Ok(String::from_utf8(installed.stdout)?.trim_end().into())
}
