//! What must hold for any input. The fuzzers and the test suite both run this code.

mod attachments;
mod common;
mod feeds;
mod headers;
mod links;
mod message;
mod milter;

use common::*;

pub struct Target {
    pub name: &'static str,
    /// Panics if a property does not hold.
    pub check: fn(&[u8]),
    seeds: fn() -> Vec<Vec<u8>>,
}

impl Target {
    /// The seeds, and every input that once failed.
    pub fn known_inputs(&self) -> Vec<Vec<u8>> {
        [(self.seeds)(), files(&format!("fuzz/cases/{}", self.name))].concat()
    }
}

macro_rules! targets {
    ($($name:ident),*) => {
        pub const TARGETS: &[Target] = &[$(Target {
            name: stringify!($name),
            check: $name::check,
            seeds: $name::seeds,
        }),*];
    };
}

targets!(attachments, feeds, headers, links, message, milter);
