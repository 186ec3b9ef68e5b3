//! The cue behind a message's wording: the kind of pressure that its weightiest words belong to.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Cue;
use crate::models::NgramModel;

/// A word is among the weightiest of its passage if fewer than this many weigh more.
const TOP_WORDS: usize = 10;

pub struct CueWords(FxHashMap<String, Cue>);

impl CueWords {
    pub fn load() -> anyhow::Result<Self> {
        let table: BTreeMap<Cue, String> = toml::from_str(include_str!("cues.toml"))?;
        let words = (table.iter())
            .flat_map(|(cue, words)| words.split_whitespace().map(|word| (word.into(), *cue)));
        Ok(Self(words.collect()))
    }

    pub fn cue(&self, word: &str) -> Option<Cue> {
        self.0.get(word).copied()
    }

    /// The weightiest cue word of the passage that the text models judged.
    pub fn strongest<'a>(&self, passage: &'a str, model: &NgramModel) -> Option<&'a str> {
        let words = model.word_weights(passage);
        let cues = words.iter().filter(|(word, _)| self.cue(word).is_some());
        let &(word, weight) = cues.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let heavier = words.iter().filter(|other| other.1 > weight).count();
        (weight > 0.0 && heavier < TOP_WORDS).then_some(word)
    }
}
