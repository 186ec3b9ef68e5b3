//! The ways in: the milter, HTTP and the admin socket.

pub mod admin;
pub mod http;
mod listener;
pub mod milter;

pub use listener::Listener;
