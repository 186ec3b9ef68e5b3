//! Finding or making a folder, whatever the server's prefix, delimiter and language.

use anyhow::{Context, bail};
use async_imap::imap_proto::{MailboxDatum, NameAttribute, Response};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use super::commands::quoted;
use super::{Connection, INBOX, refusal};
use crate::settings::ImapFolder;

struct Listed {
    /// As the server writes it.
    name: String,
    delimiter: Option<char>,
    is_junk: bool,
    /// Junk, Sent and the like, which are surely the reader's own.
    is_special: bool,
}

impl Connection {
    /// The server's name for the folder, which is made if need be.
    pub async fn ensure_folder(&mut self, wanted: &ImapFolder) -> anyhow::Result<String> {
        let listed = self.list().await?;
        let ImapFolder::Named(name) = wanted else {
            let junk = listed.into_iter().find(|folder| folder.is_junk);
            let junk = junk.context("the server marks no folder as \\Junk (`imap.folder`)")?;
            return Ok(junk.name);
        };
        let candidates = candidates(name, &listed);
        for candidate in &candidates {
            let candidate = candidate.to_lowercase();
            let is_it = |folder: &&Listed| decode(&folder.name).to_lowercase() == candidate;
            if let Some(folder) = listed.iter().find(is_it) {
                return Ok(folder.name.clone());
            }
        }
        let mut reasons = Vec::new();
        for candidate in candidates.iter().map(|name| encode(name)) {
            let argument = quoted(&candidate);
            let Some(reason) = refusal(self.run(&format!("CREATE {argument}")).await)? else {
                // Many mail programs show only the folders that are subscribed to.
                refusal(self.run(&format!("SUBSCRIBE {argument}")).await)?;
                return Ok(candidate);
            };
            reasons.push(reason.to_string());
        }
        bail!("cannot make the folder {name}: {}", reasons.join("; "))
    }

    async fn list(&mut self) -> anyhow::Result<Vec<Listed>> {
        use NameAttribute::{Drafts, Junk, NoSelect, Sent, Trash};
        let mut listed = Vec::new();
        let note = |response: &Response<'_>| {
            if let Response::MailboxData(MailboxDatum::List(folder)) = response
                && !folder.name_attributes.contains(&NoSelect)
                && !folder.name.contains(char::is_control)
            {
                let has = |attribute| folder.name_attributes.contains(&attribute);
                listed.push(Listed {
                    // The parser leaves a quoted string's escapes in place.
                    name: folder.name.replace("\\\"", "\"").replace(r"\\", r"\"),
                    delimiter: folder.delimiter.as_ref().and_then(|it| it.chars().last()),
                    is_junk: has(Junk),
                    is_special: [Drafts, Junk, Sent, Trash].into_iter().any(has),
                });
            }
        };
        self.ask(r#"LIST "" "*""#, 0, note).await?;
        Ok(listed)
    }
}

/// Where the folder may be: at the top, below the inbox, or beside the reader's other folders.
fn candidates(name: &str, listed: &[Listed]) -> Vec<String> {
    let inbox = listed.iter().find(|folder| folder.name == INBOX);
    let mut names = Vec::new();
    let Some(delimiter) = inbox.and_then(|inbox| inbox.delimiter) else {
        return vec![name.into()];
    };
    let name = name.replace('/', &delimiter.to_string());
    let special = listed.iter().filter(|folder| folder.is_special);
    let parents = special.filter_map(|folder| Some(decode(folder.name.rsplit_once(delimiter)?.0)));
    for parent in [INBOX.into()].into_iter().chain(parents) {
        let candidate = format!("{parent}{delimiter}{name}");
        if !names.contains(&candidate) {
            names.push(candidate);
        }
    }
    names.insert(0, name);
    names
}

/// Modified UTF-7: RFC 3501, section 5.1.3.
fn encode(name: &str) -> String {
    let is_plain = |letter: &char| (' '..='~').contains(letter);
    let letters: Vec<char> = name.chars().collect();
    let runs = letters.chunk_by(|left, right| is_plain(left) == is_plain(right));
    runs.map(|run| {
        let text: String = run.iter().collect();
        if is_plain(&run[0]) {
            return text.replace('&', "&-");
        }
        let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        format!(
            "&{}-",
            BASE64_STANDARD_NO_PAD.encode(bytes).replace('/', ",")
        )
    })
    .collect()
}

fn decode(name: &str) -> String {
    let mut pieces = name.split('&');
    let mut decoded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (coded, plain) = piece.split_once('-').unwrap_or(("", piece));
        match BASE64_STANDARD_NO_PAD.decode(coded.replace(',', "/")) {
            Ok(bytes) if !bytes.is_empty() => {
                decoded += &encoding_rs::UTF_16BE.decode_without_bom_handling(&bytes).0;
            }
            _ => decoded.push('&'),
        }
        decoded += plain;
    }
    decoded
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn any_name_travels_as_ascii_and_comes_back() {
        assert_eq!(encode("mail/台北/日本語"), "mail/&U,BTFw-/&ZeVnLIqe-");
        let letters: Vec<char> = "a&-+,/ é台🎣".chars().collect();
        let mut random = StdRng::seed_from_u64(1);
        for length in (0..12).cycle().take(600) {
            let pick = |_| *letters.choose(&mut random).unwrap();
            let name: String = (0..length).map(pick).collect();
            assert!(encode(&name).is_ascii());
            assert_eq!(decode(&encode(&name)), name);
        }
    }
}
