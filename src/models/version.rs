//! What is known about one version of the models. These types are stored.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The built-in models, or those of `models.dir`, with nothing learnt.
pub const BASE_VERSION: u32 = 0;

#[derive(Clone, Debug, Serialize)]
pub struct Version {
    pub id: u32,
    pub state: VersionState,
    /// `None` for the base, as is `trial`.
    pub created: Option<Timestamp>,
    pub files: Vec<String>,
    pub trial: Option<Trial>,
    /// Each time that it became active.
    pub history: Vec<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum VersionState {
    Active,
    Ready,
    /// It failed its trial. A person can still promote it.
    Refused,
    /// It was learnt on top of another base, and cannot be used.
    Outdated,
    Damaged,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub time: Timestamp,
    /// The version that became active.
    pub to: u32,
    pub reason: Reason,
    pub by: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    #[strum(to_string = "promoted")]
    Promoted,
    #[strum(to_string = "restored by a rollback")]
    RolledBack,
    /// The version before it had learnt from a label that no longer stands.
    #[strum(to_string = "restored after a label was withdrawn")]
    LabelWithdrawn,
}

/// How a candidate fared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// How many it learnt from.
    pub labels: usize,
    /// The version that it had to beat.
    pub rival: u32,
    /// The rival and the candidate, on labels that neither had learnt from.
    pub held_out: Comparison,
    /// The probability of so large a gain on them by chance.
    pub chance: f64,
    /// The base and the candidate, on the guard set's messages and on its links.
    pub guard: Comparison,
    pub guard_links: Comparison,
    /// `None` if it passed.
    pub objection: Option<Objection>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comparison {
    pub phishing: usize,
    pub genuine: usize,
    pub before: Mistakes,
    pub after: Mistakes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mistakes {
    pub missed: usize,
    pub false_alarms: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Objection {
    #[strum(to_string = "it does worse on the guard set")]
    FailsGuard,
    #[strum(to_string = "it does no better on held-out labels")]
    NoBetter,
    #[strum(to_string = "its gain on held-out labels could be chance")]
    CouldBeChance,
}

impl std::fmt::Display for Comparison {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { before, after, .. } = self;
        write!(
            f,
            "missed {} -> {} of {}, false alarms {} -> {} of {}",
            before.missed,
            after.missed,
            self.phishing,
            before.false_alarms,
            after.false_alarms,
            self.genuine
        )
    }
}
