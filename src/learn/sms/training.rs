//! Trains the text-message model, with the trainer of the n-gram model.

use anyhow::ensure;

use super::corpus::text_of;
use crate::learn::corpus::{Content, Label, Sample};
use crate::learn::examples::examples;
use crate::learn::ngram::{NgramTraining, train_ngram};
use crate::mail::Sms;
use crate::models::SmsModel;

pub fn train_sms<'a>(
    samples: impl IntoIterator<Item = &'a Sample>,
    options: &NgramTraining,
) -> anyhow::Result<SmsModel> {
    let worded = samples.into_iter().map(|sample| {
        anyhow::Ok(Sample {
            id: sample.id.clone(),
            source: sample.source.clone(),
            label: sample.label,
            content: Content::Parts {
                subject: String::new(),
                text: Some(SmsModel::wording(&sms_of(sample)?)),
                html: None,
            },
            notes: sample.notes.clone(),
        })
    });
    let worded: Vec<Sample> = worded.collect::<Result<_, _>>()?;
    for label in [Label::Phishing, Label::Legitimate] {
        let is_there = worded.iter().any(|sample| sample.label == label);
        ensure!(
            is_there,
            "there is no {label} text to train on; spam counts only with --spam-is-phishing"
        );
    }
    Ok(SmsModel(train_ngram(&examples(&worded)?, options)))
}

pub(super) fn sms_of(sample: &Sample) -> anyhow::Result<Sms> {
    Sms::read(text_of(sample)).map_err(|why| anyhow::anyhow!("{}: {why}", sample.id))
}
