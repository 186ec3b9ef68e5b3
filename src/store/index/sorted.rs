//! Ids and their marks, sixteen bytes each and in order, which can be searched where they lie.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Mark;
use crate::store::Id;

pub type Slot = [u8; 16];

/// Each guess is off by about the square root of the last one's error.
const GUESSES: usize = 3;
const NEAR: usize = 16;

pub fn slot(id: Id, mark: Mark) -> Slot {
    let mut slot = [0; 16];
    slot[..12].copy_from_slice(&id.0);
    slot[12..].copy_from_slice(&mark.to_be_bytes());
    slot
}

fn parts(slot: &Slot) -> (Id, Mark) {
    let mark = Mark::from_be_bytes(std::array::from_fn(|at| slot[12 + at]));
    (Id(std::array::from_fn(|at| slot[at])), mark)
}

pub struct Sorted {
    bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
    /// Where the first slot lies.
    start: usize,
}

impl Sorted {
    pub fn new(bytes: impl AsRef<[u8]> + Send + Sync + 'static, start: usize) -> Self {
        let bytes = Box::new(bytes);
        Self { bytes, start }
    }

    fn slots(&self) -> &[Slot] {
        (*self.bytes).as_ref()[self.start..].as_chunks().0
    }

    pub fn len(&self) -> usize {
        self.slots().len()
    }

    pub fn get(&self, id: Id) -> Option<Mark> {
        let slots = self.slots();
        let near = &slots[around(slots, id)?];
        let at = near.binary_search_by_key(&id, |it| parts(it).0).ok()?;
        Some(parts(&near[at]).1)
    }

    /// In order, and as `changes` leave them.
    pub fn merged(&self, changes: &BTreeMap<Id, Option<Mark>>) -> impl Iterator<Item = (Id, Mark)> {
        let mut old = self.slots().iter().map(parts).peekable();
        let mut changes = changes.iter().peekable();
        std::iter::from_fn(move || {
            while let Some((&id, &mark)) =
                changes.next_if(|(id, _)| old.peek().is_none_or(|next| **id <= next.0))
            {
                old.next_if(|next| next.0 == id);
                if let Some(mark) = mark {
                    return Some((id, mark));
                }
            }
            old.next()
        })
    }
}

/// The slots among which `id` must be. Ids are hashes, so one's value says about where it lies,
/// and a search touches three or four places in memory where halving would touch twenty.
fn around(slots: &[Slot], id: Id) -> Option<Range<usize>> {
    let last = slots.len().checked_sub(1)?;
    let place = |id: Id| {
        let start = u32::from_be_bytes(std::array::from_fn(|at| id.0[at]));
        ((u64::from(start) * slots.len() as u64) >> 32) as usize
    };
    let (id_at, wanted) = (|at: usize| parts(&slots[at]).0, place(id));
    let guess = |at: usize, _| (at + wanted).saturating_sub(place(id_at(at))).min(last);
    let at = (0..GUESSES).fold(wanted, guess);
    let (low, high) = (at.saturating_sub(NEAR), last.min(at + NEAR));
    let start = if id_at(low) <= id { low } else { 0 };
    let end = if id <= id_at(high) { high } else { last };
    Some(start..end + 1)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn it_agrees_with_a_map_however_the_ids_are_spread() {
        let mut random = StdRng::seed_from_u64(3);
        for (count, first_byte) in [(0, 255), (1, 255), (40, 255), (5000, 255), (5000, 1)] {
            let mut id = || {
                let mut id = Id(random.random());
                id.0[0] &= first_byte;
                id
            };
            let mut map = BTreeMap::from_iter((0..count).map(|mark| (id(), mark)));
            let bytes = map.iter().flat_map(|(&id, &mark)| slot(id, mark));
            let sorted = Sorted::new(Vec::from_iter(bytes), 0);
            assert!(map.iter().all(|(&id, &mark)| sorted.get(id) == Some(mark)));
            assert!((0..1000).all(|_| sorted.get(id()).is_none()));

            let old = map.keys().copied().step_by(3);
            let changed = Vec::from_iter(old.chain((0..50).map(|_| id())));
            let marks = [None, Some(7)].into_iter().cycle();
            let changes = BTreeMap::from_iter(changed.into_iter().zip(marks));
            for (&id, &mark) in &changes {
                map.remove(&id);
                map.extend(mark.map(|mark| (id, mark)));
            }
            assert!(sorted.merged(&changes).eq(map));
        }
    }
}
