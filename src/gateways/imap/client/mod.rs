//! Talking to an IMAP server. Nothing here knows about phishing.

mod commands;
mod connection;
mod folders;
mod login;
pub mod oauth;
pub mod secret;
mod tls;

pub use commands::*;
pub use connection::{Connection, Refused, refusal};
pub use login::{LoginRefused, connect};
