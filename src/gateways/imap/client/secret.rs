//! Passwords and tokens, in files that only their owner can read.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, bail, ensure};

use crate::settings::ImapAccount;
use crate::store::decode_text;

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

pub fn read(path: &Path) -> anyhow::Result<String> {
    let read = || only_line(&decode_text(&std::fs::read(path)?)?);
    read().with_context(|| path.display().to_string())
}

/// Spaces may be part of a password, so only line ends are dropped.
pub fn only_line(text: &str) -> anyhow::Result<String> {
    let mut lines = text
        .split(['\r', '\n'])
        .filter(|line| !line.trim().is_empty());
    let line = lines.next().context("it is empty")?;
    ensure!(
        lines.next().is_none(),
        "expected the secret alone, on one line"
    );
    Ok(line.into())
}

/// Replaces the file in one step.
pub fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_from_any_editor_gives_the_same_password() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let saved_as = |bytes: &[u8]| {
            std::fs::write(file.path(), bytes).unwrap();
            read(file.path()).map_err(|error| format!("{error:#}"))
        };
        for bytes in [
            &b"a b"[..],
            b"a b\n",
            b"\r\na b\r\n \r\n",
            b"\xef\xbb\xbfa b\r",
            b"\xff\xfea\0 \0b\0\r\0\n\0",
        ] {
            assert_eq!(saved_as(bytes).unwrap(), "a b");
        }
        assert!(saved_as(b"\n").unwrap_err().ends_with("it is empty"));
        let error = saved_as(b"Password\nhunter2\n").unwrap_err();
        assert!(error.contains("one line") && !error.contains("hunter2"));
    }
}
