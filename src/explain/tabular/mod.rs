//! What each column did for a tabular model's answer.

mod lime;
mod shap;

pub use lime::{Rule, lime};
pub use shap::tree_shap;
