//! The database that several hosts share, if there is one.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tokio_postgres::config::{Config, Host, SslMode};

use super::Settings;

const EXPECTED: &str = "a URL such as postgresql://phishweir@db.example.org/phishweir";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StoreSettings {
    pub url: Option<DatabaseUrl>,
    pub password_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
}

impl Settings {
    /// What this host keeps of a shared store. `None` without `store.url`.
    pub fn shared_dir(&self) -> Option<PathBuf> {
        (self.store.url.as_ref()).map(|_| self.state_dir.join("shared"))
    }
}

/// It holds no password, so it can be shown.
#[derive(Clone, Debug, PartialEq)]
pub struct DatabaseUrl {
    text: String,
    /// TLS is either required or off.
    pub config: Config,
}

impl FromStr for DatabaseUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        if !["postgresql", "postgres"].contains(&&*scheme.to_lowercase()) {
            return Err(format!("expected {EXPECTED}"));
        }
        let no_password =
            || "the password belongs in a file that `store.password_file` names".into();
        if rest
            .rsplit_once('@')
            .is_some_and(|it| it.0.contains(':') && !it.0.contains('?'))
        {
            return Err(no_password());
        }
        if rest.contains("sslrootcert=") {
            return Err("name the CA in `store.ca_file`, in place of sslrootcert".into());
        }
        // The library lacks libpq's names for what we always do.
        let rest = ["verify-full", "verify-ca"]
            .iter()
            .fold(rest.to_owned(), |rest, mode| {
                rest.replace(&format!("sslmode={mode}"), "sslmode=require")
            });
        let mut config: Config = format!("postgresql://{rest}")
            .parse()
            .map_err(|error| format!("expected {EXPECTED}: {:#}", anyhow::Error::from(error)))?;
        if config.get_password().is_some() {
            return Err(no_password());
        }
        let is_socket = |host: &Host| matches!(host, Host::Unix(_));
        let is_empty = |host: &Host| *host == Host::Tcp(String::new());
        if config.get_hosts().is_empty() || config.get_hosts().iter().any(is_empty) {
            return Err(format!("expected {EXPECTED}: it names no server"));
        }
        let is_local = config.get_hosts().iter().all(is_socket);
        config.ssl_mode(match config.get_ssl_mode() {
            SslMode::Disable => SslMode::Disable,
            _ if is_local => SslMode::Disable,
            _ => SslMode::Require,
        });
        let text = text.to_owned();
        Ok(Self { text, config })
    }
}

impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Serialize for DatabaseUrl {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Unlike those of other values, its errors do not quote the text, which may hold a password.
impl<'de> Deserialize<'de> for DatabaseUrl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.trim().parse().map_err(serde::de::Error::custom)
    }
}
