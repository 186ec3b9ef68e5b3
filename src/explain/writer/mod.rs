//! Flan-T5 writes the explanation: what is wrong, then what to do.

mod cues;
mod live;
mod prompt;
mod sentences;
mod wordings;

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, ensure};
use strum::{EnumCount, IntoEnumIterator};

pub use self::cues::CueWords;
use self::live::Live;
pub use self::live::MissingBase;
pub use self::prompt::*;
pub use self::sentences::Sentences;
pub use self::wordings::Wordings;
use super::reasons::Reasons;
use super::template::{fill, with_caveat};
use crate::models::{ModelFile, model_file};
use crate::settings::Settings;
use crate::signals::{Finding, Slot};

pub const ADAPTER_FILE: ModelFile = model_file!("explainer.safetensors");
pub const SENTENCES_FILE: ModelFile = model_file!("explainer-sentences.tsv");

/// The scores from which confidence in a verdict is high.
const SURELY_PHISHING: f32 = 0.99;
const SURELY_SUSPICIOUS: f32 = 0.8;

/// Where the explanation of a flagged message came from. Its dearer half counts.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    EnumCount,
    strum::EnumIter,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    Shipped,
    Cached,
    Live,
    /// The model's sentence was late, impossible or failed the check.
    Template,
}

static COUNTS: [AtomicU64; Source::COUNT] = [const { AtomicU64::new(0) }; Source::COUNT];

/// How many explanations each source has given since the process started.
pub fn sentence_counts() -> impl Iterator<Item = (Source, u64)> {
    Source::iter().map(|source| (source, COUNTS[source as usize].load(Ordering::Relaxed)))
}

pub struct Flagged<'a> {
    pub alarm: Alarm,
    pub score: f32,
    /// With what each added, strongest first.
    pub findings: &'a [(&'a Finding, f32)],
}

pub struct Writer {
    wordings: Wordings,
    shipped: Sentences,
    live: Live,
    pub cue_words: CueWords,
}

impl Writer {
    /// The base model is not read until a sentence is needed that was never written.
    pub fn load(settings: &Settings) -> anyhow::Result<Self> {
        let adapter = ADAPTER_FILE.read(&settings.models)?;
        let sentences = SENTENCES_FILE.read(&settings.models)?;
        let shipped = Sentences::from_bytes(&sentences).context(SENTENCES_FILE.name)?;
        let is_built_in = |file: &Cow<[u8]>| matches!(file, Cow::Borrowed(_));
        ensure!(
            (is_built_in(&adapter) && is_built_in(&sentences))
                || shipped.writer == Sentences::by(&adapter).writer,
            "{} was not written by this {}: models.dir needs both, from one run of `phishweir train explainer`",
            SENTENCES_FILE.name,
            ADAPTER_FILE.name
        );
        Ok(Self {
            wordings: Wordings::load(&settings.models)?,
            live: Live::new(adapter, &shipped.writer, settings),
            shipped,
            cue_words: CueWords::load()?,
        })
    }

    /// From now on, new sentences are kept in the state folder.
    pub fn keep_sentences(&self) {
        self.live.keep();
    }

    /// Why no new sentence can be written, if none can.
    pub fn missing(&self) -> Option<MissingBase> {
        self.live.missing()
    }

    /// `None` if the template must serve.
    pub fn explain(&self, flagged: &Flagged) -> Option<(String, Source)> {
        let written = self.write(flagged);
        let source = written.as_ref().map_or(Source::Template, |it| it.1);
        COUNTS[source as usize].fetch_add(1, Ordering::Relaxed);
        written
    }

    fn write(&self, flagged: &Flagged) -> Option<(String, Source)> {
        let reasons = Reasons(flagged.findings);
        let (first, second) = reasons.stated(|a, b| self.wordings.adds_to(a, b))?;
        let point = |finding: &Finding| {
            let cue = (finding.slot(Slot::Word)).and_then(|word| self.cue_words.cue(word));
            cue.map_or(Point::Finding(finding.kind), Point::Cue)
        };
        let what_is_wrong = Prompt::Explain(point(first), second.map(point));
        let what_to_do = Prompt::Advise(flagged.alarm, flagged.confidence(), reasons.risk());
        let (why, why_source) = self.answer(what_is_wrong)?;
        let (opening, rest) = self.wordings.check(what_is_wrong, &why)?;
        let (advice, advice_source) = self.answer(what_to_do)?;
        self.wordings.check(what_to_do, &advice)?;
        let (opening, rest) = (fill(opening, first), fill(rest, second.unwrap_or(first)));
        let text = with_caveat(format!("{opening}{rest} {advice}"), reasons);
        Some((text, why_source.max(advice_source)))
    }

    fn answer(&self, prompt: Prompt) -> Option<(Cow<'_, str>, Source)> {
        let text = prompt.to_string();
        if let Some(answer) = self.shipped.answers.get(&text) {
            return Some((answer.into(), Source::Shipped));
        }
        // With no wording to check it against, no answer could pass.
        self.wordings.answer(prompt)?;
        let (answer, source) = self.live.answer(text)?;
        Some((answer.into(), source))
    }
}

impl Flagged<'_> {
    fn confidence(&self) -> Confidence {
        let sure = match self.alarm {
            Alarm::Phishing => SURELY_PHISHING,
            Alarm::Suspicious => SURELY_SUSPICIOUS,
        };
        if self.score >= sure {
            Confidence::High
        } else {
            Confidence::Moderate
        }
    }
}
