//! The banner, as changes that a mail server can make.

use std::sync::Arc;

use super::Milter;
use super::marks::Edit;
use crate::filter::desk::Record;
use crate::filter::{RawMessage, Verdict, with_banner};
use crate::mail::{BODY_FIELDS, header_count, header_value, split_header};
use crate::settings::Banner;

const VERSION_FIELD: &str = "MIME-Version";
/// Each deletion costs the mail server a pass over all the headers.
const MAX_COPIES: usize = 100;

/// None if the message is to have no banner, or anything goes wrong.
pub async fn edits(milter: &Milter, record: &Record, raw: &Arc<RawMessage>) -> Vec<Edit> {
    let verdict = record.verdict;
    let is_wanted = match milter.policy.actions.banner {
        Banner::None => false,
        Banner::Phishing => verdict == Verdict::Phishing,
        Banner::Flagged => verdict.is_flagged(),
    };
    if !is_wanted || !raw.is_whole() {
        return Vec::new();
    }
    let (raw, explanation) = (raw.clone(), record.explanation.clone());
    let edits = milter.service.with_filter(move |_| {
        differences(
            raw.bytes(),
            &with_banner(raw.bytes(), verdict, &explanation)?,
        )
    });
    let edits = edits.await.inspect_err(|error| {
        tracing::warn!(id = %record.id, %error, "delivered without its banner");
    });
    edits.ok().flatten().unwrap_or_default()
}

fn differences(old: &[u8], new: &[u8]) -> Option<Vec<Edit>> {
    let (header, body) = split_header(new);
    let mut edits = Vec::new();
    if header != split_header(old).0 {
        let lacks_version = header_value(old, VERSION_FIELD).is_none();
        for name in BODY_FIELDS
            .into_iter()
            .chain(lacks_version.then_some(VERSION_FIELD))
        {
            let copies = header_count(old, name).filter(|&copies| copies <= MAX_COPIES)?;
            edits.extend(
                (1..=copies as u32)
                    .rev()
                    .map(|at| Edit::Delete(at, name.into())),
            );
            let value = header_value(header, name).map(String::from_utf8_lossy);
            edits.extend(value.map(|value| Edit::Prepend(name, value.trim_end().into())));
        }
    }
    edits.push(Edit::Body(body.strip_prefix(b"\r\n")?.into()));
    Some(edits)
}
