//! The ways in: the milter, IMAP, HTTP and the admin socket. The ways out: mail and the webhook.

pub mod admin;
pub mod http;
pub mod imap;
mod listener;
pub mod milter;
pub mod outgoing;

pub use listener::Listener;
