//! What one run starts for the next changes nothing but the time.

mod node;
mod providers;
mod python;
mod services;

use std::os::unix::fs::symlink;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::support::{Running, Sandbox, wait_until};

const NODE_SDK: &str = "../node_modules/@pulumi/dock";

/// `preview --watch`, which keeps its spares as the console does.
pub struct Watch {
    running: Running,
    previews: usize,
}

impl Watch {
    const READY: &str = "Waiting for a file";

    pub fn start(running: Running) -> Self {
        Self { running, previews: 0 }
    }

    /// Waits for the end of the next preview, and returns its standard output.
    pub fn next(&mut self) -> String {
        self.previews += 1;
        self.running.until_it_has_said(Self::READY, self.previews);
        self.running.stdout().rsplit("Previewing the").next().unwrap().to_owned()
    }

    pub fn stop(self) {
        self.running.signal(Signal::SIGINT);
        self.running.finish().success();
    }
}

/// The processes that have written their IDs to a file beside the project, once there are `count`.
fn noted(sandbox: &Sandbox, count: usize) -> Vec<String> {
    let read = || std::fs::read_to_string(sandbox.root().join("noted")).unwrap_or_default();
    wait_until("a spare has started", || read().lines().count() >= count);
    read().lines().map(Into::into).collect()
}

fn assert_all_end(sandbox: &Sandbox) {
    for id in noted(sandbox, 1) {
        let is_gone = || kill(Pid::from_raw(id.parse().unwrap()), None).is_err();
        let stat = || std::fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
        wait_until("a spare has ended", || is_gone() || stat().contains(") Z "));
    }
}

#[track_caller]
fn assert_has(output: &str, text: &str) {
    assert!(output.contains(text), "no {text:?} in:\n{output}");
}

/// Installs a stand-in for a generated Node SDK, with these files.
fn install_node_sdk(sandbox: &Sandbox, files: &[(&str, &str)]) {
    let plugin = json!({"resource": true, "name": "yard", "version": "1.0.0"});
    let manifest = json!({"name": "@pulumi/dock", "pulumi": plugin});
    sandbox.write(format!("{NODE_SDK}/package.json"), manifest.to_string());
    for (name, text) in files {
        sandbox.write(format!("{NODE_SDK}/{name}"), text);
    }
    let runtime = "node_modules/@pulumi/pulumi";
    symlink(sandbox.path(runtime), sandbox.path(format!("../{runtime}"))).unwrap();
}
