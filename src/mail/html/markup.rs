//! What a page refers to and asks for, whether a reader sees it or not.

use html5gum::State;

use super::style::pixels;
use super::tokens::{self, Sink, Tag};
use crate::mail::encoding::{single_spaced, utf8};
use crate::mail::fold::fold;

/// Parts of the names of fields for a card, or for the key to a wallet.
const SECRET_FIELDS: [&str; 12] = [
    "passw",
    "ccnum",
    "cccsc",
    "cardnum",
    "creditcard",
    "cvv",
    "cvc",
    "mnemonic",
    "seedphrase",
    "recoveryphrase",
    "secretphrase",
    "privatekey",
];
const LONGEST_TITLE: usize = 300;

#[derive(Clone, Debug, Default)]
pub struct Markup {
    /// Folded.
    pub title: String,
    /// Each address as it is written, in order.
    pub references: Vec<(Element, String)>,
    /// What `<base>` says that they are relative to.
    pub base: Option<String>,
    /// The code within `<script>` elements.
    pub script: String,
    pub has_hidden_frame: bool,
    /// A handler writes over the address that the browser shows for a link.
    pub hides_status: bool,
    pub field: Option<Field>,
    /// Where the forms that have a [`Field::Secret`] are sent.
    pub secret_actions: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Anchor,
    /// A picture, a sound or a frame.
    Media,
    Script,
    Stylesheet,
    Icon,
    /// Any other `<link>`.
    Link,
    Form,
}

/// The most that a page asks its reader to type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Text,
    /// A password, a card, or the key to a wallet.
    Secret,
}

#[derive(Default)]
struct Reader {
    markup: Markup,
    /// The action of the open form, until a secret field is found in it.
    action: Option<String>,
    /// The content of the open element, if that holds no markup.
    raw: Option<Vec<u8>>,
}

impl Markup {
    pub(in crate::mail) fn read(html: &str) -> Self {
        let mut reader = Reader::default();
        tokens::feed(html, &mut reader);
        reader.markup
    }
}

impl Sink for Reader {
    fn text(&mut self, text: &[u8]) {
        if let Some(raw) = &mut self.raw {
            raw.extend_from_slice(text);
        }
    }

    fn start_tag(&mut self, tag: &Tag) -> Option<State> {
        let value = |name| tag.get(name).map(|value| utf8(value).into_owned());
        let lower = |name| value(name).unwrap_or_default().to_ascii_lowercase();
        self.markup.hides_status |= lower("onmouseover").contains("window.status");
        let reference = match tag.name.as_slice() {
            b"a" => Some((Element::Anchor, "href")),
            b"img" | b"audio" | b"embed" => Some((Element::Media, "src")),
            b"iframe" => {
                let is_nil = |side| pixels(&lower(side)) == Some(0.0);
                self.markup.has_hidden_frame |=
                    is_nil("width") && is_nil("height") && lower("frameborder") == "0";
                Some((Element::Media, "src"))
            }
            b"script" => Some((Element::Script, "src")),
            b"link" => Some((linked(&lower("rel")), "href")),
            b"form" => {
                self.action = value("action");
                Some((Element::Form, "action"))
            }
            b"base" if self.markup.base.is_none() => {
                self.markup.base = value("href");
                None
            }
            b"input" | b"textarea" => {
                let field = field(lower);
                self.markup.field = self.markup.field.max(field);
                let action = self.action.take_if(|_| field == Some(Field::Secret));
                self.markup.secret_actions.extend(action);
                None
            }
            _ => None,
        };
        let found = reference.and_then(|(element, name)| Some((element, value(name)?)));
        self.markup.references.extend(found);
        let state = match tag.name.as_slice() {
            _ if tag.is_self_closing => return None,
            b"script" => State::ScriptData,
            b"style" => State::RawText,
            b"title" => State::RcData,
            _ => return None,
        };
        self.raw = (!lower("type").ends_with("json")).then(Vec::new);
        Some(state)
    }

    fn end_tag(&mut self, name: &[u8]) {
        let raw = self.raw.take().unwrap_or_default();
        let (markup, raw) = (&mut self.markup, utf8(&raw));
        match name {
            b"form" => self.action = None,
            b"script" if !raw.trim().is_empty() => markup.script.extend([raw.trim(), "\n"]),
            b"title" if markup.title.is_empty() => {
                let title = single_spaced(&raw);
                markup.title = fold(&title[..title.floor_char_boundary(LONGEST_TITLE)]).into();
            }
            _ => {}
        }
    }
}

fn linked(relation: &str) -> Element {
    let mut relations = relation.split_ascii_whitespace();
    if relations.clone().any(|it| it == "stylesheet") {
        Element::Stylesheet
    } else if relations.any(|it| it.ends_with("icon")) {
        Element::Icon
    } else {
        Element::Link
    }
}

fn field(attribute: impl Fn(&'static str) -> String) -> Option<Field> {
    let is_typed_in = matches!(
        attribute("type").as_str(),
        "" | "text" | "email" | "tel" | "number" | "password"
    );
    let is_secret = |name| {
        let name = attribute(name).replace([' ', '-', '_'], "");
        SECRET_FIELDS.iter().any(|part| name.contains(part))
    };
    let names = ["type", "name", "id", "placeholder", "autocomplete"];
    is_typed_in.then(|| match names.into_iter().any(is_secret) {
        true => Field::Secret,
        false => Field::Text,
    })
}
