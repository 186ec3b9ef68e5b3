//! Writes a trained encoder as the three files that [`crate::models::Transformer`] serves.

use candle_core::{Result, Tensor};
use sha2::{Digest, Sha256};

use super::base::TextEncoder;
use super::encoder::{Encoder, HEAD, INPUT_NORM, POSITIONS, Part, WORDS};
use crate::learn::onnx::{Attribute, Axis, Graph, Value};
use crate::models::{
    LOGITS_OUTPUT, MASK_INPUT, MODEL_ID_KEY, Precision, TEXT_OUTPUTS, TRANSFORMER_FORMAT,
    TRANSFORMER_FP32, TRANSFORMER_INT8, TRANSFORMER_WORDS, WORDS_INPUT, Words,
};

/// Without VNNI, a processor adds pairs of products in 16 bits. Weights this small cannot overflow
/// them, so every processor computes the same.
const LARGEST_WEIGHT: f32 = 63.0;

/// Each file's name and bytes.
pub type Files = [(&'static str, Vec<u8>); 3];

pub fn export(model: &TextEncoder) -> anyhow::Result<Files> {
    let encoder = &model.encoder;
    let (vectors, steps) = quantise(
        &encoder.word_vectors(encoder.weights.get(WORDS)?.clone())?,
        1,
        i8::MAX.into(),
    )?;
    let head = encoder
        .weights
        .pair(HEAD)?
        .0
        .flatten_all()?
        .to_vec1::<f32>()?;
    let id = hex::encode(Sha256::digest(
        head.iter()
            .flat_map(|weight| weight.to_le_bytes())
            .collect::<Vec<_>>(),
    ));
    let graph = |precision| {
        let mut graph = Graph::new("transformer", TRANSFORMER_FORMAT);
        graph.metadata(MODEL_ID_KEY, &id);
        Writer {
            graph,
            encoder,
            precision,
        }
        .write()
    };
    Ok([
        (
            TRANSFORMER_WORDS.name,
            Words::encode(&model.tokenizer, &vectors, &steps, &id)?,
        ),
        (TRANSFORMER_INT8.name, graph(Precision::Int8)?),
        (TRANSFORMER_FP32.name, graph(Precision::Fp32)?),
    ])
}

/// Whole numbers up to `largest`, and the size of a step for each line along `axis`.
fn quantise(matrix: &Tensor, axis: usize, largest: f32) -> Result<(Vec<i8>, Vec<f32>)> {
    let steps = matrix
        .abs()?
        .max_keepdim(axis)?
        .affine(f64::from(largest).recip(), 1e-12)?;
    let whole = matrix
        .broadcast_div(&steps)?
        .flatten_all()?
        .to_vec1::<f32>()?;
    Ok((
        whole.into_iter().map(|value| value.round() as i8).collect(),
        steps.flatten_all()?.to_vec1()?,
    ))
}

struct Writer<'a> {
    graph: Graph,
    encoder: &'a Encoder,
    precision: Precision,
}

impl Writer<'_> {
    fn write(mut self) -> Result<Vec<u8>> {
        let (passage, token) = (Axis::Dynamic("passage"), Axis::Dynamic("token"));
        let words = self.graph.input::<f32>(
            WORDS_INPUT,
            &[passage, token, Axis::Fixed(self.encoder.width()?)],
        );
        let mask = self.graph.input::<i32>(MASK_INPUT, &[passage, token]);

        let positions = self.graph.weights(self.encoder.weights.get(POSITIONS)?)?;
        let (zero, token_axis) = (
            self.graph.constant(&[1], &[0_i64]),
            self.graph.constant(&[1], &[1_i64]),
        );
        let length = self
            .graph
            .node("Shape", &[&mask], &[("start", Attribute::Int(1))]);
        let positions = self.graph.node("Slice", &[&positions, &zero, &length], &[]);
        let mut states = self.add_and_norm(INPUT_NORM, &words, &positions)?;
        for layer in 0..self.encoder.layers {
            let attended = self.attend(layer, &states, &mask)?;
            let attended = self.linear(&Part::Mix.of(layer), &attended)?;
            states = self.add_and_norm(&Part::AttentionNorm.of(layer), &states, &attended)?;
            let expanded = self.linear(&Part::Expand.of(layer), &states)?;
            let expanded = self.graph.node("com.microsoft.Gelu", &[&expanded], &[]);
            let fed = self.linear(&Part::Contract.of(layer), &expanded)?;
            states = self.add_and_norm(&Part::OutputNorm.of(layer), &states, &fed)?;
        }

        let mask = self.graph.cast::<f32>(&mask);
        let counts = self.graph.node("ReduceSum", &[&mask, &token_axis], &[]);
        let shares = self.graph.node("Div", &[&mask, &counts], &[]);
        let shares = self.graph.reshape(&shares, &[0, 1, -1]);
        let pooled = self.graph.node("MatMul", &[&shares, &states], &[]);
        let pooled = self.graph.reshape(&pooled, &[0, -1]);
        let logits = self.exact_linear(HEAD, &pooled)?;
        self.graph.output::<f32>(
            LOGITS_OUTPUT,
            &logits,
            &[passage, Axis::Fixed(TEXT_OUTPUTS)],
        );
        Ok(self.graph.encode())
    }

    fn attend(&mut self, layer: usize, states: &Value, mask: &Value) -> Result<Value> {
        let [queries, keys, values] =
            [Part::Query, Part::Key, Part::Value].map(|part| self.linear(&part.of(layer), states));
        let mut inputs = vec![queries?, keys?, values?];
        // The int8 graph reads one passage at a time, with no padding, and is faster unmasked.
        if self.precision == Precision::Fp32 {
            let no_bias = vec![0.0_f32; 3 * self.encoder.width()?];
            inputs.extend([
                self.graph.constant(&[no_bias.len()], &no_bias),
                mask.clone(),
            ]);
        }
        let heads = [("num_heads", Attribute::Int(self.encoder.heads as i64))];
        Ok(self.graph.node(
            "com.microsoft.MultiHeadAttention",
            &Vec::from_iter(&inputs),
            &heads,
        ))
    }

    fn linear(&mut self, part: &str, rows: &Value) -> Result<Value> {
        if self.precision == Precision::Fp32 {
            return self.exact_linear(part, rows);
        }
        let (weight, bias) = self.encoder.weights.pair(part)?;
        let (whole, steps) = quantise(weight, 0, LARGEST_WEIGHT)?;
        let whole = self.graph.constant(weight.dims(), &whole);
        let zero_points = self
            .graph
            .constant(&[steps.len()], &vec![0_i8; steps.len()]);
        let (steps, bias) = (
            self.graph.constant(&[steps.len()], &steps),
            self.graph.weights(bias)?,
        );
        Ok(self.graph.node(
            "com.microsoft.DynamicQuantizeMatMul",
            &[rows, &whole, &steps, &zero_points, &bias],
            &[],
        ))
    }

    fn exact_linear(&mut self, part: &str, rows: &Value) -> Result<Value> {
        let (weight, bias) = self.pair(part)?;
        let product = self.graph.node("MatMul", &[rows, &weight], &[]);
        Ok(self.graph.node("Add", &[&product, &bias], &[]))
    }

    fn add_and_norm(&mut self, part: &str, rows: &Value, addition: &Value) -> Result<Value> {
        let (gain, bias) = self.pair(part)?;
        let sum = self.graph.node("Add", &[rows, addition], &[]);
        let epsilon = [("epsilon", Attribute::Float(self.encoder.norm_epsilon))];
        Ok(self
            .graph
            .node("LayerNormalization", &[&sum, &gain, &bias], &epsilon))
    }

    fn pair(&mut self, part: &str) -> Result<(Value, Value)> {
        let (weight, bias) = self.encoder.weights.pair(part)?;
        Ok((self.graph.weights(weight)?, self.graph.weights(bias)?))
    }
}
