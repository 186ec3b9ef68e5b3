//! The words and links of an invitation (RFC 5545).

use super::Opener;
use crate::mail::Attachment;
use crate::mail::html::Page;

pub fn read(opener: &mut Opener, attachment: &mut Attachment, calendar: &str) {
    let unfolded = calendar
        .replace("\r\n", "\n")
        .replace("\n ", "")
        .replace("\n\t", "");
    for (name, value) in unfolded.lines().filter_map(property) {
        match name.to_ascii_uppercase().as_str() {
            "SUMMARY" | "DESCRIPTION" | "LOCATION" | "COMMENT" | "X-ALT-DESC" => {
                let text = unescape(value);
                // Several calendar services put markup in plain descriptions too.
                if text.contains("</") {
                    opener.add_page(attachment, &Page::read(&text), &text);
                } else {
                    opener.add_text(attachment, &text);
                }
            }
            "URL" | "ATTACH" | "CONFERENCE" => opener.add_link(attachment, value),
            _ => {}
        }
    }
}

/// The name and value of `NAME;PARAMETER="a:b":value`.
fn property(line: &str) -> Option<(&str, &str)> {
    let mut is_quoted = false;
    let (head, value) = line.split_once(|c| {
        is_quoted ^= c == '"';
        c == ':' && !is_quoted
    })?;
    Some((head.split(';').next()?, value))
}

fn unescape(value: &str) -> String {
    let mut chars = value.chars();
    let next = || match chars.next()? {
        '\\' => chars
            .next()
            .map(|c| if matches!(c, 'n' | 'N') { '\n' } else { c }),
        c => Some(c),
    };
    std::iter::from_fn(next).collect()
}
