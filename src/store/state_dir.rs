//! Who may open the store in `state_dir`, and when.
//!
//! sled admits one process, and writes even when it only reads. So a writer (the daemon, or a
//! command while none runs) holds a lock, and a reader holds it only while it takes a copy.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};

use super::Store;
use super::embedded::Embedded;

const STORE: &str = "store";
const SOCKET: &str = "admin.sock";
/// Long enough for another command to import a large feed.
const PATIENCE: Duration = Duration::from_secs(300);
const PAUSE: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

pub enum Opened {
    /// For reading, this is a copy.
    Store(Arc<dyn Store>),
    /// A daemon has the store, and this is a connection to its admin socket.
    Daemon(UnixStream),
    /// There is nothing to read yet.
    Nothing,
}

pub fn open(state_dir: &Path, access: Access) -> anyhow::Result<Opened> {
    wait_and_open(state_dir, access)
        .with_context(|| format!("cannot open the store in {}", state_dir.display()))
}

fn wait_and_open(state_dir: &Path, access: Access) -> anyhow::Result<Opened> {
    let path = state_dir.join(STORE);
    if access == Access::Write {
        create(state_dir, &path)?;
    }
    let folder = match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Opened::Nothing),
        folder => folder?,
    };
    let (socket, start) = (AdminSocket::of(state_dir)?, Instant::now());
    loop {
        let locked = match access {
            Access::Read => folder.try_lock_shared(),
            Access::Write => folder.try_lock(),
        };
        match locked {
            Ok(()) => break,
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(TryLockError::WouldBlock) => match UnixStream::connect(&socket.path) {
                Ok(daemon) => return Ok(Opened::Daemon(daemon)),
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    return Err(error.into());
                }
                Err(_) if start.elapsed() > PATIENCE => bail!("another process is using it"),
                Err(_) => std::thread::sleep(PAUSE),
            },
        }
    }
    let store = match access {
        Access::Write => {
            ensure_ours(&path)?;
            Embedded::open(&path, folder)?
        }
        Access::Read => {
            let copy = copy(&path).context("cannot make a temporary copy")?;
            drop(folder);
            Embedded::open(&copy.path().join(STORE), copy)?
        }
    };
    Ok(Opened::Store(Arc::new(store)))
}

fn create(state_dir: &Path, path: &Path) -> anyhow::Result<()> {
    if !path.try_exists()? {
        // Root may own a folder that it shares with everybody, such as a container's volume.
        if uzers::get_effective_uid() == 0 && state_dir.exists() {
            ensure_ours(state_dir)?;
        }
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    }
    Ok(())
}

/// Files that root left there would keep the daemon from starting.
fn ensure_ours(path: &Path) -> anyhow::Result<()> {
    let owner = path.metadata()?.uid();
    if owner == uzers::get_effective_uid() {
        return Ok(());
    }
    let name = uzers::get_user_by_uid(owner).map(|user| user.name().display().to_string());
    let name = name.unwrap_or_else(|| format!("'#{owner}'"));
    bail!("it belongs to another user; run this command with `sudo -u {name}`")
}

fn copy(path: &Path) -> anyhow::Result<tempfile::TempDir> {
    let private = PermissionsExt::from_mode(0o700);
    let copy = tempfile::Builder::new()
        .prefix("phishweir")
        .permissions(private)
        .tempdir()?;
    for entry in walkdir::WalkDir::new(path) {
        let entry = entry?;
        let target = copy
            .path()
            .join(STORE)
            .join(entry.path().strip_prefix(path)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(copy)
}

/// Where the daemon answers commands. The path is good for as long as this is kept.
pub struct AdminSocket {
    pub path: PathBuf,
    _folder: File,
}

impl AdminSocket {
    pub fn of(state_dir: &Path) -> io::Result<Self> {
        let (folder, mut path) = (File::open(state_dir)?, state_dir.join(SOCKET));
        // A socket's path has room for about 100 bytes, which a deep folder exceeds.
        if SocketAddr::from_pathname(&path).is_err() {
            path = format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into();
        }
        Ok(Self {
            path,
            _folder: folder,
        })
    }
}
