//! Header and banner writing. An input is a line of words that the sender chose, in which a NUL
//! stands for a line break, and then a message.

use phishweir::filter::{Verdict, with_banner, without_banner};
use phishweir::gateways::milter::header_text;
use phishweir::mail::{Message, split_header};

use super::fixture_mail;

const UNCUT_CHARS: usize = 900;

pub fn check(input: &[u8]) {
    let mut lines = input.splitn(2, |&byte| byte == b'\n');
    let words = String::from_utf8_lossy(lines.next().unwrap_or_default()).replace('\0', "\n");
    check_header(&words);
    check_banner(&words, lines.next().unwrap_or_default());
}

fn check_header(words: &str) {
    let value = header_text::value("Subject", words).into_bytes();
    let tagged = header_text::tagged_subject(words, b"Hello");
    for (value, own_words) in [(value, None), (tagged, Some("Hello"))] {
        for (number, line) in value.split(|&byte| byte == b'\n').enumerate() {
            assert!(line.len() + "X-Phishweir-Explanation:".len() <= 998);
            assert!(line.iter().all(|byte| matches!(byte, b' '..=b'~')));
            let goes_on = line.starts_with(b" ") && !line.trim_ascii().is_empty();
            assert!(number == 0 || goes_on, "a line starts a new header");
        }
        let mail = [b"Subject:", &value[..], b"\nTo: bo@example.net\n\n"].concat();
        let parsed = mail_parser::MessageParser::new().parse(&mail).unwrap();
        assert_eq!(parsed.headers().len(), 2);
        if words.chars().count() <= UNCUT_CHARS {
            let written = words.split(|c: char| c.is_whitespace() || c.is_control());
            let written = written.filter(|word| !word.is_empty()).chain(own_words);
            let shown = parsed.subject().unwrap_or_default().split_whitespace();
            assert_eq!(Vec::from_iter(shown), Vec::from_iter(written));
        }
    }
}

fn check_banner(words: &str, raw: &[u8]) {
    let marked = with_banner(raw, Verdict::Phishing, words);
    let harmless = with_banner(raw, Verdict::Phishing, "words");
    assert_eq!(marked.is_some(), harmless.is_some());
    let (Some(marked), Some(harmless)) = (marked, harmless) else {
        return;
    };
    let restored = without_banner(&marked, Verdict::Phishing, words).expect("it comes off");
    assert_eq!(split_header(&restored).1, split_header(raw).1);

    assert_eq!(split_header(&marked).0, split_header(&harmless).0);
    let [marked, harmless] = [marked, harmless].map(|raw| Message::read(&raw));
    assert_eq!(structure(&marked), structure(&harmless), "words are markup");
    if Message::read(raw).is_mail() {
        let shown = &marked.text;
        assert!(shown.contains("looks like phishing"), "unseen: {shown:?}");
    }
}

fn structure(message: &Message) -> impl PartialEq + std::fmt::Debug {
    let anchors = message.links.iter().filter(|link| !link.text.is_empty());
    (
        (message.attachments.clone(), message.attached.len()),
        (anchors.count(), message.images, message.form),
    )
}

pub fn seeds() -> Vec<Vec<u8>> {
    let words = [
        "It carries Rechnung-März.pdf, and 請求書",
        "a\r\0Bcc: x@example.net\r\0\r\0--part-0\0",
        "=?utf-8?q?forged?= </div><img src=//a.example/x><a href=//a.example>b</a>",
    ];
    let mail = fixture_mail().into_iter().zip(words.iter().cycle());
    mail.map(|(raw, words)| [words.as_bytes(), b"\n", &raw].concat())
        .collect()
}
