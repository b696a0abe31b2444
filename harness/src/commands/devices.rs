//! `nicbench devices`.

use host::{Function, Host, Interface, PciAddress, Role};
use serde::Serialize;

use crate::Embedded;
use crate::drivers::{self, Driver};
use crate::error::{Result, Status};
use crate::report::text;

/// The version of what `devices` and `doctor` print with `--json`.
const JSON_FORMAT: u32 = 1;

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Device {
    address: PciAddress,
    id: String,
    driver: Option<String>,
    group: Option<u32>,
    interfaces: Vec<Interface>,
    ours: Option<String>,
    bound: Option<Role>,
    uses: Vec<String>,
    locked_by: Option<String>,
}

pub fn devices(options: &Options, embedded: Embedded) -> Result<Status> {
    let (host, shipped) = (Host::system(), drivers::shipped(embedded)?);
    let describe = |nic: Function| {
        let port = nic.address.into();
        let record = host.record(&port).ok().flatten();
        Device {
            address: nic.address,
            id: format!("{:04x}:{:04x}", nic.vendor, nic.device),
            ours: driver_for(&nic, &shipped).map(String::from),
            bound: record.filter(|it| host.is_bound(it)).map(|it| it.role),
            uses: host
                .uses(&port)
                .unwrap_or_else(|cause| vec![cause.to_string()]),
            locked_by: host.lock_holder(&port),
            driver: nic.driver,
            group: nic.group,
            interfaces: nic.interfaces,
        }
    };
    let devices = Vec::from_iter(host.nics().into_iter().map(describe));
    if options.json {
        print_json("devices", &devices);
    } else if devices.is_empty() {
        text::print("This machine has no PCI network controller.\n");
    } else {
        let titles = [
            "ADDRESS",
            "ID",
            "INTERFACE",
            "DRIVER",
            "GROUP",
            "LINK",
            "OURS",
            "STATE",
        ];
        let rows = std::iter::once(titles.map(String::from)).chain(devices.iter().map(row));
        text::print(&text::columns(&Vec::from_iter(rows)));
    }
    Ok(Status::Passed)
}

/// The name of the driver that claims a function's ids.
pub fn driver_for<'a>(function: &Function, drivers: &'a [Driver]) -> Option<&'a str> {
    let ids = (function.vendor, function.device);
    let found = drivers.iter().find(|it| it.info.devices.contains(&ids))?;
    Some(&found.info.name)
}

pub fn print_json(key: &str, list: &impl Serialize) {
    let document = serde_json::json!({ "format": JSON_FORMAT, key: list });
    text::print(&text::json(&format!("{document:#}\n")));
}

fn row(device: &Device) -> [String; 8] {
    let each = |show: fn(&Interface) -> String| {
        Vec::from_iter(device.interfaces.iter().map(show)).join(",")
    };
    let link = |interface: &Interface| match (interface.carrier, interface.speed) {
        (None, _) => "off".into(),
        (Some(false), _) => "no carrier".into(),
        (Some(true), None) => "up".into(),
        (Some(true), Some(speed)) => format!("{speed} Mb/s"),
    };
    let state = match (&device.locked_by, device.uses.first(), device.bound) {
        (Some(holder), ..) => format!("busy: {holder}"),
        (_, Some(first), _) => format!("in use: {first}"),
        (.., Some(Role::Vfio)) => "bound".into(),
        (.., Some(Role::Peer)) => "bound as a peer".into(),
        (.., None) => "free".into(),
    };
    [
        device.address.to_string(),
        device.id.clone(),
        each(|interface| interface.name.clone()),
        device.driver.clone().unwrap_or_default(),
        device.group.map(|it| it.to_string()).unwrap_or_default(),
        each(link),
        device.ours.clone().unwrap_or_default(),
        state,
    ]
    .map(|cell| {
        if cell.is_empty() {
            "-".into()
        } else {
            text::one_line(&cell)
        }
    })
}
