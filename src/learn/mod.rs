//! Corpora, training, ONNX export and evaluation.
