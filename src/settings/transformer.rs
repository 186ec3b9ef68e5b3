//! Where the transformer runs, what it reads, and how its work is queued.

use std::num::NonZero;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TransformerSettings {
    /// Unset: doubtful mail on a CPU, all mail on a GPU.
    pub reads: Option<Reads>,
    pub device: Device,
    /// The most messages in one batch. Unset: the best for the device.
    pub batch_size: Option<NonZero<u16>>,
    /// How long a batch may wait to fill while another is running.
    pub wait_ms: u16,
    /// The most messages that may wait for a batch.
    pub queue: usize,
}

impl Default for TransformerSettings {
    fn default() -> Self {
        Self {
            reads: None,
            device: Device::Auto,
            batch_size: None,
            wait_ms: 2,
            queue: 256,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reads {
    /// Only mail whose verdict the transformer could change.
    Doubtful,
    All,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    Auto,
    Cpu,
    Cuda,
}
