//! The sentence that says why.

mod template;

pub use template::{Tone, detail, sentence};
