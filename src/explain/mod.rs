//! The sentence that says why.
