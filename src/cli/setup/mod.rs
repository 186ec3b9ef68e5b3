//! `phishweir setup`: downloads what is not built into the program.

mod install;
mod wheels;

use std::io::IsTerminal;

use crate::models::{Provider, Runtime, RuntimeError};
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// Install the build for NVIDIA GPUs, with its CUDA libraries (a download of about 1 GB)
    #[arg(long)]
    gpu: bool,
}

pub fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    if settings.runtime.path.is_some() {
        eprintln!("runtime.path is set, so ONNX Runtime is not downloaded.");
    } else if args.gpu {
        install::runtime(Provider::Cuda, settings)?;
    } else {
        install::runtime(Provider::Cpu, settings)?;
    }
    let runtime = Runtime::load(settings)?;
    println!("ONNX Runtime is ready: {}", runtime.library().display());
    Ok(())
}

/// Downloads what is missing, if a person at a terminal or cargo started us: a service never
/// downloads. A command that was given `--offline` must not call this. A failure is only reported,
/// since the filter still works with what it has.
pub fn ensure(settings: &Settings) {
    let attended =
        std::io::stderr().is_terminal() || std::env::var_os("CARGO_MANIFEST_DIR").is_some();
    if attended
        && let Err(RuntimeError::Missing { .. }) = Runtime::load(settings)
        && let Err(error) = install::runtime(Provider::Cpu, settings)
    {
        eprintln!("phishweir: {error:#}");
    }
}
