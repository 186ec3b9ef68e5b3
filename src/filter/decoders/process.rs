//! One decoder, as its parent sees it.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::SUBCOMMAND;
use super::frames::{self, Answer, Question};
use crate::mail::Job;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("it used up `limits.attachment_cpu_ms`")]
    Cpu,
    #[error("it gave no answer within half of `limits.deadline_ms`")]
    Silence,
    #[error("it used up `limits.attachment_memory_mb` or its stack")]
    Memory,
    #[error("it crashed or was killed")]
    Crash,
}

pub struct Process {
    child: Child,
    socket: UnixStream,
}

impl Process {
    pub fn start(memory_mb: u16) -> io::Result<Self> {
        // This link leads to the running program even after an upgrade has replaced its file.
        let program = match cfg!(target_os = "linux") {
            true => "/proc/self/exe".into(),
            false => std::env::current_exe()?,
        };
        let (socket, theirs) = UnixStream::pair()?;
        let child = Command::new(program)
            .arg0(env!("CARGO_PKG_NAME"))
            .args([SUBCOMMAND, &memory_mb.to_string()])
            // Settings in the environment may hold passwords.
            .env_clear()
            .envs(std::env::var_os("LD_LIBRARY_PATH").map(|it| ("LD_LIBRARY_PATH", it)))
            // The allocator would otherwise take a gigabyte before the limit is set.
            .env("MIMALLOC_ARENA_RESERVE", "64MiB")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            // A panic's text may quote the mail that caused it.
            .stderr(Stdio::null())
            // Out of reach of Ctrl-C, after which the daemon finishes its messages.
            .process_group(0)
            .spawn()?;
        Ok(Self { child, socket })
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    pub fn ask(&self, job: Job, cpu_left: Duration, deadline: Instant) -> io::Result<Answer> {
        let mut socket = Until(&self.socket, deadline);
        frames::send(&mut socket, Question { job, cpu_left })?;
        frames::receive(&mut socket)
    }

    /// Ends the process, and tells why a question met with `error`.
    pub fn fault(&mut self, error: &io::Error) -> Fault {
        match (error.kind(), self.end()) {
            (_, Some(libc::SIGPROF)) => Fault::Cpu,
            (_, Some(libc::SIGABRT)) => Fault::Memory,
            (io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut, _) => Fault::Silence,
            _ => Fault::Crash,
        }
    }

    /// The signal that ended it.
    fn end(&mut self) -> Option<i32> {
        self.child.kill().ok()?;
        self.child.wait().ok()?.signal()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

/// A socket with one deadline for all of its reads and writes.
struct Until<'a>(&'a UnixStream, Instant);

impl Until<'_> {
    fn time_left(&self) -> io::Result<Option<Duration>> {
        match self.1.saturating_duration_since(Instant::now()) {
            Duration::ZERO => Err(io::ErrorKind::TimedOut.into()),
            left => Ok(Some(left)),
        }
    }
}

impl Read for Until<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.set_read_timeout(self.time_left()?)?;
        self.0.read(buffer)
    }
}

impl Write for Until<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.set_write_timeout(self.time_left()?)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
