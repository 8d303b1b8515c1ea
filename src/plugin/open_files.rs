//! The limit on open files, of which each running command takes several.

use std::sync::OnceLock;

use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};
use tokio::process::Command;

/// macOS reports no hard limit, and refuses a soft one above its `OPEN_MAX`.
const MOST_ON_MACOS: rlim_t = 10_240;

/// The soft and the hard limit from before the soft one was raised.
static ORIGINAL: OnceLock<(rlim_t, rlim_t)> = OnceLock::new();

/// Raises the process's soft limit on open files as far as the hard limit allows. The programs and
/// commands that plumb starts still get the original limit.
///
/// The limit belongs to the whole process, so the library never does this unasked.
pub fn raise_open_file_limit() {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else { return };
    let wanted = if cfg!(target_os = "macos") { hard.min(MOST_ON_MACOS) } else { hard };
    if soft < wanted && setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).is_ok() {
        ORIGINAL.get_or_init(|| (soft, hard));
    }
}

/// Gives a child the limit that plumb was started with. Some programs close every descriptor up to
/// the limit, and `select` takes none past 1,023.
pub(crate) fn restore_limit(command: &mut Command) {
    let Some(&(soft, hard)) = ORIGINAL.get() else { return };
    let restore = move || {
        // The child can still run if someone has lowered the hard limit since.
        setrlimit(Resource::RLIMIT_NOFILE, soft, hard).ok();
        Ok(())
    };
    // SAFETY: between fork and exec, `restore` makes one system call and takes no lock or memory.
    unsafe { command.pre_exec(restore) };
}
