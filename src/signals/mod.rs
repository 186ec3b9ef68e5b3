//! A [`Message`](crate::mail::Message) to typed [`Finding`]s, one file per family.

pub mod attachments;
mod authentication;
mod finding;
mod kind;

pub use authentication::*;
pub use finding::*;
pub use kind::*;
