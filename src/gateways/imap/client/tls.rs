//! An encrypted connection to a server whose certificate has been verified. There is no other kind.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, anyhow, bail, ensure};
use async_imap::Client;
use async_imap::imap_proto::{Response, Status};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::learn::cryptography;
use crate::settings::ImapAccount;
use crate::store::decode_text;

pub type Stream = tokio_rustls::client::TlsStream<TcpStream>;

/// Returns once the greeting has been read.
pub async fn open(account: &ImapAccount) -> anyhow::Result<Client<Stream>> {
    let url = &account.url;
    let connector = TlsConnector::from(trust(account.ca_file.as_deref())?);
    let host = url.host.to_string().replace(['[', ']'], "");
    let mut socket = TcpStream::connect((host.as_str(), url.port))
        .await
        .with_context(|| format!("cannot reach {}:{}", url.host, url.port))?;
    socket.set_nodelay(true)?;
    if url.uses_starttls {
        let mut plain = Client::new(socket);
        read_greeting(&mut plain).await?;
        let started = plain.run_command_and_check_ok("STARTTLS", None).await;
        started.map_err(|_| anyhow!("the server does not offer STARTTLS"))?;
        // Whatever else was sent in the clear is dropped with the buffer.
        socket = plain.into_inner();
    }
    let stream = connector.connect(ServerName::try_from(host)?, socket).await;
    let mut client = Client::new(stream.context(
        "TLS failed (a private CA needs `ca_file`, and a port with STARTTLS needs imap://)",
    )?);
    if !url.uses_starttls {
        read_greeting(&mut client).await?;
    }
    Ok(client)
}

async fn read_greeting<T>(client: &mut Client<T>) -> anyhow::Result<()>
where
    T: AsyncRead + AsyncWrite + Unpin + Send + std::fmt::Debug,
{
    let greeting = client.read_response().await.ok().flatten();
    match greeting.as_ref().map(|greeting| greeting.parsed()) {
        Some(Response::Data {
            status: Status::Ok, ..
        }) => Ok(()),
        _ => bail!("the server did not greet us as an IMAP server does"),
    }
}

fn trust(ca_file: Option<&Path>) -> anyhow::Result<Arc<ClientConfig>> {
    /// The system's roots are large, so all accounts share them.
    static SYSTEM: OnceLock<Arc<ClientConfig>> = OnceLock::new();
    let builder = ClientConfig::builder_with_provider(cryptography())
        .with_safe_default_protocol_versions()?;
    if let Some(path) = ca_file {
        let roots = roots(path).with_context(|| format!("{} (`ca_file`)", path.display()))?;
        let config = builder.with_root_certificates(roots).with_no_client_auth();
        return Ok(config.into());
    }
    if let Some(config) = SYSTEM.get() {
        return Ok(config.clone());
    }
    let config = rustls_platform_verifier::BuilderVerifierExt::with_platform_verifier(builder)
        .context("cannot load the system's CA certificates")?
        .with_no_client_auth();
    Ok(SYSTEM.get_or_init(|| config.into()).clone())
}

fn roots(path: &Path) -> anyhow::Result<RootCertStore> {
    const EXPECTED: &str = "expected certificates in PEM format";
    let (bytes, mut roots) = (std::fs::read(path)?, RootCertStore::empty());
    let text = decode_text(&bytes).map_err(|_| anyhow!(EXPECTED))?;
    for certificate in CertificateDer::pem_slice_iter(text.as_bytes()) {
        roots.add(certificate.context(EXPECTED)?)?;
    }
    ensure!(!roots.is_empty(), EXPECTED);
    Ok(roots)
}
