//! Facts about past mail, each kept only as a hash and the time at which it is forgotten.

use std::mem::take;
use std::sync::{Arc, Mutex};

use dashmap::DashMap;
use serde::{Deserialize, Serialize};

use super::{Id, Minute, Shelf, Store, locked};

pub struct History {
    store: Arc<dyn Store>,
    facts: DashMap<Id, Minute>,
    most: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    experience: Experience,
    saved: Experience,
    unsaved: Vec<Id>,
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

fn experience_id() -> Id {
    Id::of(&["history"])
}

impl History {
    pub async fn load(store: Arc<dyn Store>, most: usize) -> anyhow::Result<Self> {
        let facts = DashMap::new();
        let insert = |id, record: &[u8]| Ok(_ = facts.insert(id, serde_json::from_slice(record)?));
        store.each(Shelf::History, insert).await?;
        let experience = match store.get(Shelf::Counters, experience_id()).await? {
            Some(record) => serde_json::from_slice(&record)?,
            None => Experience::default(),
        };
        let state = Mutex::new(State {
            experience,
            saved: experience,
            unsaved: Vec::new(),
        });
        Ok(Self {
            store,
            facts,
            most,
            state,
        })
    }

    pub fn experience(&self) -> Experience {
        locked(&self.state).experience
    }

    pub fn knows(&self, fact: Id, now: Minute) -> bool {
        self.facts.get(&fact).is_some_and(|end| now < *end)
    }

    /// Notes one message's facts, each for a number of days. The next [`save`](Self::save) stores them.
    pub fn note(&self, direction: Direction, facts: impl IntoIterator<Item = (Id, u16)>) {
        let (now, mut state) = (Minute::now(), locked(&self.state));
        state.experience.since.get_or_insert(now);
        match direction {
            Direction::Received => state.experience.received += 1,
            Direction::Sent => state.experience.sent += 1,
        }
        for (fact, days) in facts {
            let end = now.plus_days(days);
            // A regular correspondent costs one write a day, not one a message.
            let is_fresh = self
                .facts
                .get(&fact)
                .is_some_and(|known| end <= known.plus_days(1));
            if !is_fresh && state.unsaved.len() < self.most {
                self.facts.insert(fact, end);
                state.unsaved.push(fact);
            }
        }
    }

    /// If the store fails, the facts last until the daemon stops.
    pub async fn save(&self) -> anyhow::Result<()> {
        let (experience, unsaved) = {
            let mut state = locked(&self.state);
            if state.saved == state.experience {
                return Ok(());
            }
            state.saved = state.experience;
            (state.experience, take(&mut state.unsaved))
        };
        let record = |id| serde_json::to_vec(&*self.facts.get(&id)?).ok();
        let changes = unsaved.into_iter().map(|id| (id, record(id))).collect();
        let written = self.store.write(Shelf::History, changes).await;
        if self.facts.len() > self.most {
            self.sweep(Minute::now()).await?;
        }
        written?;
        let counters = vec![(experience_id(), Some(serde_json::to_vec(&experience)?))];
        self.store.write(Shelf::Counters, counters).await
    }

    /// Forgets what has expired and, when there is too much, what is closest to expiring.
    pub async fn sweep(&self, now: Minute) -> anyhow::Result<()> {
        let mut facts: Vec<_> = self
            .facts
            .iter()
            .map(|fact| (*fact.value(), *fact.key()))
            .collect();
        facts.sort_unstable();
        let expired = facts.partition_point(|&(end, _)| end <= now);
        let excess = if facts.len() > self.most {
            facts.len() - self.most / 10 * 9
        } else {
            0
        };
        let forgotten: Vec<Id> = facts[..expired.max(excess)]
            .iter()
            .map(|&(_, id)| id)
            .collect();
        forgotten.iter().for_each(|id| _ = self.facts.remove(id));
        self.store.delete(Shelf::History, &forgotten).await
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
        assert!((90..=100).contains(&history.facts.len()));
        assert_eq!(
            (history.experience().received, history.experience().sent),
            (5, 1)
        );
        assert!(history.knows(partner, now.plus_days(364)));
        assert!(!history.knows(partner, now.plus_days(366)));
        history.sweep(now.plus_days(100)).await.unwrap();
        assert_eq!(History::load(store, 100).await.unwrap().facts.len(), 1);
    }
}
