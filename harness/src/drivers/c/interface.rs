//! A kobj interface, `NAME_if.m`, as the header that declares and calls its methods.

use std::fmt::Write;

/// The text that is left to read.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    /// Reads past the next of some letters, and gives what came before it.
    fn until(&mut self, end: char) -> Result<&'a str, String> {
        let (before, after) = self
            .0
            .split_once(end)
            .ok_or(format!("a `{end}` is missing"))?;
        self.0 = after;
        Ok(before.trim())
    }

    /// Reads past the brace that closes one that was just read, and gives what lay between them.
    fn block(&mut self) -> Result<&'a str, String> {
        let mut depth = 1;
        let closes = |c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            depth == 0
        };
        let (inside, after) = self.0.split_once(closes).ok_or("a `}` is missing")?;
        self.0 = after;
        Ok(inside)
    }
}

pub fn header(source: &str) -> Result<String, String> {
    let mut header = String::from("#pragma once\n#include <sys/errno.h>\n#include <sys/kobj.h>\n");
    let (text, mut interface) = (without_comments(source), "");
    let mut reader = Reader(&text);
    loop {
        let rest = reader
            .0
            .trim_start_matches(|c: char| c.is_whitespace() || c == ';');
        let word = rest
            .split([' ', '\t', '\n', '{', '<'])
            .next()
            .unwrap_or_default();
        reader.0 = &rest[word.len()..];
        let part = match word {
            "" if rest.is_empty() => return Ok(header),
            "#include" => format!("#include {}", reader.until('\n')?),
            "INTERFACE" => {
                interface = reader.until(';')?;
                continue;
            }
            "HEADER" | "CODE" => reader.until('{').and_then(|_| reader.block())?.into(),
            "METHOD" => method(interface, &mut reader)?,
            other => {
                return Err(format!(
                    "{other:?} is not INTERFACE, HEADER, CODE or METHOD"
                ));
            }
        };
        let _ = writeln!(header, "{part}");
    }
}

fn method(interface: &str, reader: &mut Reader<'_>) -> Result<String, String> {
    let (result, name) = split_name(reader.until('{')?);
    let parameters = reader.block()?.split(';').map(str::trim);
    let parameters = Vec::from_iter(parameters.filter(|it| !it.is_empty()));
    let arguments = Vec::from_iter(parameters.iter().map(|it| split_name(it).1)).join(", ");
    let otherwise = match reader.0.trim_start().strip_prefix("DEFAULT") {
        Some(rest) => {
            reader.0 = rest;
            format!("{}({arguments})", reader.until(';')?)
        }
        None => format!("({result})(intptr_t)ENXIO"),
    };
    let (name, parameters) = (format!("{interface}_{name}"), parameters.join(", "));
    let call = name.to_uppercase();
    Ok(format!(
        "KOBJ_METHOD({result}, {name}, {call}, {otherwise}, ({parameters}), ({arguments}))"
    ))
}

/// A declaration's type and its name.
fn split_name(declaration: &str) -> (&str, &str) {
    let kind = declaration.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    (kind.trim_end(), &declaration[kind.len()..])
}

/// Its comments are C's, and the lines that start with `#` and are no directive of C's.
fn without_comments(source: &str) -> String {
    let is_kept = |line: &&str| {
        let directives = ["include", "define", "if", "else", "endif"];
        let rest = line.strip_prefix('#');
        rest.is_none_or(|rest| directives.iter().any(|it| rest.starts_with(it)))
    };
    let lines = source
        .trim_start_matches('\u{feff}')
        .lines()
        .filter(is_kept);
    let text = String::from_iter(lines.flat_map(|line| [line, "\n"]));
    let mut parts = text.split("/*");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        text + part.split_once("*/").map_or("", |it| it.1)
    })
}
