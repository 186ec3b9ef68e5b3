//! Reads the base model one matrix at a time, and of its two tables of words only the rows needed.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, ensure};
use candle_core::{DType, Device, Tensor};
use safetensors::tensor::Metadata;

use super::math::Rows;
use super::{Attention, Linear, Matrix, Network, Sees, Stack, Step, Vocabulary, in_bytes};

const LONGEST_HEADER: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub enum Precision {
    /// For training, and for writing many sentences at once.
    Exact,
    /// A quarter of the memory.
    Bytes,
}

pub struct Base {
    file: File,
    index: Metadata,
    start: u64,
    precision: Precision,
}

impl Base {
    pub fn load(
        weights: &Path,
        vocabulary: &Vocabulary,
        precision: Precision,
    ) -> anyhow::Result<Network> {
        Self::open(weights, precision)
            .and_then(|base| base.network(vocabulary))
            .with_context(|| format!("cannot read Flan-T5 from {}", weights.display()))
    }

    fn open(weights: &Path, precision: Precision) -> anyhow::Result<Self> {
        let (file, mut length) = (File::open(weights)?, [0; 8]);
        file.read_exact_at(&mut length, 0)?;
        let length = u64::from_le_bytes(length);
        ensure!(length <= LONGEST_HEADER, "it is not a safetensors file");
        let mut header = vec![0; length as usize];
        file.read_exact_at(&mut header, 8)?;
        Ok(Self {
            file,
            index: serde_json::from_slice(&header)?,
            start: 8 + length,
            precision,
        })
    }

    fn network(&self, vocabulary: &Vocabulary) -> anyhow::Result<Network> {
        let words = |table: &str| -> anyhow::Result<Tensor> {
            let row = |(row, _): &(usize, String)| self.rows(table, Some(*row..row + 1));
            let rows: anyhow::Result<Vec<_>> = vocabulary.pieces.iter().map(row).collect();
            Ok(Tensor::cat(&rows?, 0)?)
        };
        Ok(Network {
            embedding: Rows::of(&words("shared")?)?,
            encoder: self.stack("encoder", &[Sees::Everything])?,
            decoder: self.stack("decoder", &[Sees::ThePast, Sees::ThePrompt])?,
            head: self.linear("lm_head".into(), words("lm_head")?)?,
        })
    }

    fn stack(&self, name: &str, attentions: &[Sees]) -> anyhow::Result<Stack> {
        let blocks = (0..).map(|block| format!("{name}.block.{block}.layer"));
        let exists =
            |block: &String| (self.index.info(&format!("{block}.0.layer_norm.weight"))).is_some();
        let mut steps = Vec::new();
        for block in blocks.take_while(exists) {
            for layer in 0..=attentions.len() {
                steps.push(self.step(&format!("{block}.{layer}"), attentions.get(layer).copied())?);
            }
        }
        let biases = format!("{name}.block.0.layer.0.SelfAttention.relative_attention_bias");
        Ok(Stack {
            steps,
            last_gains: self.gains(&format!("{name}.final_layer_norm"))?,
            position_biases: Rows::of(&self.rows(&biases, None)?)?,
        })
    }

    fn step(&self, layer: &str, sees: Option<Sees>) -> anyhow::Result<Step> {
        let (module, open, close): (_, &[_], _) = match sees {
            None => ("DenseReluDense", &["wi_0", "wi_1"], "wo"),
            Some(Sees::ThePrompt) => ("EncDecAttention", &["q"], "o"),
            Some(_) => ("SelfAttention", &["q"], "o"),
        };
        let joined = |parts: &[&str]| {
            let part = |part| self.rows(&format!("{layer}.{module}.{part}"), None);
            let matrices: anyhow::Result<Vec<_>> = parts.iter().map(part).collect();
            let name = format!("{layer}.{}", parts.concat());
            self.linear(name, Tensor::cat(&matrices?, 0)?)
        };
        let attention = |sees| joined(&["k", "v"]).map(|remember| Attention { sees, remember });
        Ok(Step {
            gains: self.gains(&format!("{layer}.layer_norm"))?,
            open: joined(open)?,
            attention: sees.map(attention).transpose()?,
            close: joined(&[close])?,
        })
    }

    fn linear(&self, name: String, matrix: Tensor) -> anyhow::Result<Linear> {
        let (outputs, inputs) = matrix.dims2()?;
        Ok(Linear {
            name,
            inputs,
            outputs,
            matrix: match self.precision {
                Precision::Exact => Matrix::Exact(matrix),
                Precision::Bytes => Matrix::Bytes(in_bytes(&Rows::of(&matrix)?.values)),
            },
        })
    }

    fn gains(&self, name: &str) -> anyhow::Result<Vec<f32>> {
        Ok(Rows::of(&self.rows(name, None)?)?.values)
    }

    /// Some rows of a weight, or all of them.
    fn rows(&self, name: &str, rows: Option<Range<usize>>) -> anyhow::Result<Tensor> {
        let info = (self.index.info(&format!("{name}.weight")))
            .filter(|info| info.dtype == safetensors::Dtype::F32 && !info.shape.is_empty())
            .with_context(|| format!("it has no 32-bit weight {name}"))?;
        let (count, width) = (info.shape[0], info.shape[1..].iter().product::<usize>());
        let rows = rows.unwrap_or(0..count);
        ensure!(rows.end <= count, "{name} has too few rows");
        let row_bytes = width * size_of::<f32>();
        let mut bytes = vec![0; rows.len() * row_bytes];
        let place = self.start + (info.data_offsets.0 + rows.start * row_bytes) as u64;
        (self.file.read_exact_at(&mut bytes, place)).context("it is cut short")?;
        let shape = [rows.len(), width];
        Ok(Tensor::from_raw_buffer(
            &bytes,
            DType::F32,
            &shape,
            &Device::Cpu,
        )?)
    }
}
