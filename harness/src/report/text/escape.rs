//! Text from a driver or a user, made harmless to a terminal, a CI runner and a shell.

/// Whether a character acts on a terminal or on the order of text, cannot be seen, or cannot be in XML.
fn is_hidden(c: char) -> bool {
    c != '\n' && c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(
            c,
            '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

fn spell_hidden(text: &str, spell: fn(char) -> String) -> String {
    let mut spelt = String::with_capacity(text.len());
    for c in text.chars() {
        match is_hidden(c) {
            true => spelt += &spell(c),
            false => spelt.push(c),
        }
    }
    spelt
}

/// Text from a driver or a user, with each control character but the newline spelt out.
pub fn visible(text: &str) -> String {
    spell_hidden(text, |c| c.escape_default().to_string())
}

/// As [`visible`], and with nothing that GitHub's runner obeys: that takes `::` at the start of a
/// line, and `##[` anywhere in one.
pub fn plain(text: &str) -> String {
    let defuse = |line: &str| match line.trim_start().starts_with("::") {
        true => line.replacen(':', "\\u{3a}", 1),
        false => line.into(),
    };
    let text = visible(text).replace("##[", "##\\u{5b}");
    text.split_inclusive('\n').map(defuse).collect()
}

/// The same JSON, as safe to print as [`plain`] text.
pub fn json(json: &str) -> String {
    spell_hidden(json, |c| format!("\\u{:04x}", u32::from(c))).replace("##[", "##\\u005b")
}

/// What was rendered for a terminal, without its colours.
pub fn unstyled(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// As [`plain`], with the newline spelt out too.
pub fn one_line(text: &str) -> String {
    plain(text).replace('\n', "\\n")
}

/// As [`plain`], with later lines indented so that they cannot pass for the bench's own.
pub fn inline(text: &str) -> String {
    plain(text).replace('\n', "\n     ")
}

/// A word as a shell takes it.
pub fn shell_word(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:=".contains(&byte);
    match word.bytes().all(is_plain) {
        true => word.into(),
        false => shlex::try_quote(word).map_or_else(|_| "''".into(), Into::into),
    }
}

pub fn shell_words(words: &[String]) -> String {
    Vec::from_iter(words.iter().map(|word| shell_word(word))).join(" ")
}

/// A path that cannot pass for an option.
pub fn path_word(path: &std::path::Path) -> String {
    let path = path.display().to_string();
    format!("{}{path}", if path.starts_with('-') { "./" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::{inline, json, plain};

    #[test]
    fn a_drivers_text_cannot_command_a_ci_runner() {
        assert_eq!(
            plain("a::b\n ::stop-commands::x ##[error]"),
            "a::b\n \\u{3a}:stop-commands::x ##\\u{5b}error]"
        );
    }

    #[test]
    fn json_keeps_its_meaning() {
        let value = serde_json::json!(["\\\u{9b}2J\x7f\u{202e} ###[group]"]);
        let safe = json(&value.to_string());
        assert_eq!(plain(&safe), safe);
        assert_eq!(safe.parse::<serde_json::Value>().unwrap(), value);
    }

    #[test]
    fn a_drivers_text_cannot_command_the_terminal_or_forge_a_line() {
        assert_eq!(
            inline("é\x1b[2J\r\nerror\u{202e}"),
            "é\\u{1b}[2J\\r\n     error\\u{202e}"
        );
    }
}
