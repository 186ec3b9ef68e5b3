//! One piece of evidence about a message.

use url::Url;

use super::Kind;

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub kind: Kind,
    /// How much of the kind's weight this case earns, from 0 to 1.
    pub strength: f32,
    /// Text for the slots of the kind's sentence. It comes from the sender: clean it before use.
    pub slots: Vec<(Slot, String)>,
    /// The link that carries the deception, which a detection may blacklist.
    pub link: Option<Url>,
}

/// A gap in a kind's sentence, written there as `{brand}`, `{sender}` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Slot {
    /// A brand, or a domain of the reader's own organisation.
    Brand,
    /// The sender's domain.
    Sender,
    /// The host that a link or a reply leads to.
    Target,
    /// A host or address that is displayed.
    Shown,
    /// A person's name.
    Name,
    File,
    Limit,
    /// The cue word that counted most in the wording.
    Word,
}

impl Finding {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            strength: 1.0,
            slots: Vec::new(),
            link: None,
        }
    }

    /// A model's opinion, from 1 for the first kind to -1 for the second.
    pub fn either([against, in_favour]: [Kind; 2], opinion: f32) -> Self {
        Self::new(if opinion > 0.0 { against } else { in_favour }).scaled(opinion.abs().min(1.0))
    }

    pub fn with(mut self, slot: Slot, text: impl ToString) -> Self {
        self.slots.push((slot, text.to_string()));
        self
    }

    pub fn slot(&self, wanted: Slot) -> Option<&str> {
        let (_, text) = self.slots.iter().find(|(slot, _)| *slot == wanted)?;
        Some(text)
    }

    /// Ties the finding to a link, whose host fills `{target}`.
    pub fn about(mut self, link: &Url) -> Self {
        self.link = Some(link.clone());
        self.with(Slot::Target, link.host_str().unwrap_or_default())
    }

    pub fn scaled(mut self, factor: f32) -> Self {
        self.strength *= factor;
        self
    }
}
