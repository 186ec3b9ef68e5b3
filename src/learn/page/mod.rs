//! Web pages: their corpus, and the model that judges them.

pub mod corpus;
