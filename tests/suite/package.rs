//! The Debian package and its units, in a clean Debian that boots.

use std::process::Command;

use crate::support::program::{Sandbox, run};
use crate::support::repository;
use crate::support::rig::as_root_in_own_network;

/// `tests/run` makes it.
const DEBIAN_ROOT: &str = "/var/cache/phishweir-tests/debian";

#[test]
fn the_package_installs_runs_upgrades_and_purges() {
    let sandbox = Sandbox::new();
    let packages = ["1", "2"].map(|revision| {
        let mut build = Command::new(repository("packaging/build-deb"));
        build
            .arg(env!("CARGO_BIN_EXE_phishweir"))
            .arg(sandbox.dir())
            .envs([("DEB_REVISION", revision), ("DEB_COMPRESSION", "none")]);
        run(&mut build, b"").success().trim().to_owned()
    });
    let mut test = as_root_in_own_network(repository("tests/package.sh"));
    run(test.arg(DEBIAN_ROOT).args(packages), b"").success();
}
