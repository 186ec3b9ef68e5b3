//! `phishweir setup`, and finding ONNX Runtime.

use std::process::Command;

use phishweir::models::RUNTIME_VERSION;

use crate::support::program::{Sandbox, run};

const OWN_CACHE: &str = "cache_dir = 'cache'";

/// pip sees only the wheels in the sandbox.
fn without_index(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(args);
    command
        .env("PIP_NO_INDEX", "1")
        .env("PIP_FIND_LINKS", sandbox.dir());
    command
}

#[test]
fn setup_downloads_once() {
    let sandbox = Sandbox::with_settings(OWN_CACHE);
    let ready = sandbox.run(&["setup"]).success();
    assert!(ready.contains("cache/onnxruntime-"), "{ready}");
    assert_eq!(
        run(&mut without_index(&sandbox, &["setup"]), b"").success(),
        ready
    );
}

#[test]
fn a_wheel_with_the_wrong_checksum_is_refused_and_leaves_nothing() {
    let sandbox = Sandbox::with_settings(OWN_CACHE);
    let processor = std::env::consts::ARCH;
    let name = format!("onnxruntime-{RUNTIME_VERSION}-cp312-cp312-manylinux_2_28_{processor}.whl");
    sandbox.write(&name, "something else");
    let error = run(&mut without_index(&sandbox, &["setup"]), b"").failure();
    assert!(error.contains("DO NOT MATCH THE HASHES"), "{error}");
    let cache = std::fs::read_dir(sandbox.dir().join("cache")).unwrap();
    assert_eq!(
        Vec::from_iter(cache.map(|entry| entry.unwrap().file_name())),
        ["setup.lock"]
    );
}

#[test]
fn without_python_setup_says_what_to_install() {
    let sandbox = Sandbox::with_settings(OWN_CACHE);
    let error = run(sandbox.command(&["setup"]).env("PATH", sandbox.dir()), b"").failure();
    assert!(error.contains("python3-pip"), "{error}");
}

#[test]
fn a_wrong_runtime_path_is_named_and_no_other_library_is_tried() {
    let sandbox = Sandbox::with_settings("runtime.path = 'missing.so'");
    let error = sandbox.run(&["setup"]).failure();
    assert!(
        error.contains("missing.so") && error.contains("correct runtime.path"),
        "{error}"
    );
}
