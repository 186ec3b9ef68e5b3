//! The loss, and its gradient for the adapter. candle's own back-propagation would work out a
//! gradient for every frozen matrix too, and pad every sentence.

use candle_core::Result;

use crate::models::t5::math::{GELU, Rows, add_scaled, dot, inverse_size, opening, softmax};
use crate::models::t5::{
    Factors, Linear, Matrix, Memories, Network, Pass, Sees, Stack, Token, Trace, Vocabulary,
};

/// A prompt and its answer, in pieces.
pub struct Lesson {
    pub prompt: Vec<usize>,
    pub answer: Vec<usize>,
}

/// A forward pass in which the decoder is shown the right answers.
pub struct Attempt {
    /// The mean cross-entropy of a piece.
    pub loss: f32,
    passes: [Pass; 2],
    memories: [Memories; 2],
    logit_slopes: Rows,
}

impl Attempt {
    pub fn new(network: &Network, factors: &Factors, lessons: &[&Lesson]) -> Result<Self> {
        let prompts = Vec::from_iter(lessons.iter().map(|lesson| &*lesson.prompt));
        let (read, mut memories) = network.read(&prompts, factors)?;
        let shown = Vec::from_iter(lessons.iter().map(|lesson| {
            [
                &[Vocabulary::START],
                &lesson.answer[..lesson.answer.len() - 1],
            ]
            .concat()
        }));
        let tokens = Token::of(shown.iter().map(Vec::as_slice));
        let written = network.run(&network.decoder, tokens, &mut memories[1], factors)?;
        let mut logit_slopes = network.head.apply(&written.output, factors)?;
        let (share, mut loss) = ((written.tokens.len() as f32).recip(), 0.0);
        let right = lessons.iter().flat_map(|lesson| &lesson.answer);
        for (row, &right) in logit_slopes.rows_mut().zip(right) {
            softmax(row);
            loss -= share * row[right].ln();
            row[right] -= 1.0;
            row.iter_mut().for_each(|slope| *slope *= share);
        }
        Ok(Self {
            loss,
            passes: [read, written],
            memories,
            logit_slopes,
        })
    }

    pub fn gradients(&self, network: &Network, factors: &Factors) -> Result<Factors> {
        let [read, written] = &self.passes;
        let mut back = Backward {
            factors,
            gradients: Factors::new(),
            encoded: &read.output,
            encoded_slopes: Rows::zeros(read.output.count(), read.output.width),
        };
        let slopes = back.linear(&network.head, &written.output, &self.logit_slopes)?;
        back.stack(&network.decoder, written, &self.memories[1], &slopes)?;
        let slopes = back.encoded_slopes.clone();
        back.stack(&network.encoder, read, &self.memories[0], &slopes)?;
        Ok(back.gradients)
    }
}

/// Each function takes the slopes of the loss by an output, and returns those by the input.
struct Backward<'a> {
    factors: &'a Factors,
    gradients: Factors,
    encoded: &'a Rows,
    encoded_slopes: Rows,
}

impl Backward<'_> {
    fn stack(
        &mut self,
        stack: &Stack,
        pass: &Pass,
        memories: &Memories,
        slopes: &Rows,
    ) -> Result<()> {
        let mut stream = norm(&pass.before_norm, &stack.last_gains, slopes.clone());
        for ((step, trace), memory) in stack.steps.iter().zip(&pass.traces).zip(memories).rev() {
            let mixed = self.linear(&step.close, &trace.mixed, &stream)?;
            let normed = match &step.attention {
                None => self.linear(&step.open, &trace.normed, &gate(&trace.opened, &mixed))?,
                Some(attention) => {
                    let (queries, seen) =
                        attend(stack.heads(), &pass.tokens, trace, memory, &mixed);
                    let normed = self.linear(&step.open, &trace.normed, &queries)?;
                    if attention.sees == Sees::ThePrompt {
                        let encoded = self.linear(&attention.remember, self.encoded, &seen)?;
                        self.encoded_slopes = encoded.plus(&self.encoded_slopes);
                        normed
                    } else {
                        normed.plus(&self.linear(&attention.remember, &trace.normed, &seen)?)
                    }
                }
            };
            stream = stream.plus(&norm(&trace.input, &step.gains, normed));
        }
        Ok(())
    }

    fn linear(&mut self, linear: &Linear, input: &Rows, slopes: &Rows) -> Result<Rows> {
        let Matrix::Exact(matrix) = &linear.matrix else {
            candle_core::bail!("training needs the exact base model")
        };
        let [down, up] = linear.factors(self.factors)?;
        let (input, slopes) = (input.tensor()?, slopes.tensor()?);
        let narrow = slopes.matmul(&up.t()?)?;
        let gradients = [
            input.t()?.matmul(&narrow)?,
            input.matmul(down)?.t()?.matmul(&slopes)?,
        ];
        (self.gradients).extend(linear.factor_names().into_iter().zip(gradients));
        Rows::of(&(slopes.matmul(matrix)? + narrow.matmul(&down.t()?)?)?)
    }
}

fn norm(input: &Rows, gains: &[f32], mut slopes: Rows) -> Rows {
    for (slopes, row) in slopes.rows_mut().zip(input.rows()) {
        let scale = inverse_size(row);
        for (slope, gain) in slopes.iter_mut().zip(gains) {
            *slope *= scale * gain;
        }
        let along = dot(slopes, row) * scale * scale / row.len() as f32;
        add_scaled(slopes, -along, row);
    }
    slopes
}

fn gate(input: &Rows, slopes: &Rows) -> Rows {
    let mut result = input.clone();
    for (row, slopes) in result.rows_mut().zip(slopes.rows()) {
        let (gates, values) = row.split_at_mut(slopes.len());
        for ((gate, value), slope) in gates.iter_mut().zip(values).zip(slopes) {
            let (x, open) = (*gate, opening(*gate));
            let steepness = open + x * open * (1.0 - open) * (GELU.0 + 3.0 * GELU.1 * x * x);
            (*gate, *value) = (slope * *value * steepness, slope * x * open);
        }
    }
    result
}

/// The slopes by the queries, and by the keys and values.
fn attend(
    heads: usize,
    tokens: &[Token],
    trace: &Trace,
    memory: &[Vec<f32>],
    slopes: &Rows,
) -> (Rows, Rows) {
    let (width, head_width) = (slopes.width, slopes.width / heads);
    let mut by_queries = Rows::zeros(tokens.len(), width);
    let mut by_memory = Vec::from_iter(memory.iter().map(|rows| vec![0.0; rows.len()]));
    for (index, (token, by_query)) in tokens.iter().zip(by_queries.rows_mut()).enumerate() {
        let seen = memory[token.sequence].chunks_exact(2 * width);
        for (head, shares) in trace.attention[index * heads..][..heads].iter().enumerate() {
            let part = head * head_width..(head + 1) * head_width;
            let [slope, query, mixed] =
                [slopes, &trace.opened, &trace.mixed].map(|rows| &rows.row(index)[part.clone()]);
            let mean = dot(slope, mixed);
            let by_seen = by_memory[token.sequence].chunks_exact_mut(2 * width);
            for ((row, by_row), &share) in seen.clone().zip(by_seen).zip(shares) {
                let by_score = share * (dot(slope, &row[width..][part.clone()]) - mean);
                add_scaled(&mut by_query[part.clone()], by_score, &row[part.clone()]);
                add_scaled(&mut by_row[part.clone()], by_score, query);
                add_scaled(&mut by_row[width..][part.clone()], share, slope);
            }
        }
    }
    let by_memory = Rows {
        width: 2 * width,
        values: by_memory.concat(),
    };
    (by_queries, by_memory)
}
