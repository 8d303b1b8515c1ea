//! Whether the process that wrote a lock or a note is still running.

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;

/// Containers can share a host name without sharing process IDs. Empty on macOS, which has no
/// namespaces.
pub fn pid_namespace() -> String {
    std::fs::read_link("/proc/self/ns/pid").unwrap_or_default().display().to_string()
}

/// `None` if the process is out of this one's sight. A namespace that was not recorded is taken
/// to be ours.
pub fn is_running(hostname: &str, namespace: Option<&str>, pid: u32) -> Option<bool> {
    let is_here = hostname == whoami::hostname().unwrap_or_default()
        && namespace.is_none_or(|namespace| namespace == pid_namespace());
    if !is_here {
        return None;
    }
    let pid = Pid::from_raw(i32::try_from(pid).ok()?);
    Some(kill(pid, None) != Err(Errno::ESRCH))
}
