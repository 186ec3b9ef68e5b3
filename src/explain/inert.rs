//! Makes a sender's text safe to show.

/// `text` on one line, with nothing that a mail program or a terminal would turn into a link.
/// Text that is inert already stays as it is.
pub fn inert(text: &str) -> String {
    let text = crate::mail::fold(text);
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    let mut inert = String::with_capacity(text.len() + 8);
    for word in words.filter(|word| !word.is_empty()) {
        if !inert.is_empty() {
            inert.push(' ');
        }
        let (inner, end) = word.split_at(word.trim_end_matches(['.', ':']).len());
        let mut done = 0;
        for (at, mark) in inner.match_indices(['.', '。', '．', '｡', ':']) {
            let (before, after) = (&inner[done..at], &inner[at + mark.len()..]);
            if !(before.ends_with('[') && after.starts_with(']')) {
                match mark {
                    ":" => inert.extend([&before.replace("http", "hxxp"), "[:]"]),
                    _ => inert.extend([before, "[.]"]),
                }
                done = at + mark.len();
            }
        }
        inert.extend([&inner[done..], end]);
    }
    inert
}
