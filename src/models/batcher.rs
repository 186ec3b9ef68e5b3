//! Groups the work of many threads into batches.
//!
//! There is no thread of its own. A caller that finds a free lane runs a batch itself, taking
//! waiting items along, and then hands the lane to the caller that has waited longest.

use std::collections::VecDeque;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct BatchLimits {
    /// Batches that may run at once.
    pub lanes: usize,
    pub size: usize,
    /// How long a batch may wait to fill. It waits only while another one runs.
    pub wait: Duration,
    pub queue: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BatchError {
    #[error("too many messages are waiting")]
    Overloaded,
    #[error("{0}")]
    Failed(String),
}

pub struct Batcher<I, O> {
    limits: BatchLimits,
    state: Mutex<State<I, O>>,
    changed: Condvar,
}

struct State<I, O> {
    waiting: VecDeque<Waiter<I, O>>,
    /// Lanes in use, those that are filling included.
    busy: usize,
    filling: usize,
}

struct Waiter<I, O> {
    item: I,
    length: usize,
    reply: SyncSender<Reply<I, O>>,
}

enum Reply<I, O> {
    Done(Result<O, BatchError>),
    /// The lane is now the waiter's, and here is its item back.
    Lead(I),
}

/// Passes the lane on, even after a panic.
struct Lane<'a, I, O>(&'a Batcher<I, O>);

impl<I, O> Drop for Lane<'_, I, O> {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        let next = if state.filling == 0 {
            state.waiting.pop_front()
        } else {
            None
        };
        if next.is_none_or(|next| next.reply.send(Reply::Lead(next.item)).is_err()) {
            state.busy -= 1;
            self.0.changed.notify_all();
        }
    }
}

impl<I, O> Batcher<I, O> {
    pub fn new(limits: BatchLimits) -> Self {
        let state = State {
            waiting: VecDeque::new(),
            busy: 0,
            filling: 0,
        };
        Self {
            limits,
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    pub fn limits(&self) -> BatchLimits {
        self.limits
    }

    /// Blocks until `item` has been through `work`, which gives one output for each item, in
    /// order. All callers must pass the same `work`. Items of like `length` are batched together.
    pub fn run(
        &self,
        item: I,
        length: usize,
        work: impl FnOnce(&[I]) -> anyhow::Result<Vec<O>>,
    ) -> Result<O, BatchError> {
        let mut state = self.lock();
        if state.busy < self.limits.lanes && state.filling == 0 {
            state.busy += 1;
            return self.lead(state, item, length, work);
        }
        let about_to_leave = state.filling * (self.limits.size - 1);
        if state.waiting.len() >= self.limits.queue.saturating_add(about_to_leave) {
            return Err(BatchError::Overloaded);
        }
        let (reply, replies) = sync_channel(1);
        state.waiting.push_back(Waiter {
            item,
            length,
            reply,
        });
        if state.filling > 0 && state.waiting.len() + 1 >= self.limits.size {
            self.changed.notify_all();
        }
        drop(state);
        match replies.recv() {
            Ok(Reply::Done(result)) => result,
            Ok(Reply::Lead(item)) => self.lead(self.lock(), item, length, work),
            Err(_) => Err(BatchError::Failed("the batch was abandoned".into())),
        }
    }

    fn lead(
        &self,
        state: MutexGuard<State<I, O>>,
        item: I,
        length: usize,
        work: impl FnOnce(&[I]) -> anyhow::Result<Vec<O>>,
    ) -> Result<O, BatchError> {
        let mates = self.fill(state, length);
        let lane = Lane(self);
        let (mut items, replies): (Vec<_>, Vec<_>) = mates
            .into_iter()
            .map(|mate| (mate.item, mate.reply))
            .unzip();
        items.push(item);
        let outputs = work(&items).map_err(|error| BatchError::Failed(format!("{error:#}")));
        drop(lane);
        let mut outputs = outputs.map(Vec::into_iter);
        let mut next = || match &mut outputs {
            Ok(outputs) => outputs
                .next()
                .ok_or_else(|| BatchError::Failed("an output is missing".into())),
            Err(error) => Err(error.clone()),
        };
        for reply in replies {
            // A waiter never leaves, so it is there to be told.
            let _ = reply.send(Reply::Done(next()));
        }
        next()
    }

    /// Takes the waiters nearest in length.
    fn fill(&self, mut state: MutexGuard<State<I, O>>, length: usize) -> Vec<Waiter<I, O>> {
        let room = self.limits.size - 1;
        state.filling += 1;
        let worth_waiting =
            |state: &mut State<I, O>| state.waiting.len() < room && state.busy > state.filling;
        let waited = self
            .changed
            .wait_timeout_while(state, self.limits.wait, worth_waiting);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.filling -= 1;
        let nearest = std::iter::from_fn(|| {
            let distance = |&index: &usize| state.waiting[index].length.abs_diff(length);
            let index = (0..state.waiting.len()).min_by_key(distance)?;
            state.waiting.remove(index)
        });
        nearest.take(room).collect()
    }

    fn lock(&self) -> MutexGuard<'_, State<I, O>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;
    use std::thread;

    use super::*;

    const FOR_EVER: Duration = Duration::from_secs(3600);

    fn batcher(
        lanes: usize,
        size: usize,
        wait: Duration,
        queue: usize,
    ) -> Batcher<usize, Vec<usize>> {
        Batcher::new(BatchLimits {
            lanes,
            size,
            wait,
            queue,
        })
    }

    /// The batch that `item` ran in. Item 13 panics.
    fn batch_of(
        batcher: &Batcher<usize, Vec<usize>>,
        item: usize,
    ) -> Result<Vec<usize>, BatchError> {
        batcher.run(item, item, |items| {
            assert!(!items.contains(&13));
            let mut sorted = items.to_vec();
            sorted.sort_unstable();
            Ok(vec![sorted; items.len()])
        })
    }

    fn until(
        batcher: &Batcher<usize, Vec<usize>>,
        is_so: impl Fn(&State<usize, Vec<usize>>) -> bool,
    ) {
        while !is_so(&batcher.lock()) {
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// Queues `items` in order behind a batch that runs until `meanwhile` returns. `None`: a panic.
    fn behind_a_batch(
        batcher: &Batcher<usize, Vec<usize>>,
        items: &[usize],
        meanwhile: impl FnOnce(),
    ) -> Vec<Option<Result<Vec<usize>, BatchError>>> {
        let (release, released) = channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                batcher.run(0, 0, |_| Ok(vec![released.iter().map(|()| 0).collect()]))
            });
            until(batcher, |state| state.busy == 1);
            let mut callers = Vec::new();
            for &item in items {
                callers.push(scope.spawn(move || batch_of(batcher, item)));
                until(batcher, |state| {
                    state.waiting.len() + state.filling == callers.len()
                });
            }
            meanwhile();
            drop(release);
            callers
                .into_iter()
                .map(|caller| caller.join().ok())
                .collect()
        })
    }

    #[test]
    fn an_idle_batcher_neither_waits_nor_hands_over() {
        let caller = thread::current().id();
        let answer = batcher(2, 8, FOR_EVER, 0).run(1, 1, |items| {
            assert_eq!(thread::current().id(), caller);
            Ok(vec![items.to_vec()])
        });
        assert_eq!(answer, Ok(vec![1]));
    }

    #[test]
    fn waiting_items_are_grouped_by_length_and_the_excess_is_refused() {
        let batcher = batcher(1, 2, FOR_EVER, 4);
        let refused = || assert_eq!(batch_of(&batcher, 5), Err(BatchError::Overloaded));
        let batches = behind_a_batch(&batcher, &[10, 90, 91, 11], refused);
        assert_eq!(
            batches,
            [[10, 11], [90, 91], [90, 91], [10, 11]].map(|batch| Some(Ok(batch.to_vec())))
        );
    }

    #[test]
    fn a_batch_leaves_when_full_or_late_or_alone() {
        let patient = batcher(2, 3, FOR_EVER, 0);
        behind_a_batch(&patient, &[1, 2], || {
            assert_eq!(batch_of(&patient, 3), Ok(vec![1, 2, 3]))
        });
        let hasty = batcher(2, 3, Duration::from_millis(1), 0);
        behind_a_batch(&hasty, &[], || assert_eq!(batch_of(&hasty, 3), Ok(vec![3])));
        assert_eq!(behind_a_batch(&patient, &[1], || ()), [Some(Ok(vec![1]))]);
    }

    #[test]
    fn a_panic_fails_its_own_batch_only() {
        let abandoned = Err(BatchError::Failed("the batch was abandoned".into()));
        let batches = behind_a_batch(&batcher(1, 2, FOR_EVER, 8), &[13, 14, 50], || ());
        assert_eq!(batches, [None, Some(abandoned), Some(Ok(vec![50]))]);
    }

    #[test]
    fn every_caller_gets_its_own_answer() {
        for (lanes, size) in [(1, 1), (1, 4), (2, 5), (3, 2)] {
            let batcher = &Batcher::new(BatchLimits {
                lanes,
                size,
                wait: Duration::from_millis(1),
                queue: 12,
            });
            let double = |items: &[usize]| {
                assert!(items.len() <= size);
                thread::yield_now();
                Ok(items.iter().map(|item| item * 2).collect())
            };
            thread::scope(|scope| {
                for caller in 0..12 {
                    let items = caller * 100..caller * 100 + 50;
                    scope.spawn(move || {
                        items.for_each(|item| {
                            assert_eq!(batcher.run(item, item % 7, double), Ok(item * 2))
                        })
                    });
                }
            });
            assert_eq!(batcher.lock().busy, 0);
        }
    }
}
