//! `nicbench init`.

use std::fmt::Write as _;
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use host::Host;
use labfile::{FILE_NAME, FORMAT, Peer, Port};

use crate::error::{Error, Result, Status, cannot};
use crate::report::text;
use crate::targets::lab::{FarEnd, far_ends};
use crate::{Embedded, drivers};

#[derive(clap::Args)]
pub struct Init {
    /// The ports to probe, by PCI address or interface [default: each PCI NIC that is not in use]
    #[arg(value_name = "PORT")]
    ports: Vec<host::Port>,
    /// The file to write
    #[arg(long, value_name = "FILE", default_value = FILE_NAME)]
    lab: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Print the draft, and write no file
    #[arg(long, conflicts_with_all = ["lab", "force"])]
    print: bool,
}

/// A port that was probed.
struct Found {
    port: host::Port,
    /// The short name of the shipped driver that drives it, or "nic" for another that was named.
    driver: Option<String>,
    far_end: FarEnd,
}

pub fn init(options: &Init, embedded: Embedded) -> Result<Status> {
    let path = &options.lab;
    if !options.print && !options.force && path.symlink_metadata().is_ok() {
        return Err(Error::Usage(format!(
            "{} exists; add --force to replace it, or --print to see a new draft",
            path.display()
        )));
    }
    let host = Host::system();
    let ports = idle_ports(&host, &options.ports)?;
    let shipped = drivers::shipped(embedded)?;
    let driver_of = |port: &host::Port| {
        let function = host.function(port.address()?).ok()?;
        let mut infos = shipped.iter().map(|driver| &driver.info);
        let info = infos.find(|info| info.devices.contains(&(function.vendor, function.device)));
        let name = info.map(|info| info.short_name.clone());
        name.or_else(|| (!options.ports.is_empty()).then(|| "nic".into()))
    };
    let far_ends = far_ends(embedded.file("agent"), &ports)?;
    let found = Vec::from_iter(
        ports
            .into_iter()
            .zip(far_ends)
            .map(|(port, far_end)| Found {
                driver: driver_of(&port),
                port,
                far_end,
            }),
    );
    for one in &found {
        say(&format!("{}: {}", one.port, describe(one, &found)));
    }

    let draft = draft(&found).ok_or_else(|| {
        let unprobed = |one: &Found| matches!(one.far_end, FarEnd::Unprobed(_));
        Error::Lab(match found.iter().any(unprobed) {
            true if !rustix::process::geteuid().is_root() => {
                "probing needs root: run `sudo nicbench init`".into()
            }
            _ => "no port that a shipped driver drives could be probed; name your own driver's \
                  port first: `nicbench init PORT PEER`. `nicbench devices` lists them"
                .into(),
        })
    })?;
    if options.print {
        text::print(&text::plain(&draft));
    } else {
        write(path, &draft, options.force).map_err(cannot(format!("write {}", path.display())))?;
        say(&format!(
            "wrote {}; read it, then run `sudo nicbench bind --user NAME`",
            path.display()
        ));
    }
    Ok(Status::Passed)
}

fn say(line: &str) {
    text::print_aside(&format!("{}\n", text::one_line(line)));
}

/// A port that is in use is passed over, or refused if the user named it.
fn idle_ports(host: &Host, named: &[host::Port]) -> Result<Vec<host::Port>> {
    let mut ports = Vec::from_iter(named.iter().map(|port| host.resolve(port)));
    for port in &ports {
        (host.check_unused(port)).map_err(|cause| Error::Usage(cause.to_string()))?;
    }
    if named.is_empty() {
        ports.extend(host.nics().iter().map(|nic| nic.address.into()));
        ports.retain(|port| {
            let uses = (host.uses(port)).unwrap_or_else(|cause| vec![cause.to_string()]);
            if !uses.is_empty() {
                say(&format!("{port}: left alone: {}", uses.join("; ")));
            }
            uses.is_empty()
        });
    }
    ports.sort();
    ports.dedup();
    Ok(ports)
}

fn describe(one: &Found, all: &[Found]) -> String {
    match &one.far_end {
        FarEnd::Port(other) => format!("cabled to {}", all[*other].port),
        FarEnd::Plug => "has a loopback plug".into(),
        FarEnd::Unknown => "has a link, but to no port that was probed".into(),
        FarEnd::NoLink => "has no link".into(),
        FarEnd::Unprobed(why) => format!("not probed: {why}"),
    }
}

/// The file's text, unless no port that could be run on was probed.
fn draft(found: &[Found]) -> Option<String> {
    let mut draft = format!("# The ports that nicbench may take over.\nformat = {FORMAT}\n");
    let (mut named, mut probed) = (Vec::new(), false);
    for (index, one) in found.iter().enumerate() {
        let (Some(driver), Some(pci)) = (&one.driver, one.port.address()) else {
            continue;
        };
        let peer = match one.far_end {
            FarEnd::Port(other) if other < index && found[other].driver.is_some() => continue,
            FarEnd::Port(other) => Some(Peer::Kernel {
                port: found[other].port.clone(),
                host: None,
            }),
            FarEnd::Plug => Some(Peer::Plug),
            FarEnd::NoLink => Some(Peer::Phy),
            FarEnd::Unknown | FarEnd::Unprobed(_) => None,
        };
        probed |= !matches!(one.far_end, FarEnd::Unprobed(_));
        let unit = named.iter().filter(|&&other| other == driver).count();
        named.push(driver);
        // What is not understood is offered, never taken.
        let mark = if peer.is_some() { "" } else { "# " };
        let port = Port {
            name: format!("{driver}{unit}"),
            pci,
            host: None,
            peer: peer.unwrap_or(Peer::Phy),
        };
        let _ = writeln!(
            draft,
            "\n# {pci}: {}",
            text::one_line(&describe(one, found))
        );
        for line in port.to_string().lines() {
            let _ = writeln!(draft, "{mark}{line}");
        }
    }
    probed.then_some(draft)
}

/// The file appears whole or not at all. Under sudo it is given to the user, who is to edit it.
fn write(path: &Path, text: &str, replace: bool) -> io::Result<()> {
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o644))
        .tempfile_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    let id = |name| std::env::var(name).ok()?.parse().ok();
    // A file that stays root's still serves.
    let _ = fchown(&file, id("SUDO_UID"), id("SUDO_GID"));
    match replace {
        true => file.persist(path)?,
        false => file.persist_noclobber(path)?,
    };
    Ok(())
}

#[cfg(test)]
mod tests {
    use labfile::Lab;
    use rstest::rstest;

    use super::*;

    fn found(port: &str, driver: Option<&str>, far_end: FarEnd) -> Found {
        Found {
            port: port.parse().unwrap(),
            driver: driver.map(Into::into),
            far_end,
        }
    }

    #[rstest]
    fn a_draft_takes_only_what_it_understands() {
        let all = [
            found("01:00.0", None, FarEnd::Port(1)),
            found("02:00.0", Some("em"), FarEnd::Port(0)),
            found("03:00.0", Some("ix"), FarEnd::Port(3)),
            found("03:00.1", Some("ix"), FarEnd::Port(2)),
            found("04:00.0", Some("em"), FarEnd::Plug),
            found("05:00.0", Some("em"), FarEnd::NoLink),
            found("06:00.0", Some("em"), FarEnd::Unknown),
            found("07:00.0", Some("em"), FarEnd::Unprobed("a\nb".into())),
            found("08:00.0", None, FarEnd::NoLink),
        ];
        let text = draft(&all).unwrap();
        let ports = Lab::parse(&text, Path::new("draft")).unwrap().ports;
        let brief = |port: &Port| format!("{} {} {}", port.name, port.pci, port.peer);
        let expected = [
            "em0 0000:02:00.0 kernel:0000:01:00.0",
            "ix0 0000:03:00.0 kernel:0000:03:00.1",
            "em1 0000:04:00.0 plug",
            "em2 0000:05:00.0 phy",
        ];
        assert_eq!(Vec::from_iter(ports.iter().map(brief)), expected);
        assert!(text.contains("# pci = \"0000:06:00.0\""), "{text}");
        assert_eq!(draft(&all[7..]), None);
    }

    #[rstest]
    fn a_file_is_replaced_only_on_request() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(FILE_NAME);
        write(&path, "first", false).unwrap();
        write(&path, "second", false).unwrap_err();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "first");
        write(&path, "third", true).unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "third");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
