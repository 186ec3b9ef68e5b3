//! What the daemon remembers.

mod table;

pub use table::{Table, decode_text, line_of};
