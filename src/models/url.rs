//! The URL model: a character CNN beside hashed n-grams, served by ONNX Runtime.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::{Context, ensure};
use ort::value::Tensor;
use quick_cache::sync::Cache;
use sha2::{Digest, Sha256};
use url::Url;

use super::challenger::UrlChallenger;
use super::tabular::Saved;
use super::url_input::{FIELDS, URL_FORMAT, UrlInput, WINDOW};
use super::{ModelFile, Provider, Runtime, SessionPool, model_file};
use crate::metrics::Batch;
use crate::settings::Settings;

pub const URL_MODEL: ModelFile = model_file!("url.onnx");

const CACHED_URLS: usize = 50_000;
/// Larger batches outgrow the processor's cache and are slower per URL.
const BATCH: usize = 32;

pub struct UrlModel {
    sessions: SessionPool,
    /// Scores in the network's place.
    challenger: Option<UrlChallenger>,
    /// By digest, so that long URLs cost no more memory than short ones.
    scores: Cache<[u8; 32], f32>,
}

impl UrlModel {
    pub fn load(runtime: &Runtime, settings: &Settings) -> anyhow::Result<Self> {
        let mut model = Self::from_onnx(runtime, URL_MODEL.read(&settings.models)?)
            .with_context(|| format!("cannot load {}", URL_MODEL.name))?;
        if let Some(path) = &settings.models.url_challenger {
            model.challenger = Some(UrlChallenger::read(path)?);
        }
        Ok(model)
    }

    pub fn from_onnx(runtime: &Runtime, onnx: Cow<'static, [u8]>) -> anyhow::Result<Self> {
        Ok(Self {
            sessions: SessionPool::new(runtime, onnx, URL_FORMAT, Provider::Cpu)?,
            challenger: None,
            scores: Cache::new(CACHED_URLS),
        })
    }

    /// The log-odds that each URL is phishing, where phishing and genuine URLs are about equally
    /// common.
    pub fn score(&self, urls: &[&Url]) -> anyhow::Result<Vec<f32>> {
        if let Some(challenger) = &self.challenger {
            return Ok(urls.iter().map(|url| challenger.log_odds(url)).collect());
        }
        let keys: Vec<[u8; 32]> = urls
            .iter()
            .map(|url| Sha256::digest(url.as_str()).into())
            .collect();
        let mut scores = HashMap::with_capacity(urls.len());
        let mut unseen = Vec::new();
        for (&key, &url) in keys.iter().zip(urls) {
            scores.entry(key).or_insert_with(|| {
                self.scores.get(&key).unwrap_or_else(|| {
                    unseen.push((key, url));
                    0.0
                })
            });
        }
        for batch in unseen.chunks(BATCH) {
            Batch::Url.count(batch.len());
            let logits = self.run(batch.iter().map(|(_, url)| UrlInput::new(url)))?;
            for (&(key, _), logit) in batch.iter().zip(logits) {
                scores.insert(key, logit);
                self.scores.insert(key, logit);
            }
        }
        Ok(keys.iter().map(|key| scores[key]).collect())
    }

    fn run(&self, inputs: impl ExactSizeIterator<Item = UrlInput>) -> anyhow::Result<Vec<f32>> {
        let count = inputs.len();
        let (mut chars, mut starts, mut ends, mut lengths) = (vec![], vec![], vec![], vec![]);
        // The graph subtracts running totals, and this first entry is the total before any field.
        let mut grams = vec![0];
        for input in inputs {
            let bounds = input.bounds.map(|bound| (grams.len() - 1 + bound) as i32);
            starts.extend_from_slice(&bounds[..FIELDS]);
            ends.extend_from_slice(&bounds[1..]);
            grams.extend(input.grams.iter().map(|&gram| gram as i32));
            chars.extend(input.chars.map(i32::from));
            lengths.extend(input.log_lengths);
        }
        let inputs = ort::inputs! {
            "chars" => Tensor::from_array(([count, WINDOW], chars))?,
            "grams" => Tensor::from_array(([grams.len()], grams))?,
            "starts" => Tensor::from_array(([count, FIELDS], starts))?,
            "ends" => Tensor::from_array(([count, FIELDS], ends))?,
            "lengths" => Tensor::from_array(([count, FIELDS], lengths))?,
        };
        self.sessions.with(|session| {
            let outputs = session.run(inputs)?;
            let logits = outputs
                .get("logits")
                .context("the URL model gives no logits")?;
            let (_, logits) = logits.try_extract_tensor::<f32>()?;
            let sound = logits.len() == count && logits.iter().all(|logit| logit.is_finite());
            ensure!(sound, "the URL model did not give a number for each URL");
            Ok(logits.to_vec())
        })
    }
}
