//! White space, collapsed as a browser does it.

/// Ends a word or a line, once.
pub fn separate(text: &mut Vec<u8>, separator: u8) {
    match text.last_mut() {
        None | Some(b'\n') => {}
        Some(last @ b' ') => *last = separator,
        Some(_) => text.push(separator),
    }
}

/// Appends `more` with each run of white space as one space.
pub fn push_words(text: &mut Vec<u8>, more: &[u8]) {
    let mut follows_space = text.last().is_none_or(u8::is_ascii_whitespace);
    let mut end = text.len();
    text.resize(end + more.len(), 0);
    // Without branches, which the lengths of words would defeat.
    for &byte in more {
        let is_space = (byte == b' ') | (b'\t'..=b'\r').contains(&byte);
        text[end] = if is_space { b' ' } else { byte };
        end += usize::from(!(is_space & follows_space));
        follows_space = is_space;
    }
    text.truncate(end);
}
