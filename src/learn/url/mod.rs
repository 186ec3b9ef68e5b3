//! Training and measuring the URL model.

mod attacks;
mod corpus;
mod export;
mod network;
mod ngrams;
mod report;
mod training;

pub use attacks::Attack;
pub use corpus::{LabelledUrl, Split, read};
pub use report::{Figures, Report};
pub use training::{Options, Trained, train};
