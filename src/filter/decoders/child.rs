//! A decoder's own side: it limits itself, then answers on the socket that is its standard input.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::Context;

use super::frames::{self, Answer, Question};
use crate::mail::STACK_BYTES;

pub const SUBCOMMAND: &str = "decode-attachments";
/// An idle process gives no memory back, so one that has needed more than this is replaced.
const MAX_KEPT_BYTES: u64 = 64 << 20;

/// Returns when the parent has gone, even in the middle of a job.
pub fn serve_parent(memory_mb: u16) -> anyhow::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let is_socket = socket.local_addr();
    is_socket.context("this command is only for phishweir's own use")?;
    restrain(memory_mb)?;
    let work = move || {
        let _ = std::panic::catch_unwind(|| answer(&socket));
        std::process::exit(1)
    };
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work)?;
    // A signal on the parent's death would come when the thread that started us ends.
    let mut hang_up = libc::pollfd {
        fd: libc::STDIN_FILENO,
        events: 0,
        revents: 0,
    };
    // SAFETY: the pointer is to one initialised `pollfd`.
    while unsafe { libc::poll(&mut hang_up, 1, -1) } < 1 {}
    Ok(())
}

fn restrain(memory_mb: u16) -> io::Result<()> {
    // If the machine runs out of memory, we go before the daemon does. Neither is essential.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let _ = std::fs::write("/proc/self/comm", "phishweir-files");
    // On top of what it takes to run at all, so that no setting makes every file fail.
    let memory = memory_used("VmData:") + STACK_BYTES as u64 + (u64::from(memory_mb) << 20);
    // A core dump would hold mail.
    for (resource, most) in [(libc::RLIMIT_DATA, memory), (libc::RLIMIT_CORE, 0)] {
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: both calls take a pointer to an initialised `rlimit`.
        succeeded(unsafe { libc::getrlimit(resource, &mut limit) })?;
        limit.rlim_cur = limit.rlim_max.min(most);
        succeeded(unsafe { libc::setrlimit(resource, &limit) })?;
    }
    // A service manager signals all of a service's processes, while the daemon still needs us.
    for signal in [libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: no handler is installed.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    Ok(())
}

fn answer(mut socket: &UnixStream) -> io::Result<()> {
    loop {
        let Question { job, cpu_left } = frames::receive(&mut socket)?;
        die_after(cpu_left)?;
        let (before, report) = (cpu_used()?, job.run());
        die_after(Duration::ZERO)?;
        let answer = Answer {
            report,
            cpu_left: cpu_left.saturating_sub(cpu_used()? - before),
            has_grown: memory_used("RssAnon:") > MAX_KEPT_BYTES,
        };
        frames::send(&mut socket, answer)?;
    }
}

/// Has the kernel kill us after this much processor time, or with zero never.
fn die_after(cpu: Duration) -> io::Result<()> {
    let time = |span: Duration| libc::timeval {
        tv_sec: span.as_secs() as _,
        tv_usec: span.subsec_micros() as _,
    };
    let timer = libc::itimerval {
        it_interval: time(Duration::ZERO),
        it_value: time(cpu + Duration::from_nanos(999)),
    };
    // SAFETY: the first pointer is to an initialised `itimerval`, and the second may be null.
    succeeded(unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) })
}

/// The timer counts in whole ticks, which would let many small jobs go uncharged.
fn cpu_used() -> io::Result<Duration> {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to an initialised `timespec`.
    succeeded(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) })?;
    Ok(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// A figure of `/proc/self/status`, in bytes; zero on a system that has no such file.
fn memory_used(name: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kib = status.lines().find_map(|line| line.strip_prefix(name));
    let kib = kib.and_then(|it| it.split_whitespace().next()?.parse::<u64>().ok());
    kib.unwrap_or_default() << 10
}

fn succeeded(status: libc::c_int) -> io::Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
