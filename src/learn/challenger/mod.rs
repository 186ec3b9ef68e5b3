//! Trains the challengers: the models that the studies set against the shipped ones.

pub mod multimodal;
mod words;

use anyhow::bail;
use rayon::prelude::*;

use self::multimodal::{Embeddings, LabelledRecord, Parts};
use super::corpus::{Label, Sample};
use super::examples::{Example, examples_among};
use super::metrics::calibrate;
use super::tabular::{self, Labelled, Learner};
use super::transformer::positive;
use super::url::LabelledUrl;
use crate::mail::Message;
use crate::models::ModelText;
use crate::models::challenger::multimodal::Record;
use crate::models::challenger::temporal::{Columns, windows};
use crate::models::challenger::{Reader, TextChallenger, UrlChallenger, text_terms, url_terms};
use crate::models::tabular::Tabular;
use crate::settings::Settings;

/// Further down, long mail is mostly quotation, and would outweigh the short.
const WINDOWS_LEARNT: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Challenger {
    NaiveBayes,
    LogisticRegression,
    Svm,
    DecisionTree,
    RandomForest,
    BoostedDepthwise,
    BoostedLeafwise,
    Mlp,
    TemporalBoosted,
    TemporalForest,
    TemporalMlp,
    TemporalLogistic,
    Lstm,
    ScLstm,
}

enum Recipe {
    Words(Learner),
    Temporal(Learner),
    Multimodal(Parts),
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Networks")]
pub struct NetworkOptions {
    /// The encoder whose word vectors an LSTM reads: its Hugging Face name, or a folder
    #[arg(
        long,
        value_name = "NAME",
        default_value = "google-bert/bert-base-uncased"
    )]
    pub base: String,
    /// Tokens read from the start of each text
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u16).range(8..))]
    pub tokens: u16,
    /// Passes over the data; fractions are allowed
    #[arg(long, value_name = "N", default_value_t = 3.0, value_parser = positive)]
    pub epochs: f64,
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
}

impl NetworkOptions {
    pub fn tabular(&self) -> tabular::Options {
        tabular::Options {
            seed: self.seed,
            ..Default::default()
        }
    }
}

/// A sample, read once for all the models.
pub struct Mail<'a> {
    pub sample: &'a Sample,
    pub message: Message,
    pub text: ModelText,
}

impl<'a> Mail<'a> {
    /// Leaves out spam, empty texts and ciphertext.
    pub fn read(samples: &'a [Sample]) -> Vec<Self> {
        let labelled = samples.par_iter().filter(|it| it.label != Label::Spam);
        let read = labelled.map(|sample| {
            let message = sample.message();
            Self {
                sample,
                text: ModelText::of(&message),
                message,
            }
        });
        read.filter(|it| !it.message.is_encrypted && !it.text.as_str().is_empty())
            .collect()
    }
}

/// The examples that every text model learns from, and the message of each.
pub struct Lessons<'a> {
    pub examples: Vec<Example>,
    messages: Vec<&'a Message>,
}

impl<'a> Lessons<'a> {
    pub fn new(mail: &'a [Mail]) -> anyhow::Result<Self> {
        let (places, examples) =
            examples_among(mail.iter().map(|it| (it.sample, it.text.clone())))?;
        let messages = places.into_iter().map(|at| &mail[at].message).collect();
        Ok(Self { examples, messages })
    }

    fn part(&self, is_validation: bool) -> Vec<(&Example, &Message)> {
        let all = self.examples.iter().zip(self.messages.iter().copied());
        all.filter(|(it, _)| it.is_validation == is_validation)
            .collect()
    }

    pub fn records(&self) -> Vec<LabelledRecord> {
        let record = |(example, message): (&Example, &Message)| LabelledRecord {
            record: Record::of(message, &example.text),
            phishing: example.phishing,
            weight: example.weight,
        };
        self.part(false).into_iter().map(record).collect()
    }

    pub fn windows(&self, columns: Columns) -> Vec<Labelled> {
        let rows = self.part(false).into_iter().flat_map(|(example, message)| {
            let mut rows = windows(message, columns);
            rows.truncate(WINDOWS_LEARNT);
            // A message is one vote, however long it is.
            let weight = example.weight / rows.len() as f32;
            rows.into_iter().map(move |row| Labelled {
                row,
                phishing: example.phishing,
                weight,
            })
        });
        rows.collect()
    }

    /// With its scores made log-odds on the tenth that it was not trained on.
    pub fn calibrated(&self, reader: Reader) -> anyhow::Result<TextChallenger> {
        let mut points = Vec::new();
        for (example, message) in self.part(true) {
            let score = reader.score(message, &example.text)?;
            points.push((score, example.phishing, example.weight));
        }
        // A handful of examples can turn the scale over.
        let calibration = match calibrate(&points) {
            (slope, offset) if slope > 0.0 && offset.is_finite() => [slope, offset],
            _ => [1.0, 0.0],
        };
        Ok(TextChallenger {
            reader,
            calibration,
        })
    }
}

/// Boosting is sized as in the temporal study.
pub fn fit_windows(learner: Learner, windows: &[Labelled], seed: u64) -> anyhow::Result<Tabular> {
    let mut options = tabular::Options {
        seed,
        ..Default::default()
    };
    if learner == Learner::BoostedDepthwise {
        (options.trees, options.depth, options.learning_rate) = (300, 10, 0.1);
    }
    learner.fit(windows, &options)
}

impl Challenger {
    fn recipe(self) -> Recipe {
        match self {
            Self::NaiveBayes => Recipe::Words(Learner::NaiveBayes),
            Self::LogisticRegression => Recipe::Words(Learner::LogisticRegression),
            Self::Svm => Recipe::Words(Learner::Svm),
            Self::DecisionTree => Recipe::Words(Learner::DecisionTree),
            Self::RandomForest => Recipe::Words(Learner::RandomForest),
            Self::BoostedDepthwise => Recipe::Words(Learner::BoostedDepthwise),
            Self::BoostedLeafwise => Recipe::Words(Learner::BoostedLeafwise),
            Self::Mlp => Recipe::Words(Learner::Mlp),
            Self::TemporalBoosted => Recipe::Temporal(Learner::BoostedDepthwise),
            Self::TemporalForest => Recipe::Temporal(Learner::RandomForest),
            Self::TemporalMlp => Recipe::Temporal(Learner::Mlp),
            Self::TemporalLogistic => Recipe::Temporal(Learner::LogisticRegression),
            Self::Lstm => Recipe::Multimodal(Parts::PLAIN),
            Self::ScLstm => Recipe::Multimodal(Parts::STUDY),
        }
    }

    pub fn train(
        self,
        lessons: &Lessons,
        options: &NetworkOptions,
        settings: &Settings,
    ) -> anyhow::Result<TextChallenger> {
        lessons.calibrated(match self.recipe() {
            Recipe::Words(learner) => {
                let training = lessons.part(false);
                let vocabulary =
                    words::vocabulary(training.iter().map(|it| text_terms(&it.0.text)));
                let rows = training.par_iter().map(|(example, _)| Labelled {
                    row: vocabulary.row(text_terms(&example.text)),
                    phishing: example.phishing,
                    weight: example.weight,
                });
                let model = learner.fit(&rows.collect::<Vec<_>>(), &options.tabular())?;
                Reader::Words(vocabulary, model)
            }
            Recipe::Temporal(learner) => {
                let windows = lessons.windows(Columns::WithoutYear);
                Reader::Temporal(fit_windows(learner, &windows, options.seed)?)
            }
            Recipe::Multimodal(parts) => {
                let (records, embeddings) =
                    (lessons.records(), Embeddings::load(options, settings)?);
                let model =
                    multimodal::train(&records, &embeddings, parts, options.epochs, options.seed);
                Reader::Multimodal(model?.into())
            }
        })
    }

    pub fn url_learner(self) -> anyhow::Result<Learner> {
        match self.recipe() {
            Recipe::Words(learner) => Ok(learner),
            _ => bail!("{self} reads mail, not URLs"),
        }
    }
}

pub fn train_for_urls(
    learner: Learner,
    urls: &[LabelledUrl],
    options: &tabular::Options,
) -> anyhow::Result<UrlChallenger> {
    let vocabulary = words::vocabulary(urls.iter().map(|it| url_terms(&it.url)));
    let row = |it: &LabelledUrl| Labelled::new(vocabulary.row(url_terms(&it.url)), it.phishing);
    let model = learner.fit(&urls.par_iter().map(row).collect::<Vec<_>>(), options)?;
    Ok(UrlChallenger { vocabulary, model })
}
