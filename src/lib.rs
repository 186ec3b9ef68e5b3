//! A phishing filter. Each module uses only those listed above it; `docs/architecture.md` maps them.

pub mod disk;

pub mod settings;

pub mod metrics;

pub mod mail;

pub mod signals;

pub mod models;

pub mod explain;

pub mod store;

pub mod filter;

pub mod learn;

pub mod gateways;

pub mod cli;
