//! Which delivered mail a new ruling or blacklist entry may concern. Downloading every inbox again
//! for each would soon exceed what providers allow.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::filter::desk::Event;
use crate::store::Id;

/// A message's campaign, and all under which the blacklist could list it. They are short, since a
/// false match only costs a download.
pub struct Clues(Box<[u32]>);

impl Clues {
    pub fn of(ids: impl IntoIterator<Item = Id>) -> Self {
        Self(ids.into_iter().map(short).collect())
    }
}

pub enum Wanted {
    Anything,
    Any(FxHashSet<u32>),
}

impl Wanted {
    /// `None` stands for events that were missed.
    pub fn after(event: Option<Event>) -> Self {
        match event {
            Some(Event::CampaignConfirmed(campaign)) => Self::campaign(campaign),
            Some(Event::Blacklisted(entries)) => {
                Self::Any(entries.iter().copied().map(short).collect())
            }
            None => Self::Anything,
        }
    }

    pub fn campaign(campaign: Id) -> Self {
        Self::Any(FxHashSet::from_iter([short(campaign)]))
    }

    pub fn matches(&self, clues: &Clues) -> bool {
        match self {
            Self::Anything => true,
            Self::Any(wanted) => clues.0.iter().any(|clue| wanted.contains(clue)),
        }
    }
}

fn short(id: Id) -> u32 {
    FxBuildHasher.hash_one(id) as u32
}
