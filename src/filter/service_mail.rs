//! A message as an entrance hands it over: its bytes, its envelope, and the id that we give it.

use std::fmt;
use std::net::IpAddr;

use serde::Serialize;
use tokio::sync::OwnedSemaphorePermit;

use crate::mail::{Address, MAX_MESSAGE_BYTES};

/// What the mail server knows about a message. The default is "nothing".
#[derive(Clone, Debug, Default)]
pub struct Envelope {
    pub client: Option<IpAddr>,
    pub helo: Option<String>,
    /// `None` for a bounce.
    pub sender: Option<Address>,
    pub recipients: Vec<Address>,
    pub queue_id: Option<String>,
    /// The name that the client logged in with (SASL).
    pub user: Option<String>,
    /// Handed to the `sendmail` command on the mail server itself.
    pub is_local_submission: bool,
}

/// Names one check in headers, logs and rejections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CheckId(u64);

impl CheckId {
    pub fn random() -> Self {
        Self(rand::random())
    }
}

impl fmt::Display for CheckId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Serialize for CheckId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A message's bytes. Fill it with [`Service::receive`](super::Service::receive), which bounds
/// the memory of all messages together, or make it from bytes that are already in memory.
#[derive(Debug, Default)]
pub struct RawMessage {
    pub(super) bytes: Vec<u8>,
    pub(super) loss: Option<Loss>,
    pub(super) large_slot: Option<OwnedSemaphorePermit>,
}

/// Why the end of a message was not kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Loss {
    TooLarge,
    NoRoom,
}

impl RawMessage {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether [`bytes`](Self::bytes) is the whole message. If not, it is no copy to rely on.
    pub fn is_whole(&self) -> bool {
        self.loss.is_none()
    }

    pub(super) fn append(&mut self, chunk: &[u8]) {
        let kept = chunk.len().min(MAX_MESSAGE_BYTES - self.bytes.len());
        self.bytes.extend_from_slice(&chunk[..kept]);
        if kept < chunk.len() {
            self.loss = Some(Loss::TooLarge);
        }
    }
}

impl From<&[u8]> for RawMessage {
    fn from(bytes: &[u8]) -> Self {
        let mut raw = Self::default();
        raw.append(bytes);
        raw
    }
}
