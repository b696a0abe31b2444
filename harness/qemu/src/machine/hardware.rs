//! The virtual hardware, as QEMU's arguments.

use std::env;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Accel, Boot};
use crate::emulator::Qemu;
use crate::error::{Error, Result};

/// Each root port takes a slot and a window of I/O ports. This many are known to fit.
const MOST_NICS: usize = 12;
const FIRST_SLOT: usize = 2;
/// x86-64-v2, which some distributions' C libraries need. Wider vectors are slow to emulate.
const EMULATED_CPU: &str = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt";
const KERNEL_ARGUMENTS: &str =
    "console=ttyS0 intel_iommu=on panic=-1 quiet cryptomgr.notests mitigations=off no_timer_check";

/// One of a guest's NICs. Each is known by its index in the guest's list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Nic {
    /// One of QEMU's own, such as `e1000` or `e1000e`.
    Emulated(String),
    /// One that a vfio-user server offers at this socket.
    VfioUser(PathBuf),
}

impl Nic {
    /// Where the guest finds the NIC with this index: 0000:01:00.0, 0000:02:00.0 and so on.
    pub fn pci_address(index: usize) -> String {
        format!("0000:{:02x}:00.0", index + 1)
    }

    /// The address of the emulated NIC with this index. A served one has its model's.
    pub fn mac(index: usize) -> [u8; 6] {
        [0x52, 0x54, 0x00, 0x12, 0x34, 0x56 + index as u8]
    }

    pub(super) fn is_emulated(&self) -> bool {
        matches!(self, Self::Emulated(_))
    }

    /// The NIC as `-device` and `device_add` take it.
    pub(super) fn device(&self, index: usize) -> Value {
        let mut device = match self {
            Self::Emulated(name) => {
                let mut device = emulated_device(name, index);
                device["netdev"] = wire_id(index).into();
                device
            }
            Self::VfioUser(socket) => serve::qemu_device(socket),
        };
        device["id"] = nic_id(index).into();
        device["bus"] = format!("bridge{index}").into();
        device
    }

    fn check(&self, qemu: &Qemu) -> Result<()> {
        let in_name = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        match self {
            Self::Emulated(name) if name.is_empty() || !name.chars().all(in_name) => {
                Err(unknown_nic(name))
            }
            Self::VfioUser(_) if !qemu.supports_vfio_user() => Err(Error::Lab(format!(
                "QEMU {} has no vfio-user: set NICBENCH_QEMU to version 10.1 or later",
                qemu.version()
            ))),
            Self::VfioUser(socket) if socket.to_str().is_none() => Err(Error::Usage(format!(
                "QEMU needs a socket's path in UTF-8, which {} is not",
                socket.display()
            ))),
            _ => Ok(()),
        }
    }
}

/// One of QEMU's NICs, in no slot and on no cable.
pub(super) fn emulated_device(name: &str, index: usize) -> Value {
    let mut device = json!({
        "driver": name,
        "mac": Nic::mac(index).map(|byte| format!("{byte:02x}")).join(":"),
        "romfile": "",
    });
    // Left alone, virtio's DMA goes round the IOMMU. Its legacy interface knows no other way.
    if name.starts_with("virtio-") {
        device["iommu_platform"] = true.into();
        if name.ends_with("-pci") {
            device["disable-legacy"] = "on".into();
        }
    }
    device
}

/// Refuses NICs that this QEMU cannot have.
pub(super) fn check(nics: &[Nic], qemu: &Qemu) -> Result<()> {
    if !(1..=MOST_NICS).contains(&nics.len()) {
        return Err(Error::Usage(format!(
            "a guest has 1 to {MOST_NICS} NICs, not {}",
            nics.len()
        )));
    }
    nics.iter().try_for_each(|nic| nic.check(qemu))
}

pub(super) fn nic_id(index: usize) -> String {
    format!("nic{index}")
}

pub(super) fn wire_id(index: usize) -> String {
    format!("wire{index}")
}

pub(super) fn unknown_nic(name: &str) -> Error {
    Error::Usage(format!(
        "`{name}` is not a NIC of QEMU's, such as e1000 or e1000e"
    ))
}

/// The arguments that shape the guest. They refer to the character devices `console` and
/// `control` and to each [`wire_id`], which differ between runs.
pub(super) fn arguments(boot: Boot) -> Vec<String> {
    let Boot {
        nics,
        accel,
        mebibytes,
        ..
    } = boot;
    let default_cpu = if accel == Accel::Kvm {
        "host"
    } else {
        EMULATED_CPU
    };
    let cpu = env::var("NICBENCH_QEMU_CPU")
        .ok()
        .filter(|cpu| !cpu.is_empty());
    let served = !nics.iter().all(Nic::is_emulated);
    let common = format!(
        "-nodefaults -no-user-config -nic none -display none -no-reboot -accel {accel} -m {mebibytes} \
         -machine q35,kernel-irqchip=split,sata=off,smbus=off -serial chardev:console \
         -global migration.announce-rounds=0 \
         -device intel-iommu,intremap=on,caching-mode={} \
         -device virtio-serial-pci,addr=0x10,max_ports=2 \
         -device virtserialport,chardev=control,name=control",
        if served { "on" } else { "off" }
    );
    let mut arguments: Vec<String> = common.split(' ').map(String::from).collect();
    if served {
        arguments.extend(serve::qemu_memory(mebibytes));
    }
    let mut add = |option: &str, value: String| arguments.extend([option.into(), value]);
    add("-cpu", cpu.unwrap_or_else(|| default_cpu.into()));
    add("-smp", boot.processors.to_string());
    add("-append", format!("{KERNEL_ARGUMENTS} {}", boot.append));
    for (index, nic) in nics.iter().enumerate() {
        // Only a slot behind a bridge of its own can have a bus reset, and only that clears the NIC.
        let (chassis, slot) = (index + 1, index + FIRST_SLOT);
        add(
            "-device",
            format!(
                "pcie-root-port,id=bridge{index},chassis={chassis},addr={slot:#x},x-speed=2_5,x-width=1"
            ),
        );
        add("-device", nic.device(index).to_string());
    }
    arguments
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    fn a_socket_path_survives_quoting() {
        let path = r#"/a b,c"d'e\f.sock"#;
        let device: Value = Nic::VfioUser(path.into())
            .device(0)
            .to_string()
            .parse()
            .unwrap();
        assert_eq!(device["socket"]["path"], path);
    }

    #[rstest]
    #[case("id")]
    #[case("bus")]
    #[case("netdev")]
    #[case("mac")]
    fn no_two_nics_share(#[case] key: &str) {
        let nic = Nic::Emulated("e1000e".into());
        let values = (0..MOST_NICS).map(|index| nic.device(index)[key].to_string());
        assert_eq!(
            std::collections::BTreeSet::from_iter(values).len(),
            MOST_NICS
        );
    }
}
