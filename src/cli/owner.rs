//! Root's commands that write in the state folder run as its owner, or the service could not read
//! what they wrote.

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Context;
use uzers::os::unix::UserExt;

use crate::gateways::admin::USER;

/// For good, and before any thread is started. It does nothing unless we are root.
pub fn become_owner_of(state_dir: &Path) -> anyhow::Result<()> {
    let is_root = uzers::get_effective_uid() == 0;
    let folder = state_dir.metadata().ok();
    let Some(folder) = folder.filter(|folder| is_root && folder.uid() != 0) else {
        return Ok(());
    };
    // The audit trail names the person.
    LazyLock::force(&USER);
    switch_to(folder.uid(), folder.gid())
        .with_context(|| format!("cannot become the owner of {}", state_dir.display()))
}

/// `gid` is for an owner who has no account, as in a container.
fn switch_to(uid: u32, gid: u32) -> io::Result<()> {
    let account = uzers::get_user_by_uid(uid);
    let gid = account.as_ref().map_or(gid, uzers::User::primary_group_id);
    let name = CString::new(account.as_ref().map_or(&[][..], |it| it.name().as_bytes()))?;
    // SAFETY: the name ends in NUL and outlives the call.
    if unsafe { libc::initgroups(name.as_ptr(), gid) } != 0 {
        return Err(io::Error::last_os_error());
    }
    uzers::switch::set_both_gid(gid, gid)?;
    uzers::switch::set_both_uid(uid, uid)?;
    if let Some(account) = account {
        // SAFETY: there is no other thread. The default `cache_dir` depends on these.
        unsafe {
            std::env::set_var("HOME", account.home_dir());
            std::env::remove_var("XDG_CACHE_HOME");
        }
    }
    Ok(())
}
