//! Text messages: their corpora, and the model that reads them.

pub mod corpus;
mod likeness;
