//! The pieces that the prompts and the answers are made of.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use tokenizers::Tokenizer;

use crate::models::t5::Vocabulary;

/// T5 has no braces, so each gap borrows the piece of a word that could stand in its place.
const STAND_INS: [(&str, &str); 8] = [
    ("{brand}", "Microsoft"),
    ("{sender}", "Yahoo"),
    ("{target}", "eBay"),
    ("{shown}", "Amazon"),
    ("{name}", "John"),
    ("{file}", "Excel"),
    ("{limit}", "maximum"),
    ("{word}", "hello"),
];

pub fn vocabulary<'a>(
    tokenizer: &Path,
    texts: impl Iterator<Item = &'a str>,
) -> anyhow::Result<Vocabulary> {
    let tokenizer = Tokenizer::from_file(tokenizer)
        .map_err(|error| anyhow!("cannot read {}: {error}", tokenizer.display()))?;
    let mut vocabulary = Vocabulary::default();
    let ends = [Vocabulary::START, Vocabulary::END];
    vocabulary
        .pieces
        .extend(ends.map(|row| (row, String::new())));
    for word in BTreeSet::from_iter(texts.flat_map(str::split_whitespace)) {
        let gap = STAND_INS.iter().find(|(gap, _)| word.contains(gap));
        let plain = gap.map_or(word.into(), |(gap, stand_in)| word.replace(gap, stand_in));
        let encoded = tokenizer
            .encode(plain, false)
            .map_err(|error| anyhow!(error))?;
        let (mut spelt, mut places) = (String::new(), Vec::new());
        for &row in encoded.get_ids() {
            let mut text = tokenizer.id_to_token(row).context("a piece has no text")?;
            text = text.replace('▁', " ");
            if let Some((gap, stand_in)) = gap {
                text = text.replace(stand_in, gap);
            }
            spelt += &text;
            let piece = (row as usize, text);
            let known = vocabulary.pieces.iter().find(|known| known.0 == piece.0);
            ensure!(
                known.is_none_or(|known| *known == piece),
                "\"{word}\" is spelt like one of the words that stand in for gaps: use another"
            );
            let place = vocabulary.pieces.iter().position(|known| *known == piece);
            places.push(place.unwrap_or(vocabulary.pieces.len()));
            vocabulary.pieces.extend(place.is_none().then_some(piece));
        }
        ensure!(
            spelt.trim() == word,
            "Flan-T5 cannot spell \"{word}\": use another word"
        );
        vocabulary.words.insert(word.into(), places);
    }
    Ok(vocabulary)
}
