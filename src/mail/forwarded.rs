//! The messages that a report carries as attachments, byte for byte.

use super::carried::outlook_message;
use super::limits::{MAX_NESTING, MAX_PARTS};
use super::mime::Part;
use super::{Message, RunJob, outlook};

const MAX_ORIGINALS: usize = 50;

/// Each is worded for the person who sent the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("no message is attached; forward the original as an attachment")]
    NothingAttached,
    #[error("an attached message cannot be read; attach the original as an .eml file")]
    Damaged,
    #[error("more than {MAX_ORIGINALS} messages are attached; send fewer at a time")]
    TooMany,
    #[error("it is too large; send fewer messages at a time")]
    TooLarge,
}

/// The messages attached to `raw`. Those that they carry in turn are part of them.
pub fn attached_originals(raw: &[u8]) -> Result<Vec<Vec<u8>>, Unreadable> {
    attached_originals_by(raw, &mut |job| Some(job.run()))
}

/// The same, with the decoding of Outlook files left to `run`.
pub fn attached_originals_by(raw: &[u8], run: RunJob<'_>) -> Result<Vec<Vec<u8>>, Unreadable> {
    let (mut waiting, mut originals) = (vec![(raw, 0)], Vec::new());
    for _ in 0..MAX_PARTS {
        let Some((raw, depth)) = waiting.pop() else {
            originals.reverse();
            return match originals.is_empty() {
                true => Err(Unreadable::NothingAttached),
                false => Ok(originals),
            };
        };
        let part = Part::parse(raw);
        let name = part.file_name().unwrap_or_default().to_ascii_lowercase();
        let is_message = match part.media_type() {
            Some(("multipart", _)) if depth < MAX_NESTING => {
                let children = part.children().take(MAX_PARTS);
                waiting.extend(children.map(|child| (child, depth + 1)));
                false
            }
            Some(("message", "rfc822" | "global") | ("application", "vnd.ms-outlook")) => true,
            _ => name.ends_with(".eml") || name.ends_with(".msg"),
        };
        if is_message {
            if originals.len() == MAX_ORIGINALS {
                return Err(Unreadable::TooMany);
            }
            let original = as_mail_by(part.bytes().into_owned(), run);
            originals.push(original.ok_or(Unreadable::Damaged)?);
        }
    }
    Err(Unreadable::TooLarge)
}

/// A saved message in the form in which mail travels; `None` if the file is no message.
pub fn as_mail(file: Vec<u8>) -> Option<Vec<u8>> {
    as_mail_by(file, &mut |job| Some(job.run()))
}

fn as_mail_by(mut file: Vec<u8>, run: RunJob<'_>) -> Option<Vec<u8>> {
    if file.starts_with(outlook::SIGNATURE) {
        file = outlook_message(file.into(), run)?.into();
    }
    Message::read(&file).is_mail().then_some(file)
}
