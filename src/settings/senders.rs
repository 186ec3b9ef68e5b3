//! How senders are authenticated, and what is remembered of them.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU32;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::values::written_as_text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuthSettings {
    pub dns: bool,
    /// Empty for the system's.
    pub resolvers: Vec<Resolver>,
    pub timeout_ms: NonZeroU32,
    pub trusted_servers: Vec<String>,
    pub trusted_forwarders: Vec<String>,
}

impl Default for AuthSettings {
    fn default() -> Self {
        Self {
            dns: true,
            resolvers: Vec::new(),
            timeout_ms: const { NonZeroU32::new(5000).unwrap() },
            trusted_servers: Vec::new(),
            trusted_forwarders: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resolver(pub SocketAddr);

written_as_text!(Resolver);

impl FromStr for Resolver {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse()
            .or_else(|_| text.parse::<IpAddr>().map(|ip| (ip, 53).into()))
            .map(Self)
            .map_err(|_| "an IP address, with or without a port, such as 127.0.0.1:53")
    }
}

impl fmt::Display for Resolver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BlacklistSettings {
    pub from_detections: bool,
}

impl Default for BlacklistSettings {
    fn default() -> Self {
        Self {
            from_detections: true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HistorySettings {
    pub enabled: bool,
    pub warm_up_days: u16,
    pub warm_up_messages: u32,
    pub max_facts: NonZeroU32,
}

impl Default for HistorySettings {
    fn default() -> Self {
        Self {
            enabled: true,
            warm_up_days: 14,
            warm_up_messages: 200,
            max_facts: const { NonZeroU32::new(1_000_000).unwrap() },
        }
    }
}
