//! The HTTP client, which trusts the system's certificates.

use std::sync::Arc;

use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

pub fn web_client() -> ConfigBuilder<AgentScope> {
    #[expect(
        deprecated,
        reason = "ring is the provider that the whole program is built with"
    )]
    let provider = tokio_rustls::rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .build();
    ureq::Agent::config_builder().tls_config(tls)
}
