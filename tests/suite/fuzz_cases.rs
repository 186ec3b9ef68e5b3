//! The fuzzers' properties, on their seeds and on every input that once failed.

#[path = "../../fuzz/properties/mod.rs"]
mod properties;

#[test]
fn every_property_holds_for_every_known_input() {
    for target in properties::TARGETS {
        let inputs = target.known_inputs();
        assert!(inputs.len() > 5, "{} lacks seeds", target.name);
        for input in inputs {
            let outcome = std::panic::catch_unwind(|| (target.check)(&input));
            assert!(outcome.is_ok(), "{}: {}", target.name, input.escape_ascii());
        }
    }
}
