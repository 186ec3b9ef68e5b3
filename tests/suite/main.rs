//! Every integration test, in one binary because linking is slow.

mod support;

mod http;
mod milter_actions;
mod milter_faults;
mod milter_protocol;
mod postfix;
mod settings;
