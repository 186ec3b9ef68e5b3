//! `phishweir setup`, and finding ONNX Runtime.

use std::env::consts::ARCH;
use std::io::{Cursor, Write};
use std::process::Command;

use phishweir::models::RUNTIME_VERSION;
use serde_json::json;

use crate::support::program::{Sandbox, run};

const OWN_CACHE: &str = "cache_dir = 'cache'\nexplainer.enabled = false";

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
    let name = format!("onnxruntime-{RUNTIME_VERSION}-cp312-cp312-manylinux_2_28_{ARCH}.whl");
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

#[test]
fn a_bundle_sets_up_a_machine_that_has_no_network_and_no_python() {
    let (online, offline) = (
        Sandbox::with_settings(OWN_CACHE),
        Sandbox::with_settings(OWN_CACHE),
    );
    online.write("cache/hub/maker/model/weights", "numbers");
    online.write("cache/private", "not a download");
    online.run(&["setup", "--bundle", "b.zip"]).success();
    let bundle = std::fs::read(online.dir().join("b.zip")).unwrap();
    let install = |bytes: &[u8]| {
        offline.write("b.zip", bytes);
        let mut command = offline.command(&["setup", "--from", "b.zip"]);
        run(command.env("PATH", offline.dir()), b"")
    };
    let cache = offline.dir().join("cache");

    let mut damaged = bundle.clone();
    damaged[bundle.len() / 2] ^= 1;
    let manifest = |format, processor, runtime| {
        json!({"format": format, "processor": processor, "runtime": runtime}).to_string()
    };
    let ours = manifest(1, ARCH, RUNTIME_VERSION);
    for (bytes, cause) in [
        (damaged, "cannot unpack"),
        (bundle[..bundle.len() / 2].to_vec(), "not a whole bundle"),
        (
            zipped(&manifest(2, ARCH, RUNTIME_VERSION), "hub/a"),
            "newer",
        ),
        (
            zipped(&manifest(1, "sparc", RUNTIME_VERSION), "hub/a"),
            "sparc",
        ),
        (zipped(&manifest(1, ARCH, "1.0.0"), "hub/a"), "1.0.0"),
        (zipped(&ours, "other/a"), "no download of ours"),
        (zipped(&ours, "../a"), "b.zip"),
    ] {
        let error = install(&bytes).failure();
        assert!(error.contains(cause), "{error}");
        assert!(
            cache.read_dir().into_iter().flatten().count() <= 1,
            "{error}"
        );
    }

    assert!(install(&bundle).success().contains("cache/onnxruntime-"));
    let weights = cache.join("hub/maker/model/weights");
    assert_eq!(std::fs::read(weights).unwrap(), b"numbers");
    assert!(!cache.join("private").exists());
}

fn zipped(manifest: &str, file: &str) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in ["phishweir-bundle.json", file] {
        zip.start_file(name, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(manifest.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}
