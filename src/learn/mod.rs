//! Corpora, training, ONNX export and evaluation.

pub mod onnx;
