//! The filter's answer, in the shape that `scan --json` and the HTTP API print.

use serde::Serialize;

use super::Verdict;
use crate::signals::{Finding, Kind};

#[derive(Clone, Debug, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    /// The probability of phishing.
    pub score: f32,
    pub explanation: String,
    pub explained_by: ExplainedBy,
    /// Strongest first.
    pub findings: Vec<WeighedFinding>,
    pub urls: Vec<ScoredUrl>,
    pub scores: Scores,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ExplainedBy {
    Model,
    Template,
}

#[derive(Clone, Debug, Serialize)]
pub struct WeighedFinding {
    pub kind: Kind,
    pub detail: String,
    /// What the finding added to the log-odds of phishing.
    pub weight: f32,
    #[serde(skip)]
    pub finding: Finding,
}

#[derive(Clone, Debug, Serialize)]
pub struct ScoredUrl {
    #[serde(serialize_with = "as_text")]
    pub url: url::Url,
    /// `None` until the URL model has read it, which a verdict needs for only a few links.
    pub score: Option<f32>,
}

/// Probabilities from the models that ran.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Scores {
    /// The final probability that the text reads like phishing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ngram: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub challenger: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transformer: Option<f32>,
    /// The worst link's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<f32>,
}

impl Judgement {
    pub fn unchecked(cause: impl std::fmt::Display) -> Self {
        Self {
            verdict: Verdict::Unchecked,
            score: 0.0,
            explanation: format!("This was not checked: {cause}."),
            explained_by: ExplainedBy::Template,
            findings: Vec::new(),
            urls: Vec::new(),
            scores: Scores::default(),
        }
    }
}

fn as_text<S: serde::Serializer>(url: &url::Url, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(url.as_str())
}
