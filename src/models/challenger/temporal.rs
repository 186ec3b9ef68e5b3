//! Temporal features: sentences are timed as if they were read, and summed over sliding windows.

use super::sent;
use crate::mail::Message;
use crate::models::tabular::{Row, Tabular};

pub const NAMES: [&str; 12] = [
    "window duration",
    "sentence count",
    "sentence length",
    "total words",
    "URL density",
    "urgency density",
    "money density",
    "sentence duration",
    "hour",
    "day of week",
    "month",
    "year",
];
const WINDOW: usize = 7;
/// Neighbours share two sentences of the seven, the nearest to the study's 30%.
const STRIDE: usize = 5;
/// 240 words a minute.
const WORD_SECONDS: f32 = 0.25;
/// The study says that these three slow a reader, but not by how much.
const URL_SECONDS: f32 = 2.0;
const NUMBER_SECONDS: f32 = 0.5;
const LONG_SENTENCE: (f32, f32) = (20.0, 1.2);
const SHORTEST_SENTENCE: f32 = 6.0;
/// Text without punctuation is cut into chunks of so many words, and at least three.
const CHUNK_WORDS: usize = 15;
const UNDATED: [f32; 4] = [-1.0; 4];

/// How many of [`NAMES`] a model is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Columns {
    #[strum(to_string = "without the clock")]
    WithoutClock = 8,
    #[strum(to_string = "without the year")]
    WithoutYear = 11,
    #[strum(to_string = "with the year")]
    WithYear = 12,
}

/// The mean over the message's windows.
pub fn log_odds(model: &Tabular, message: &Message, columns: Columns) -> f32 {
    let windows = windows(message, columns);
    windows.iter().map(|row| model.log_odds(row)).sum::<f32>() / windows.len() as f32
}

/// At least one, and every sentence is in one.
pub fn windows(message: &Message, columns: Columns) -> Vec<Row> {
    let clock = sent(message).map_or(UNDATED, |at| {
        let weekday = at.weekday().to_monday_zero_offset();
        [
            at.hour().into(),
            weekday.into(),
            at.month().into(),
            at.year(),
        ]
        .map(f32::from)
    });
    let sentences = sentences([&message.headers.subject, &message.text]);
    let starts = (0..sentences.len().saturating_sub(WINDOW) + STRIDE).step_by(STRIDE);
    let window = |start: usize| {
        let window = &sentences[start..sentences.len().min(start + WINDOW)];
        let total = |part: fn(&Sentence) -> f32| window.iter().map(part).sum::<f32>();
        let mean = |part| total(part) / window.len().max(1) as f32;
        let [hour, weekday, month, year] = clock;
        let features: [f32; NAMES.len()] = [
            total(Sentence::seconds),
            window.len() as f32,
            mean(|it| it.bytes),
            total(|it| it.words),
            mean(|it| it.urls.min(1.0)),
            mean(|it| it.urgency),
            mean(|it| it.money),
            mean(Sentence::seconds),
            hour,
            weekday,
            month,
            year,
        ];
        Row::dense(&features[..columns as usize])
    };
    starts.map(window).collect()
}

#[derive(Clone, Copy, Default)]
struct Sentence {
    bytes: f32,
    words: f32,
    urls: f32,
    numbers: f32,
    urgency: f32,
    money: f32,
}

impl Sentence {
    fn seconds(&self) -> f32 {
        let (long, slower) = LONG_SENTENCE;
        let pace = if self.words > long { slower } else { 1.0 };
        self.words * WORD_SECONDS * pace
            + self.urls.min(1.0) * URL_SECONDS
            + self.numbers.min(1.0) * NUMBER_SECONDS
    }

    fn add(&mut self, word: &str) {
        self.bytes += word.len() as f32 + f32::from(self.words > 0.0);
        self.words += 1.0;
        let (mut letters, mut count) = ([0; 12], 0);
        for byte in word.bytes() {
            match byte {
                b'a'..=b'z' | b'A'..=b'Z' if count < letters.len() => {
                    letters[count] = byte.to_ascii_lowercase();
                    count += 1;
                }
                b'0'..=b'9' => self.numbers = 1.0,
                b'$' => self.money += 1.0,
                _ => {}
            }
        }
        if !word.is_ascii() {
            self.money += word.matches(['£', '€']).count() as f32;
        }
        match &letters[..count] {
            [b'h', b't', b't', b'p', ..] | [b'w', b'w', b'w', ..] => self.urls += 1.0,
            b"urgent" | b"immediate" | b"immediately" | b"asap" | b"now" | b"quickly" => {
                self.urgency += 1.0;
            }
            b"money" | b"payment" | b"bank" | b"account" => self.money += 1.0,
            _ => {}
        }
    }
}

fn sentences(parts: [&str; 2]) -> Vec<Sentence> {
    let cut = |ends: &dyn Fn(&str, &Sentence) -> bool| {
        let (mut sentences, mut open) = (Vec::new(), Sentence::default());
        for word in parts.iter().flat_map(|part| part.split_ascii_whitespace()) {
            open.add(word);
            if ends(word, &open) {
                sentences.push(std::mem::take(&mut open));
            }
        }
        sentences.push(open);
        sentences.retain(|sentence| sentence.bytes >= SHORTEST_SENTENCE);
        sentences
    };
    let sentences = cut(&|word, _| matches!(word.as_bytes().last(), Some(b'.' | b'!' | b'?')));
    let [only] = sentences[..] else {
        return sentences;
    };
    let chunk = (only.words / (only.words as usize / CHUNK_WORDS).max(3) as f32).ceil();
    cut(&|_, open| open.words >= chunk)
}
