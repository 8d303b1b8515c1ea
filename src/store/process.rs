//! Whether the process that wrote a lock, a note or a log is still running.

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Process {
    hostname: String,
    pid_namespace: String,
    pid: u32,
}

impl Process {
    pub fn this() -> Self {
        let hostname = whoami::hostname().unwrap_or_default();
        Self { hostname, pid_namespace: pid_namespace(), pid: std::process::id() }
    }

    /// False also if it is out of this one's sight.
    pub fn has_ended(&self) -> bool {
        is_running(&self.hostname, Some(&self.pid_namespace), self.pid) == Some(false)
    }
}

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
    Some(kill(pid, None) != Err(Errno::ESRCH) && !is_zombie(pid))
}

/// A container may have nothing that reaps an orphan.
fn is_zombie(pid: Pid) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    status.lines().any(|line| line.starts_with("State:\tZ"))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use nix::sys::wait::{Id, WaitPidFlag, waitid};

    use super::*;

    #[test]
    fn a_process_that_nobody_has_reaped_has_ended() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        let id = Id::Pid(Pid::from_raw(child.id().cast_signed()));
        waitid(id, WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT).unwrap();
        assert!(Process { pid: child.id(), ..Process::this() }.has_ended());
        assert!(!Process::this().has_ended());
        child.wait().unwrap();
    }
}
