//! The HTTP client, which trusts the system's certificates.

use std::sync::Arc;

use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

#[expect(
    deprecated,
    reason = "ring is the provider that the whole program is built with"
)]
pub fn cryptography() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

pub fn web_client() -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(cryptography())
        .build();
    ureq::Agent::config_builder().tls_config(tls)
}
