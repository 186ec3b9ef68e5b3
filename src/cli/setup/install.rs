//! Fetching wheels with pip, and unpacking their libraries into the cache.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

use super::wheels::{self, Wheel};
use crate::models::Provider;
use crate::settings::Settings;

/// Whoever passes the library on must pass these on too.
const NOTICES: [&str; 2] = ["LICENSE", "ThirdPartyNotices.txt"];

/// The folder appears whole or not at all, and two processes never download at once.
pub fn runtime(provider: Provider, settings: &Settings) -> anyhow::Result<()> {
    if provider.cached_library(settings).exists() {
        return Ok(());
    }
    let (_turn, cache) = (lock_cache(settings)?, settings.cache_dir());
    if provider.cached_library(settings).exists() {
        return Ok(());
    }

    let folder = provider.cache_folder(settings);
    eprintln!("Downloading ONNX Runtime to {}", folder.display());
    let work = tempfile::tempdir_in(&cache)?;
    let (downloads, unpacked) = (work.path().join("wheels"), work.path().join("unpacked"));
    download(wheels::of(provider), work.path(), &downloads)?;
    fs::create_dir(&unpacked)?;
    for wheel in fs::read_dir(downloads)? {
        let wheel = wheel?.path();
        unpack(&wheel, &unpacked).with_context(|| format!("cannot unpack {}", wheel.display()))?;
    }
    fs::rename(unpacked, &folder)
        .with_context(|| format!("cannot replace {}: remove it", folder.display()))
}

pub fn lock_cache(settings: &Settings) -> anyhow::Result<File> {
    let cache = settings.cache_dir();
    let lock = fs::create_dir_all(&cache)
        .and_then(|()| File::create(cache.join("setup.lock")))
        .with_context(|| format!("cannot write to {}: set cache_dir", cache.display()))?;
    lock.lock()?;
    Ok(lock)
}

/// pip knows the site's index, proxy and certificates, shows progress, and checks the checksums.
fn download(wheels: &[Wheel], work: &Path, downloads: &Path) -> anyhow::Result<()> {
    let requirements = work.join("requirements.txt");
    let lines: Vec<String> = wheels.iter().map(Wheel::requirement).collect();
    fs::write(&requirements, lines.join("\n"))?;

    let advice = "install pip (python3-pip), or set runtime.path to an ONNX Runtime library";
    let status = Command::new("python3")
        // Without this, `-m pip` would run a `pip.py` in whatever folder we were started in.
        .current_dir(work)
        .args(["-m", "pip", "download", "--no-deps", "--require-hashes"])
        .args(["--only-binary=:all:", "--no-cache-dir", "--no-input"])
        .arg("--disable-pip-version-check")
        .args(wheels::selectors()?)
        .arg("--requirement")
        .arg(std::path::absolute(requirements)?)
        .arg("--dest")
        .arg(std::path::absolute(downloads)?)
        .stdin(Stdio::null())
        .stdout(std::io::stderr())
        .status()
        .with_context(|| format!("cannot run python3 to download ONNX Runtime: {advice}"))?;
    ensure!(
        status.success(),
        "pip could not download ONNX Runtime (its reason is above): check the network, {advice}"
    );
    Ok(())
}

fn unpack(wheel: &Path, folder: &Path) -> anyhow::Result<()> {
    let mut archive = zip::ZipArchive::new(File::open(wheel)?)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let path = entry.enclosed_name().unwrap_or_default();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with("lib") && name.contains(".so") || NOTICES.contains(&&*name) {
            let mut library = File::create(folder.join(&*name))?;
            std::io::copy(&mut entry, &mut library)?;
            library.sync_all()?;
        }
    }
    Ok(())
}
