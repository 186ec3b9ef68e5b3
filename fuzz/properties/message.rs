//! Message and HTML reading. An input is a message, or a page if it starts with `<`.

use phishweir::mail::{Message, attached_originals, split_header};

use super::{assert_sound, escaped, fixture_mail};

pub fn check(input: &[u8]) {
    if input.starts_with(b"<") {
        return check_page(&String::from_utf8_lossy(input));
    }
    let message = Message::read(input);
    assert_sound(&message);
    assert_no_growth(&message, input.len());
    let (header, rest) = split_header(input);
    assert_eq!([header, rest].concat(), input);
    if let Ok(originals) = attached_originals(input) {
        assert!(originals.iter().all(|it| Message::read(it).is_mail()));
    }
    // Mail is stored with one kind of line end, and travels with the other.
    let is_ascii_text = |byte: &u8| matches!(byte, b' '..=b'~' | b'\t' | b'\n');
    if input.iter().all(is_ascii_text) && !names_wide_charset(input) {
        let travelling = String::from_utf8_lossy(input).replace('\n', "\r\n");
        let travelling = Message::read(travelling.as_bytes());
        assert_eq!(seen(&travelling), seen(&message), "line ends matter");
    }
}

/// In these, the bytes of a line end are halves of characters.
fn names_wide_charset(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input).to_lowercase();
    ["utf-16", "utf16", "utf_16", "ucs", "unicode"]
        .iter()
        .any(|name| text.contains(name))
}

fn check_page(html: &str) {
    let page = Message::from_parts("", None, Some(html));
    assert_sound(&page);
    assert_no_growth(&page, html.len());

    // Nothing that follows can hide or change a link that was already shown.
    let after_link = format!("<p><a href=\"https://first.example/\">First</a></p>{html}");
    let after_link = Message::from_parts("", None, Some(&after_link));
    let mut targets = after_link.links.iter().map(|link| link.url.as_str());
    assert!(targets.any(|url| url == "https://first.example/"));

    // Escaped markup is text, and all of it is shown.
    let is_printable = |c: &char| c.is_ascii_graphic() || *c == ' ';
    let text: String = html.chars().filter(is_printable).collect();
    let shown = Message::from_parts("", None, Some(&escaped(&text))).text;
    assert!(shown.split_whitespace().eq(text.split_whitespace()));
}

/// No character stands for more than 18 others, and a text is kept at most twice.
fn assert_no_growth(message: &Message, input_bytes: usize) {
    let kept = message.text.len() + message.hidden_text.len() + message.other_text.len();
    assert!(kept <= 36 * input_bytes);
    assert!(message.links.len() + message.attachments.len() <= input_bytes);
}

fn seen(message: &Message) -> impl PartialEq + std::fmt::Debug {
    let words = |text: &str| Vec::from_iter(text.split_whitespace().map(str::to_owned));
    let names = message.attachments.iter().map(|file| words(&file.name));
    (
        words(&message.headers.subject),
        message.headers.author().cloned(),
        words(&message.text),
        Vec::from_iter(message.links.iter().map(|link| link.url.to_string())),
        Vec::from_iter(names),
    )
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mail = fixture_mail();
    let page = |raw: &Vec<u8>| {
        let body = split_header(raw).1;
        Some(body[body.iter().position(|&byte| byte == b'<')?..].to_vec())
    };
    let pages: Vec<_> = mail.iter().filter_map(page).collect();
    [mail, pages].concat()
}
