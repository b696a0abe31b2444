//! From TOML to ports, with the place of whatever is wrong.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::port::{LOCAL, PEER_FORMS, address};
use crate::{Destination, FORMAT, Peer, Port, wiring};
use userfile::quote;

const MAX_PORTS: usize = 1024;
const MAX_NAME: usize = 40;

const TOP_KEYS: [&str; 2] = ["format", "ports"];
const PORT_KEYS: [&str; 4] = ["pci", "host", "peer", "peer_host"];

type Value<'a> = Spanned<DeValue<'a>>;
type Result<T> = std::result::Result<T, Problem>;

pub struct Problem {
    pub offset: Option<usize>,
    pub message: String,
}

fn at<T>(place: &Spanned<T>, message: impl Into<String>) -> Problem {
    Problem {
        offset: Some(place.span().start),
        message: message.into(),
    }
}

pub fn ports(text: &str) -> Result<Vec<Port>> {
    let top = DeTable::parse(text).map_err(|cause| Problem {
        offset: cause.span().map(|span| span.start),
        message: format!("{}; {}", cause.message(), syntax_fix(cause.message())),
    })?;
    let top = top.get_ref();
    // A later format may have other keys, so its number comes first.
    let format = top.get("format").map(check_format).transpose()?;
    refuse_unknown(top, &TOP_KEYS)?;
    format.ok_or_else(|| Problem {
        offset: Some(0),
        message: format!("the format is not given; begin the file with `format = {FORMAT}`"),
    })?;

    let tables = top.get("ports").map(table).transpose()?;
    let mut tables = Vec::from_iter(tables.into_iter().flatten());
    tables.sort_by_key(|(name, _)| name.span().start);
    let mut ports = Vec::new();
    for (name, value) in tables {
        if ports.len() == MAX_PORTS {
            let message = format!("the limit is {MAX_PORTS} ports; split the file");
            return Err(at(name, message));
        }
        check_name(name.get_ref()).map_err(|message| at(name, message))?;
        let port = port(name.get_ref(), value)?;
        if let Some((key, message)) = wiring::conflict(&port, &ports) {
            return Err(at(value.get_ref().get(key).unwrap_or(value), message));
        }
        ports.push(port);
    }
    if ports.is_empty() {
        return Err(Problem {
            offset: None,
            message: "it names no port; add a table [ports.NAME] with `pci` and `peer`".into(),
        });
    }
    Ok(ports)
}

fn syntax_fix(message: &str) -> &'static str {
    match message.contains("duplicate") {
        true => "keep one of the two",
        false => "a line is `[ports.NAME]` or `key = \"value\"`, in straight quotes",
    }
}

fn check_format(value: &Value<'_>) -> Result<()> {
    let number = value.get_ref().as_integer();
    match number.and_then(|number| u32::from_str_radix(number.as_str(), number.radix()).ok()) {
        Some(FORMAT) => Ok(()),
        Some(later) if later > FORMAT => Err(at(
            value,
            format!("this is format {later}, and this nicbench reads {FORMAT}; update nicbench"),
        )),
        _ => Err(at(value, format!("write `format = {FORMAT}`"))),
    }
}

fn check_name(name: &str) -> std::result::Result<(), String> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    if (1..=MAX_NAME).contains(&name.len()) && name.bytes().all(allowed) {
        return Ok(());
    }
    Err(format!(
        "{} cannot name a port; use up to {MAX_NAME} letters, digits, - and _",
        quote(name)
    ))
}

fn table<'a>(value: &'a Value<'a>) -> Result<&'a DeTable<'a>> {
    let table = value.get_ref().as_table();
    table.ok_or_else(|| at(value, "each port is a table; begin it with [ports.NAME]"))
}

fn refuse_unknown(table: &DeTable<'_>, known: &[&str]) -> Result<()> {
    let unknown = table
        .keys()
        .filter(|key| !known.contains(&&**key.get_ref()));
    let Some(key) = unknown.min_by_key(|key| key.span().start) else {
        return Ok(());
    };
    let text: String = key.get_ref().to_lowercase().chars().take(60).collect();
    let distance = |known: &&&str| strsim::damerau_levenshtein(&text, known);
    let nearest = known.iter().min_by_key(distance);
    let all = known.join(", ");
    let fix = match nearest.filter(|nearest| distance(nearest) <= 2) {
        _ if known == TOP_KEYS && PORT_KEYS.contains(&&*text) => "put it under [ports.NAME]".into(),
        _ if known == PORT_KEYS && text == "format" => "put it at the top of the file".into(),
        Some(nearest) => format!("did you mean `{nearest}`? The keys here are {all}"),
        None => format!("the keys here are {all}"),
    };
    Err(at(
        key,
        format!("unknown key {}; {fix}", quote(key.get_ref())),
    ))
}

fn port(name: &str, value: &Value<'_>) -> Result<Port> {
    let keys = table(value)?;
    refuse_unknown(keys, &PORT_KEYS)?;
    let missing = |key, forms| at(value, format!("port {name} needs `{key}`: {forms}"));

    let pci = field(keys, "pci", address)?;
    let host = field(keys, "host", machine)?.flatten();
    let peer_host = field(keys, "peer_host", machine)?.unwrap_or(host.clone());
    let peer = field(keys, "peer", |text| Peer::parse(text, peer_host))?;
    let pci = pci.ok_or_else(|| missing("pci", "an address like \"0000:01:00.0\""))?;
    let peer = peer.ok_or_else(|| missing("peer", PEER_FORMS))?;
    if let (Some(needless), None) = (keys.get("peer_host"), peer.port()) {
        let message = format!("the peer \"{peer}\" is on no other machine; remove `peer_host`");
        return Err(at(needless, message));
    }
    Ok(Port {
        name: name.into(),
        pci,
        host,
        peer,
    })
}

fn field<T>(
    keys: &DeTable<'_>,
    key: &str,
    parse: impl FnOnce(&str) -> std::result::Result<T, String>,
) -> Result<Option<T>> {
    let read = |value: &Value<'_>| {
        match value.get_ref() {
            DeValue::String(text) => parse(text.trim()),
            other => Err(format!(
                "`{key}` takes text in quotes, not this {}",
                other.type_str()
            )),
        }
        .map_err(|message| at(value, message))
    };
    keys.get(key).map(read).transpose()
}

fn machine(text: &str) -> std::result::Result<Option<Destination>, String> {
    let remote = !text.eq_ignore_ascii_case(LOCAL);
    remote.then(|| text.parse()).transpose()
}
