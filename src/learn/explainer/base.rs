//! Fetches the very release of Flan-T5-small that the shipped adapter was trained on.

use std::path::PathBuf;

use anyhow::ensure;

use crate::learn::transformer::fetch_pinned;
use crate::models::t5::{BASE_NAME, BASE_WEIGHTS, base_folder};
use crate::settings::Settings;

pub const TOKENIZER: &str = "tokenizer.json";
const REVISION: &str = "0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab";
const SHA256: [(&str, &str); 2] = [
    (
        BASE_WEIGHTS,
        "495fa51e204676f1a857a9fc13c4c89f3f5ba9f480b898cebca02add25e6d749",
    ),
    (
        TOKENIZER,
        "fe2ebbbbde2985be723e0ce18217853e4020c5e9d35bd07be2c27ab9d3ead57a",
    ),
];

/// A folder that holds `files`. Nothing is written into one that the user named.
pub fn fetch_base(files: &[&str], settings: &Settings) -> anyhow::Result<PathBuf> {
    let folder = base_folder(settings);
    for (file, sha256) in SHA256 {
        if files.contains(&file) && !folder.join(file).exists() {
            ensure!(
                settings.explainer.base.is_none(),
                "{} has no {file}: correct explainer.base, or unset it and run `phishweir setup`",
                folder.display()
            );
            eprintln!("Downloading {file} of {BASE_NAME} to {}", folder.display());
            fetch_pinned(BASE_NAME, REVISION, file, sha256, &folder)?;
        }
    }
    Ok(folder)
}
