//! Stands between the guard and Dovecot, to see each line and to make things go wrong.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, split};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::imap::PLAIN_PORT;
use super::program::Sandbox;

pub const PROXY_PORT: u16 = 2993;

pub enum Fault {
    None,
    Cut,
    /// Nothing more passes in this direction, but the connection stays open.
    Hang,
    Send(String),
}

pub struct Line<'a> {
    /// Who has logged in on this connection.
    pub user: &'a str,
    pub is_from_guard: bool,
    pub text: &'a str,
}

type Rule = dyn FnMut(&Line<'_>) -> Fault + Send;

pub struct Proxy {
    _runtime: Runtime,
    sent: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    pub fn start(
        sandbox: &Sandbox,
        mut rule: impl FnMut(&Line<'_>) -> Fault + Send + 'static,
    ) -> Self {
        let sent = Arc::new(Mutex::new(Vec::new()));
        let noted = sent.clone();
        let rule: Arc<Mutex<Rule>> = Arc::new(Mutex::new(move |line: &Line<'_>| {
            if line.is_from_guard {
                noted.lock().unwrap().push(line.text.to_owned());
            }
            rule(line)
        }));
        let (acceptor, runtime) = (acceptor(sandbox), Runtime::new().unwrap());
        let listener = runtime.block_on(TcpListener::bind(("127.0.0.1", PROXY_PORT)));
        let listener = listener.unwrap();
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(relay(socket, acceptor.clone(), rule.clone()));
            }
        });
        Self {
            _runtime: runtime,
            sent,
        }
    }

    /// How many of the guard's lines held `text`.
    pub fn count(&self, text: &str) -> usize {
        let sent = self.sent.lock().unwrap();
        sent.iter().filter(|line| line.contains(text)).count()
    }
}

fn acceptor(sandbox: &Sandbox) -> TlsAcceptor {
    let file = |name| sandbox.dir().join("dovecot").join(name);
    let chain = vec![CertificateDer::from_pem_file(file("cert.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(file("key.pem")).unwrap();
    let config = ServerConfig::builder_with_provider(phishweir::store::cryptography())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key);
    Arc::new(config.unwrap()).into()
}

async fn relay(
    socket: TcpStream,
    acceptor: TlsAcceptor,
    rule: Arc<Mutex<Rule>>,
) -> std::io::Result<()> {
    let server = TcpStream::connect(("127.0.0.1", PLAIN_PORT)).await?;
    socket.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (from_guard, to_guard) = split(acceptor.accept(socket).await?);
    let ((from_server, to_server), user) = (split(server), Mutex::default());
    tokio::select! {
        ended = pass(from_guard, to_server, true, &user, &rule) => ended,
        ended = pass(from_server, to_guard, false, &user, &rule) => ended,
    }
}

async fn pass(
    from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    is_from_guard: bool,
    user: &Mutex<String>,
    rule: &Mutex<Rule>,
) -> std::io::Result<()> {
    let (mut from, mut text) = (BufReader::new(from), String::new());
    while from.read_line(&mut text).await? > 0 {
        if let Some((_, login)) = text.split_once(" LOGIN \"") {
            *user.lock().unwrap() = login.split('@').next().unwrap().into();
        }
        let user = user.lock().unwrap().clone();
        let fault = rule.lock().unwrap()(&Line {
            user: &user,
            is_from_guard,
            text: &text,
        });
        match fault {
            Fault::None => {}
            Fault::Send(other) => text = other,
            Fault::Cut => break,
            Fault::Hang => std::future::pending().await,
        }
        to.write_all(std::mem::take(&mut text).as_bytes()).await?;
        to.flush().await?;
    }
    Ok(())
}
