//! Turns tags and text into a [`Page`].

use html5gum::State;
use rustc_hash::FxHashMap;

use super::color::Color;
use super::elements::{Context, Layout, Name, OpenElements};
use super::sheet::Sheet;
use super::style::{Declarations, Style, normalise, pixels};
use super::tokens::Tag;
use super::{Page, Target};
use crate::mail::encoding::{starts_with_any_case, utf8};
use crate::mail::limits::MAX_LINKS;
use crate::mail::{Form, LinkPlace};

/// Repeats count here, so this lies well above the limit on distinct links.
const MAX_TARGETS: usize = 10 * MAX_LINKS;
const MAX_REMEMBERED_STYLES: usize = 1024;
const TRACKING_PIXEL: f32 = 3.0;

/// Where the content of an element that holds no markup goes.
#[derive(Clone, Copy, PartialEq)]
enum RawText {
    Css,
    Ignored,
}

struct Anchor {
    target: Target,
    has_image: bool,
    cell_depth: usize,
}

pub struct Renderer {
    page: Page,
    visible: Vec<u8>,
    hidden: Vec<u8>,
    elements: OpenElements,
    anchor: Option<Anchor>,
    raw_text: Option<RawText>,
    css: Vec<u8>,
    sheet: Sheet,
    /// A rule came after text that it may apply to.
    is_sheet_late: bool,
    /// Templates repeat a few `style` attributes many times.
    inline_styles: FxHashMap<Vec<u8>, Declarations>,
}

impl Renderer {
    pub fn new(sheet: Sheet) -> Self {
        Self {
            page: Page::default(),
            visible: Vec::new(),
            hidden: Vec::new(),
            elements: OpenElements::new(),
            anchor: None,
            raw_text: None,
            css: Vec::new(),
            sheet,
            is_sheet_late: false,
            inline_styles: FxHashMap::default(),
        }
    }

    pub fn take_late_sheet(&mut self) -> Option<Sheet> {
        self.is_sheet_late.then(|| std::mem::take(&mut self.sheet))
    }

    pub fn finish(mut self) -> Page {
        self.end_anchor();
        self.page.text = utf8(&self.visible).into_owned();
        self.page.hidden_text = utf8(&self.hidden).into_owned();
        self.page
    }

    pub fn text(&mut self, text: &[u8]) {
        match self.raw_text {
            Some(RawText::Css) => return self.css.extend_from_slice(text),
            Some(RawText::Ignored) => return,
            None => {}
        }
        let context = self.elements.context();
        if !context.appearance.shows_text() {
            // A space too small or too pale to see still parts two words.
            if context.appearance.shows_boxes() && text.trim_ascii().is_empty() {
                separate(&mut self.visible, b' ');
            }
            return push_words(&mut self.hidden, text, false);
        }
        separate(&mut self.hidden, b' ');
        let start = self.visible.len();
        push_words(&mut self.visible, text, context.keeps_lines);
        if context.is_quoted {
            match self.page.quotations.last_mut() {
                Some(last) if last.end + 1 >= start => last.end = self.visible.len(),
                _ => self.page.quotations.push(start..self.visible.len()),
            }
        }
    }

    /// Returns the tokeniser's next state, if the element holds no markup.
    pub fn start_tag(&mut self, tag: &Tag) -> Option<State> {
        let (raw_text, state) = match tag.name.as_slice() {
            b"style" => (RawText::Css, State::RawText),
            b"script" => (RawText::Ignored, State::ScriptData),
            b"title" if !tag.is_self_closing => (RawText::Ignored, State::RcData),
            _ => {
                self.open(tag);
                return None;
            }
        };
        self.raw_text = Some(raw_text);
        Some(state)
    }

    pub fn end_tag(&mut self, name: &[u8]) {
        if self.raw_text.take() == Some(RawText::Css) {
            let rules = self.sheet.rules;
            self.sheet.add(&std::mem::take(&mut self.css));
            self.is_sheet_late |=
                self.sheet.rules > rules && self.visible.len() + self.hidden.len() > 0;
        }
        if matches!(name, b"body" | b"html") {
            return;
        }
        let element = Name::of(name);
        self.break_for(element, name, self.elements.context());
        self.elements.close(element);
        let left_cell = |anchor: &Anchor| anchor.cell_depth > self.elements.cell_depth();
        if name == b"a" || self.anchor.as_ref().is_some_and(left_cell) {
            self.end_anchor();
        }
    }

    fn open(&mut self, tag: &Tag) {
        let element = Name::of(&tag.name);
        self.elements.make_way_for(element);
        let context = self.context_of(tag);
        self.break_for(element, &tag.name, context);
        let is_foreign_and_empty = tag.is_self_closing && tag.name.contains(&b':');
        if element.layout != Layout::Void && !is_foreign_and_empty {
            self.elements.open(element, context);
        }
        let is_shown = context.appearance.shows_boxes();
        match tag.name.as_slice() {
            b"a" => self.start_anchor(tag, context),
            b"img" | b"image" => self.image(tag, is_shown),
            b"area" => self.add_target(tag.get("href"), LinkPlace::Image),
            b"v:roundrect" | b"v:rect" => self.add_target(tag.get("href"), LinkPlace::Unseen),
            b"iframe" | b"frame" | b"embed" => self.add_target(tag.get("src"), LinkPlace::Unseen),
            b"base" if self.page.base.is_none() => self.page.base = tag.get("href").map(owned),
            b"meta" => self.add_target(refresh_target(tag), LinkPlace::Unseen),
            b"form" => self.add_target(tag.get("action"), LinkPlace::FormAction),
            b"input" | b"button" | b"textarea" => self.control(tag, is_shown),
            _ => {}
        }
    }

    fn break_for(&mut self, element: Name, name: &[u8], context: Context) {
        let separator = match element.layout {
            Layout::Void if matches!(name, b"br" | b"hr") => b'\n',
            Layout::Inline | Layout::Void => return,
            Layout::Cell => b' ',
            _ => b'\n',
        };
        separate(&mut self.hidden, separator);
        if context.appearance.shows_boxes() {
            separate(&mut self.visible, separator);
        }
    }

    fn context_of(&mut self, tag: &Tag) -> Context {
        let mut context = self.elements.context();
        let mut implied = Style::default();
        let (mut inline, mut classes, mut id) = (Declarations::default(), &b""[..], &b""[..]);
        let color = |value: &[u8]| Some(Color::parse(normalise(value).trim()));
        // Backwards, because the first of two attributes of one name counts.
        for (name, value) in tag.attributes().rev() {
            match (name, tag.name.as_slice()) {
                (b"style", _) => inline = self.inline_style(value),
                (b"class", _) => classes = value,
                (b"id", _) => id = value,
                (b"hidden", _) => implied.is_undisplayed = Some(true),
                (b"bgcolor", _) if implied.background.is_none() => {
                    implied.background = color(value)
                }
                (b"background", _) => implied.background = Some(Color::Unknown),
                (b"color", b"font") | (b"text", b"body") => implied.color = color(value),
                (b"size", b"font") => implied.is_tiny = Some(false),
                (b"href", b"a") => implied.color = Some(Color::Unknown),
                (b"type", b"blockquote") => context.is_quoted |= value == b"cite",
                _ => {}
            }
        }
        context.is_quoted |= classes.starts_with(b"gmail_quote") || classes == b"yahoo_quoted";
        context.keeps_lines |= tag.name == b"pre";
        let declared = match self.sheet.rules {
            0 => inline,
            _ => inline.over(self.sheet.declarations(&tag.name, classes, id)),
        };
        context.appearance = context
            .appearance
            .styled(declared.important.over(declared.normal).over(implied));
        context
    }

    fn inline_style(&mut self, css: &[u8]) -> Declarations {
        if let Some(&known) = self.inline_styles.get(css) {
            return known;
        }
        let declarations = Declarations::parse(&normalise(css));
        if self.inline_styles.len() < MAX_REMEMBERED_STYLES {
            self.inline_styles.insert(css.to_vec(), declarations);
        }
        declarations
    }

    fn start_anchor(&mut self, tag: &Tag, context: Context) {
        self.end_anchor();
        let place = if context.is_quoted {
            LinkPlace::Quoted
        } else {
            LinkPlace::Anchor
        };
        let start = self.visible.len();
        self.anchor = tag
            .get("href")
            .or_else(|| tag.get("xlink:href"))
            .map(|href| Anchor {
                target: Target {
                    href: owned(href),
                    text: start..start,
                    place,
                },
                has_image: false,
                cell_depth: self.elements.cell_depth(),
            });
    }

    fn end_anchor(&mut self) {
        let Some(Anchor {
            mut target,
            has_image,
            ..
        }) = self.anchor.take()
        else {
            return;
        };
        if !utf8(&self.visible[target.text.start..]).trim().is_empty() {
            target.text.end = self.visible.len();
        } else if !has_image {
            target.place = LinkPlace::Unseen;
        } else if target.place == LinkPlace::Anchor {
            target.place = LinkPlace::Image;
        }
        self.push_target(target);
    }

    fn add_target(&mut self, href: Option<&[u8]>, place: LinkPlace) {
        if let Some(href) = href {
            self.push_target(Target {
                href: owned(href),
                text: 0..0,
                place,
            });
        }
    }

    fn push_target(&mut self, target: Target) {
        if self.page.targets.len() < MAX_TARGETS {
            self.page.targets.push(target);
        } else {
            self.page.is_cut = true;
        }
    }

    fn image(&mut self, tag: &Tag, is_shown: bool) {
        let source = tag.get("src").unwrap_or_default();
        if starts_with_any_case(source, "http") || source.starts_with(b"//") {
            let origin = &source[..memchr::memchr_iter(b'/', source)
                .nth(2)
                .unwrap_or(source.len())];
            let origins = &mut self.page.image_origins;
            if origins.len() < MAX_TARGETS
                && origins.last().is_none_or(|last| last.as_bytes() != origin)
            {
                origins.push(owned(origin));
            }
        }
        let is_speck = |side| {
            tag.get(side)
                .and_then(|size| pixels(&utf8(size)))
                .is_some_and(|size| size <= TRACKING_PIXEL)
        };
        if !is_shown || is_speck("width") || is_speck("height") {
            return;
        }
        self.page.images += 1;
        if let Some(anchor) = &mut self.anchor {
            anchor.has_image = true;
        }
        crate::mail::body::append(
            &mut self.page.descriptions,
            &utf8(tag.get("alt").unwrap_or_default()),
        );
    }

    fn control(&mut self, tag: &Tag, is_shown: bool) {
        self.add_target(tag.get("formaction"), LinkPlace::FormAction);
        let kind = tag.get("type").unwrap_or_default().to_ascii_lowercase();
        let is_named_password = |name| {
            tag.get(name)
                .is_some_and(|value| starts_with_any_case(value, "passw"))
        };
        let (form, label) = match kind.as_slice() {
            _ if tag.name == b"button" => (None, None),
            // Check boxes drive the menus and carousels of newsletters.
            b"hidden" | b"checkbox" | b"radio" => (None, None),
            b"submit" | b"button" | b"image" | b"reset" => (Some(Form::Plain), tag.get("value")),
            _ if ["type", "name", "id", "placeholder"]
                .into_iter()
                .any(is_named_password) =>
            {
                (Some(Form::Password), tag.get("placeholder"))
            }
            _ => (Some(Form::Plain), tag.get("placeholder")),
        };
        self.page.form = self.page.form.max(form);
        if let Some(label) = label.filter(|_| is_shown) {
            [b" ", label, b" "]
                .into_iter()
                .for_each(|text| self.text(text));
        }
    }
}

fn owned(bytes: &[u8]) -> String {
    utf8(bytes).into_owned()
}

/// The address in `<meta http-equiv=refresh content="0; url=…">`.
fn refresh_target(tag: &Tag) -> Option<&[u8]> {
    tag.get("http-equiv")
        .filter(|name| name.eq_ignore_ascii_case(b"refresh"))?;
    let content = tag.get("content")?;
    let mut target = content[memchr::memchr2(b';', b',', content)? + 1..].trim_ascii();
    if starts_with_any_case(target, "url") {
        target = target[3..].trim_ascii().strip_prefix(b"=")?.trim_ascii();
    }
    target
        .split(|b| matches!(b, b'\'' | b'"'))
        .find(|piece| !piece.is_empty())
}

/// Ends a word or a line, once.
fn separate(text: &mut Vec<u8>, separator: u8) {
    match text.last_mut() {
        None | Some(b'\n') => {}
        Some(last @ b' ') => *last = separator,
        Some(_) => text.push(separator),
    }
}

fn push_words(text: &mut Vec<u8>, more: &[u8], keeps_lines: bool) {
    text.reserve(more.len());
    for &byte in more {
        match byte {
            b'\n' if keeps_lines => separate(text, b'\n'),
            b' ' | b'\n' | b'\t' | b'\r' | b'\x0C' => separate(text, b' '),
            _ => text.push(byte),
        }
    }
}
