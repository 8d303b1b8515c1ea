//! Only background jobs outlive plumb, and no child hears a terminal's Ctrl-C.

use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::support::{Running, Sandbox, wait_until};

/// A program and a provider that write their own process IDs, and those of a child each.
fn family() -> Option<Sandbox> {
    let program = r#"
import os, subprocess
from yard import Crate
with open("pids", "a") as pids:
    print(os.getpid(), subprocess.Popen(["sleep", "3600"]).pid, file=pids)
Crate("a")
"#;
    let sandbox = Sandbox::python(program)?;
    let plugin = "../home/.pulumi/plugins/resource-yard-v1.0.0/pulumi-resource-yard";
    let launcher = sandbox.yard().launcher()?;
    sandbox
        .script(plugin, &format!("sleep 3600 >/dev/null 2>&1 &\necho $$ $! >> pids\n{launcher}"));
    sandbox.yard().fault("create a", "hold");
    Some(sandbox)
}

fn has_ended(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    // An orphan stays a zombie in a container that has no init process.
    matches!(state.trim_ascii(), [] | [b'Z', ..])
}

fn assert_all_end(sandbox: &Sandbox) {
    let pids = sandbox.read("pids");
    assert_eq!(pids.split_whitespace().count(), 4);
    for pid in pids.split_whitespace() {
        wait_until(&format!("process {pid} ends"), || has_ended(pid));
    }
}

#[test]
fn children_die_with_a_plumb_that_is_killed() {
    let Some(sandbox) = family() else { return };
    let mut up = sandbox.start("up --yes --skip-preview");
    up.until("the create begins", || sandbox.yard().has_begun("create a"));
    up.signal(Signal::SIGKILL);
    up.finish();
    assert_all_end(&sandbox);
}

#[test]
fn ctrl_c_reaches_only_plumb_so_the_running_step_is_recorded() {
    let Some(sandbox) = family() else { return };
    let mut up = Running::start(sandbox.command("up --yes --skip-preview").process_group(0));
    up.until("the create begins", || sandbox.yard().has_begun("create a"));
    // A terminal signals its whole foreground group.
    killpg(up.pid(), Signal::SIGINT).unwrap();
    sandbox.yard().fault("create a", "");
    up.finish();
    assert_eq!(sandbox.resource("a")["id"], "a-1");
    assert!(sandbox.state()["pending_operations"].is_null());
    assert_all_end(&sandbox);
}

#[test]
fn background_jobs_outlive_a_run_that_is_not_cancelled() {
    // One job lets go of the output, one keeps it under nohup, and one keeps it without.
    let jobs = "nohup sleep 600 >/dev/null 2>&1 & echo $! >> jobs\n\
                nohup sleep 600 & echo $! >> jobs\n\
                sleep 600 & echo $! >> pids";
    let program = r#"
import os, pulumi
from yard import Crate
os.system("./start-jobs")
Crate("a")
pulumi.CustomResource("plumb:index:Command", "b", {"create": "./start-jobs"})
"#;
    let Some(sandbox) = Sandbox::python(program) else { return };
    sandbox.script("start-jobs", jobs);
    let plugin = "../home/.pulumi/plugins/resource-yard-v1.0.0/pulumi-resource-yard";
    let launcher = sandbox.yard().launcher().unwrap();
    sandbox.script(plugin, &format!("./start-jobs\necho $$ >> pids\n{launcher}"));
    sandbox.up().success();

    assert_all_end(&sandbox);
    let jobs = sandbox.read("jobs");
    let running = Vec::from_iter(jobs.split_whitespace().filter(|pid| !has_ended(pid)));
    for pid in &running {
        kill(Pid::from_raw(pid.parse().unwrap()), Signal::SIGKILL).unwrap();
    }
    assert_eq!(running.len(), 6, "of {jobs}");
}
