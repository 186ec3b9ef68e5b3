//! What every fuzz target does. The name of the binary chooses the properties.

#[path = "properties/mod.rs"]
mod properties;

use std::path::Path;
use std::sync::LazyLock;

use properties::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let is_this = |target: &&Target| target.name == env!("CARGO_BIN_NAME");
    TARGETS.iter().find(is_this).unwrap()
});

libfuzzer_sys::fuzz_target!(init: prepare(), |input: &[u8]| (TARGET.check)(input));

fn prepare() {
    let fuzz = Path::new(env!("CARGO_MANIFEST_DIR"));
    let corpus = fuzz.join("corpus").join(TARGET.name);
    std::fs::create_dir_all(&corpus).unwrap();
    for (number, input) in TARGET.known_inputs().iter().enumerate() {
        std::fs::write(corpus.join(format!("known-{number}")), input).unwrap();
    }
    // A library's panic fails the run only if phishweir does not catch it. Our own always does.
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        match panic.location().map(|at| at.file().contains("/registry/")) {
            Some(true) => eprintln!("{panic}"),
            _ => abort(panic),
        }
    }));
}
