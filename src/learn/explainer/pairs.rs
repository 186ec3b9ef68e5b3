//! Which prompts the adapter is taught, and how often each.

use std::collections::BTreeMap;

use rand::prelude::*;
use sha2::{Digest, Sha256};

use crate::explain::{Point, Prompt};

/// Of 256 combinations of two points, so many are left out, and so many more are for validation.
const LEFT_OUT: u8 = 38;
const FOR_VALIDATION: u8 = 3;
const ADVICE_SHARE: f64 = 0.12;
const LONE_SHARE: f64 = 0.08;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Training,
    Validation,
    LeftOut,
}

/// A combination is left out in both of its orders.
pub fn part(prompt: Prompt) -> Part {
    let Prompt::Explain(first, Some(second)) = prompt else {
        return Part::Training;
    };
    let mut names = [first, second].map(|point| point.to_string());
    names.sort();
    match Sha256::digest(names.join(" "))[0].checked_sub(LEFT_OUT) {
        None => Part::LeftOut,
        Some(..FOR_VALIDATION) => Part::Validation,
        Some(_) => Part::Training,
    }
}

/// Draws training prompts, by their place in a list, so that every wording is met about as often.
#[derive(Default)]
pub struct Deck {
    advice: Vec<usize>,
    lone: Vec<usize>,
    /// The pairs in which a point is first, and those in which it is second.
    pairs: Vec<Vec<usize>>,
}

impl Deck {
    pub fn of(prompts: &[Prompt]) -> Self {
        let (mut deck, mut pairs) = (Self::default(), BTreeMap::<(Point, bool), Vec<_>>::new());
        for (index, &prompt) in prompts.iter().enumerate() {
            match prompt {
                _ if part(prompt) != Part::Training => {}
                Prompt::Advise(..) => deck.advice.push(index),
                Prompt::Explain(_, None) => deck.lone.push(index),
                Prompt::Explain(first, Some(second)) => {
                    pairs.entry((first, true)).or_default().push(index);
                    pairs.entry((second, false)).or_default().push(index);
                }
            }
        }
        deck.pairs = pairs.into_values().collect();
        deck
    }

    pub fn draw(&self, rng: &mut StdRng) -> Option<usize> {
        let pile = match rng.random::<f64>() {
            ..ADVICE_SHARE => &self.advice,
            lot if lot < ADVICE_SHARE + LONE_SHARE => &self.lone,
            _ => self.pairs.choose(rng)?,
        };
        pile.choose(rng).copied()
    }
}
