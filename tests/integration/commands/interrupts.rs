//! Signals, and the lock of a run that is under way or was killed.

use nix::sys::signal::Signal;

use super::shop;
use crate::support::{Running, Sandbox};

/// `slow` waits for the file `go`.
pub const SLOW: &str = "
resources:
  first: { type: plumb:File, properties: { path: first, content: a } }
  slow:
    type: plumb:Command
    properties: { create: 'touch begun; until [ -e go ]; do sleep 0.05; done' }
    options: { dependsOn: ['${first}'] }
  last: { type: plumb:File, properties: { path: last, content: '${slow.id}' } }
";

/// An update whose second step waits for the file `go`.
fn under_way(sandbox: &Sandbox) -> Running {
    let mut update = sandbox.start("up --yes --skip-preview");
    update.until("the slow step begins", || sandbox.path("begun").exists());
    update
}

#[test]
fn sigterm_lets_the_running_step_finish_and_starts_no_other() {
    let sandbox = shop(SLOW);
    let mut update = under_way(&sandbox);
    update.signal(Signal::SIGTERM);
    update.until_it_says("Cancelling");
    update.signal(Signal::SIGTERM);
    sandbox.write("go", "");
    let ended =
        update.finish().stderr_has("error: update canceled").never_says("Asking the providers");
    assert_eq!(ended.code, 8);
    assert_eq!(sandbox.names(), ["first", "slow"]);
    sandbox.run("cancel --yes").success().stdout_has("The stack was not locked.");
}

#[test]
fn the_third_ctrl_c_gives_up_on_a_provider_that_ignores_the_second() {
    let Some(sandbox) = shop("resources: {a: {type: 'yard:Crate'}}").with_yard() else { return };
    sandbox.yard().fault("create a", "hold");
    let mut update = sandbox.start("up --yes --skip-preview");
    update.until("the create begins", || sandbox.yard().has_begun("create a"));
    for answer in ["Cancelling", "Asking the providers to stop"] {
        update.signal(Signal::SIGINT);
        update.until_it_says(answer);
    }
    update.signal(Signal::SIGINT);
    assert_eq!(update.finish().stderr_has("nobody saw the outcome of 1 provider call").code, 8);
    assert_eq!(sandbox.state()["pending_operations"][0]["type"], "creating");
    sandbox.run("cancel --yes").success().stdout_has("The stack was not locked.");
    sandbox.run("stack rm --force --yes").success().stderr_has("Crate::a may exist");
}

#[test]
fn a_run_that_waits_for_the_lock_can_be_cancelled() {
    let sandbox = shop(SLOW);
    let update = under_way(&sandbox);
    sandbox.run("refresh --yes").failure().stderr_has("the stack is currently locked by");
    let mut waiting = sandbox.start("destroy --yes --lock-timeout 1h");
    waiting.until_it_says("Waiting for the lock");
    waiting.signal(Signal::SIGINT);
    assert_eq!(waiting.finish().code, 8);
    sandbox.write("go", "");
    update.finish().success();
}

#[test]
fn a_run_that_is_under_way_is_not_called_interrupted() {
    let sandbox = shop(SLOW);
    let update = under_way(&sandbox);
    for line in ["preview", "drift", "stack", "stack export", "destroy --preview-only"] {
        let outcome = sandbox.run(line).success();
        // A run's report is its data.
        let said = if line.starts_with("stack") {
            outcome.stderr_has("an update is in progress")
        } else {
            outcome.stdout_has("an update is in progress")
        };
        said.never_says("interrupted").never_says("a run ended").never_says("pending-creates");
    }
    sandbox.write("go", "");
    update.finish().success();
}

#[test]
fn cancel_saves_a_killed_runs_work_and_says_what_was_in_flight() {
    let sandbox = shop(SLOW);
    let update = under_way(&sandbox);
    update.signal(Signal::SIGKILL);
    update.finish();
    sandbox.write("go", "");
    sandbox.up().failure().stderr_has("run `plumb cancel`");
    assert_eq!(sandbox.run("cancel").code, 2);
    let in_flight = "creating urn:pulumi:dev::shop::plumb:index:Command::slow";
    sandbox
        .run("cancel --yes")
        .success()
        .stdout_has(in_flight)
        .stdout_has("--import-pending-creates");
    assert_eq!(sandbox.names(), ["first"]);
    let preview = sandbox.run("refresh --preview-only --clear-pending-creates");
    preview.success().stdout_has("slow: forgetting its pending create");
    sandbox.run("refresh --yes --clear-pending-creates").success();
    assert!(sandbox.state().get("pending_operations").is_none());
}
