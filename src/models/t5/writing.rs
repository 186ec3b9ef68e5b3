//! Greedy decoding.

use anyhow::Context;

use super::{Adapter, Network, Token, Vocabulary};

const MOST_PIECES: usize = 80;

impl Network {
    /// The answer to each prompt, written side by side.
    pub fn write(&self, prompts: &[&str], adapter: &Adapter) -> anyhow::Result<Vec<String>> {
        let (vocabulary, factors) = (&adapter.vocabulary, &adapter.factors);
        let spell = |prompt: &&str| {
            (vocabulary.spell(prompt))
                .with_context(|| format!("the adapter was not taught the words of \"{prompt}\""))
        };
        let prompts: Vec<_> = prompts.iter().map(spell).collect::<Result<_, _>>()?;
        let prompts = Vec::from_iter(prompts.iter().map(Vec::as_slice));
        let (_, [_, mut memories]) = self.read(&prompts, factors)?;
        let mut written = vec![String::new(); prompts.len()];
        let mut tokens = Token::of(prompts.iter().map(|_| [Vocabulary::START].as_slice()));
        while !tokens.is_empty() {
            let pass = self.run(&self.decoder, tokens, &mut memories, factors)?;
            let logits = self.head.apply(&pass.output, factors)?;
            tokens = Vec::new();
            for (token, logits) in pass.tokens.iter().zip(logits.rows()) {
                let likeliest = (0..logits.len()).max_by(|&a, &b| logits[a].total_cmp(&logits[b]));
                let piece = likeliest.unwrap_or(Vocabulary::END);
                if piece != Vocabulary::END && token.position < MOST_PIECES {
                    written[token.sequence] += &vocabulary.pieces[piece].1;
                    tokens.push(Token {
                        sequence: token.sequence,
                        position: token.position + 1,
                        piece,
                    });
                }
            }
        }
        Ok(written.iter().map(|text| text.trim().into()).collect())
    }
}
