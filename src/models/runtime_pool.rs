//! Sessions of one model, shared between threads: a session runs one batch at a time.

use std::borrow::Cow;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use ort::session::Session;

use super::{Provider, Runtime};

/// At most one session per core, each opened when all those before it are first found busy.
pub struct SessionPool {
    runtime: Runtime,
    onnx: Cow<'static, [u8]>,
    format: u32,
    provider: Provider,
    slots: Vec<Mutex<Option<Session>>>,
    next_queue: AtomicUsize,
}

impl SessionPool {
    /// Opens the first session at once, so that a bad model is refused here.
    pub fn new(
        runtime: &Runtime,
        onnx: Cow<'static, [u8]>,
        format: u32,
        provider: Provider,
    ) -> anyhow::Result<Self> {
        let mut slots = vec![Mutex::new(Some(runtime.session(&onnx, format, provider)?))];
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        slots.resize_with(cores, Mutex::default);
        Ok(Self {
            runtime: runtime.clone(),
            onnx,
            format,
            provider,
            slots,
            next_queue: AtomicUsize::new(0),
        })
    }

    pub fn with<T>(
        &self,
        run: impl FnOnce(&mut Session) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let idle = self.slots.iter().find_map(|slot| slot.try_lock().ok());
        let mut slot = idle.unwrap_or_else(|| {
            let queue = self.next_queue.fetch_add(1, Ordering::Relaxed) % self.slots.len();
            let slot = self.slots[queue].lock();
            slot.unwrap_or_else(PoisonError::into_inner)
        });
        match &mut *slot {
            Some(session) => run(session),
            None => {
                let session = self.runtime.session(&self.onnx, self.format, self.provider);
                run(slot.insert(session?))
            }
        }
    }
}
