//! One spelling for the links that a campaign gives to different recipients.

use base64::prelude::*;
use percent_encoding::percent_decode_str;

use crate::mail::{Address, Link};

/// Parameters that only count clicks.
const COUNTERS: [&str; 6] = ["fbclid", "gclid", "msclkid", "mc_cid", "mc_eid", "usp"];
/// Parameters that name the visitor. On a common host they may name the customer instead.
const PERSONAL: [&str; 12] = [
    "email",
    "mail",
    "login",
    "user",
    "username",
    "userid",
    "user_id",
    "uid",
    "rid",
    "recipient",
    "session",
    "sessionid",
];
/// Click trackers' tokens are longer, and recipients' ids shorter.
const LONGEST_ID_BYTES: usize = 40;

pub struct Page {
    /// The scheme, host, port and path.
    pub location: String,
    /// The parameters, and a fragment that selects a page; each with its separator.
    pub selector: String,
    pub is_root: bool,
}

impl Page {
    pub fn of(link: &Link, is_common_host: bool) -> Self {
        let url = &link.url;
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        let port = url
            .port()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        let segments = url
            .path()
            .split('/')
            .filter(|it| !it.is_empty() && (is_common_host || !is_address(it)));
        let path = segments.map(unescape_plain).collect::<Vec<_>>().join("/");

        let pairs = url.query().unwrap_or_default().split('&');
        let mut pairs: Vec<String> = pairs
            .filter(|pair| selects(pair, is_common_host))
            .map(unescape_plain)
            .collect();
        pairs.sort_unstable();
        let mut selector = if pairs.is_empty() {
            String::new()
        } else {
            format!("?{}", pairs.join("&"))
        };
        // Some services tell their customers apart by the fragment alone.
        let is_route = |fragment: &&str| {
            is_common_host
                && fragment.len() > 1
                && fragment.starts_with(['/', '!'])
                && !is_address(&fragment[1..])
        };
        if let Some(route) = url.fragment().filter(is_route) {
            selector.extend(["#", route]);
        }
        Self {
            location: format!("{}://{host}{port}/{path}", url.scheme()),
            selector,
            is_root: path.is_empty(),
        }
    }

    pub fn exact(&self) -> String {
        format!("{}{}", self.location, self.selector)
    }

    /// Whether the parameters may hold the real destination, as a redirector's do.
    pub fn may_redirect(&self) -> bool {
        let mut values = self
            .selector
            .split('&')
            .filter_map(|pair| pair.split_once('=').map_or(Some(pair), |it| Some(it.1)));
        values.any(|value| value.len() > LONGEST_ID_BYTES || value.contains(['.', '/', '%']))
    }
}

fn selects(pair: &str, is_common_host: bool) -> bool {
    let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
    let lower = name.to_ascii_lowercase();
    let is_counter = lower.starts_with("utm_") || COUNTERS.contains(&lower.as_str());
    let is_personal = !is_common_host && PERSONAL.contains(&lower.as_str());
    !(pair.is_empty() || is_counter || is_personal || is_address(name) || is_address(value))
}

/// A mail address and nothing else, plain or in Base64.
fn is_address(text: &str) -> bool {
    let is_plain = |bytes: &[u8]| {
        let is_fit = |byte: &u8| byte.is_ascii_alphanumeric() || b"@.+-_'".contains(byte);
        let address = || Address::parse(std::str::from_utf8(bytes).ok()?);
        bytes.contains(&b'@')
            && bytes.iter().all(is_fit)
            && address().is_some_and(|address| address.domain.as_str().contains('.'))
    };
    if !(6..=340).contains(&text.len()) {
        return false;
    }
    let text = percent_decode_str(text).decode_utf8_lossy();
    is_plain(text.as_bytes())
        || BASE64_STANDARD_NO_PAD
            .decode(text.trim_end_matches('='))
            .is_ok_and(|bytes| is_plain(&bytes))
}

/// Decodes the escapes that never matter (RFC 3986, section 6.2.2.2).
fn unescape_plain(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let byte = piece
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok());
        match byte.filter(|byte| byte.is_ascii_alphanumeric() || b"-._~".contains(byte)) {
            Some(byte) => plain.extend([char::from(byte)].into_iter().chain(piece[2..].chars())),
            None if byte.is_some() => plain.extend(["%", piece]),
            None => plain.extend(["%25", piece]),
        }
    }
    plain
}
