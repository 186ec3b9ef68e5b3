//! Finds a pre-trained model's files in a folder, or fetches them from Hugging Face.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::learn::{progress_bar, web_client};
use crate::settings::Settings;

const HUB: &str = "https://huggingface.co";

/// A folder that holds `files` of the model `name`, which is a folder or a name on the hub.
pub fn model_folder(name: &str, files: &[&str], settings: &Settings) -> anyhow::Result<PathBuf> {
    if Path::new(name).is_dir() {
        return Ok(name.into());
    }
    let is_plain = |part: &str| {
        part.starts_with(char::is_alphanumeric)
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let is_name = name.split('/').count() <= 2 && name.split('/').all(is_plain);
    ensure!(
        is_name,
        "{name} is neither a folder nor a Hugging Face name such as distilbert/distilbert-base-uncased"
    );
    let folder = settings.cache_dir().join("hub").join(name);
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| HUB.into());
    for file in files.iter().filter(|file| !folder.join(file).exists()) {
        let url = format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'));
        download(&url, &folder, file)
            .with_context(|| format!("{name} is not a folder, and {url} cannot be fetched"))?;
    }
    Ok(folder)
}

fn download(url: &str, folder: &Path, name: &str) -> anyhow::Result<()> {
    let client = web_client().build().new_agent();
    let body = client.get(url).call()?.into_body();
    let bar = progress_bar(name, body.content_length().unwrap_or_default() as usize);
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot write to {}: set cache_dir", folder.display()))?;
    let mut partial = tempfile::NamedTempFile::new_in(folder)?;
    std::io::copy(&mut bar.wrap_read(body.into_reader()), &mut partial)?;
    partial.persist(folder.join(name))?;
    Ok(())
}
