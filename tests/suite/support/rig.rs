//! Real servers from `tests/rig/`, each test's in a network of its own.

use std::path::PathBuf;
use std::process::Command;

use super::program::{Sandbox, run};
use super::repository;

pub const INSIDE: &str = "IN_TEST_NETWORK";

/// Runs the calling test again, as root, in a network namespace that has only loopback. There it
/// runs `test`, for which every port is free.
pub fn in_own_network(test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let mut command = as_root_in_own_network(std::env::current_exe().unwrap());
    command
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(INSIDE, "1");
    let report = run(&mut command, b"").success();
    assert!(report.contains(" 1 passed"), "{report}");
}

pub fn as_root_in_own_network(program: PathBuf) -> Command {
    let mut command = Command::new("env");
    if uzers::get_effective_uid() != 0 {
        command.args(["sudo", "--non-interactive", "--preserve-env"]);
    }
    command.arg(repository("tests/rig/ns.sh")).arg(program);
    command
}

/// A server that runs until this is dropped.
pub struct Server {
    script: PathBuf,
    pub dir: PathBuf,
}

impl Server {
    /// Runs `tests/rig/SCRIPT up SANDBOX ARGS`.
    pub fn up(script: &str, sandbox: &Sandbox, args: &[&str], variables: &[(&str, &str)]) -> Self {
        let server = Self {
            script: repository("tests/rig").join(script),
            dir: sandbox.dir().to_owned(),
        };
        let mut command = server.command("up");
        run(command.args(args).envs(variables.iter().copied()), b"").success();
        server
    }

    /// Runs another of the script's verbs.
    pub fn order(&self, verb: &str) {
        run(&mut self.command(verb), b"").success();
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(&self.script);
        command.arg(verb).arg(&self.dir);
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let stopped = run(&mut self.command("down"), b"");
        assert!(stopped.succeeded || std::thread::panicking(), "{stopped:?}");
    }
}
