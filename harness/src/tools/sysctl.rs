//! `sysctl`.

use std::collections::BTreeMap;

use control::stack::{Reply, Request};

use crate::error::{Error, Result, Status, unexpected};
use crate::live::{Client, tunables};
use crate::report::text;

#[derive(clap::Args)]
pub struct Arguments {
    /// Show all
    #[arg(short, conflicts_with = "names")]
    all: bool,
    /// Show only the values
    #[arg(short = 'n', conflicts_with = "names_only")]
    values_only: bool,
    /// Show only the names
    #[arg(short = 'N')]
    names_only: bool,
    /// Other systems need this to set a value
    #[arg(short = 'w', hide = true)]
    _write: bool,
    /// Set tunables, which a driver reads when it is next mounted
    #[arg(short = 'T', conflicts_with = "all")]
    tunables: bool,
    /// A sysctl or a branch to show, or NAME=VALUE to set
    #[arg(value_name = "NAME[=VALUE]", required_unless_present = "all")]
    names: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let parse = |given: &String| {
        let setting =
            (given.contains('=') || arguments.tunables).then(|| tunables::parse_setting(given));
        setting
            .transpose()
            .map_err(|why| Error::Usage(format!("{given:?}: {why}")))
    };
    let settings = arguments
        .names
        .iter()
        .map(parse)
        .collect::<Result<Vec<_>>>()?;
    let mut client = Client::connect()?;
    let show = |name: &str, value: String| {
        let line = match (arguments.names_only, arguments.values_only) {
            (true, _) => name.into(),
            (_, true) => value,
            _ => format!("{name}: {value}"),
        };
        text::print(&(text::one_line(&line) + "\n"));
    };
    if arguments.all {
        read(&mut client)?
            .iter()
            .for_each(|(name, value)| show(name, value.to_string()));
    }
    for (given, setting) in arguments.names.iter().zip(settings) {
        let known = read(&mut client)?;
        let Some((name, value)) = setting else {
            let within = |name: &str| {
                name.strip_prefix(given.as_str())
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            let mut branch = known.iter().filter(|(name, _)| within(name)).peekable();
            branch
                .peek()
                .ok_or_else(|| Error::Usage(format!("unknown oid {given:?}; -a shows all")))?;
            branch.for_each(|(name, value)| show(name, value.to_string()));
            continue;
        };
        let before = known.get(&name);
        if before.is_none() && !arguments.tunables {
            return Err(Error::Usage(format!(
                "unknown oid {name:?}; -a shows all, and -T sets a tunable"
            )));
        }
        client.ask(value.request(&name))?;
        show(
            &name,
            before.map_or(value.to_string(), |before| format!("{before} -> {value}")),
        );
    }
    Ok(client.status())
}

fn read(client: &mut Client) -> Result<BTreeMap<String, String>> {
    match (
        client.ask(Request::Sysctls)?,
        client.ask(Request::FailPoints)?,
    ) {
        (Reply::Sysctls(numbers), Reply::FailPoints(mut all)) => {
            all.extend(
                numbers
                    .into_iter()
                    .map(|(name, value)| (name, value.to_string())),
            );
            Ok(all)
        }
        other => Err(unexpected(other)),
    }
}
