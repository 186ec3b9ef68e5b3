//! What the daemon remembers, and where it is kept.

mod accounts;
mod embedded;
mod entry;
mod files;
mod history;
mod id;
mod journal;
mod listing;
mod mailboxes;
mod records;
mod state_dir;
mod table;
mod vault;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use accounts::{Account, Accounts, Role};
#[cfg(test)]
use embedded::scratch;
pub use entry::*;
pub use files::{Durability, blocking, load_value, save_value};
pub use history::*;
pub use id::Id;
pub use journal::{Day, Journal, Line, Position};
pub use listing::*;
pub use mailboxes::*;
pub use records::*;
pub use state_dir::*;
pub use table::{Table, decode_text, line_of};
pub use vault::Vault;

/// A panic costs one message, and must not lock every later one out.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
