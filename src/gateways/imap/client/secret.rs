//! Passwords and tokens, in files that only their owner can read.

use std::path::Path;

use anyhow::{Context, bail};

use crate::disk;
use crate::settings::ImapAccount;
pub use crate::store::secret::{only_line, read};

/// The password, or with OAuth2 the refresh token. It is read anew for every login.
pub fn of(account: &ImapAccount) -> anyhow::Result<String> {
    let ImapAccount {
        password_file,
        password_env,
        password_credential,
        ..
    } = account;
    match (password_file, password_env, password_credential) {
        (Some(path), None, None) => read(path),
        (None, Some(name), None) => std::env::var(name)
            .ok()
            .context("it is not set")
            .and_then(|text| only_line(&text))
            .context("the variable that `password_env` names"),
        (None, None, Some(name)) => {
            let folder = std::env::var_os("CREDENTIALS_DIRECTORY")
                .context("`password_credential` needs LoadCredential= in the systemd unit")?;
            read(&Path::new(&folder).join(name))
        }
        _ => bail!("set one of `password_file`, `password_env` and `password_credential`"),
    }
}

/// Replaces the file in one step.
pub fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    disk::write(path, disk::PRIVATE, text.as_bytes())
}
