//! Bytes to [`Message`]: what the recipient would see. No I/O.

mod address;
mod link;
mod message;

pub use address::*;
pub use link::*;
pub use message::*;
