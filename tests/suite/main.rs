//! Every integration test, in one binary because linking is slow.

mod support;

mod settings;
