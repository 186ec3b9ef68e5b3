//! The server that takes released mail, digests and warnings.

use std::fmt;
use std::path::PathBuf;

use percent_encoding::utf8_percent_encode;
use serde::{Deserialize, Serialize};
use url::Url;

use super::MailAddress;
use super::imap::{ESCAPED_IN_USER, user_of};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SmtpSettings {
    pub relay: SmtpUrl,
    pub password_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    pub from: Option<MailAddress>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SmtpSecurity {
    Plain,
    StartTls,
    Tls,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct SmtpUrl {
    /// Never with [`SmtpSecurity::Plain`].
    pub user: Option<String>,
    host: String,
    pub port: u16,
    pub security: SmtpSecurity,
}

impl SmtpUrl {
    /// Without the brackets of an IPv6 address.
    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }
}

impl Default for SmtpUrl {
    fn default() -> Self {
        Self {
            user: None,
            host: "127.0.0.1".into(),
            port: 25,
            security: SmtpSecurity::Plain,
        }
    }
}

/// The error never quotes the text, which may hold a password.
impl TryFrom<String> for SmtpUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const EXPECTED: &str = "expected smtp://HOST:PORT, smtp://HOST:PORT?tls=required for \
            STARTTLS, or smtps://HOST:PORT; for a login, put USER@ before the host";
        let scheme = if text.contains("://") { "" } else { "smtp://" };
        let url = Url::parse(&format!("{scheme}{}", text.trim())).map_err(|_| EXPECTED)?;
        let user = Some(user_of(&url, EXPECTED)?).filter(|user| !user.is_empty());
        let (security, usual_port) = match (url.scheme(), url.query(), &user) {
            ("smtp", None, None) => (SmtpSecurity::Plain, 25),
            ("smtp", Some("tls=required"), None) => (SmtpSecurity::StartTls, 25),
            ("smtp", None | Some("tls=required"), Some(_)) => (SmtpSecurity::StartTls, 587),
            ("smtps", None, _) => (SmtpSecurity::Tls, 465),
            _ => return Err(EXPECTED),
        };
        let port = url.port().unwrap_or(usual_port);
        if security == SmtpSecurity::StartTls && port == 465 {
            return Err("port 465 speaks TLS from the start, so it needs smtps://");
        }
        Ok(Self {
            user,
            host: url.host_str().ok_or(EXPECTED)?.into(),
            port,
            security,
        })
    }
}

impl fmt::Display for SmtpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, query) = match self.security {
            SmtpSecurity::Plain => ("smtp", ""),
            SmtpSecurity::StartTls => ("smtp", "?tls=required"),
            SmtpSecurity::Tls => ("smtps", ""),
        };
        write!(f, "{scheme}://")?;
        if let Some(user) = &self.user {
            write!(f, "{}@", utf8_percent_encode(user, ESCAPED_IN_USER))?;
        }
        write!(f, "{}:{}{query}", self.host, self.port)
    }
}

impl From<SmtpUrl> for String {
    fn from(url: SmtpUrl) -> Self {
        url.to_string()
    }
}
