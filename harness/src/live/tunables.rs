//! Settings as users write them: on a command line, as a driver's options, and in a file.

use std::fmt;
use std::path::Path;

use control::stack::Request;
use fail_grammar::{PREFIX, Setting};

use crate::error::{Error, Result};

/// What a name is set to.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(untagged)]
pub enum Value {
    Number(i64),
    /// A fail point's setting, as the stack would write it.
    FailPoint(String),
}

impl Value {
    /// The request that gives a name this value.
    pub fn request(&self, name: &str) -> Request {
        match self {
            Self::Number(number) => Request::Set(name.into(), Some(*number)),
            Self::FailPoint(setting) => {
                let bare = name.strip_prefix(PREFIX).unwrap_or(name);
                Request::FailPoint(bare.into(), setting.clone())
            }
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::FailPoint(setting) => setting.fmt(f),
        }
    }
}

/// Reads `NAME=VALUE`. The value may be quoted. It is a fail point's setting, or else a whole
/// number, in decimal or with `0x`.
pub fn parse_setting(setting: &str) -> std::result::Result<(String, Value), String> {
    let (name, value) = setting.split_once('=').ok_or("write it as NAME=VALUE")?;
    let name = name.trim();
    if name.is_empty()
        || !name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    {
        return Err("the name before `=` must be letters, digits and `._-`".into());
    }
    let value = value
        .trim()
        .trim_matches(['"', '\'', '“', '”', '‘', '’'])
        .to_ascii_lowercase();
    if let name = name.to_ascii_lowercase()
        && name.starts_with(PREFIX)
    {
        return Ok((
            name,
            Value::FailPoint(value.parse::<Setting>()?.to_string()),
        ));
    }
    let number = value
        .strip_prefix("0x")
        .map_or_else(|| value.parse(), |hex| i64::from_str_radix(hex, 16));
    Ok((
        name.into(),
        Value::Number(number.map_err(|_| "the value must be a whole number of up to 64 bits")?),
    ))
}

/// Reads a driver's comma-separated options. One without a value is 1.
pub fn parse_options(options: &str) -> Result<Vec<(String, i64)>> {
    let parse = |option: &str| {
        let setting = if option.contains('=') {
            option.into()
        } else {
            format!("{option}=1")
        };
        let refuse =
            |why: &str| Error::Usage(format!("the driver option {option:?} is wrong: {why}"));
        match parse_setting(&setting).map_err(|why| refuse(&why))? {
            (name, Value::Number(number)) => Ok((name, number)),
            (_, Value::FailPoint(_)) => Err(refuse("a fail point is set with `nicbench sysctl`")),
        }
    };
    options
        .split(',')
        .filter(|option| !option.trim().is_empty())
        .map(parse)
        .collect()
}

/// The tunables that a driver's option stands for, in a stack with so many ports.
pub fn option_names(short_name: &str, option: &str, ports: usize) -> Vec<String> {
    match option.split_once('.') {
        None => vec![format!("hw.{short_name}.{option}")],
        Some(("iflib", _)) => (0..ports)
            .map(|unit| format!("dev.{short_name}.{unit}.{option}"))
            .collect(),
        Some(_) => vec![option.into()],
    }
}

/// Reads a file of `NAME=VALUE` lines, with `#` comments. Names are taken in lower case.
pub fn read_file(path: &Path) -> Result<Vec<(String, Value)>> {
    let name = path.display();
    let text = userfile::read_text(path).map_err(|why| Error::Usage(format!("{name}: {why}")))?;
    parse_file(&text).map_err(|(line, why)| Error::Usage(format!("{name}:{line}: {why}")))
}

fn parse_file(text: &str) -> std::result::Result<Vec<(String, Value)>, (usize, String)> {
    let lines = text
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default().trim())
        .zip(1..);
    let parse = |(line, number): (&str, usize)| {
        parse_setting(&line.to_lowercase())
            .map_err(|why| (number, format!("{}: {why}", userfile::quote(line))))
    };
    lines
        .filter(|(line, _)| !line.is_empty())
        .map(parse)
        .collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::clean(b"a.b=1\nc=16\n".into())]
    #[case::bom_and_crlf(b"\xef\xbb\xbfa.b=1\r\n\r\nc=16".into())]
    #[case::loader_conf(b"# caf\xe9\n A.B = \"1\"  # why\n\tc=0X10\n".into())]
    #[case::utf16("\u{feff}a.b=1\r\nc=16\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect())]
    fn files_as_people_save_them_mean_the_same(#[case] bytes: Vec<u8>) {
        assert_eq!(
            parse_file(&userfile::decode(&bytes)).unwrap(),
            [
                ("a.b".into(), Value::Number(1)),
                ("c".into(), Value::Number(16))
            ]
        );
    }

    #[rstest]
    #[case("a=1\n\nb 2", 3, "NAME=VALUE")]
    #[case("a=yes", 1, "whole number")]
    #[case("a=1,024", 1, "whole number")]
    #[case("=1", 1, "name")]
    fn a_bad_line_is_named(#[case] text: &str, #[case] line: usize, #[case] hint: &str) {
        let (number, why) = parse_file(text).unwrap_err();
        assert!(number == line && why.contains(hint), "{number}: {why}");
    }
}
