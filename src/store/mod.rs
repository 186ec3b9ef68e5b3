//! What the daemon remembers, and where it is kept.

mod embedded;
mod entry;
mod history;
mod id;
mod listing;
mod records;
mod state_dir;
mod table;

use std::sync::{Mutex, MutexGuard, PoisonError};

#[cfg(test)]
use embedded::scratch;
pub use entry::*;
pub use history::*;
pub use id::Id;
pub use listing::*;
pub use records::*;
pub use state_dir::*;
pub use table::{Table, decode_text, line_of};

/// A panic costs one message, and must not lock every later one out.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
