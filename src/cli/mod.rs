//! The command line: one file per subcommand.

mod serve;
pub mod setup;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::settings::Settings;

/// A phishing filter that says in plain words why.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    /// The settings file [default: /etc/phishweir/phishweir.toml, if it exists]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon: the milter and the HTTP API
    Serve,
    /// Print the settings in force
    Settings,
    /// Download ONNX Runtime, which runs the neural models
    Setup(setup::Args),
}

impl Cli {
    pub fn run(self) -> ExitCode {
        match self.dispatch() {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("phishweir: {error:#}");
                ExitCode::FAILURE
            }
        }
    }

    fn dispatch(self) -> anyhow::Result<()> {
        let settings = Settings::load(self.config.as_deref())?;
        match self.command {
            Command::Serve => serve::run(&settings),
            Command::Setup(args) => setup::run(args, &settings),
            Command::Settings => {
                print!("{}", toml::to_string(&settings)?);
                Ok(())
            }
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}
