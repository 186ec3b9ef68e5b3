//! Facts about past mail, each kept only as a hash and the time at which it is forgotten.

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::{Change, Digest, Id, Index, Mark, Minute, Shelf, Store, locked};

pub struct History {
    facts: Arc<Index<Facts>>,
    counters: Arc<Index<Experience>>,
    most: usize,
    state: Mutex<State>,
    saving: tokio::sync::Mutex<()>,
}

struct State {
    /// Of all hosts, as of the last save.
    stored: Experience,
    /// This host's, since then.
    unsaved: Experience,
}

/// How much mail the facts were learnt from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Experience {
    pub since: Option<Minute>,
    pub received: u64,
    pub sent: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Received,
    Sent,
}

/// A fact's mark is the minute at which it is forgotten.
#[derive(Default, Serialize, Deserialize)]
struct Facts;

impl Digest for Facts {
    fn note(&mut self, _: Id, record: Option<&[u8]>) -> anyhow::Result<Option<Mark>> {
        Ok(record.map(serde_json::from_slice).transpose()?)
    }

    fn replaces(deferred: Mark, stored: Mark) -> bool {
        deferred > stored
    }
}

impl Experience {
    fn id() -> Id {
        Id::of(&["history"])
    }

    fn plus(self, later: Self) -> Self {
        Self {
            since: self.since.or(later.since),
            received: self.received + later.received,
            sent: self.sent + later.sent,
        }
    }
}

impl Digest for Experience {
    fn note(&mut self, id: Id, record: Option<&[u8]>) -> anyhow::Result<Option<Mark>> {
        if id == Self::id() {
            *self = record.map_or(Ok(Self::default()), serde_json::from_slice)?;
        }
        Ok(None)
    }
}

impl History {
    pub async fn load(store: Arc<dyn Store>, most: usize) -> anyhow::Result<Self> {
        let counters = Index::<Experience>::load(store.clone(), Shelf::Counters).await?;
        let state = Mutex::new(State {
            stored: *counters.digest(),
            unsaved: Experience::default(),
        });
        Ok(Self {
            facts: Index::load(store, Shelf::History).await?,
            counters,
            most,
            state,
            saving: tokio::sync::Mutex::default(),
        })
    }

    pub fn experience(&self) -> Experience {
        let state = locked(&self.state);
        state.stored.plus(state.unsaved)
    }

    pub fn knows(&self, fact: Id, now: Minute) -> bool {
        self.facts.get(fact).is_some_and(|end| now < Minute(end))
    }

    pub fn unsaved(&self) -> usize {
        self.facts.deferred()
    }

    /// Notes one message's facts, each for a number of days. The next [`save`](Self::save) stores them.
    pub fn note(&self, direction: Direction, facts: impl IntoIterator<Item = (Id, u16)>) {
        let (now, unsaved) = (Minute::now(), &mut locked(&self.state).unsaved);
        unsaved.since.get_or_insert(now);
        match direction {
            Direction::Received => unsaved.received += 1,
            Direction::Sent => unsaved.sent += 1,
        }
        for (fact, days) in facts {
            let (end, known) = (now.plus_days(days), self.facts.get(fact).map(Minute));
            // A regular correspondent costs one write a day, not one a message.
            let is_fresh = known.is_some_and(|known| end <= known.plus_days(1));
            if !is_fresh && self.unsaved() < self.most {
                self.facts.defer(fact, &end);
            }
        }
    }

    /// Stores what was noted, and takes in what other hosts have stored.
    pub async fn save(&self) -> anyhow::Result<()> {
        let _saving = self.saving.lock().await;
        self.facts.exchange().await?;
        if self.facts.count() > self.most {
            self.sweep(Minute::now()).await?;
        }
        let gained = locked(&self.state).unsaved;
        // Two hosts that add at one moment lose a few counts, which only ends the warm-up later.
        let add = move |counters: &Index<Experience>, changes: &mut Vec<Change>| {
            let sum = serde_json::to_vec(&counters.digest().plus(gained))?;
            changes.push((Experience::id(), Some(sum)));
            Ok(())
        };
        match gained.received + gained.sent {
            0 => self.counters.exchange().await?,
            _ => self.counters.update(add).await?,
        }
        let mut state = locked(&self.state);
        state.stored = *self.counters.digest();
        state.unsaved.received -= gained.received;
        state.unsaved.sent -= gained.sent;
        Ok(())
    }

    /// See [`Index::cache`].
    pub async fn cache(&self, is_due: bool) -> anyhow::Result<()> {
        self.facts.cache(is_due).await?;
        self.counters.cache(is_due).await
    }

    /// Forgets what has expired and, when there is too much, what is closest to expiring.
    pub async fn sweep(&self, now: Minute) -> anyhow::Result<()> {
        let most = self.most;
        let sweep = move |facts: &Index<Facts>, changes: &mut Vec<Change>| {
            let excess = match facts.count() {
                count if count > most => count - most / 10 * 9,
                _ => 0,
            };
            let may_go = |id, end| (excess > 0 || Minute(end) <= now).then_some((Minute(end), id));
            let mut facts = facts.select(may_go);
            facts.sort_unstable();
            let expired = facts.partition_point(|&(end, _)| end <= now);
            changes.extend(facts[..expired.max(excess)].iter().map(|it| (it.1, None)));
            Ok(())
        };
        self.facts.update(sweep).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::scratch;

    #[tokio::test]
    async fn a_flood_pushes_out_the_shortest_lived_facts() {
        let (store, now) = (scratch(), Minute::now());
        let history = History::load(store.clone(), 100).await.unwrap();
        let partner = Id::of(&["partner"]);
        history.note(Direction::Sent, [(partner, 365)]);
        for round in 0..5 {
            let flood = (0..60).map(|n| (Id::of(&[&format!("{round} {n}")]), 90));
            history.note(Direction::Received, flood);
            history.save().await.unwrap();
        }

        let history = History::load(store.clone(), 100).await.unwrap();
        assert!((90..=100).contains(&history.facts.count()));
        assert_eq!(
            (history.experience().received, history.experience().sent),
            (5, 1)
        );
        assert!(history.knows(partner, now.plus_days(364)));
        assert!(!history.knows(partner, now.plus_days(366)));
        history.sweep(now.plus_days(100)).await.unwrap();
        assert_eq!(History::load(store, 100).await.unwrap().facts.count(), 1);
    }
}
