//! The language model's part in a judgement.

use super::{ExplainedBy, Filter, Judgement, Verdict};
use crate::explain::{Alarm, Flagged};
use crate::models::Evidence;
use crate::signals::{Kind, Slot};

impl Filter {
    /// Gives the wording of flagged mail its cue word, if `passage` has one that counted.
    pub(super) fn add_cue(&self, evidence: &mut Evidence, passage: &str) {
        let mut findings = evidence.findings.iter();
        if let Some(wording) = findings.position(|finding| finding.kind == Kind::PhishingWording)
            && let Some(writer) = &self.writer
            && self.scale.weigh(evidence).0.is_flagged()
            && let Some(word) = writer.cue_words.strongest(passage, &self.ngram)
        {
            evidence.findings[wording]
                .slots
                .push((Slot::Word, word.into()));
        }
    }

    /// Puts the model's explanation of a flagged message in place of the template's.
    pub(super) fn reword(&self, mut judgement: Judgement) -> Judgement {
        let (writer, alarm) = match (&self.writer, judgement.verdict) {
            (Some(writer), Verdict::Phishing) => (writer, Alarm::Phishing),
            (Some(writer), Verdict::Suspicious) => (writer, Alarm::Suspicious),
            _ => return judgement,
        };
        let findings = judgement.findings.iter().map(|it| (&it.finding, it.weight));
        let flagged = Flagged {
            alarm,
            score: judgement.score,
            findings: &Vec::from_iter(findings),
        };
        if let Some((explanation, _)) = writer.explain(&flagged) {
            (judgement.explanation, judgement.explained_by) = (explanation, ExplainedBy::Model);
        }
        judgement
    }
}
