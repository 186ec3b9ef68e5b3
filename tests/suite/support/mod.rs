//! Running the real program, and the servers around it.

pub mod browser;
pub mod daemon;
pub mod desk;
pub mod dns;
pub mod http;
pub mod imap;
pub mod imap_proxy;
pub mod mail;
pub mod memory;
pub mod milter;
pub mod models;
pub mod postfix;
pub mod postgres;
pub mod program;
pub mod rig;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long a test waits for something that should happen, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A path from the root of the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The bytes of a file under `tests/fixtures/`.
pub fn fixture(path: &str) -> Vec<u8> {
    let path = repository("tests/fixtures").join(path);
    std::fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// A message that the filter calls `phishing`.
pub fn phishing() -> Vec<u8> {
    fixture("delivery/phishing.eml")
}

/// A message that the filter calls `clean`.
pub fn genuine() -> Vec<u8> {
    fixture("delivery/genuine.eml")
}

/// Asks until there is an answer.
#[track_caller]
pub fn wait_for<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
