//! Each pair of a model and a method, behind one interface.

use std::fmt;
use std::time::Duration;

use rand::prelude::*;
use serde::Serialize;
use url::{Position, Url};

use crate::explain::{Attribution, Attributor, Highlights, Method, Piece};
use crate::learn::cpu_time;
use crate::mail::Message;
use crate::models::ModelText;

/// A quicker method is repeated, for the clock's sake.
const SHORTEST_TIMING: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Model {
    Ngram,
    Transformer,
    Url,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contender {
    Random(Model),
    /// As `explain` runs it.
    Text(Method),
    /// To set beside exact SHAP.
    LimeOnNgrams,
    GradientTimesInput,
}

/// What is explained, in the units that can be taken away.
pub enum Subject {
    Words(Vec<String>),
    /// With the place of each letter and digit after the scheme.
    Link(Url, Vec<usize>),
}

pub struct Explained {
    /// One for each unit.
    pub shares: Vec<f32>,
    /// The log-odds that the explanation adds up to, if it claims to.
    pub total: Option<f32>,
    pub time: Option<Duration>,
}

impl Subject {
    pub fn words(text: &str) -> Self {
        Self::Words(text.split_ascii_whitespace().map(String::from).collect())
    }

    pub fn link(link: &Url) -> Self {
        let bytes = link.as_str().bytes().enumerate();
        let after_scheme = bytes.skip(link[..Position::BeforeUsername].len());
        let places = after_scheme.filter(|(_, byte)| byte.is_ascii_alphanumeric());
        Self::Link(link.clone(), places.map(|(place, _)| place).collect())
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Words(words) => words.len(),
            Self::Link(_, places) => places.len(),
        }
    }
}

impl Model {
    /// The log-odds of the subject with only the units that each mask keeps.
    pub fn read(
        self,
        attributor: Attributor,
        subject: &Subject,
        masks: &[Vec<bool>],
    ) -> anyhow::Result<Vec<f32>> {
        match subject {
            Subject::Words(words) => {
                let method = if self == Self::Ngram {
                    Method::Shap
                } else {
                    Method::Lime
                };
                let words = Vec::from_iter(words.iter().map(String::as_str));
                attributor.reader(method)?.masked(&words, masks)
            }
            Subject::Link(link, places) => {
                let read = |mask: &Vec<bool>| {
                    let is_kept =
                        |place| places.binary_search(&place).map_or(true, |unit| mask[unit]);
                    let kept = link
                        .as_str()
                        .char_indices()
                        .filter(|(place, _)| is_kept(*place));
                    match Url::parse(&String::from_iter(kept.map(|(_, c)| c))) {
                        Ok(link) => Ok(attributor.gradients.of_link(&link)?.log_odds),
                        // What is no longer a link speaks for neither class.
                        Err(_) => Ok(0.0),
                    }
                };
                masks.iter().map(read).collect()
            }
        }
    }
}

impl Contender {
    /// Random attribution comes first for each model.
    pub const ALL: [Self; 9] = [
        Self::Random(Model::Ngram),
        Self::Text(Method::Shap),
        Self::LimeOnNgrams,
        Self::Random(Model::Transformer),
        Self::Text(Method::Lime),
        Self::Text(Method::PartitionShap),
        Self::Text(Method::IntegratedGradients),
        Self::Random(Model::Url),
        Self::GradientTimesInput,
    ];

    pub fn model(self) -> Model {
        match self {
            Self::Random(model) => model,
            Self::Text(Method::Shap) | Self::LimeOnNgrams => Model::Ngram,
            Self::Text(_) => Model::Transformer,
            Self::GradientTimesInput => Model::Url,
        }
    }

    pub fn is_random(self) -> bool {
        matches!(self, Self::Random(_))
    }

    pub(super) fn explain(
        self,
        attributor: Attributor,
        subject: &Subject,
        seed: u64,
    ) -> anyhow::Result<Explained> {
        let mut rng = StdRng::seed_from_u64(seed);
        let (shares, total, time) = match subject {
            _ if self.is_random() => (
                Vec::from_iter((0..subject.len()).map(|_| rng.random())),
                None,
                None,
            ),
            Subject::Link(link, places) => {
                let (slope, time) = timed(|| attributor.gradients.of_link(link))?;
                (
                    places.iter().map(|&place| slope.shares[place]).collect(),
                    None,
                    Some(time),
                )
            }
            Subject::Words(words) => {
                let message = Message {
                    text: words.join(" "),
                    ..Message::default()
                };
                let text = ModelText::of(&message);
                let (Attribution { bias, shares }, time) = timed(|| match self {
                    Self::Text(method) => attributor.attribute(method, &text, seed),
                    _ => {
                        Attribution::by_lime(attributor.ngram, &text, 0..text.as_str().len(), seed)
                    }
                })?;
                // By the same way back to the message's own words that a reader's explanation takes.
                let pieces = Highlights::laid(&message, bias, shares)
                    .parts
                    .into_iter()
                    .flatten();
                let by_word = |piece: Piece| {
                    let words = piece.text.split_ascii_whitespace().count();
                    std::iter::repeat_n(piece.share.unwrap_or_default(), words)
                };
                let shares = Vec::from_iter(pieces.flat_map(by_word));
                let total = bias + shares.iter().sum::<f32>();
                (shares, Some(total), Some(time))
            }
        };
        Ok(Explained {
            shares,
            total,
            time,
        })
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Random(_) => f.pad("random"),
            Self::Text(method) => method.fmt(f),
            Self::LimeOnNgrams => Method::Lime.fmt(f),
            Self::GradientTimesInput => f.pad("gradient-x-input"),
        }
    }
}

fn timed<T>(work: impl Fn() -> anyhow::Result<T>) -> anyhow::Result<(T, Duration)> {
    let (start, mut runs) = (cpu_time(), 0);
    loop {
        // Doubling keeps the clock's own cost out of the figure.
        let round = runs + 1;
        for _ in 1..round {
            std::hint::black_box(work()?);
        }
        let (result, spent) = (work()?, cpu_time() - start);
        runs += round;
        if spent >= SHORTEST_TIMING {
            return Ok((result, spent / runs));
        }
    }
}
