//! T5's forward pass, for training and writing alike.

use std::collections::BTreeMap;

use candle_core::quantized::k_quants::{BlockQ8_0, GgmlType};
use candle_core::{Result, Tensor};

use super::math::{Rows, add_scaled, bucket, dot, gate, norm, softmax};

/// An adapter's matrices, by [`Linear::factor_names`].
pub type Factors = BTreeMap<String, Tensor>;

pub struct Network {
    /// A row for each piece of the vocabulary.
    pub embedding: Rows,
    pub encoder: Stack,
    pub decoder: Stack,
    pub head: Linear,
}

pub struct Stack {
    pub steps: Vec<Step>,
    pub last_gains: Vec<f32>,
    /// A column for each head of attention.
    pub position_biases: Rows,
}

/// Adds `close(mix(open(norm(x))))` to `x`. Without `attention`, the mixing is a gate.
pub struct Step {
    pub gains: Vec<f32>,
    pub open: Linear,
    pub attention: Option<Attention>,
    pub close: Linear,
}

pub struct Attention {
    pub sees: Sees,
    /// Makes a key followed by a value.
    pub remember: Linear,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sees {
    Everything,
    ThePast,
    ThePrompt,
}

pub struct Linear {
    pub name: String,
    pub inputs: usize,
    pub outputs: usize,
    pub matrix: Matrix,
}

/// A row for each output.
pub enum Matrix {
    Exact(Tensor),
    Bytes(Vec<BlockQ8_0>),
}

#[derive(Clone, Copy)]
pub struct Token {
    pub sequence: usize,
    pub position: usize,
    pub piece: usize,
}

/// The keys and values of each step, for each sequence.
pub type Memories = Vec<Vec<Vec<f32>>>;

/// What a step worked out on its way, which its gradient needs.
pub struct Trace {
    pub input: Rows,
    pub normed: Rows,
    pub opened: Rows,
    /// For each token and head, its attention to each key.
    pub attention: Vec<Vec<f32>>,
    pub mixed: Rows,
}

pub struct Pass {
    pub tokens: Vec<Token>,
    pub traces: Vec<Trace>,
    pub before_norm: Rows,
    pub output: Rows,
}

impl Token {
    pub fn of<'a>(sequences: impl Iterator<Item = &'a [usize]>) -> Vec<Self> {
        let spell = |(sequence, pieces): (usize, &'a [usize])| {
            (pieces.iter().enumerate()).map(move |(position, &piece)| Self {
                sequence,
                position,
                piece,
            })
        };
        sequences.enumerate().flat_map(spell).collect()
    }
}

impl Linear {
    /// The adapter adds `x · down · up`.
    pub fn factor_names(&self) -> [String; 2] {
        ["down", "up"].map(|factor| format!("{}.{factor}", self.name))
    }

    pub fn factors<'a>(&self, factors: &'a Factors) -> Result<[&'a Tensor; 2]> {
        match self.factor_names().map(|name| factors.get(&name)) {
            [Some(down), Some(up)] => Ok([down, up]),
            _ => candle_core::bail!("the adapter has nothing for {}", self.name),
        }
    }

    pub fn apply(&self, input: &Rows, factors: &Factors) -> Result<Rows> {
        let ([down, up], tensor) = (self.factors(factors)?, input.tensor()?);
        let adapted = tensor.matmul(down)?.matmul(up)?;
        let blocks = match &self.matrix {
            Matrix::Exact(matrix) => return Rows::of(&(tensor.matmul(&matrix.t()?)? + adapted)?),
            Matrix::Bytes(blocks) => blocks,
        };
        // candle's own product would spin on every core, where mail is waiting to be judged.
        let mut output = Rows::of(&adapted)?;
        for (output, input) in output.rows_mut().zip(input.rows()) {
            let input = in_bytes(input);
            for (sum, weights) in output.iter_mut().zip(blocks.chunks_exact(input.len())) {
                *sum += BlockQ8_0::vec_dot(self.inputs, weights, &input);
            }
        }
        Ok(output)
    }
}

pub(super) fn in_bytes(values: &[f32]) -> Vec<BlockQ8_0> {
    let mut blocks = vec![BlockQ8_0::zeros(); values.len() / BlockQ8_0::BLCK_SIZE];
    BlockQ8_0::from_float(values, &mut blocks);
    blocks
}

impl Network {
    pub fn linears(&self) -> impl Iterator<Item = &Linear> {
        let steps = self.encoder.steps.iter().chain(&self.decoder.steps);
        let inner = steps.flat_map(|step| {
            let remember = step.attention.as_ref().map(|it| &it.remember);
            [&step.open, &step.close].into_iter().chain(remember)
        });
        inner.chain([&self.head])
    }

    /// The encoder's pass and memories, and the memories with which the decoder starts.
    pub fn read(&self, prompts: &[&[usize]], factors: &Factors) -> Result<(Pass, [Memories; 2])> {
        let blank = |stack: &Stack| vec![vec![Vec::new(); prompts.len()]; stack.steps.len()];
        let (mut own, mut decoders) = (blank(&self.encoder), blank(&self.decoder));
        let tokens = Token::of(prompts.iter().copied());
        let pass = self.run(&self.encoder, tokens, &mut own, factors)?;
        for (step, memory) in self.decoder.steps.iter().zip(&mut decoders) {
            if let Some(attention) = &step.attention
                && attention.sees == Sees::ThePrompt
            {
                attention.memorise(&pass.tokens, &pass.output, memory, factors)?;
            }
        }
        Ok((pass, [own, decoders]))
    }

    /// Runs `tokens`, which go on from those in `memories`.
    pub fn run(
        &self,
        stack: &Stack,
        tokens: Vec<Token>,
        memories: &mut Memories,
        factors: &Factors,
    ) -> Result<Pass> {
        let rows = Vec::from_iter(tokens.iter().map(|token| self.embedding.row(token.piece)));
        let mut stream = Rows {
            width: self.embedding.width,
            values: rows.concat(),
        };
        let mut traces = Vec::new();
        for (step, memory) in stack.steps.iter().zip(memories) {
            let normed = norm(&stream, &step.gains);
            let opened = step.open.apply(&normed, factors)?;
            let (mixed, attention) = match &step.attention {
                None => (gate(&opened), Vec::new()),
                Some(attention) => {
                    if attention.sees != Sees::ThePrompt {
                        attention.memorise(&tokens, &normed, memory, factors)?;
                    }
                    stack.attend(attention.sees, &tokens, &opened, memory)
                }
            };
            let next = step.close.apply(&mixed, factors)?.plus(&stream);
            traces.push(Trace {
                input: std::mem::replace(&mut stream, next),
                normed,
                opened,
                attention,
                mixed,
            });
        }
        Ok(Pass {
            tokens,
            traces,
            output: norm(&stream, &stack.last_gains),
            before_norm: stream,
        })
    }
}

impl Attention {
    fn memorise(
        &self,
        tokens: &[Token],
        rows: &Rows,
        memory: &mut [Vec<f32>],
        factors: &Factors,
    ) -> Result<()> {
        let remembered = self.remember.apply(rows, factors)?;
        for (token, row) in tokens.iter().zip(remembered.rows()) {
            memory[token.sequence].extend_from_slice(row);
        }
        Ok(())
    }
}

impl Stack {
    pub fn heads(&self) -> usize {
        self.position_biases.width
    }

    fn attend(
        &self,
        sees: Sees,
        tokens: &[Token],
        queries: &Rows,
        memory: &[Vec<f32>],
    ) -> (Rows, Vec<Vec<f32>>) {
        let (width, biases) = (queries.width, &self.position_biases);
        let (mut mixed, mut attention) = (Rows::zeros(tokens.len(), width), Vec::new());
        let head_width = width / self.heads();
        for ((token, query), mixed) in tokens.iter().zip(queries.rows()).zip(mixed.rows_mut()) {
            let visible = match sees {
                Sees::ThePast => token.position + 1,
                _ => usize::MAX,
            };
            let seen = memory[token.sequence].chunks_exact(2 * width).take(visible);
            let buckets = Vec::from_iter((0..seen.len()).map(|key| {
                let offset = key as isize - token.position as isize;
                (sees != Sees::ThePrompt)
                    .then(|| bucket(offset, biases.count(), sees == Sees::Everything))
            }));
            for head in 0..self.heads() {
                let part = head * head_width..(head + 1) * head_width;
                let mut shares = Vec::from_iter(seen.clone().zip(&buckets).map(|(row, bucket)| {
                    let bias = bucket.map_or(0.0, |bucket| biases.row(bucket)[head]);
                    dot(&query[part.clone()], &row[part.clone()]) + bias
                }));
                softmax(&mut shares);
                for (row, &share) in seen.clone().zip(&shares) {
                    add_scaled(&mut mixed[part.clone()], share, &row[width..][part.clone()]);
                }
                attention.push(shares);
            }
        }
        (mixed, attention)
    }
}
