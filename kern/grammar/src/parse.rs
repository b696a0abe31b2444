//! Reading a setting. Case and the blanks between its parts do not matter.

use std::str::FromStr;

use crate::{ACTIONS, Action, CERTAIN, PERCENT, Setting, Term};

/// Both limits are FreeBSD's.
const MAX_BYTES: usize = 1023;
const MAX_TERMS: usize = 20;

impl FromStr for Setting {
    /// Names the cause and the fix, for the user.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("a setting has at most {MAX_BYTES} bytes"));
        }
        let text = text.to_ascii_lowercase();
        let mut terms = Vec::new();
        for part in text.split("->").map(str::trim) {
            terms.push(term(part).map_err(|why| match part {
                "" => "a term is empty: write as in 3*off->1*return(12), or off".into(),
                _ => format!("in {part:?}, {why}"),
            })?);
        }
        if terms.len() > MAX_TERMS {
            return Err(format!("a setting has at most {MAX_TERMS} terms"));
        }
        terms.retain(|term| term.probability > 0);
        let is_off = |term: &Term| term.action == Action::Off && term.count.is_none();
        if let Some(off) = terms.iter().position(is_off) {
            terms.truncate(off);
        }
        if let Some(pause) = terms.iter().position(|term| term.action == Action::Pause) {
            terms.truncate(pause + 1);
        }
        Ok(Self(terms))
    }
}

fn term(mut rest: &str) -> Result<Term, String> {
    let (mut probability, mut count) = (CERTAIN, None);
    let is_numeral = |c: char| c.is_ascii_digit() || c == '.';
    while rest.starts_with(is_numeral) {
        let number = take(&mut rest, is_numeral);
        if eat(&mut rest, "%") {
            probability = parts_of_certain(number)?;
        } else if eat(&mut rest, "*") {
            let legal = number.parse().ok().filter(|&count| count > 0);
            count = Some(legal.ok_or("a count is a whole number from 1 to 4294967295")?);
        } else {
            return Err(format!(
                "{number} must be followed by % or *, as in 0.5%return(12) or 3*return(12)"
            ));
        }
    }
    let word = take(&mut rest, |c| c.is_ascii_alphabetic());
    let Some(&(action, _)) = ACTIONS.iter().find(|(_, name)| *name == word) else {
        let names = ACTIONS.map(|(_, name)| name).join(", ");
        return Err(format!("the action must be one of {names}"));
    };
    let argument = enclosed(&mut rest, "(", ")")?.map_or(Ok(0), argument)?;
    if argument < 0 && matches!(action, Action::Sleep | Action::Delay) {
        return Err("the time must not be negative".into());
    }
    let pid = |text: &str| text.strip_prefix("pid")?.trim().parse().ok();
    let pid = enclosed(&mut rest, "[", "]")?
        .map(|text| pid(text).ok_or("a process is written as [pid 123]"))
        .transpose()?;
    match rest {
        "" => Ok(Term {
            probability,
            count,
            action,
            argument,
            pid,
        }),
        "-" => Err("the arrow is cut short: quote the setting, or a shell takes its >".into()),
        _ => Err(format!(
            "{rest:?} is left over: join terms with ->, and put an argument in parentheses"
        )),
    }
}

fn take<'a>(rest: &mut &'a str, belongs: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !belongs(c)).unwrap_or(rest.len()));
    *rest = after.trim_start();
    taken
}

fn eat(rest: &mut &str, sign: &str) -> bool {
    let after = rest.strip_prefix(sign);
    after.map(|after| *rest = after.trim_start()).is_some()
}

fn enclosed<'a>(rest: &mut &'a str, open: &str, close: &str) -> Result<Option<&'a str>, String> {
    if !eat(rest, open) {
        return Ok(None);
    }
    let (inside, after) = rest
        .split_once(close)
        .ok_or_else(|| format!("the {close} is missing"))?;
    *rest = after.trim_start();
    Ok(Some(inside.trim()))
}

fn parts_of_certain(percent: &str) -> Result<u32, &'static str> {
    const RANGE: &str = "a probability is 0%, or from 0.0001% to 100%";
    let percent: f64 = percent.parse().map_err(|_| RANGE)?;
    let parts = (percent * f64::from(PERCENT)).round();
    match percent <= 100.0 && (parts > 0.0 || percent == 0.0) {
        true => Ok(parts as u32),
        false => Err(RANGE),
    }
}

/// As in C: `0x` starts a hexadecimal number, and `0` an octal one.
fn argument(text: &str) -> Result<i32, &'static str> {
    let (sign, digits) = text.strip_prefix('-').map_or(("", text), |it| ("-", it));
    let (radix, digits) = match digits.strip_prefix("0x") {
        Some(hexadecimal) => (16, hexadecimal),
        None if digits.starts_with('0') => (8, digits),
        None => (10, digits),
    };
    i32::from_str_radix(&format!("{sign}{digits}"), radix)
        .map_err(|_| "the argument must be a whole number of 32 bits, as 12 is for ENOMEM")
}
