//! The other hosts that use the same versions of the models.

use std::path::Path;

/// `folder` is this host's copy of the versions. The methods block.
pub trait Peers: Send + Sync {
    /// Whether there may be something new since the last [`fetch`](Self::fetch).
    fn have_changed(&self) -> anyhow::Result<bool>;

    /// Makes the folder hold just what the hosts share.
    fn fetch(&self, folder: &Path) -> anyhow::Result<()>;

    /// No other host publishes until the result is dropped.
    fn wait_for_turn(&self) -> anyhow::Result<Box<dyn Send>>;

    /// Makes the hosts share just what the folder holds.
    fn publish(&self, folder: &Path) -> anyhow::Result<()>;
}
