//! Ctrl-C while the backend is silent or keeps failing, and what fails after an update is saved.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::Signal;
use serde_json::json;

use super::proxy::Fault;
use super::site::{Kind, Site, UP, file, gated};
use crate::console::terminal::{CTRL_C, Terminal};
use crate::support::{Outcome, Running, Sandbox, wait_until};

const GAVE_UP: &str = "gave up waiting for the backend";

/// No limit but the operator's ends a wait while the test runs.
fn patient(site: &Site, name: &str, program: serde_json::Value) -> Sandbox {
    let mut sandbox = site.project(name, program);
    sandbox.env("PLUMB_BACKEND_TIMEOUT", "60000");
    sandbox
}

/// Spoils every request from the first that has `text` on. Tells whether that has come.
fn spoil_from(site: &Site, text: &'static str, fault: Fault) -> impl Fn() -> bool + use<> {
    let has_come = Arc::new(AtomicBool::new(false));
    let shared = has_come.clone();
    site.proxy().spoil(move |request| {
        shared.fetch_or(request.contains(text), Ordering::Relaxed);
        shared.load(Ordering::Relaxed).then_some(fault)
    });
    move || has_come.load(Ordering::Relaxed)
}

fn give_up(mut run: Running) -> Outcome {
    for answer in ["Cancelling", "Asking the providers to stop"] {
        run.signal(Signal::SIGINT);
        run.until_it_says(answer);
    }
    run.signal(Signal::SIGINT);
    run.finish().failure().stdout_has(GAVE_UP)
}

fn an_outcome_is_rescued(kind: Kind, fault: Fault) {
    let Some(site) = Site::start(kind) else { return };
    let mut program = gated();
    program["resources"]["before"]["properties"]["content"] = json!({"fn::secret": "hush"});
    let shop = patient(&site, "shop", program);
    let mut run = shop.up_to_gate();
    let text = if kind == Kind::Cloud { "/journalentries" } else { "" };
    let has_come = spoil_from(&site, text, fault);
    shop.open_gate();
    run.until("the outcome is on its way", has_come);
    give_up(run).stdout_has(".rescue.json").stdout_has("`plumb cancel`");
    site.proxy().mend();
    shop.run("cancel --yes").success().stdout_has("Saved");
    assert_eq!((shop.names(), shop.pending()), (vec!["before".into(), "gate".into()], vec![]));
}

#[test]
fn the_last_ctrl_c_leaves_a_bucket_that_keeps_failing() {
    an_outcome_is_rescued(Kind::Gcs, Fault::Status(503));
}

#[test]
fn the_last_ctrl_c_leaves_a_silent_database() {
    an_outcome_is_rescued(Kind::Postgres, Fault::Hang);
}

#[test]
fn the_last_ctrl_c_leaves_a_silent_pulumi_cloud() {
    an_outcome_is_rescued(Kind::Cloud, Fault::Hang);
}

#[test]
fn the_last_ctrl_c_ends_a_run_in_the_console() {
    let site = Site::start(Kind::Gcs).unwrap();
    let shop = patient(&site, "shop", gated());
    let mut console = Terminal::reviewing(&shop, "up");
    console.press("ay");
    wait_until("the gate is reached", || shop.path("waiting").exists());
    let has_come = spoil_from(&site, "journal", Fault::Hang);
    shop.open_gate();
    wait_until("the outcome is on its way", has_come);
    console.press(CTRL_C).sees("Stopping").press(CTRL_C).sees("Interrupting").press(CTRL_C);
    assert_eq!(console.sees(GAVE_UP).quit(), 8);
    site.proxy().mend();
    shop.run("cancel --yes").success().stdout_has("Saved");
    assert_eq!(shop.names(), ["before", "gate"]);
}

#[test]
fn one_ctrl_c_ends_a_run_that_has_not_got_its_lock() {
    let site = Site::start(Kind::Gcs).unwrap();
    let shop = patient(&site, "shop", gated());
    let has_come = spoil_from(&site, "locks", Fault::Hang);
    let mut run = shop.start("refresh --yes");
    run.until("it asks for the lock", has_come);
    run.signal(Signal::SIGINT);
    assert_eq!(run.finish().stderr_has(GAVE_UP).stderr_has("nothing was changed").code, 8);
}

#[test]
fn ctrl_c_ends_a_console_that_cannot_release_its_lock() {
    let site = Site::start(Kind::Gcs).unwrap();
    let shop = patient(&site, "shop", gated());
    let mut console = Terminal::reviewing(&shop, "up");
    site.proxy().spoil(|_| Some(Fault::Hang));
    console.press("q");
    wait_until("it says so", || console.transcript().contains("Ctrl-C gives up"));
    assert_eq!(console.signal(Signal::SIGINT).exit_code(), 8);
    assert!(console.transcript().contains("`plumb cancel` unlocks it"));
}

#[test]
fn an_update_that_is_saved_is_not_called_a_failure() {
    let site = Site::start(Kind::Gcs).unwrap();
    let shop = site.project("shop", json!({"resources": {"a": file("a", &[])}}));
    site.proxy().spoil(|request| {
        let line = request.lines().next().unwrap_or_default();
        (line.starts_with("delete ") && line.contains("locks")).then_some(Fault::Status(400))
    });
    let stuck = shop.run(UP).failure().never_says("update failed");
    stuck.stderr_has("error: the update was applied and saved, but the stack is still locked");
    site.proxy().mend();
    shop.run("cancel --yes").success().stdout_has("Unlocked");
    assert_eq!(shop.names(), ["a"]);

    let shop = Sandbox::new();
    shop.program("shop", json!({"resources": {"a": file("a", &[])}}));
    shop.run("stack init dev").success();
    fs::write(shop.root().join("backend/.pulumi/backups"), "").unwrap();
    shop.run(UP).success().stdout_has("warning: the update was applied and saved, but");
    shop.run("destroy --yes").success().stdout_has("the destroy was applied and saved, but");
}
