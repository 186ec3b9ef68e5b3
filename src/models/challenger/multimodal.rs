//! The multimodal model: a text's word vectors, and chosen features of its link and build, in an LSTM.

use std::collections::BTreeMap;

use candle_core::{DType, Device, Tensor};
use serde::{Deserialize, Serialize};
use tokenizers::Tokenizer;
use url::Host;

use super::lstm::{self, Gates};
use crate::mail::{Link, Message};
use crate::models::tabular::Layer;
use crate::models::url_input::site_of;
use crate::models::{ModelText, tokenise};

/// A message, an SMS or a page, as the model reads it.
#[derive(Clone)]
pub struct Record {
    pub text: String,
    /// The study's URL features, which are used as they are.
    pub link: Vec<f32>,
    /// The rest, which is reduced to principal components.
    pub structure: Vec<f32>,
}

impl Record {
    pub fn of(message: &Message, text: &ModelText) -> Self {
        let (link, parts) = message.links.first().map(describe).unwrap_or_default();
        let count = |is: fn(&u8) -> bool| message.text.bytes().filter(is).count();
        let build = [
            message.links.len(),
            message.images,
            message.image_hosts.len(),
            message.attachments.len(),
            message.hidden_text.len(),
            message.is_html.into(),
            message.form.is_some().into(),
            message.text.len(),
            count(u8::is_ascii_digit),
            count(u8::is_ascii_uppercase),
        ];
        Self {
            text: text.as_str().into(),
            link: link.map(|it| it as f32).into(),
            structure: (parts.into_iter().chain(build).map(|it| it as f32)).collect(),
        }
    }

    /// Both kinds, on a scale on which a few huge counts do not swamp the rest.
    pub fn numbers(&self) -> impl Iterator<Item = f32> {
        let numbers = self.link.iter().chain(&self.structure);
        numbers.map(|number| number.abs().ln_1p().copysign(*number))
    }
}

fn describe(Link { url, .. }: &Link) -> ([usize; 5], [usize; 8]) {
    let (host, site) = (url.host_str().unwrap_or_default(), site_of(url));
    let link = [
        url.as_str().len(),
        host.len(),
        (!matches!(url.host(), Some(Host::Domain(_)))).into(),
        url.as_str().matches("www").count(),
        url.port().is_some().into(),
    ];
    let parts = [
        (url.scheme() == "https").into(),
        host.matches('.').count(),
        site.len(),
        url.path().matches('/').count(),
        url.path().len(),
        url.query().map_or(0, str::len),
        url.query_pairs().count(),
        url.fragment().is_some().into(),
    ];
    (link, parts)
}

#[derive(Serialize, Deserialize)]
pub struct Multimodal {
    pub tokenizer: Tokenizer,
    /// One for each token.
    #[serde(with = "matrix")]
    pub words: Tensor,
    /// Scaling, principal components and selection in one step, from [`Record::numbers`].
    pub features: Layer,
    pub gates: Gates,
    #[serde(with = "matrices")]
    pub weights: BTreeMap<String, Tensor>,
}

impl Multimodal {
    pub fn log_odds(&self, record: &Record) -> anyhow::Result<f32> {
        let tokens = Tensor::new(tokenise(&self.tokenizer, &record.text)?, &Device::Cpu)?;
        let words = self.words.index_select(&tokens, 0)?.unsqueeze(0)?;
        let mask = Tensor::ones((1, tokens.elem_count()), DType::F32, &Device::Cpu)?;
        let features = Tensor::new(vec![self.features.apply(record.numbers())], &Device::Cpu)?;
        let logits = lstm::logits(self.gates, &self.weights, &words, &mask, &features)?;
        Ok(logits.sum_all()?.to_scalar()?)
    }
}

#[derive(Serialize, Deserialize)]
struct Matrix(#[serde(with = "matrix")] Tensor);

mod matrix {
    use serde::{Deserializer, Serializer, de, ser};

    use super::*;

    pub fn serialize<S: Serializer>(matrix: &Tensor, to: S) -> Result<S::Ok, S::Error> {
        let rows = matrix.to_vec2::<f32>().map_err(ser::Error::custom)?;
        rows.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Tensor, D::Error> {
        Tensor::new(Vec::<Vec<f32>>::deserialize(from)?, &Device::Cpu).map_err(de::Error::custom)
    }
}

mod matrices {
    use serde::{Deserializer, Serializer};

    use super::*;

    type Named = BTreeMap<String, Tensor>;

    pub fn serialize<S: Serializer>(named: &Named, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(named.iter().map(|(name, it)| (name, Matrix(it.clone()))))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Named, D::Error> {
        let named = BTreeMap::<String, Matrix>::deserialize(from)?;
        Ok(named.into_iter().map(|(name, it)| (name, it.0)).collect())
    }
}
