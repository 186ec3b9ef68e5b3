//! The sentence that says why, and the words that counted.

mod highlight;
mod inert;
pub mod lime;
mod markup;
pub mod tabular;
mod template;

pub use highlight::{Highlights, Piece};
pub use inert::inert;
pub use markup::escaped;
pub use template::{Tone, detail, sentence};
