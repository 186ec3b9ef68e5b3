//! The models of other studies. None ships; one that a user trains can stand in for the n-gram
//! model, or for the URL model.

pub mod lstm;
pub mod multimodal;
mod sent;
pub mod temporal;
mod tfidf;

use serde::{Deserialize, Serialize};
use url::Url;

pub use sent::sent;
pub use tfidf::{Vocabulary, text_terms, url_terms};

use self::multimodal::{Multimodal, Record};
use self::temporal::Columns;
use super::ModelText;
use super::tabular::{Saved, Tabular, are_finite};
use crate::mail::Message;

#[derive(Serialize, Deserialize)]
pub struct TextChallenger {
    pub reader: Reader,
    /// The slope and offset that turn the reader's score into log-odds.
    pub calibration: [f32; 2],
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reader {
    Words(Vocabulary, Tabular),
    /// Never with the year, which tells a corpus and says nothing of tomorrow's mail.
    Temporal(Tabular),
    Multimodal(Box<Multimodal>),
}

impl Reader {
    pub fn score(&self, message: &Message, text: &ModelText) -> anyhow::Result<f32> {
        Ok(match self {
            Self::Words(vocabulary, model) => model.log_odds(&vocabulary.row(text_terms(text))),
            Self::Temporal(model) => temporal::log_odds(model, message, Columns::WithoutYear),
            Self::Multimodal(model) => model.log_odds(&Record::of(message, text))?,
        })
    }
}

impl TextChallenger {
    pub fn log_odds(&self, message: &Message, text: &ModelText) -> anyhow::Result<f32> {
        let [slope, offset] = self.calibration;
        let log_odds = slope * self.reader.score(message, text)? + offset;
        anyhow::ensure!(log_odds.is_finite(), "the challenger gave no number");
        Ok(log_odds)
    }
}

impl Saved for TextChallenger {
    const KIND: &str = "text challenger";
    const VERSION: u32 = 1;

    fn is_sound(&self) -> bool {
        are_finite(&self.calibration)
            && match &self.reader {
                Reader::Words(_, model) | Reader::Temporal(model) => model.is_sound(),
                Reader::Multimodal(_) => {
                    (self.log_odds(&Message::default(), &ModelText::default())).is_ok()
                }
            }
    }
}

#[derive(Serialize, Deserialize)]
pub struct UrlChallenger {
    pub vocabulary: Vocabulary,
    pub model: Tabular,
}

impl UrlChallenger {
    pub fn log_odds(&self, url: &Url) -> f32 {
        self.model.log_odds(&self.vocabulary.row(url_terms(url)))
    }
}

impl Saved for UrlChallenger {
    const KIND: &str = "URL challenger";
    const VERSION: u32 = 1;

    fn is_sound(&self) -> bool {
        self.model.is_sound()
    }
}
