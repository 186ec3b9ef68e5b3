//! Cuts a SentencePiece vocabulary down: in a multilingual encoder it is most of the weights.

use std::cmp::Reverse;

use anyhow::anyhow;
use candle_core::Tensor;
use rayon::prelude::*;
use serde_json::{Value, json};
use tokenizers::Tokenizer;

use super::base::TextEncoder;
use super::encoder::WORDS;
use crate::models::{ModelText, tokenise};

const WORD_START: char = '▁';
/// A piece used less often than this is a name or a slip, and is ranked like an unused one.
const LEAST_USES: usize = 3;
/// Ideographs and syllables that are less probable than this are not worth a row each.
const RARE_CHARACTER: f64 = -15.5;

/// Keeps `size` pieces: the special ones, single characters, those that `texts` use, and then the
/// most probable that a [`ModelText`] can hold. Other kinds of vocabulary are small, and stay whole.
pub fn prune(base: &mut TextEncoder, texts: &[&str], size: usize) -> anyhow::Result<()> {
    let mut stored = serde_json::to_value(&base.tokenizer)?;
    if stored["model"]["type"] != "Unigram" {
        return Ok(());
    }
    let pieces: Vec<(String, f64)> = serde_json::from_value(stored["model"]["vocab"].take())?;
    let mut uses = vec![0; pieces.len()];
    let tokens: anyhow::Result<Vec<_>> = texts
        .par_iter()
        .map(|text| tokenise(&base.tokenizer, text))
        .collect();
    for token in tokens?.into_iter().flatten() {
        uses[token as usize] += 1;
    }
    let rank = |&id: &u32| {
        let (piece, log_probability) = &pieces[id as usize];
        let is_character = piece.chars().count() == 1 && *log_probability > RARE_CHARACTER;
        let can_occur = can_occur(piece);
        let is_special = *log_probability == 0.0;
        let is_used = uses[id as usize] >= LEAST_USES;
        Reverse((
            is_special,
            can_occur,
            is_character,
            is_used,
            (log_probability * 1e6) as i64,
        ))
    };
    let mut kept: Vec<u32> = (0..pieces.len() as u32).collect();
    kept.sort_by_cached_key(rank);
    kept.truncate(size);
    // The special pieces come first, and so keep the numbers by which the tokenizer knows them.
    kept.sort_unstable();

    stored["model"]["vocab"] = kept.iter().map(|&id| json!(pieces[id as usize])).collect();
    stored["added_tokens"] = Value::Array(Vec::new());
    // SentencePiece's own table does the same to a ModelText, slowly.
    stored["normalizer"] = json!({"type": "NFKC"});
    base.tokenizer = Tokenizer::from_bytes(stored.to_string()).map_err(|error| anyhow!(error))?;
    let words = base.encoder.weights.get(WORDS)?;
    let words = words.index_select(&Tensor::new(kept, words.device())?, 0)?;
    base.encoder.weights.0.insert(WORDS.into(), words);
    Ok(())
}

fn can_occur(piece: &str) -> bool {
    let in_a_word = format!("a{}", piece.trim_start_matches(WORD_START));
    ModelText::new(&in_a_word).as_str() == in_a_word
}
