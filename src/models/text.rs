//! What the text models read, and what they answer. Training and serving both come through here.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use strum::EnumCount;

use crate::mail::Message;

/// A passage is two neighbouring blocks, so a lure that straddles a cut is whole in the next one.
const BLOCK_BYTES: usize = 300;
/// A longer run of ASCII is a key, a hash or encoded data.
const LONGEST_WORD: usize = 40;

/// What a message asks of its reader, whether honestly or not.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    EnumCount,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Ask {
    Nothing,
    SignIn,
    Pay,
    Call,
    OpenFile,
    Reply,
}

/// A text model's outputs: the logit of phishing, then one logit for each [`Ask`].
pub const TEXT_OUTPUTS: usize = 1 + Ask::COUNT;

/// A text model's answers to its two questions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    /// The log-odds that the text is phishing.
    pub phishing: f32,
    /// The probability of each [`Ask`].
    pub asks: [f32; Ask::COUNT],
}

impl Reading {
    pub fn from_logits(logits: &[f32; TEXT_OUTPUTS]) -> Self {
        let [phishing, asks @ ..] = *logits;
        let largest = asks.into_iter().fold(f32::MIN, f32::max);
        let asks = asks.map(|logit| (logit - largest).exp());
        let total: f32 = asks.iter().sum();
        Self {
            phishing,
            asks: asks.map(|odds| odds / total),
        }
    }

    /// Two models' joint opinion.
    pub fn blended_with(&self, other: &Self) -> Self {
        Self {
            phishing: self.phishing.midpoint(other.phishing),
            asks: std::array::from_fn(|ask| self.asks[ask].midpoint(other.asks[ask])),
        }
    }

    /// This reading with more, or less, log-odds of phishing and chance of asking for anything.
    pub fn shifted(&self, phishing: f32, asking: f32) -> Self {
        let asking = (self.asks_anything() + asking).clamp(0.0, 1.0);
        let scale = asking / self.asks[1..].iter().sum::<f32>().max(f32::MIN_POSITIVE);
        let mut asks = self.asks.map(|chance| chance * scale);
        asks[Ask::Nothing as usize] = 1.0 - asking;
        Self {
            phishing: self.phishing + phishing,
            asks,
        }
    }

    pub fn asks_for(&self, ask: Ask) -> f32 {
        self.asks[ask as usize]
    }

    pub fn asks_anything(&self) -> f32 {
        1.0 - self.asks_for(Ask::Nothing)
    }
}

/// Model input: lower-case words with one space between them. Links are left out, addresses
/// become `@` and numbers `0`, so that a model learns wording and not where its corpus came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ModelText(String);

impl ModelText {
    /// Everything that a reader could be shown: subject, body, the other alternative, documents.
    pub fn of(message: &Message) -> Self {
        let mut text = Self(String::with_capacity(message.text.len() + 80));
        Self::parts(message).for_each(|part| text.append(part));
        text
    }

    pub fn parts(message: &Message) -> impl Iterator<Item = &str> {
        let body = [&message.headers.subject, &message.text, &message.other_text];
        let carried = message.attachments.iter().map(|file| &file.text);
        body.into_iter().chain(carried).map(String::as_str)
    }

    /// For text that is already folded, or is a piece of another `ModelText`.
    pub fn new(folded: &str) -> Self {
        let mut text = Self::default();
        text.append(folded);
        text
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn append(&mut self, text: &str) {
        for word in text.split_ascii_whitespace() {
            if word.bytes().all(|byte| byte.is_ascii_alphabetic()) && word.len() <= LONGEST_WORD {
                self.separate();
                let start = self.0.len();
                self.0.push_str(word);
                self.0[start..].make_ascii_lowercase();
            } else if word.is_ascii() {
                self.append_ascii(word);
            } else {
                self.append_mixed(word);
            }
        }
    }

    fn append_ascii(&mut self, word: &str) {
        if word.len() > LONGEST_WORD || word.contains("://") || word.contains("www.") {
            return;
        }
        match word.split_once('@') {
            Some((_, domain)) if domain.contains('.') => self.append_characters("@"),
            _ => self.append_characters(word),
        }
    }

    /// Chinese and Japanese put links into the text with no spaces around them.
    fn append_mixed(&mut self, word: &str) {
        let mut rest = word;
        while let Some(start) = rest.find("http") {
            self.append_characters(&rest[..start]);
            rest = rest[start..].trim_start_matches(|c: char| c.is_ascii());
        }
        self.append_characters(rest);
    }

    fn append_characters(&mut self, word: &str) {
        let mut gap = true;
        for c in word.chars() {
            let is_mark = matches!(c, '.' | ',' | '!' | '?' | '\'' | '。' | '、');
            if c.is_numeric() {
                self.append_number(gap);
            } else if is_mark {
                if !gap && !self.0.ends_with(c) {
                    self.0.push(c);
                }
                continue;
            } else if c == '@' || is_letter(c) {
                if gap {
                    self.separate();
                }
                self.0.extend(c.to_lowercase());
            } else {
                gap = true;
                continue;
            }
            gap = false;
        }
    }

    /// A date, a price and a phone number are each one `0`, however they are punctuated.
    fn append_number(&mut self, gap: bool) {
        let kept = self.0.trim_end_matches(['.', ',']);
        if kept.ends_with('0') {
            self.0.truncate(kept.len());
            return;
        }
        if gap {
            self.separate();
        }
        self.0.push('0');
    }

    fn separate(&mut self) {
        if !self.0.is_empty() {
            self.0.push(' ');
        }
    }

    /// The text cut at spaces (or anywhere, in scripts without them) into blocks; at least one.
    pub fn blocks(&self) -> Vec<Range<usize>> {
        let mut blocks = Vec::with_capacity(self.0.len() / BLOCK_BYTES + 1);
        let mut start = 0;
        while self.0.len() - start > BLOCK_BYTES + LONGEST_WORD {
            let earliest = start + BLOCK_BYTES;
            let space = memchr::memchr(b' ', &self.0.as_bytes()[earliest..earliest + LONGEST_WORD]);
            let end = space.map_or_else(
                || self.0.ceil_char_boundary(earliest),
                |at| earliest + at + 1,
            );
            blocks.push(start..end);
            start = end;
        }
        blocks.push(start..self.0.len());
        blocks
    }

    /// Overlapping stretches of about a hundred words. A message is as suspect as its worst
    /// passage, so innocent padding dilutes nothing.
    pub fn passages(&self) -> Vec<Range<usize>> {
        let blocks = self.blocks();
        passages_of(&blocks)
            .map(|pair| pair[0].start..pair[pair.len() - 1].end)
            .collect()
    }
}

/// Groups anything that is kept per block by passage.
pub fn passages_of<T>(blocks: &[T]) -> std::slice::Windows<'_, T> {
    blocks.windows(blocks.len().clamp(1, 2))
}

/// Vowel signs and tone marks are part of a word, though not alphabetic.
fn is_letter(c: char) -> bool {
    c.is_alphabetic() || (!c.is_ascii() && unicode_normalization::char::is_combining_mark(c))
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn links_addresses_and_numbers_are_neutral() {
        let text = "Pay $1,204.50 by 01/02/2026 at https://a.example/x!  Call +1 (555) 010-0199, Ann@b.example";
        assert_eq!(ModelText::new(text).as_str(), "pay 0 by 0 at call 0, @");
        assert_eq!(
            ModelText::new("確認https://a.example/xください").as_str(),
            "確認 ください"
        );
        assert_eq!(
            ModelText::new("Ваш счёт №7 — ÉTÉ").as_str(),
            "ваш счёт 0 été"
        );
    }

    #[test]
    fn blocks_cover_any_text_exactly() {
        let mut rng = StdRng::seed_from_u64(1);
        let pieces = ["a", "word", " ", " ", "é", "語", "12", ".", "http", "@"];
        for length in (0..3000).step_by(37) {
            let raw: String = (0..length)
                .map(|_| *pieces.choose(&mut rng).unwrap())
                .collect();
            let text = ModelText::new(&raw);
            let joined: String = text
                .blocks()
                .into_iter()
                .map(|block| &text.as_str()[block])
                .collect();
            assert_eq!(joined, text.as_str());
            assert!(!text.passages().is_empty());
        }
    }
}
