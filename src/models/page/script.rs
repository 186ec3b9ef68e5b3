//! The study's measurements of a page's own JavaScript. Only saved pages can teach their use.

use std::sync::LazyLock;

use regex::Regex;

use super::{Features, ratio};

/// A comment, a string, or a call with the arguments up to its first bracket or string.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"//[^\n]*|/\*(?s:.)*?(?:\*/|\z)|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|[0-9A-Za-z_$]\([^()"'/]*"#;
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn features(script: &str) -> Features {
    let (mut comments, mut strings, mut calls) = (0, 0, 0);
    let (mut in_strings, mut in_arguments) = (0, 0);
    for token in TOKEN.find_iter(script).map(|found| found.as_str()) {
        let inside = token.len().saturating_sub(2);
        match token.as_bytes()[0] {
            b'/' => comments += 1,
            b'"' | b'\'' => (strings, in_strings) = (strings + 1, in_strings + inside),
            _ => (calls, in_arguments) = (calls + 1, in_arguments + inside),
        }
    }
    let count = |marks: &[&str]| {
        marks
            .iter()
            .map(|it| script.matches(it).count())
            .sum::<usize>()
    };
    let unicode = count(&["\\u"]) + script.chars().filter(|c| !c.is_ascii()).count();
    vec![
        ("script_length", script.len() as f32),
        ("script_lines", script.lines().count() as f32),
        ("script_words", script.split_whitespace().count() as f32),
        ("script_comments", comments as f32),
        ("script_strings", strings as f32),
        ("script_string_length", ratio(in_strings, strings)),
        ("script_calls", calls as f32),
        ("script_argument_length", ratio(in_arguments, calls)),
        ("script_unicode", unicode as f32),
        ("script_hex_numbers", count(&["0x", "\\x"]) as f32),
        ("script_cookies", count(&["document.cookie"]) as f32),
    ]
}
