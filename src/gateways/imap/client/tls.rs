//! An encrypted connection to a server whose certificate has been verified. There is no other kind.

use anyhow::{Context, anyhow, bail};
use async_imap::Client;
use async_imap::imap_proto::{Response, Status};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;

use crate::settings::ImapAccount;
use crate::store::trust;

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
