//! Where ssh is to go.

use std::fmt;
use std::str::FromStr;

use userfile::quote;

/// A DNS name, a user and a port fit.
const MAX_LEN: usize = 320;

/// An ssh destination: `[user@]host`, or `ssh://[user@]host[:port]`.
///
/// Neither user nor host starts with `-`, and no character means anything to a shell, the brackets of
/// an IPv6 address aside. That matters even without a shell of ours: ssh puts both into the user's
/// `ProxyCommand`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination(String);

impl Destination {
    /// As ssh takes it.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl FromStr for Destination {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let uri = text.strip_prefix("ssh://");
        let rest = uri.unwrap_or(text);
        let (user, place) = rest.rsplit_once('@').unwrap_or(("me", rest));
        let (host, port) = match place.rsplit_once(':') {
            Some((host, port)) if !is_ipv6(place) && !place.ends_with(']') => (host, Some(port)),
            _ => (place, None),
        };
        let bracketed = host
            .strip_prefix('[')
            .and_then(|host| host.strip_suffix(']'));
        let good_address = match uri {
            Some(_) => bracketed.is_some_and(is_ipv6),
            None => is_ipv6(host),
        };
        let good = text.len() <= MAX_LEN
            && user.split('@').all(is_word)
            && (is_word(host) || good_address)
            && port
                .is_none_or(|port| is_word(port) && port.parse().is_ok_and(|port: u16| port > 0));
        match (good, uri, port) {
            (true, None, Some(_)) => Err(format!("write a host with a port as \"ssh://{text}\"")),
            (true, ..) => Ok(Self(text.into())),
            _ => Err(format!(
                "{} is no ssh destination; write \"host\", \"user@host\" or \
                 \"ssh://user@host:port\", and put options into ~/.ssh/config",
                quote(text)
            )),
        }
    }
}

fn is_word(text: &str) -> bool {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    !text.is_empty() && !text.starts_with('-') && text.bytes().all(plain)
}

fn is_ipv6(text: &str) -> bool {
    let (address, zone) = text.split_once('%').unwrap_or((text, "0"));
    address.parse::<std::net::Ipv6Addr>().is_ok() && is_word(zone)
}
