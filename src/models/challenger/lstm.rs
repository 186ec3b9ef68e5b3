//! One layer of self-attention over word vectors, and then an LSTM. Training and serving share it.

use std::collections::BTreeMap;

use candle_core::{D, Error, Result, Tensor};
use serde::{Deserialize, Serialize};

/// Of a word vector, and of the LSTM's state.
pub const WIDTH: usize = 32;
pub const ATTENTION: [&str; 3] = ["query", "key", "value"];
/// Into the forget, input and output gates and the candidate, side by side.
pub const FROM_WORD: &str = "from_word";
pub const FROM_STATE: &str = "from_state";
pub const FROM_FEATURES: &str = "from_features";
pub const GATE_BIAS: &str = "gate_bias";
pub const HEAD: &str = "head";
pub const HEAD_BIAS: &str = "head_bias";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gates {
    Sigmoid,
    /// erf(ln(1 + e^(x + e^x))). The study prints x for the base, which is undefined below zero,
    /// and multiplies by x, which would let a gate leave 0 to 1.
    SerfColu,
}

impl Gates {
    pub fn open(self, inputs: &Tensor) -> Result<Tensor> {
        match self {
            Self::Sigmoid => candle_nn::ops::sigmoid(inputs),
            Self::SerfColu => {
                // The gate is 1 well before this, and the powers overflow soon after.
                let capped = inputs.minimum(2.0)?;
                ((capped.exp()? + capped)?.exp()? + 1.0)?.log()?.erf()
            }
        }
    }

    /// The input at which a gate is half open.
    pub fn middle(self) -> f32 {
        match self {
            Self::Sigmoid => 0.0,
            Self::SerfColu => -0.899,
        }
    }
}

/// `words` is by text, token and [`WIDTH`]; `mask` is 0 for padding; `features` has a row a text.
pub fn logits(
    gates: Gates,
    weights: &BTreeMap<String, Tensor>,
    words: &Tensor,
    mask: &Tensor,
    features: &Tensor,
) -> Result<Tensor> {
    let weight = |name: &str| {
        let missing = || Error::Msg(format!("there is no weight {name}"));
        weights.get(name).ok_or_else(missing)
    };
    let (count, length) = mask.dims2()?;
    let [queries, keys, values] = ATTENTION.map(|name| {
        let rows = words.flatten_to(1)?.matmul(weight(name)?)?;
        rows.reshape(words.shape())
    });
    let scores = (queries?.matmul(&keys?.t()?)? / (WIDTH as f64).sqrt())?;
    let scores = scores.broadcast_add(&mask.affine(1e4, -1e4)?.unsqueeze(1)?)?;
    let words = (words + candle_nn::ops::softmax(&scores, D::Minus1)?.matmul(&values?)?)?;

    let constant = (features.matmul(weight(FROM_FEATURES)?)?).broadcast_add(weight(GATE_BIAS)?)?;
    let mut cell = Tensor::zeros((count, WIDTH), words.dtype(), words.device())?;
    let (mut state, mut states) = (cell.clone(), Vec::new());
    for place in 0..length {
        let word = words.narrow(1, place, 1)?.squeeze(1)?.contiguous()?;
        let inputs = (word.matmul(weight(FROM_WORD)?)? + state.matmul(weight(FROM_STATE)?)?)?;
        let inputs = (inputs + &constant)?;
        let open = gates.open(&inputs.narrow(1, 0, 3 * WIDTH)?.contiguous()?)?;
        let [forget, input, output] = [0, 1, 2].map(|gate| open.narrow(1, gate * WIDTH, WIDTH));
        let candidate = inputs.narrow(1, 3 * WIDTH, WIDTH)?.tanh()?;
        cell = ((forget? * cell)? + (input? * candidate)?)?;
        state = (output? * cell.tanh()?)?;
        states.push(state.clone());
    }
    let shares = mask.broadcast_div(&mask.sum_keepdim(1)?)?.unsqueeze(1)?;
    let mean = shares.matmul(&Tensor::stack(&states, 1)?)?.squeeze(1)?;
    mean.matmul(weight(HEAD)?)?
        .broadcast_add(weight(HEAD_BIAS)?)
}
