//! The disguises that `eval --noise` puts on mail: the paper's noise, and those seen in real mail.

use std::fmt;

use rand::prelude::*;

use super::noise::add_noise;

/// The share of the places open to a disguise that get it.
const DISGUISED: f64 = 0.3;
const LATIN: &str = "aceijopsxyABCEHKMOPTX";
const CYRILLIC: &str = "асеіјорѕхуАВСЕНКМОРТХ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evasion {
    /// Percent of the characters.
    Noise(u8),
    LookAlikes,
    ZeroWidth,
    SplitWords,
    /// Genuine text before and after.
    Padding,
}

impl fmt::Display for Evasion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Noise(percent) => f.pad(&format!("{percent}% noise")),
            Self::LookAlikes => f.pad("look-alikes"),
            Self::ZeroWidth => f.pad("zero-width"),
            Self::SplitWords => f.pad("split words"),
            Self::Padding => f.pad("padding"),
        }
    }
}

impl Evasion {
    pub const ALL: [Self; 8] = [
        Self::Noise(0),
        Self::Noise(5),
        Self::Noise(10),
        Self::Noise(20),
        Self::LookAlikes,
        Self::ZeroWidth,
        Self::SplitWords,
        Self::Padding,
    ];

    pub fn apply(self, text: &str, innocent: &[&str], rng: &mut StdRng) -> String {
        match self {
            Self::Noise(percent) => add_noise(text, f64::from(percent) / 100.0, rng),
            Self::LookAlikes => {
                let twin = |c| CYRILLIC.chars().nth(LATIN.find(c)?);
                text.chars()
                    .map(|c| twin(c).filter(|_| rng.random_bool(DISGUISED)).unwrap_or(c))
                    .collect()
            }
            Self::ZeroWidth => {
                let gap = |c: char| {
                    [
                        Some(c),
                        (c.is_alphabetic() && rng.random_bool(DISGUISED)).then_some('\u{200b}'),
                    ]
                };
                text.chars().flat_map(gap).flatten().collect()
            }
            Self::SplitWords => text
                .split_inclusive(char::is_whitespace)
                .map(|word| split(word, rng))
                .collect(),
            Self::Padding => {
                let mut filler = || innocent.choose(rng).copied().unwrap_or_default();
                [filler(), text, filler()].join("\n\n")
            }
        }
    }
}

fn split(word: &str, rng: &mut StdRng) -> String {
    let mut word = word.to_owned();
    let letters = word.chars().take_while(|c| c.is_alphabetic()).count();
    if letters >= 5 && rng.random_bool(DISGUISED) {
        let place = word
            .chars()
            .take(rng.random_range(2..letters - 1))
            .map(char::len_utf8)
            .sum();
        word.insert(place, if rng.random() { ' ' } else { '-' });
    }
    word
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mail::fold;

    #[test]
    fn each_disguise_changes_the_bytes_and_keeps_the_words() {
        let text = "Your password expires today, please confirm your réservation. ".repeat(5);
        let disguise =
            |evasion: Evasion| evasion.apply(&text, &["Lunch?"], &mut StdRng::seed_from_u64(1));
        for evasion in Evasion::ALL {
            assert_eq!(
                disguise(evasion) == text,
                evasion == Evasion::Noise(0),
                "{evasion}"
            );
        }
        assert_eq!(fold(&disguise(Evasion::LookAlikes)), text);
        assert_eq!(fold(&disguise(Evasion::ZeroWidth)), text);
        assert_eq!(
            disguise(Evasion::SplitWords).replace([' ', '-'], ""),
            text.replace(' ', "")
        );
        assert_eq!(
            disguise(Evasion::Padding),
            format!("Lunch?\n\n{text}\n\nLunch?")
        );
    }
}
