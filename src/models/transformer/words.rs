//! The transformer's tokenizer and word vectors. They are most of the model, so they stay outside
//! the ONNX graphs: one copy serves every core, and only the pages in use are ever read.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, anyhow, ensure};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tokenizers::Tokenizer;

/// No passage is nearly this long; the limit bounds the tokenizer's work.
const BYTES_READ: usize = 4096;

const TOKENIZER: &str = "tokenizer";
const VECTORS: &str = "vectors";
const STEPS: &str = "steps";
/// The metadata key whose value is the same in all the files of one trained model.
pub const MODEL_ID_KEY: &str = "phishweir.model";

/// A passage's tokens, cut to the length that the tokenizer states.
pub fn tokenise(tokenizer: &Tokenizer, passage: &str) -> anyhow::Result<Vec<u32>> {
    let passage = &passage[..passage.floor_char_boundary(BYTES_READ)];
    let encoding = tokenizer
        .encode_fast(passage, true)
        .map_err(|error| anyhow!(error))?;
    Ok(encoding.get_ids().to_vec())
}

/// The same tokens, each with the last byte that it stands for; `None` for those around the text.
pub fn placed_tokens(
    tokenizer: &Tokenizer,
    passage: &str,
) -> anyhow::Result<Vec<(u32, Option<usize>)>> {
    let passage = &passage[..passage.floor_char_boundary(BYTES_READ)];
    let encoding = tokenizer
        .encode(passage, true)
        .map_err(|error| anyhow!(error))?;
    let places = encoding
        .get_offsets()
        .iter()
        .map(|(_, end)| end.checked_sub(1));
    Ok(encoding.get_ids().iter().copied().zip(places).collect())
}

pub struct Words {
    file: Cow<'static, [u8]>,
    /// A signed byte for each token and dimension, and for each token the size of a step.
    vectors: Range<usize>,
    steps: Range<usize>,
    pub width: usize,
    pub tokenizer: Tokenizer,
    pub model_id: Option<String>,
}

impl Words {
    pub fn encode(
        tokenizer: &Tokenizer,
        vectors: &[i8],
        steps: &[f32],
        model_id: &str,
    ) -> anyhow::Result<Vec<u8>> {
        let tokenizer = tokenizer.to_string(false).map_err(|error| anyhow!(error))?;
        let shape = vec![steps.len(), vectors.len() / steps.len()];
        let vectors: Vec<u8> = vectors.iter().map(|value| value.cast_unsigned()).collect();
        let step_bytes: Vec<u8> = steps.iter().flat_map(|step| step.to_le_bytes()).collect();
        let parts = [
            (
                TOKENIZER,
                TensorView::new(Dtype::U8, vec![tokenizer.len()], tokenizer.as_bytes())?,
            ),
            (VECTORS, TensorView::new(Dtype::I8, shape, &vectors)?),
            (
                STEPS,
                TensorView::new(Dtype::F32, vec![steps.len()], &step_bytes)?,
            ),
        ];
        Ok(safetensors::serialize(
            parts,
            Some([(MODEL_ID_KEY.into(), model_id.into())].into()),
        )?)
    }

    pub fn decode(file: Cow<'static, [u8]>) -> anyhow::Result<Self> {
        let (header_length, header) =
            SafeTensors::read_metadata(&file).context("the file is damaged")?;
        let start = size_of::<u64>() + header_length;
        let place = |name: &str| {
            let (from, to) = header
                .info(name)
                .with_context(|| format!("the file has no {name}"))?
                .data_offsets;
            anyhow::Ok(start + from..start + to)
        };
        let tokenizer =
            Tokenizer::from_bytes(&file[place(TOKENIZER)?]).map_err(|error| anyhow!(error))?;
        let (vectors, steps) = (place(VECTORS)?, place(STEPS)?);
        let tokens = steps.len() / size_of::<f32>();
        ensure!(
            tokens > 0 && vectors.len() >= tokens,
            "the file has no word vectors"
        );
        let model_id = header
            .metadata()
            .as_ref()
            .and_then(|metadata| metadata.get(MODEL_ID_KEY))
            .cloned();
        Ok(Self {
            width: vectors.len() / tokens,
            file,
            vectors,
            steps,
            tokenizer,
            model_id,
        })
    }

    /// Appends the vector of each token.
    pub fn embed(&self, tokens: &[u32], into: &mut Vec<f32>) -> anyhow::Result<()> {
        let (steps, _) = self.file[self.steps.clone()].as_chunks();
        for token in tokens.iter().map(|&token| token as usize) {
            let step = f32::from_le_bytes(*steps.get(token).context("a token has no vector")?);
            let vector = &self.file[self.vectors.start + token * self.width..][..self.width];
            into.extend(
                vector
                    .iter()
                    .map(|byte| f32::from(byte.cast_signed()) * step),
            );
        }
        Ok(())
    }
}
