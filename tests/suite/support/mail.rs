//! Small messages, built in place.

use base64::prelude::{BASE64_STANDARD, Engine};
use phishweir::mail::Message;

pub fn read(raw: impl AsRef<[u8]>) -> Message {
    Message::read(raw.as_ref())
}

pub fn html(markup: &str) -> Message {
    Message::from_parts("", None, Some(markup))
}

pub fn plain(text: &str) -> Message {
    Message::from_parts("", Some(text), None)
}

pub fn urls(message: &Message) -> Vec<&str> {
    message.links.iter().map(|link| link.url.as_str()).collect()
}

pub fn part(content_type: &str, body: &str) -> String {
    format!("Content-Type: {content_type}\n\n{body}")
}

pub fn encoded(content_type: &str, body: impl AsRef<[u8]>) -> String {
    let body = BASE64_STANDARD.encode(body);
    format!("Content-Type: {content_type}\nContent-Transfer-Encoding: base64\n\n{body}")
}

pub fn multipart(subtype: &str, parts: &[String]) -> String {
    // Longer than that of any multipart inside.
    let boundary = format!("b{}", parts.iter().map(String::len).sum::<usize>());
    let parts: String = parts
        .iter()
        .map(|part| format!("--{boundary}\n{part}\n"))
        .collect();
    part(
        &format!("multipart/{subtype}; boundary={boundary}"),
        &format!("{parts}--{boundary}--\n"),
    )
}

/// A short note with one file, inspected.
pub fn carrying(name: &str, content: impl AsRef<[u8]>) -> Message {
    let file = encoded(
        &format!("application/octet-stream; name=\"{name}\""),
        content,
    );
    let mut message = read(multipart(
        "mixed",
        &[part("text/plain", "See the file."), file],
    ));
    message.inspect();
    message
}

/// `message` with `header` in place of its own of that name.
pub fn with_header(header: &str, message: &[u8]) -> Vec<u8> {
    let name = header.split_inclusive(':').next().unwrap();
    let text = String::from_utf8_lossy(message);
    let renamed = format!("\n{text}").replacen(&format!("\n{name}"), &format!("\nX-Old-{name}"), 1);
    format!("{header}{renamed}").into()
}
