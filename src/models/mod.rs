//! Inference: the n-gram model, the URL CharCNN, the transformer, and ONNX Runtime.

mod files;

pub use files::*;

pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
