//! What holds for every message, and the files that seeds are made from.

use std::path::Path;

use phishweir::mail::{Domain, Link, Message};

pub fn assert_sound(message: &Message) {
    message.links.iter().for_each(assert_sound_link);
    let names = message.attachments.iter().map(|file| &file.name);
    let authors = message.headers.from.iter().map(|author| &author.name);
    let texts = [&message.headers.subject, &message.text];
    for text in names.chain(authors).chain(texts) {
        let is_hidden =
            |c: char| c.is_control() && !c.is_whitespace() || matches!(c, '\u{200B}' | '\u{202E}');
        assert!(!text.contains(is_hidden), "not folded: {text:?}");
    }
    message.attached.iter().for_each(assert_sound);
}

pub fn assert_sound_link(link: &Link) {
    assert!(matches!(link.url.scheme(), "http" | "https"));
    assert!(link.url.as_str().bytes().all(|b| b.is_ascii_graphic()));
    assert_eq!(link.domain, Domain::of(&link.url));
}

pub fn escaped(text: &str) -> String {
    let text = text.replace('&', "&amp;");
    text.replace('<', "&lt;").replace('"', "&quot;")
}

/// The files in a folder of the repository; none if it does not exist.
pub fn files(folder: &str) -> Vec<Vec<u8>> {
    let mut roots = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let root = roots.find(|root| root.join("tests/fixtures").is_dir());
    let entries = std::fs::read_dir(root.unwrap().join(folder));
    let entries = entries.into_iter().flatten();
    entries
        .map(|entry| std::fs::read(entry.unwrap().path()).unwrap())
        .collect()
}

pub fn fixture_mail() -> Vec<Vec<u8>> {
    let folders = ["mail/phishing", "mail/genuine", "delivery"];
    let in_folder = |folder| files(&format!("tests/fixtures/{folder}"));
    folders.map(in_folder).concat()
}
