//! Accepting connections, on TCP or a unix socket, until it is time to stop.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixSocket, UnixStream};
use tokio::sync::Semaphore;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

use crate::settings::{FileMode, Listen};

const BACKLOG: u32 = 1024;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub(super) type Stream = Either<TcpStream, UnixStream>;

pub struct Listener {
    socket: Either<TcpListener, UnixListener>,
    address: Listen,
}

impl Listener {
    pub async fn tcp(address: SocketAddr) -> anyhow::Result<Self> {
        let socket = TcpListener::bind(address).await?;
        Ok(Self {
            address: Listen::Tcp(socket.local_addr()?),
            socket: Either::Left(socket),
        })
    }

    /// `group` is a name, a number, or empty for our own.
    pub fn unix(path: &Path, mode: FileMode, group: &str) -> anyhow::Result<Self> {
        let group_id = group_id(group)?;
        remove_stale_socket(path)?;
        let socket = UnixSocket::new_stream()?;
        socket.bind(path)?;
        // Nobody can connect before `listen`, so the umask's permissions never apply.
        std::os::unix::fs::chown(path, None, group_id)
            .with_context(|| format!("cannot give the socket to the group {group}"))?;
        std::fs::set_permissions(path, PermissionsExt::from_mode(mode.0))?;
        Ok(Self {
            socket: Either::Right(socket.listen(BACKLOG)?),
            address: Listen::Unix(PathBuf::from(path)),
        })
    }

    /// With the port that the system chose, if it was left to choose.
    pub fn address(&self) -> &Listen {
        &self.address
    }

    /// Gives each connection a task, `most` at once. After `stop`, returns when they have ended.
    pub(super) async fn serve<F: Future<Output = ()> + Send + 'static>(
        self,
        most: u16,
        stop: &CancellationToken,
        converse: impl Fn(Stream) -> F,
    ) {
        let places = Arc::new(Semaphore::new(most.into()));
        let accepting = async {
            loop {
                let place = places.clone().acquire_owned().await;
                match self.accept().await {
                    Ok(stream) => {
                        let conversation = converse(stream);
                        tokio::spawn(async move {
                            conversation.await;
                            drop(place);
                        });
                    }
                    Err(error) => {
                        tracing::warn!(%error, listen = %self.address, "cannot accept a connection");
                        tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                    }
                }
            }
        };
        stop.run_until_cancelled(accepting).await;
        drop(self);
        let _all = places.acquire_many(most.into()).await;
    }

    async fn accept(&self) -> io::Result<Stream> {
        Ok(match &self.socket {
            Either::Left(tcp) => Either::Left(tcp.accept().await?.0),
            Either::Right(unix) => Either::Right(unix.accept().await?.0),
        })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Listen::Unix(path) = &self.address {
            // If this fails, the next start removes it.
            let _ = std::fs::remove_file(path);
        }
    }
}

fn group_id(group: &str) -> anyhow::Result<Option<u32>> {
    if group.is_empty() {
        return Ok(None);
    }
    let named = uzers::get_group_by_name(group).map(|found| found.gid());
    let id = named.or_else(|| group.parse().ok());
    id.map(Some)
        .with_context(|| format!("there is no group {group}"))
}

/// Removes what a killed daemon left behind, but never a live socket or another kind of file.
fn remove_stale_socket(path: &Path) -> io::Result<()> {
    let is_socket = path.metadata().is_ok_and(|it| it.file_type().is_socket());
    let is_refused = |error: io::Error| error.kind() == ErrorKind::ConnectionRefused;
    if is_socket && std::os::unix::net::UnixStream::connect(path).is_err_and(is_refused) {
        std::fs::remove_file(path)?;
    }
    Ok(())
}
