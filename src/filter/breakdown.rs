//! A verdict taken apart: what each finding, each word and each character of a link added.

use serde::Serialize;

use super::{Filter, Judgement};
use crate::explain::{Attributor, Gradients, Highlights, Method, Piece};
use crate::mail::Message;
use crate::models::ModelText;

/// The riskiest are shown.
const MOST_LINKS: usize = 5;
/// So that one message always gets one explanation.
const SEED: u64 = 1;

#[derive(Serialize)]
pub struct Breakdown {
    #[serde(flatten)]
    pub judgement: Judgement,
    /// The log-odds of mail with no findings.
    pub bias: f32,
    /// `bias` and the findings' weights. It gives the score, unless a list or a limit decided.
    pub log_odds: f32,
    /// `None` for a link by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub words: Option<WordShares>,
    pub links: Vec<LinkShares>,
}

#[derive(Serialize)]
pub struct WordShares {
    pub method: Method,
    pub model: &'static str,
    pub log_odds: f32,
    pub bias: f32,
    /// What `bias` and the shares leave of `log_odds`: the method's error.
    pub residual: f32,
    pub parts: Vec<PartShares>,
}

#[derive(Serialize)]
pub struct PartShares {
    pub part: TextPart,
    /// An attachment's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum TextPart {
    Subject,
    Text,
    #[strum(to_string = "The alternative that is not shown")]
    OtherText,
    Attachment,
}

#[derive(Serialize)]
pub struct LinkShares {
    pub log_odds: f32,
    /// What the characters' shares leave of `log_odds`.
    pub bias: f32,
    pub pieces: Vec<Piece>,
}

impl Filter {
    pub fn attributor<'a>(&'a self, gradients: &'a dyn Gradients) -> Attributor<'a> {
        Attributor {
            ngram: &self.ngram,
            transformer: self.transformer.as_ref(),
            gradients,
        }
    }

    /// `message` is as judging left it. The methods that explain the transformer take seconds.
    pub fn break_down(
        &self,
        mut judgement: Judgement,
        message: Option<&Message>,
        method: Method,
        gradients: &dyn Gradients,
    ) -> anyhow::Result<Breakdown> {
        self.score_all_links(&mut judgement)?;
        let mut scored = Vec::from_iter(
            judgement
                .urls
                .iter()
                .filter_map(|it| Some((it.score?, &it.url))),
        );
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let links = scored.into_iter().take(MOST_LINKS).map(|(_, link)| {
            let slope = gradients.of_link(link)?;
            Ok(LinkShares {
                log_odds: slope.log_odds,
                bias: slope.log_odds - slope.shares.iter().sum::<f32>(),
                pieces: Piece::of_link(link, &slope.shares),
            })
        });
        let words = message.map(|it| WordShares::of(it, method, self.attributor(gradients)));
        let bias = self.scale.fusion.bias;
        Ok(Breakdown {
            bias,
            log_odds: bias + judgement.findings.iter().map(|it| it.weight).sum::<f32>(),
            words: words.transpose()?,
            links: links.collect::<anyhow::Result<_>>()?,
            judgement,
        })
    }
}

impl WordShares {
    fn of(message: &Message, method: Method, attributor: Attributor) -> anyhow::Result<Self> {
        let text = ModelText::of(message);
        let (log_odds, _) = attributor.read(method, &text)?;
        let found = attributor.attribute(method, &text, SEED)?;
        let explained: f32 = found.shares.iter().map(|(_, share)| share).sum();
        let Highlights { bias, parts } = Highlights::laid(message, found.bias, found.shares);
        let body = [TextPart::Subject, TextPart::Text, TextPart::OtherText].map(|it| (it, None));
        let files = message
            .attachments
            .iter()
            .map(|file| (TextPart::Attachment, Some(file.name.clone())));
        let parts = body.into_iter().chain(files).zip(parts);
        let parts = parts.map(|((part, name), pieces)| PartShares { part, name, pieces });
        Ok(Self {
            method,
            model: method.model(),
            log_odds,
            bias,
            residual: log_odds - bias - explained,
            parts: parts.filter(|part| !part.pieces.is_empty()).collect(),
        })
    }

    /// The words that counted most, either way.
    pub fn strongest(&self, count: usize) -> Vec<(&str, f32)> {
        let pieces = self.parts.iter().flat_map(|part| &part.pieces);
        let mut words = Vec::from_iter(pieces.filter_map(|it| Some((&*it.text, it.share?))));
        words.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        words.truncate(count);
        words
    }

    /// The size of the largest share, by which colours are scaled.
    pub fn largest(&self) -> f32 {
        self.strongest(1).first().map_or(0.0, |it| it.1.abs())
    }

    pub fn summary(&self) -> String {
        format!(
            "The {} model gives {:+.2}, of which {:+.2} belongs to no word and {:.2} is the error of {}.",
            self.model,
            self.log_odds,
            self.bias,
            self.residual.abs(),
            self.method
        )
    }
}

impl PartShares {
    pub fn title(&self) -> String {
        match &self.name {
            Some(name) => format!("{} {name}", self.part),
            None => self.part.to_string(),
        }
    }
}

impl LinkShares {
    /// The size of the largest share, by which colours are scaled.
    pub fn largest(&self) -> f32 {
        let shares = self.pieces.iter().filter_map(|piece| piece.share);
        shares.map(f32::abs).fold(0.0, f32::max)
    }
}
