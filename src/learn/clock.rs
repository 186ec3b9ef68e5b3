//! Time that other programs' load does not stretch.

use std::time::Duration;

/// The processor time that all our threads have used.
pub fn cpu_time() -> Duration {
    let mut time = libc::timespec::default();
    // SAFETY: it writes one `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
