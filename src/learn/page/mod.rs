//! Web pages: their corpus, and the model that judges them.

pub mod corpus;
mod evaluation;
mod saved;
mod training;

pub use evaluation::{agreement, in_folds, of_model};
pub use saved::{SavedPage, read_features, read_saved};
pub use training::train_page;
