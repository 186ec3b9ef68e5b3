//! Any text as a header value: 7-bit, capped, and folded with the bare LF that milters use.

use base64::prelude::{BASE64_STANDARD, Engine};

/// RFC 2047 section 2: the limit for a line that holds an encoded word.
const LINE_WIDTH: usize = 76;
/// Even as one word, this stays under the 998 bytes that RFC 5322 allows a line.
const MAX_TEXT_CHARS: usize = 900;
/// As an encoded word, this still fits on the line after our longest header name.
const ENCODED_WORD_BYTES: usize = 27;

/// What follows `name` and its colon.
pub fn value(name: &str, text: &str) -> String {
    fold(name, &words(&capped(text)))
}

/// `subject` keeps its own bytes, whatever their encoding.
pub fn tagged_subject(tag: &str, subject: &[u8]) -> Vec<u8> {
    let mut words = words(&capped(tag));
    if subject.starts_with(b"=?") && words.last().is_some_and(|word| word.starts_with("=?")) {
        // A reader drops the space between two encoded words.
        words.push(encoded_word(" "));
    }
    let mut value = fold("Subject", &words).into_bytes();
    if let Some(first_line) = subject.split_inclusive(|&byte| byte == b'\n').next() {
        let fits = "Subject: ".len() + value.len() + first_line.len() <= LINE_WIDTH;
        value.extend(if fits { " " } else { "\n " }.bytes());
        value.extend(subject);
    }
    value
}

fn capped(text: &str) -> String {
    match text.char_indices().nth(MAX_TEXT_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// Plain words stay readable; each run of others becomes encoded words.
fn words(text: &str) -> Vec<String> {
    let is_plain = |word: &str| word.is_ascii() && !word.contains("=?");
    let originals: Vec<_> = text
        .split(|letter: char| letter.is_whitespace() || letter.is_control())
        .filter(|word| !word.is_empty())
        .collect();
    let mut words = Vec::new();
    for run in originals.chunk_by(|left, right| !is_plain(left) && !is_plain(right)) {
        let run = run.join(" ");
        if is_plain(&run) {
            words.push(run);
            continue;
        }
        let mut rest = run.as_str();
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(rest.floor_char_boundary(ENCODED_WORD_BYTES));
            words.push(encoded_word(piece));
            rest = after;
        }
    }
    words
}

fn encoded_word(text: &str) -> String {
    format!("=?utf-8?b?{}?=", BASE64_STANDARD.encode(text))
}

fn fold(name: &str, words: &[String]) -> String {
    let mut value = String::new();
    let mut column = name.len() + 1;
    for word in words {
        if !value.is_empty() && column + 1 + word.len() > LINE_WIDTH {
            value.push('\n');
            column = 0;
        }
        value.push(' ');
        value.push_str(word);
        column += 1 + word.len();
    }
    value
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    fn as_a_client_shows(subject: &[u8]) -> String {
        let mail = [b"Subject:", subject, b"\n\n"].concat();
        let parsed = mail_parser::MessageParser::new().parse(&mail).unwrap();
        parsed.subject().unwrap_or_default().to_owned()
    }

    #[test]
    fn any_text_becomes_short_seven_bit_lines_that_read_the_same() {
        let pieces = [
            "word",
            " ",
            " ",
            "Rechnung-März.pdf",
            "請求書",
            "🎣",
            "\r\nBcc: x",
            "\0",
            "\t",
            "=?utf-8?q?forged?=",
            "\u{2028}",
        ];
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..500 {
            let count = random.random_range(1..40);
            let text: String = (0..count)
                .map(|_| *pieces.choose(&mut random).unwrap())
                .collect();
            let value = value("X-Phishweir-Explanation", &text);

            let header = format!("X-Phishweir-Explanation:{value}");
            for line in header.split('\n') {
                assert!(
                    line.bytes().all(|byte| (b' '..=b'~').contains(&byte)),
                    "{line:?}"
                );
                assert!(line.len() <= LINE_WIDTH, "{line:?}");
            }
            assert!(
                value
                    .split('\n')
                    .all(|line| value.is_empty() || line.starts_with(' '))
            );
            let spaced = text.replace('\0', " ");
            let expected: Vec<_> = spaced.split_whitespace().collect();
            assert_eq!(as_a_client_shows(value.as_bytes()), expected.join(" "));
        }
    }

    #[test]
    fn an_endless_word_is_cut_before_the_line_limit() {
        let value = value("X-Phishweir-Explanation", &"a".repeat(100_000));
        assert!(value.len() < 950 && value.ends_with("a..."));
    }

    #[test]
    fn a_tag_leaves_any_subject_readable() {
        let long = "word ".repeat(30);
        for (subject, shown) in [
            ("Hello", "Hello"),
            ("=?iso-8859-1?q?Gr=FC=DFe?=", "Grüße"),
            ("Two\n lines", "Two lines"),
            (long.trim(), long.trim()),
            ("", ""),
        ] {
            for tag in ["[PHISHING]", "[Hameçonnage]"] {
                let tagged = as_a_client_shows(&tagged_subject(tag, subject.as_bytes()));
                assert_eq!(tagged, format!("{tag} {shown}").trim());
            }
        }
    }
}
