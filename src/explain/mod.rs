//! The sentence that says why, and the words that counted.

mod highlight;
pub mod lime;
mod template;

pub use highlight::{Highlights, Piece};
pub use template::{Tone, detail, sentence};
