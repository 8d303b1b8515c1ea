//! Runs as others see them: listed, watched, approved and replayed from another home folder.

mod approving;
mod faults;
mod jobs;
mod signing;
mod watching;

use std::path::PathBuf;

use regex::Regex;
use serde_json::Value;

use crate::commands::interrupts::SLOW;
use crate::support::{Running, Sandbox, files_below, tools, wait_until};

/// `index` needs `notes`. What `release` holds is read as the program runs.
const SHOP: &str = "
resources:
  notes: { type: plumb:File, properties: { path: notes.txt, content: hello } }
  index: { type: plumb:File, properties: { path: index.txt, content: 'see ${notes.id}' } }
  release: { type: plumb:File, properties: { path: release.txt, content: { fn::readFile: ./version } } }
";

pub fn shop(program: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: yaml\n{program}"));
    sandbox.write("version", "1");
    sandbox.run("stack init dev").success();
    sandbox
}

/// Has the backend and the stack's name, and no project or passphrase.
pub fn reviewer(of: &Sandbox) -> Sandbox {
    let mut sandbox = Sandbox::new();
    for (name, value) in of.environment() {
        let is_of_backend =
            ["PULUMI_BACKEND_URL", "AWS_", "AZURE_", "STORAGE_", "PG", "PULUMI_ACCESS"];
        if is_of_backend.iter().any(|start| name.starts_with(start)) {
            sandbox.env(name, value);
        }
    }
    sandbox.unset("PULUMI_CONFIG_PASSPHRASE").env("PULUMI_STACK", "dev");
    sandbox
}

/// Starts a command with `--wait-for-approval`, and returns it with its run's ID once it waits.
pub fn waiting(sandbox: &Sandbox, line: &str) -> (Running, String) {
    let mut job = sandbox.start(&format!("{line} --wait-for-approval"));
    job.until("it waits", || newest(sandbox)["status"] == "waiting");
    let id = newest(sandbox)["id"].as_str().unwrap().to_owned();
    (job, id)
}

pub fn newest(sandbox: &Sandbox) -> Value {
    sandbox.run("runs --json").success().json()[0].clone()
}

pub fn wait_for_status(sandbox: &Sandbox, status: &str) {
    wait_until(&format!("the run is {status}"), || newest(sandbox)["status"] == status);
}

/// Makes the key `keys/NAME` for each name, and lists them in `approvers`. Returns their folder.
pub fn enrol(sandbox: &Sandbox, people: &[(&str, &str)]) -> Option<PathBuf> {
    let keygen = tools::require("ssh-keygen")?;
    sandbox.write("keys/list", "");
    let mut list = String::new();
    for (name, options) in people {
        let mut command = sandbox.tool(&keygen);
        command.args(["-q", "-N", "", "-f", &format!("keys/{name}")]);
        tools::run(command.args(options.split(' ')));
        list += &format!("{name}@example.com {}", sandbox.read(format!("keys/{name}.pub")));
    }
    sandbox.write("approvers", list);
    Some(sandbox.path("keys"))
}

pub const ED25519: &str = "-t ed25519";

pub fn is_locked(sandbox: &Sandbox) -> bool {
    !files_below(&sandbox.root().join("backend/.pulumi/locks")).is_empty()
}

fn logs_folder(sandbox: &Sandbox) -> PathBuf {
    sandbox.root().join("backend/.pulumi/plumb/logs/shop/dev")
}

/// All that the backend has of the stack's runs, decompressed.
fn stored_text(sandbox: &Sandbox) -> String {
    let mut text = String::new();
    for path in files_below(&logs_folder(sandbox)) {
        // A run that is under way has temporary files, which come and go.
        let bytes = std::fs::read(path).unwrap_or_default();
        text += &String::from_utf8_lossy(&zstd::decode_all(&bytes[..]).unwrap_or(bytes));
    }
    text
}

fn urn(name: &str) -> String {
    format!("urn:pulumi:dev::shop::plumb:index:File::{name}")
}

fn without_times(text: &str) -> String {
    Regex::new(r"(?m)^Duration: .*$|  \d+s$").unwrap().replace_all(text, "").into_owned()
}
