//! Blocking work, kept off the async threads: a bounded number at once, and panics contained.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use crate::metrics::{Fallback, Queue, Stage};
use crate::store::locked;

/// Why a message is `unchecked`, as words that follow "This message was not checked:".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Fault {
    #[error("the filter ran out of time")]
    Deadline,
    #[error("the filter had no memory free for it")]
    NoRoom,
    #[error("the filter met an internal error")]
    Panic,
}

impl Fault {
    pub fn fallback(self) -> Fallback {
        match self {
            Self::Deadline => Fallback::Deadline,
            Self::NoRoom => Fallback::NoMemory,
            Self::Panic => Fallback::Panic,
        }
    }
}

pub(super) struct Workers {
    free: Arc<Semaphore>,
    last_start: Mutex<Instant>,
}

impl Workers {
    pub fn new(count: usize) -> Self {
        Self {
            free: Arc::new(Semaphore::new(count)),
            last_start: Instant::now().into(),
        }
    }

    /// However long the queue, workers that get through it keep starting work.
    pub fn are_stuck(&self, patience: Duration) -> bool {
        self.free.available_permits() == 0 && locked(&self.last_start).elapsed() > patience
    }

    /// Work that is still running at the deadline keeps its worker until it ends.
    pub async fn run<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Fault> {
        let finished = async {
            let waiting = (Queue::Workers.join(), Stage::Queue.start());
            let worker = self.free.clone().acquire_owned().await;
            *locked(&self.last_start) = Instant::now();
            drop(waiting);
            // Tokio runs the closure under `catch_unwind`.
            tokio::task::spawn_blocking(move || {
                let _worker = worker;
                work()
            })
            .await
        };
        match timeout_at(deadline, finished).await {
            Ok(result) => result.map_err(|_| Fault::Panic),
            Err(_) => Err(Fault::Deadline),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(milliseconds: u64) -> Instant {
        Instant::now() + Duration::from_millis(milliseconds)
    }

    #[tokio::test]
    async fn a_panic_costs_one_message() {
        let workers = Workers::new(1);
        let panicked = workers.run::<()>(after(60_000), || panic!("a bug")).await;
        assert_eq!(panicked, Err(Fault::Panic));
        assert_eq!(workers.run(after(60_000), || 7).await, Ok(7));
    }

    #[tokio::test]
    async fn overdue_work_is_answered_for_but_keeps_its_worker() {
        let workers = Workers::new(1);
        let (release, held) = std::sync::mpsc::channel::<()>();
        let overdue = workers.run(after(20), move || held.recv()).await;
        assert_eq!(overdue, Err(Fault::Deadline));
        assert_eq!(workers.run(after(50), || 7).await, Err(Fault::Deadline));
        drop(release);
        assert_eq!(workers.run(after(60_000), || 7).await, Ok(7));
    }
}
