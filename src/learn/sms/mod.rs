//! Text messages: their corpora, and the model that reads them.

pub mod corpus;
mod evaluation;
pub(super) mod likeness;
mod training;

pub use evaluation::{in_folds, judge_sample};
pub use training::train_sms;
