//! Versions of the models in a sandbox.

use phishweir::models::{Trial, Versions};
use phishweir::settings::Settings;
use serde_json::Value;

use super::program::Sandbox;

/// Under this fusion, all mail is flagged.
pub const ALARMIST: &str = "version = 1\nbias = 50.0\n[weights]\n";

pub fn settings(sandbox: &Sandbox) -> Settings {
    Settings {
        state_dir: sandbox.dir().join("state"),
        ..Settings::default()
    }
}

/// Stores a version that has nothing but this fusion.
pub fn add_version(sandbox: &Sandbox, fusion: &str) -> u32 {
    let versions = Versions::of(&settings(sandbox));
    let (files, base) = (
        [("fusion.toml", fusion.into())],
        versions.base_name().unwrap(),
    );
    versions.add(&files, &base, Trial::default()).unwrap()
}

pub fn versions(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.run(&["model", "list", "--json"]).json_lines()
}

pub fn active(sandbox: &Sandbox) -> u64 {
    let mut versions = versions(sandbox);
    versions.retain(|version| version["state"] == "active");
    assert_eq!(versions.len(), 1, "{versions:?}");
    versions[0]["id"].as_u64().unwrap()
}
