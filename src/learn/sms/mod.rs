//! Text messages: their corpora, and the model that reads them.

pub mod corpus;
pub(super) mod likeness;
