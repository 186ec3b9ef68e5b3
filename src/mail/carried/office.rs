//! Word, Excel and PowerPoint files, old and new, and OpenDocument.

use html5gum::{Token, Tokenizer};
use memchr::memmem;

use super::archive::{Files, Zip};
use super::inspect::Inspector;
use super::{MAX_TEXT_BYTES, Opener, format, name};
use crate::mail::encoding::{self, starts_with_any_case, utf8};
use crate::mail::html::Page;
use crate::mail::{Attachment, Feature, Format, Unread};

const TEXT_PARTS: [&str; 7] = [
    "word/document",
    "word/header",
    "word/footer",
    "xl/sharedStrings",
    "xl/drawings/drawing",
    "ppt/slides/slide",
    "content.xml",
];
const MAX_LINK_BYTES: usize = 4 << 10;

/// Notes the format and any macros, if these are the files of a document.
pub fn recognise(attachment: &mut Attachment, files: &Files) -> bool {
    let holds = |wanted: &str| files.iter().any(|(_, name)| name.ends_with(wanted));
    let is_document = holds("[Content_Types].xml") || holds("mimetype") && holds("content.xml");
    if !is_document || name::ending(&attachment.name) == "zip" {
        return false;
    }
    attachment.format = Format::Office;
    let has_macros =
        holds("vbaProject.bin") || files.iter().any(|(_, name)| name.contains("macrosheets/"));
    attachment.note(Feature::Macros, has_macros);
    true
}

pub fn inspect(
    inspector: &mut Inspector<'_>,
    attachment: &mut Attachment,
    mut zip: Zip,
    mut files: Files,
) -> Result<(), Unread> {
    // Links first: they matter most if the budget runs out.
    files.sort_by_key(|(_, path)| !path.ends_with(".rels"));
    for (index, path) in files {
        let mut unpack = || zip.unpack(index, &mut inspector.budget.bytes);
        let is_text =
            path.ends_with(".xml") && TEXT_PARTS.iter().any(|start| path.starts_with(start));
        if path.ends_with(".rels") {
            let xml = unpack()?;
            read_relationships(&mut inspector.opener, attachment, &xml);
        } else if is_text && attachment.text.len() < MAX_TEXT_BYTES {
            let xml = unpack()?;
            let xml = utf8(&xml);
            inspector
                .opener
                .add_page(attachment, &Page::read(&xml), &xml);
        } else if format::by_ending(&name::ending(&path)) == Some(Format::Picture) {
            let picture = unpack()?;
            inspector.opener.embed(&picture.into());
        }
    }
    Ok(())
}

fn read_relationships(opener: &mut Opener, attachment: &mut Attachment, xml: &[u8]) {
    for token in Tokenizer::new(xml).flatten() {
        let Token::StartTag(tag) = token else {
            continue;
        };
        let get = |name: &str| {
            tag.attributes
                .get(name.as_bytes())
                .map(|value| utf8(value))
                .unwrap_or_default()
        };
        let (kind, target) = (get("type"), get("target"));
        if get("targetmode") != "External" || kind.ends_with("/image") {
            continue;
        }
        let target = target.trim_start_matches("mhtml:");
        let is_loaded = ["/attachedTemplate", "/oleObject", "/frame", "/subDocument"]
            .iter()
            .any(|end| kind.ends_with(end));
        // Companies keep their own templates on SharePoint.
        let is_remote = starts_with_any_case(target, "http") && !is_on_sharepoint(target);
        attachment.note(Feature::RemoteContent, is_loaded && is_remote);
        opener.add_link(attachment, target);
    }
}

fn is_on_sharepoint(target: &str) -> bool {
    let url = url::Url::parse(target);
    url.is_ok_and(|url| {
        url.domain()
            .is_some_and(|host| host.ends_with(".sharepoint.com"))
    })
}

/// The names of a compound file's streams stand in it as UTF-16.
pub fn glance_at_compound_file(attachment: &mut Attachment) {
    let has_stream = |name: &str| memmem::find(&attachment.bytes, &wide(name)).is_some();
    let (is_locked, has_macros) = (has_stream("EncryptedPackage"), has_stream("_VBA_PROJECT"));
    attachment.unread = is_locked.then_some(Unread::Locked);
    attachment.note(Feature::Macros, has_macros);
}

/// Hyperlinks are stored as UTF-16 that ends in a zero. The text is not read.
pub fn inspect_compound_file(opener: &mut Opener, attachment: &mut Attachment) {
    let bytes = attachment.bytes.clone();
    let mut scanned = 0;
    for start in memmem::find_iter(&bytes, &wide("http")) {
        if start >= scanned {
            let units = bytes[start..].chunks_exact(2).take(MAX_LINK_BYTES);
            scanned = start
                + 2 * units
                    .take_while(|unit| unit[0].is_ascii_graphic() && unit[1] == 0)
                    .count();
            opener.add_written_links(
                attachment,
                &encoding::text(&bytes[start..scanned], Some("utf-16le")),
            );
        }
    }
}

fn wide(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}
