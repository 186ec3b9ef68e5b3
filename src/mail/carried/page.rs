//! HTML and SVG files: what their scripts would do, told without running them.

use percent_encoding::percent_decode_str;

use super::{MAX_DEPTH, Opener, format};
use crate::mail::encoding::{base64, starts_with_any_case};
use crate::mail::html::Page;
use crate::mail::{Attachment, Feature, Form, Format};

/// Reports and notebooks bundle libraries that contain every call below, but they have text too.
const LITTLE_TEXT: usize = 400;
const SMALL_SCRIPT: usize = 4 << 10;
/// The Base64 of a short address.
const SHORTEST_PAYLOAD: usize = 20;
const MAX_PAYLOADS: usize = 32;

const REDIRECTS: &[&str] = &[
    "location=",
    "location.href=",
    "location.replace(",
    "location.assign(",
    "location['",
    "location[\"",
];
const UNPACKERS: &[&str] = &[
    "atob(",
    "unescape(",
    "eval(",
    "fromcharcode",
    "cryptojs",
    "_0x",
    "write(decodeuri",
];
const SAVERS: &[&str] = &[
    "createobjecturl",
    "mssaveoropenblob",
    "mssaveblob",
    ".download=",
];
/// Kits that have no server of their own post what they catch to these.
const CHAT_BOTS: &[&str] = &[
    "api.telegram.org",
    "discord.com/api/webhooks",
    "discordapp.com/api/webhooks",
];
const DROPPERS: &[&str] = &[
    "activexobject",
    "wscript.shell",
    "adodb.stream",
    "downloadstring",
    "downloadfile",
    "frombase64string",
    "-encodedcommand",
    "-windowstylehidden",
    "-whidden",
    "mshta",
    "bitsadmin",
    "certutil-",
    "url=file:",
];

pub fn read(opener: &mut Opener, attachment: &mut Attachment, html: &str, depth: usize) {
    let page = Page::read(html);
    opener.add_page(attachment, &page, html);
    let script = compact(&page.scripts);
    let calls = |calls: &[&str]| calls.iter().any(|call| script.contains(call));
    let is_mostly_script = !script.is_empty() && page.text.len() < LITTLE_TEXT;
    let is_hand_made = is_mostly_script || script.len() < SMALL_SCRIPT;
    let is_interactive = !script.is_empty() || page.form.is_some() || !page.targets.is_empty();
    attachment.note(Feature::Interactive, is_interactive);
    attachment.note(Feature::PasswordForm, page.form == Some(Form::Password));
    attachment.note(Feature::MostlyScript, is_mostly_script);
    attachment.note(
        Feature::Redirect,
        page.refreshes || is_hand_made && calls(REDIRECTS),
    );
    attachment.note(Feature::Obfuscation, is_hand_made && calls(UNPACKERS));
    attachment.note(
        Feature::Exfiltration,
        page.form == Some(Form::Password) && calls(CHAT_BOTS),
    );
    if is_hand_made {
        opener.add_written_links(
            attachment,
            &page.scripts.replace("\\/", "/").replace('\'', " "),
        );
    }
    let offers_data = page
        .targets
        .iter()
        .any(|target| starts_with_any_case(&target.href, "data:"));
    let saves = calls(SAVERS) || offers_data;
    if depth < MAX_DEPTH && (saves || calls(UNPACKERS)) {
        // Payloads also sit in attributes and hidden elements, for the script to fetch.
        for payload in payloads(html).take(MAX_PAYLOADS) {
            read_payload(opener, attachment, &payload, saves, depth);
        }
    }
}

fn read_payload(
    opener: &mut Opener,
    attachment: &mut Attachment,
    payload: &[u8],
    saves: bool,
    depth: usize,
) {
    let is_file = matches!(
        format::by_content(payload),
        Some(Format::Zip | Format::OtherArchive | Format::Program)
    );
    attachment.note(Feature::Smuggling, saves && is_file);
    let Ok(text) = str::from_utf8(payload) else {
        return;
    };
    if format::by_content(payload) == Some(Format::Svg) {
        return;
    }
    if text.contains("</") {
        read(opener, attachment, text, depth + 1);
    } else if text.contains("http") && text.len() < SMALL_SCRIPT {
        attachment.note(Feature::Obfuscation, starts_with_any_case(text, "http"));
        opener.add_written_links(attachment, &text.replace('\'', " "));
    }
}

/// The Base64 and percent-escaped strings that hold text or a known kind of file, decoded.
fn payloads(html: &str) -> impl Iterator<Item = Vec<u8>> {
    let literals = html.split(['"', '\'', '`', ',', '<', '>']).map(str::trim);
    let decoded = literals
        .filter(|literal| literal.len() >= SHORTEST_PAYLOAD)
        .filter_map(|literal| {
            let is_base64 = |b: u8| b.is_ascii_alphanumeric() || b"+/=\r\n".contains(&b);
            if literal.starts_with('%') {
                Some(percent_decode_str(literal).collect())
            } else {
                literal
                    .bytes()
                    .all(is_base64)
                    .then(|| base64(literal.as_bytes()))
            }
        });
    decoded.filter(|bytes| match format::by_content(bytes) {
        Some(format) => format != Format::Picture,
        None => str::from_utf8(bytes).is_ok(),
    })
}

/// Whether a script fetches or starts other programs, as source code sent for reading seldom does.
pub fn is_dropper(script: &str) -> bool {
    let script = compact(script);
    DROPPERS.iter().any(|call| script.contains(call)) || script.matches("_0x").nth(20).is_some()
}

/// In lower case, without blanks or the carets that batch files scatter.
fn compact(script: &str) -> String {
    let kept = script
        .chars()
        .filter(|&c| !c.is_ascii_whitespace() && c != '^');
    kept.map(|c| c.to_ascii_lowercase()).collect()
}
