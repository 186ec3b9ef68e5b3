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

/// [`Message::inspect`], isolated.
pub fn inspect(message: &mut Message) -> anyhow::Result<bool> {
    Stage::Attachments.time(|| with(|run| message.inspect_by(run)))
}

/// Lends `work` a way to run one message's jobs. Fails only if no process can be started, which
/// is our fault and not the message's.
pub fn with<T>(work: impl FnOnce(RunJob<'_>) -> T) -> anyhow::Result<T> {
    let Some(pool) = POOL.get() else {
        return Ok(work(&mut |job| Some(job.run())));
    };
    let mut turn = Turn {
        pool,
        process: pool.take(),
        cpu_left: Duration::from_millis(pool.limits.attachment_cpu_ms.get().into()),
        // The other half is for the verdict, lest a stalled decoder let a message pass unchecked.
        deadline: Instant::now() + pool.limits.deadline() / 2,
        faults: 0,
    };
    let mut failure = None;
    let result = work(&mut |job| turn.run(job).map_err(|it| failure = Some(it)).ok()?);
    let started = failure.map_or(Ok(result), Err);
    started.context("no process could be started to read its attachments")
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
    fn take(&self) -> Option<Process> {
        let slots = self
            .freed
            .wait_while(locked(&self.slots), |slots| slots.free == 0);
        let mut slots = slots.unwrap_or_else(PoisonError::into_inner);
        slots.free -= 1;
        slots.idle.pop()
    }
}

/// One message's use of a slot.
struct Turn {
    pool: &'static Pool,
    process: Option<Process>,
    cpu_left: Duration,
    deadline: Instant,
    faults: usize,
}

impl Turn {
    fn run(&mut self, job: Job) -> std::io::Result<Option<Report>> {
        if self.faults == MAX_FAULTS || self.cpu_left.is_zero() || Instant::now() >= self.deadline {
            return Ok(None);
        }
        // That a process ended while it was idle says nothing about this message.
        self.process.take_if(Process::has_ended);
        let mut process = match self.process.take() {
            Some(process) => process,
            None => Process::start(self.pool.limits.attachment_memory_mb.get())?,
        };
        match process.ask(job, self.cpu_left, self.deadline) {
            Ok(answer) => {
                self.cpu_left = answer.cpu_left;
                self.process = (!answer.has_grown).then_some(process);
                Ok(Some(answer.report))
            }
            Err(error) => {
                let fault = process.fault(&error);
                tracing::warn!(%fault, "a file was left unread, and its decoder is replaced");
                if fault == process::Fault::Cpu {
                    self.cpu_left = Duration::ZERO;
                }
                Fallback::DecoderFault.count();
                self.faults += 1;
                Ok(None)
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut slots = locked(&self.pool.slots);
        slots.idle.extend(self.process.take());
        slots.free += 1;
        self.pool.freed.notify_one();
    }
}
