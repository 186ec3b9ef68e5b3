//! Finding the real client behind the organisation's own relays.

use std::net::IpAddr;

use crate::filter::Envelope;
use crate::settings::Networks;

#[derive(Debug, PartialEq)]
pub struct Client {
    pub ip: IpAddr,
    pub helo: String,
}

impl Client {
    /// No domain's SPF record can speak of an address that is not on the internet.
    pub fn is_public(&self) -> bool {
        let is_private = match self.ip {
            IpAddr::V4(ip) => {
                ip.is_private() || ip.is_link_local() || matches!(ip.octets(), [100, 64..128, ..])
            }
            IpAddr::V6(ip) => ip.is_unique_local() || ip.is_unicast_link_local(),
        };
        !(is_private || self.ip.is_loopback() || self.ip.is_unspecified())
    }
}

/// A `Received` header is believed only as long as a trusted relay wrote it.
pub fn find(
    envelope: &Envelope,
    trusted: &Networks,
    received: impl Iterator<Item = String>,
) -> Option<Client> {
    let ip = envelope.client?.to_canonical();
    if !trusted.contains(ip) {
        return Some(Client {
            ip,
            helo: envelope.helo.clone().unwrap_or_default(),
        });
    }
    for header in received.map(|header| header.to_ascii_lowercase()) {
        // One that begins with "by" records a step within the relay.
        let Some(from) = header.strip_prefix("from ") else {
            continue;
        };
        let client = hop(from)?;
        if !trusted.contains(client.ip) && !client.ip.is_loopback() {
            return Some(client);
        }
    }
    None
}

/// Reads `HELO (NAME [IP]) by …`, or Exim's `[IP] (helo=HELO) by …`. The client chooses HELO, and
/// may make it look like an address.
fn hop(from: &str) -> Option<Client> {
    let (first, rest) = from.split_once(' ')?;
    let remarks = format!(" {rest}");
    let remarks = remarks
        .split(" by ")
        .next()?
        .replace("(helo ", "(helo=")
        .replace("(ehlo ", "(helo=");
    let words = || remarks.split([' ', '(', ')']);
    let helo = words().find_map(|word| word.strip_prefix("helo="));
    let ip = words()
        .find_map(address)
        .or_else(|| address(first).filter(|_| helo.is_some() || remarks.is_empty()))?;
    Some(Client {
        ip,
        helo: helo.unwrap_or(first).to_owned(),
    })
}

fn address(word: &str) -> Option<IpAddr> {
    let inside = word
        .strip_prefix('[')
        .map_or(Some(word), |rest| rest.split(']').next())?;
    Some(
        inside
            .trim_start_matches("ipv6:")
            .parse::<IpAddr>()
            .ok()?
            .to_canonical(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(peer: &str, received: &[&str]) -> Option<(String, String)> {
        let trusted = serde_json::from_str(r#"["198.51.100.0/24"]"#).unwrap();
        let envelope = Envelope {
            client: peer.parse().ok(),
            helo: Some("peer".into()),
            ..Envelope::default()
        };
        let client = find(
            &envelope,
            &trusted,
            received.iter().map(|&header| header.to_owned()),
        )?;
        Some((client.ip.to_string(), client.helo))
    }

    #[test]
    fn reads_the_common_servers_headers() {
        for (header, ip, helo) in [
            (
                "from a.example (b.example [192.0.2.1]) by relay",
                "192.0.2.1",
                "a.example",
            ),
            (
                "from [203.0.113.9] (unknown [192.0.2.1]) by relay",
                "192.0.2.1",
                "[203.0.113.9]",
            ),
            (
                "from a.example (unknown [IPv6:2001:db8::1]) (using TLS) by relay",
                "2001:db8::1",
                "a.example",
            ),
            (
                "from b.example ([192.0.2.1]:4711 helo=a.example) by relay",
                "192.0.2.1",
                "a.example",
            ),
            (
                "from [192.0.2.1] (helo=[203.0.113.9]) by relay",
                "192.0.2.1",
                "[203.0.113.9]",
            ),
            (
                "from a.example (192.0.2.1) by relay (198.51.100.1)",
                "192.0.2.1",
                "a.example",
            ),
            (
                "from unknown (HELO 203.0.113.9) (192.0.2.1) by relay",
                "192.0.2.1",
                "203.0.113.9",
            ),
        ] {
            assert_eq!(
                found("198.51.100.1", &[header]),
                Some((ip.into(), helo.into())),
                "{header}"
            );
        }
    }

    #[test]
    fn believes_nothing_below_the_first_stranger() {
        let headers = [
            "by relay (Postfix, from userid 0)",
            "from localhost (localhost [127.0.0.1]) by relay",
            "from edge (edge [198.51.100.2]) by relay",
            "from real (unknown [192.0.2.1]) by edge",
            "from forged (bank.example [203.0.113.9]) by real",
        ];
        assert_eq!(
            found("198.51.100.1", &headers),
            Some(("192.0.2.1".into(), "real".into()))
        );
        assert_eq!(
            found("192.0.2.7", &headers),
            Some(("192.0.2.7".into(), "peer".into()))
        );
        assert_eq!(
            found(
                "198.51.100.1",
                &["from somewhere by relay ([198.51.100.1])", headers[4]]
            ),
            None
        );
    }
}
