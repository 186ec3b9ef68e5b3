//! PDF files: links, text, pictures, drawn codes and embedded files. lopdf tries the empty password.

mod canvas;
mod content;
mod pictures;

use lopdf::{Dictionary, Document, LoadOptions, Object, Stream, decode_text_string};
use memchr::memmem;

use super::inspect::{Inspector, spend};
use super::{File, Opener};
use crate::mail::encoding::utf8;
use crate::mail::{Attachment, Feature, Unread};

/// Pages whose text and drawings are read. Links and pictures are taken from all.
const MAX_PAGES: usize = 10;
const MAX_STREAM_BYTES: usize = 16 << 20;
const MAX_STREAMS: usize = 20_000;
const MAX_EMBEDDED_FILES: usize = 8;

pub fn inspect(
    inspector: &mut Inspector<'_>,
    attachment: &mut Attachment,
    depth: usize,
) -> Result<(), Unread> {
    let document = load(&attachment.bytes, &mut inspector.budget.bytes);
    let document = document.inspect_err(|_| read_bare_links(&mut inspector.opener, attachment))?;
    let mut outcome = Ok(());
    let mut objects: Vec<&Object> = document.objects.values().rev().collect();
    while let Some(object) = objects.pop() {
        match object {
            Object::Array(items) => objects.extend(items.iter().rev()),
            Object::Dictionary(dictionary) => {
                objects.extend(dictionary.iter().map(|(_, value)| value));
                read_action(&mut inspector.opener, attachment, &document, dictionary);
                outcome = outcome.and(read_embedded(
                    inspector, attachment, &document, dictionary, depth,
                ));
            }
            _ => {}
        }
    }
    let mut pages = document.page_iter();
    let mut reader = content::Reader::new(&document);
    for page in pages.by_ref().take(MAX_PAGES) {
        outcome = outcome.and(reader.read_page(inspector, page));
    }
    inspector.opener.add_text(attachment, &reader.text);
    outcome = outcome.and(pictures::scan(inspector, &document));
    outcome.and(pages.next().map_or(Ok(()), |_| Err(Unread::OverBudget)))
}

fn load(bytes: &[u8], allowance: &mut usize) -> Result<Document, Unread> {
    spend(allowance, bytes.len())?;
    let count = |word: &str| memmem::find_iter(bytes, word).count();
    let streams = count("endstream");
    if streams > MAX_STREAMS {
        return Err(Unread::OverBudget);
    }
    // Loading unpacks every stream of objects, so they share one limit.
    let limit = (MAX_STREAM_BYTES / count("/ObjStm").max(1)).min((1 << 30) / streams.max(1));
    let options = LoadOptions::with_max_decompressed_size(limit);
    match Document::load_mem_with_options(bytes, options) {
        Ok(document) if document.is_encrypted() => Err(Unread::Locked),
        Ok(document) if document.page_iter().next().is_some() => Ok(document),
        _ if count("/Encrypt") > 0 => Err(Unread::Locked),
        _ => Err(Unread::Damaged),
    }
}

/// Viewers repair files that the parser gives up on, and then their links work.
fn read_bare_links(opener: &mut Opener, attachment: &mut Attachment) {
    let bytes = attachment.bytes.clone();
    let mut starts = memmem::find_iter(&bytes, "/URI").peekable();
    while let Some(start) = starts.next() {
        let entry = bytes[start + 4..*starts.peek().unwrap_or(&bytes.len())].trim_ascii_start();
        if let Some(href) = entry
            .strip_prefix(b"(")
            .and_then(|rest| rest.split(|&b| b == b')').next())
        {
            opener.add_link(attachment, &utf8(href));
        }
    }
}

fn string(document: &Document, dictionary: &Dictionary, key: &str) -> Option<String> {
    decode_text_string(dictionary.get_deref(key.as_bytes(), document).ok()?).ok()
}

fn read_action(
    opener: &mut Opener,
    attachment: &mut Attachment,
    document: &Document,
    action: &Dictionary,
) {
    if let Some(href) = string(document, action, "URI") {
        opener.add_link(attachment, &href);
    }
    if let Some(script) =
        string(document, action, "JS").filter(|script| script.contains("launchURL"))
    {
        opener.add_written_links(attachment, &script.replace('\'', " "));
    }
    let launches = action
        .get(b"S")
        .and_then(Object::as_name)
        .is_ok_and(|name| name == b"Launch");
    attachment.note(Feature::Runs, launches && action.has(b"Win"));
}

fn read_embedded(
    inspector: &mut Inspector<'_>,
    attachment: &mut Attachment,
    document: &Document,
    specification: &Dictionary,
    depth: usize,
) -> Result<(), Unread> {
    let streams = specification
        .get_deref(b"EF", document)
        .and_then(Object::as_dict);
    let Ok(stream) = streams.and_then(|streams| streams.get_deref(b"F", document)?.as_stream())
    else {
        return Ok(());
    };
    if attachment.members.len() >= MAX_EMBEDDED_FILES {
        return Err(Unread::OverBudget);
    }
    let name = ["UF", "F"]
        .into_iter()
        .find_map(|key| string(document, specification, key))
        .unwrap_or_default();
    let bytes = unpack(stream, &mut inspector.budget.bytes)?.into();
    attachment.members.push(inspector.open_member(
        File {
            name: &name,
            bytes,
            ..File::default()
        },
        depth,
    ));
    Ok(())
}

fn unpack(stream: &Stream, allowance: &mut usize) -> Result<Vec<u8>, Unread> {
    let limit = *allowance;
    match stream.get_plain_content_with_limit(limit) {
        Ok(bytes) => spend(allowance, bytes.len().max(stream.content.len())).map(|()| bytes),
        Err(lopdf::Error::Unimplemented(_)) => Err(Unread::Unsupported),
        // How much a failure unpacked is not known, so it may not be repeated often.
        Err(_) => {
            *allowance /= 2;
            Err(Unread::OverBudget)
        }
    }
}
