//! A replay file: a sequence, and what it was found on.

use std::fmt;
use std::path::Path;

use control::Build;
use control::stack::ALLOW_NVM_WRITES;
use userfile::quote;

use super::action::Sequence;
use crate::error::{Error, Result};
use crate::live::tunables::{Value, parse_setting};
use crate::report::text::one_line;

/// Raised when a file could mean something else to an older nicbench, or holds a step that it lacks.
const VERSION: u32 = 1;
const TITLE: &str = "nicbench replay";

pub const EXTENSION: &str = "replay";

const MAX_STEPS: usize = 10_000;

/// The driver and the target are only text here. What may be done with them is the command's to decide.
#[derive(Clone, Debug, PartialEq)]
pub struct Replay {
    pub driver: Option<String>,
    pub build: Option<Build>,
    pub target: Option<String>,
    pub settings: Vec<(String, Value)>,
    pub sequence: Sequence,
}

/// A line's number, and what is wrong with it.
type Complaint = (usize, String);

impl Replay {
    pub fn read(path: &Path) -> Result<Self> {
        let name = one_line(&path.display().to_string());
        let refuse = |why| {
            Error::Usage(format!(
                "{name}: {why}; name a replay file or a folder of them"
            ))
        };
        Self::parse(&userfile::read_text(path).map_err(refuse)?)
            .map_err(|(line, why)| Error::Usage(format!("{name}:{line}: {why}")))
    }

    pub fn parse(text: &str) -> std::result::Result<Self, Complaint> {
        let lines = text
            .lines()
            .map(|line| line.split('#').next().unwrap_or_default().trim());
        let mut lines = (1..).zip(lines).filter(|(_, line)| !line.is_empty());
        let (mut number, title) = lines.next().unwrap_or((1, ""));
        check_title(title).map_err(|why| (number, why))?;

        let mut replay = Self {
            driver: None,
            build: None,
            target: None,
            settings: Vec::new(),
            sequence: Sequence {
                schedule: 1,
                actions: Vec::new(),
            },
        };
        let mut keys = Vec::new();
        for (at, line) in lines {
            number = at;
            replay.take_line(line, &mut keys).map_err(|why| (at, why))?;
        }
        let mut verbs = replay.sequence.actions.iter().map(|it| it.verb.name);
        match verbs.any(|verb| verb == "mount") {
            true => Ok(replay),
            false => Err((
                number,
                "no step mounts the driver; add a line `mount`".into(),
            )),
        }
    }

    /// `keys` are those that earlier lines have used up.
    fn take_line(&mut self, line: &str, keys: &mut Vec<String>) -> std::result::Result<(), String> {
        let is_gap = |c: char| c.is_whitespace() || c == ':' || c == '=';
        let (key, value) = line.split_once(is_gap).unwrap_or((line, ""));
        let (key, value) = (key.to_lowercase(), value.trim_start_matches(is_gap));
        let actions = &mut self.sequence.actions;
        if !["driver", "build", "target", "schedule", "set"].contains(&&key[..]) {
            if actions.len() == MAX_STEPS {
                return Err(format!("a file has at most {MAX_STEPS} steps; split it"));
            }
            actions.push(line.parse()?);
            return Ok(());
        } else if !actions.is_empty() {
            return Err(format!(
                "`{key}` holds for the whole file; move it above the first step"
            ));
        } else if value.is_empty() {
            return Err(format!(
                "`{key}` lacks its value; add one, or remove the line"
            ));
        } else if keys.contains(&key) {
            return Err(format!("`{key}` is given twice; remove one"));
        }
        let refuse = |fix: &str| format!("`{key}` cannot be {}; {fix}", quote(value));
        match &key[..] {
            "driver" => self.driver = Some(value.into()),
            "target" => self.target = Some(value.into()),
            "build" if value.eq_ignore_ascii_case("both") => {}
            "build" => {
                let mut builds = Build::ALL.into_iter();
                let build = builds.find(|build| build.name().eq_ignore_ascii_case(value));
                self.build = Some(build.ok_or_else(|| refuse("use standard, diag or both"))?);
            }
            "schedule" => {
                let seed = value.parse();
                self.sequence.schedule =
                    seed.map_err(|_| refuse("use a whole number of up to 64 bits"))?;
            }
            _ => {
                let setting = parse_setting(&value.to_lowercase()).map_err(|why| refuse(&why))?;
                if setting.0 == ALLOW_NVM_WRITES {
                    return Err(
                        "a file cannot let a driver write the NVM; remove the line, and \
                        give --allow-nvm-writes if you mean it"
                            .into(),
                    );
                }
                self.settings.push(setting);
                return Ok(());
            }
        }
        keys.push(key);
        Ok(())
    }
}

fn check_title(line: &str) -> std::result::Result<(), String> {
    let line = Vec::from_iter(line.split_whitespace())
        .join(" ")
        .to_lowercase();
    let version = line
        .strip_prefix(TITLE)
        .map(|rest| rest.trim().parse::<u64>());
    match version {
        Some(Ok(version)) if version > VERSION.into() => Err(format!(
            "it has version {version}, and this nicbench reads up to version {VERSION}; upgrade it"
        )),
        Some(Ok(1..)) => Ok(()),
        _ => Err(format!(
            "it is not a replay file; one begins with `{TITLE} {VERSION}`"
        )),
    }
}

impl fmt::Display for Replay {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(to, "{TITLE} {VERSION}")?;
        let build = self.build.map(|build| build.to_string());
        for (key, value) in [
            ("driver", &self.driver),
            ("build", &build),
            ("target", &self.target),
        ] {
            if let Some(value) = value {
                writeln!(to, "{key} {}", one_line(value))?;
            }
        }
        for (name, value) in &self.settings {
            writeln!(to, "set {name}={value}")?;
        }
        writeln!(to, "schedule {}\n", self.sequence.schedule)?;
        let mut actions = self.sequence.actions.iter();
        actions.try_for_each(|action| writeln!(to, "{action}"))
    }
}
