//! The ways in: the milter and HTTP.

pub mod http;
mod listener;
pub mod milter;

pub use listener::Listener;
