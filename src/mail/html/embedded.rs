//! Elements that bring something other than text: pictures, form controls, scripts, redirects.

use super::Page;
use super::style::pixels;
use super::tokens::Tag;
use crate::mail::Form;
use crate::mail::body::append;
use crate::mail::encoding::{starts_with_any_case, utf8};
use crate::mail::limits::MAX_LINKS;

const TRACKING_PIXEL: f32 = 3.0;

impl Page {
    /// True if the reader sees it.
    pub(super) fn add_image(&mut self, tag: &Tag, is_displayed: bool) -> bool {
        let source = ["src", "href", "xlink:href"]
            .into_iter()
            .find_map(|name| tag.get(name))
            .unwrap_or_default();
        if starts_with_any_case(source, "http") || source.starts_with(b"//") {
            let origin = &source[..memchr::memchr_iter(b'/', source)
                .nth(2)
                .unwrap_or(source.len())];
            let origins = &mut self.image_origins;
            if origins.len() < MAX_LINKS
                && origins.last().is_none_or(|last| last.as_bytes() != origin)
            {
                origins.push(utf8(origin).into_owned());
            }
        } else if starts_with_any_case(source, "data:") {
            let encoded = memchr::memchr(b',', source).map(|comma| source[comma + 1..].to_vec());
            self.embedded_pictures.extend(encoded);
        }
        let is_speck = |side| {
            tag.get(side)
                .and_then(|size| pixels(&utf8(size)))
                .is_some_and(|size| size <= TRACKING_PIXEL)
        };
        let is_seen = is_displayed && !is_speck("width") && !is_speck("height");
        if is_seen {
            self.images += 1;
            append(
                &mut self.descriptions,
                &utf8(tag.get("alt").unwrap_or_default()),
            );
        }
        is_seen
    }

    /// Returns the words that the control shows.
    pub(super) fn add_control<'a>(&mut self, tag: &'a Tag) -> Option<&'a [u8]> {
        let is_named_password = |name| {
            tag.get(name)
                .is_some_and(|value| starts_with_any_case(value, "passw"))
        };
        let (form, label) = match tag
            .get("type")
            .unwrap_or_default()
            .to_ascii_lowercase()
            .as_slice()
        {
            _ if tag.name == b"button" => return None,
            // Check boxes drive the menus and carousels of newsletters.
            b"hidden" | b"checkbox" | b"radio" => return None,
            b"submit" | b"button" | b"image" | b"reset" => (Form::Plain, "value"),
            _ if ["type", "name", "id", "placeholder"]
                .into_iter()
                .any(is_named_password) =>
            {
                (Form::Password, "placeholder")
            }
            _ => (Form::Plain, "placeholder"),
        };
        self.form = self.form.max(Some(form));
        tag.get(label)
    }

    /// Returns the address in `<meta http-equiv=refresh content="0; url=…">`.
    pub(super) fn add_meta<'a>(&mut self, tag: &'a Tag) -> Option<&'a [u8]> {
        tag.get("http-equiv")
            .filter(|name| name.eq_ignore_ascii_case(b"refresh"))?;
        let content = tag.get("content")?;
        let mut target = content[memchr::memchr2(b';', b',', content)? + 1..].trim_ascii();
        if starts_with_any_case(target, "url") {
            target = target[3..].trim_ascii().strip_prefix(b"=")?.trim_ascii();
        }
        let target = target
            .split(|b| matches!(b, b'\'' | b'"'))
            .find(|piece| !piece.is_empty())?;
        self.refreshes |= target.contains(&b':') || target.starts_with(b"//");
        Some(target)
    }

    pub(super) fn add_script(&mut self, code: &[u8]) {
        append(&mut self.scripts, &utf8(code));
    }
}
