//! Attachments are decoded in child processes, so that a library that overflows its stack, loops
//! or fills the memory costs one file and not the daemon.

mod child;
mod frames;
mod process;

use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Context;

use crate::mail::{Job, Message, Report, RunJob};
use crate::metrics::{Fallback, Stage};
use crate::settings::Limits;
use crate::store::locked;
pub use child::{SUBCOMMAND, serve_parent};
use process::Process;

/// After this many, a message's other files stay unread: each fault costs a new process.
const MAX_FAULTS: usize = 3;

static POOL: OnceLock<Pool> = OnceLock::new();

/// From now on, decodes in children. The running program must answer to [`SUBCOMMAND`] with
/// [`serve_parent`]; one that does not call this decodes in its own process.
pub fn isolate(limits: &Limits) {
    POOL.get_or_init(|| Pool {
        limits: limits.clone(),
        slots: Mutex::default(),
        freed: Condvar::new(),
    });
}

/// What one mail may spend on decoding, with all the messages that are attached to it. Its clock
/// starts when it is first used.
#[derive(Default)]
pub struct Allowance(Option<Left>);

struct Left {
    cpu: Duration,
    deadline: Instant,
    faults: usize,
}

impl Allowance {
    /// [`Message::inspect`], isolated.
    pub fn inspect(&mut self, message: &mut Message) -> anyhow::Result<bool> {
        Stage::Attachments.time(|| self.with(|run| message.inspect_by(run)))
    }

    /// Lends `work` a way to run jobs. Fails only if no process can be started, which is our fault
    /// and not the message's.
    pub fn with<T>(&mut self, work: impl FnOnce(RunJob<'_>) -> T) -> anyhow::Result<T> {
        let Some(pool) = POOL.get() else {
            return Ok(work(&mut |job| Some(job.run())));
        };
        let left = self.0.get_or_insert_with(|| Left {
            cpu: Duration::from_millis(pool.limits.attachment_cpu_ms.get().into()),
            // The other half is for the verdict, lest a stalled decoder let a message pass unchecked.
            deadline: Instant::now() + pool.limits.deadline() / 2,
            faults: MAX_FAULTS,
        });
        let Some(mut turn) = pool.take(left) else {
            return Ok(work(&mut |_| None));
        };
        let mut failure = None;
        let result = work(&mut |job| turn.run(job).map_err(|it| failure = Some(it)).ok()?);
        let started = failure.map_or(Ok(result), Err);
        started.context("no process could be started to read its attachments")
    }
}

impl Left {
    fn is_spent(&self) -> bool {
        self.faults == 0 || self.cpu.is_zero() || Instant::now() >= self.deadline
    }
}

struct Pool {
    limits: Limits,
    slots: Mutex<Slots>,
    freed: Condvar,
}

/// One for each core. A slot gets its process when it is first needed.
struct Slots {
    /// The last was used last, so that few processes do all of a light load.
    idle: Vec<Process>,
    free: usize,
}

impl Default for Slots {
    fn default() -> Self {
        Self {
            idle: Vec::new(),
            free: std::thread::available_parallelism().map_or(1, usize::from),
        }
    }
}

impl Pool {
    /// `None` if nothing is left, or no slot comes free in time.
    fn take<'a>(&'a self, left: &'a mut Left) -> Option<Turn<'a>> {
        if left.is_spent() {
            return None;
        }
        let patience = left.deadline.saturating_duration_since(Instant::now());
        let waited =
            (self.freed).wait_timeout_while(locked(&self.slots), patience, |it| it.free == 0);
        let (mut slots, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if slots.free == 0 {
            tracing::warn!("files were left unread, as every decoder was busy");
            Fallback::DecoderFault.count();
            return None;
        }
        slots.free -= 1;
        Some(Turn {
            pool: self,
            process: slots.idle.pop(),
            left,
        })
    }
}

/// One use of a slot.
struct Turn<'a> {
    pool: &'a Pool,
    process: Option<Process>,
    left: &'a mut Left,
}

impl Turn<'_> {
    fn run(&mut self, job: Job) -> std::io::Result<Option<Report>> {
        if self.left.is_spent() {
            return Ok(None);
        }
        // That a process ended while it was idle says nothing about this message.
        self.process.take_if(Process::has_ended);
        let mut process = match self.process.take() {
            Some(process) => process,
            None => Process::start(self.pool.limits.attachment_memory_mb.get())?,
        };
        match process.ask(job, self.left.cpu, self.left.deadline) {
            Ok(answer) => {
                self.left.cpu = answer.cpu_left;
                self.process = (!answer.has_grown).then_some(process);
                Ok(Some(answer.report))
            }
            Err(error) => {
                let fault = process.fault(&error);
                tracing::warn!(%fault, "a file was left unread, and its decoder is replaced");
                if fault == process::Fault::Cpu {
                    self.left.cpu = Duration::ZERO;
                }
                Fallback::DecoderFault.count();
                self.left.faults -= 1;
                Ok(None)
            }
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut slots = locked(&self.pool.slots);
        slots.idle.extend(self.process.take());
        slots.free += 1;
        self.pool.freed.notify_one();
    }
}
