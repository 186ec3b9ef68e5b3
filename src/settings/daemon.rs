//! Where the daemon listens, how much it takes on, and how it logs.

use std::net::Ipv4Addr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{FileMode, Listen, Networks, Port, WebUrl};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MilterSettings {
    pub listen: Listen,
    pub socket_mode: FileMode,
    /// A name or a number; empty for the daemon's own group.
    pub socket_group: String,
    pub idle_seconds: NonZeroU32,
    pub stall_seconds: NonZeroU32,
}

impl Default for MilterSettings {
    fn default() -> Self {
        Self {
            listen: Listen::Tcp((Ipv4Addr::LOCALHOST, 7357).into()),
            socket_mode: FileMode(0o660),
            socket_group: String::new(),
            idle_seconds: const { NonZeroU32::new(7200).unwrap() },
            stall_seconds: const { NonZeroU32::new(60).unwrap() },
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HttpSettings {
    pub listen: Port,
    /// Where analysts and recipients reach the daemon from other machines.
    pub public_url: Option<WebUrl>,
    /// Those that may connect without TLS, besides loopback.
    pub proxies: Networks,
    pub certificate_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

impl HttpSettings {
    /// What the daemon itself speaks.
    pub fn scheme(&self) -> &'static str {
        self.certificate_file.as_ref().map_or("http", |_| "https")
    }

    /// Where a browser finds the review page.
    pub fn address(&self) -> String {
        let public = self.public_url.as_ref().map(WebUrl::to_string);
        public.unwrap_or_else(|| format!("{}://{}/", self.scheme(), self.listen))
    }
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self {
            listen: Port((Ipv4Addr::LOCALHOST, 7358).into()),
            public_url: None,
            proxies: Networks::default(),
            certificate_file: None,
            key_file: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub deadline_ms: NonZeroU32,
    pub connections: NonZeroU16,
    pub large_messages: NonZeroU16,
    pub attachment_cpu_ms: NonZeroU32,
    pub attachment_memory_mb: NonZeroU16,
}

impl Limits {
    pub fn deadline(&self) -> Duration {
        Duration::from_millis(self.deadline_ms.get().into())
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            deadline_ms: const { NonZeroU32::new(20_000).unwrap() },
            connections: const { NonZeroU16::new(900).unwrap() },
            large_messages: const { NonZeroU16::new(8).unwrap() },
            attachment_cpu_ms: const { NonZeroU32::new(5_000).unwrap() },
            attachment_memory_mb: const { NonZeroU16::new(384).unwrap() },
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogSettings {
    pub format: LogFormat,
    pub level: LogLevel,
    pub days: NonZeroU16,
    pub audit_days: NonZeroU16,
}

impl Default for LogSettings {
    fn default() -> Self {
        Self {
            format: LogFormat::default(),
            level: LogLevel::default(),
            days: const { NonZeroU16::new(30).unwrap() },
            audit_days: const { NonZeroU16::new(365).unwrap() },
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Warn,
    #[default]
    Info,
    Debug,
}
