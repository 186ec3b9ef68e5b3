//! Links written out in text: with a scheme, with `www.`, or as `host.tld/path`.

use std::ops::Range;

use super::encoding::starts_with_any_case;
use super::fold::is_invisible;
use super::link::starts_with_host;

/// Where they stand, in order.
pub fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let mark = from + memchr::memchr2(b'.', b'/', &text.as_bytes()[from..])?;
            let is_in_host = |c: char| {
                c.is_alphanumeric() && !is_cjk(c) || c == '-' || is_invisible(c) && !c.is_ascii()
            };
            let start = match text[from..mark].strip_suffix(':') {
                Some(before) if text[mark..].starts_with("//") => {
                    scheme_start(before).map(|at| from + at)
                }
                _ if text[mark..].starts_with('/') => None,
                _ => {
                    let start = from + text[from..mark].trim_end_matches(is_in_host).len();
                    let after = text[mark..].trim_start_matches(|c| is_in_host(c) || c == '.');
                    let host = &text[start..text.len() - after.len()];
                    let is_link = (after.starts_with('/') || starts_with_any_case(host, "www."))
                        && !after.starts_with('@')
                        && !text[..start].ends_with(['@', '/', '\\', '_'])
                        && host.trim_end_matches('.').contains('.')
                        && starts_with_host(&format!("{}/", host.replace(is_invisible, "")));
                    if !is_link {
                        from = start + host.len();
                        continue;
                    }
                    Some(start)
                }
            };
            from = mark + 1;
            if let Some(start) = start {
                let end = start + length(&text[start..]);
                from = from.max(end);
                return Some(start..end);
            }
        }
    })
}

fn scheme_start(before: &str) -> Option<usize> {
    ["https", "http"].into_iter().find_map(|scheme| {
        let start = before.len().checked_sub(scheme.len())?;
        starts_with_any_case(&before.as_bytes()[start..], scheme).then_some(start)
    })
}

fn is_cjk(c: char) -> bool {
    matches!(c, '\u{2E80}'..='\u{9FFF}' | '\u{FF01}'..='\u{FF0F}' | '\u{FF1A}'..='\u{FF20}')
}

/// How much of `text` is the link, without the sentence's punctuation or brackets round it.
fn length(text: &str) -> usize {
    let mut open_brackets = 0_usize;
    let mut previous = ' ';
    let end = text.find(|c: char| {
        let previous = std::mem::replace(&mut previous, c);
        match c {
            '(' | '[' => open_brackets += 1,
            ')' | ']' if open_brackets > 0 => open_brackets -= 1,
            ')' | ']' | '<' | '>' | '"' | '`' | '|' | '\0'..=' ' => return true,
            '!'..='~' => {}
            '“' | '”' | '‘' | '’' | '«' | '»' | '…' => return true,
            _ => {
                return c.is_whitespace()
                    || is_cjk(c) && (previous.is_ascii_alphanumeric() || !c.is_alphanumeric());
            }
        }
        false
    });
    let link = &text[..end.unwrap_or(text.len())];
    link.trim_end_matches(['.', ',', ';', ':', '!', '?', '\'', '*', '(', '['])
        .len()
}
