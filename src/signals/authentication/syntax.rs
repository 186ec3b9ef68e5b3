//! The grammar of `Authentication-Results` (RFC 8601, section 2.2).
//!
//! Servers copy the sender's own words into comments and quoted strings, so a `;` or `=` inside
//! either must never start a result.

use std::mem::take;

/// One header's content.
pub struct Results {
    /// In lower case. Microsoft names no server.
    pub server: Option<String>,
    pub checks: Vec<Check>,
}

/// `method=result` and its `name=value` properties, in lower case.
pub struct Check {
    pub method: String,
    pub result: String,
    properties: Vec<(String, String)>,
}

impl Check {
    pub fn property(&self, name: &str) -> Option<&str> {
        let (_, value) = self.properties.iter().find(|(key, _)| key == name)?;
        Some(value)
    }
}

impl Results {
    pub fn parse(header: &str) -> Self {
        let statements = statements(header);
        let first_word = statements.first().and_then(|words| words.first());
        let server = first_word.filter(|word| word.value.is_none());
        Self {
            server: server.map(|word| word.name.clone()),
            checks: statements.into_iter().filter_map(check).collect(),
        }
    }
}

fn check(words: Vec<Word>) -> Option<Check> {
    let mut pairs = words
        .into_iter()
        .filter_map(|word| Some((word.name, word.value?)));
    let (mut method, result) = pairs.next()?;
    method.truncate(method.find('/').unwrap_or(method.len()));
    Some(Check {
        method,
        result,
        properties: pairs.collect(),
    })
}

/// `name` or `name=value`.
#[derive(Default)]
struct Word {
    name: String,
    value: Option<String>,
}

/// The words between one `;` and the next.
#[derive(Default)]
struct Statement {
    words: Vec<Word>,
    after_gap: bool,
}

impl Statement {
    fn push(&mut self, c: char) {
        let awaits_value = |word: &Word| word.value.as_deref() == Some("");
        if take(&mut self.after_gap) && !self.words.last().is_some_and(awaits_value)
            || self.words.is_empty()
        {
            self.words.push(Word::default());
        }
        if let Some(Word { name, value }) = self.words.last_mut() {
            value.as_mut().unwrap_or(name).push(c.to_ascii_lowercase());
        }
    }

    fn push_equals(&mut self) {
        match self.words.last_mut() {
            Some(word) if word.value.is_none() => {
                word.value = Some(String::new());
                self.after_gap = false;
            }
            _ => self.push('='),
        }
    }
}

fn statements(header: &str) -> Vec<Vec<Word>> {
    let mut all = Vec::new();
    let mut current = Statement::default();
    let (mut comment_depth, mut is_quoted) = (0_usize, false);
    let mut chars = header.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' if is_quoted || comment_depth > 0 => _ = chars.next(),
            '"' if comment_depth == 0 => is_quoted = !is_quoted,
            _ if is_quoted => current.push(c),
            '(' => comment_depth += 1,
            ')' => {
                comment_depth = comment_depth.saturating_sub(1);
                current.after_gap = true;
            }
            _ if comment_depth > 0 => {}
            ';' => all.push(take(&mut current).words),
            '=' => current.push_equals(),
            _ if c.is_whitespace() => current.after_gap = true,
            _ => current.push(c),
        }
    }
    all.push(current.words);
    all
}
