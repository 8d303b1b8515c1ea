//! A run that outlives its console, and consoles on runs of other processes.

use nix::sys::signal::Signal;

use super::terminal::{CTRL_C, ESC, Terminal};
use super::{file, local};
use crate::runs::{ED25519, enrol, is_locked, newest, reviewer, wait_for_status, waiting};
use crate::support::{Sandbox, wait_until};

/// `slow` waits for the file `go`, and `last` for `slow`.
fn slow_shop() -> Sandbox {
    let wait = "touch begun; until [ -e go ]; do sleep 0.05; done";
    let slow = format!("  slow: {{type: plumb:Command, properties: {{create: '{wait}'}}}}\n");
    local(&(slow + &file("last", "${slow.id}")))
}

fn with_settings(mut sandbox: Sandbox, settings: &str) -> Sandbox {
    sandbox.write("settings/console.toml", format!("watch = false\n{settings}"));
    let folder = sandbox.path("settings");
    sandbox.env("PLUMB_CONFIG_DIR", folder);
    sandbox
}

fn at_the_slow_step(sandbox: &Sandbox) -> Terminal {
    let mut console = Terminal::reviewing(sandbox, "");
    console.press("ay").sees("waits for slow");
    wait_until("the slow step begins", || sandbox.path("begun").exists());
    console
}

#[test]
fn a_detached_run_goes_on_and_is_steered_on_its_machine_and_only_watched_elsewhere() {
    let sandbox = slow_shop();
    let mut console = at_the_slow_step(&sandbox);
    assert_eq!(console.press("sQ").exit_code(), 0);
    let id = newest(&sandbox)["id"].as_str().unwrap().to_owned();
    assert!(console.transcript().contains(&format!("plumb attach {id} --stack")));
    sandbox.write("go", "");

    let elsewhere = reviewer(&sandbox);
    wait_for_status(&elsewhere, "waiting");
    let mut far = Terminal::open(&elsewhere, "attach");
    far.sees("Watching").sees("‖ + last").press("a ");

    // A console that is locked out offers to attach.
    let mut near = Terminal::open(&sandbox, "");
    near.sees("Attach to that run").press("a").sees("Attached").sees("▌‖ + last");
    assert!(!sandbox.path("last.txt").exists());
    near.press("a").sees("The update succeeded");
    far.sees("The update succeeded");
    wait_until("it has rung", || far.transcript().contains('\x07'));
    assert!(far.transcript().contains("]2;plumb shop/dev: 1 held"));
    assert_eq!((far.quit(), near.quit(), sandbox.names().len()), (0, 0, 2));
}

#[test]
fn an_approved_run_outlives_its_terminal_and_a_review_does_not() {
    let sandbox = slow_shop();
    let mut console = Terminal::open(&sandbox, "");
    console.sees("Review the update");
    assert!(is_locked(&sandbox));
    console.signal(Signal::SIGHUP);
    assert_eq!((console.wait(), is_locked(&sandbox), sandbox.names().len()), (8, false, 0));

    let mut console = at_the_slow_step(&sandbox);
    console.hang_up();
    wait_until("it has noticed", || super::logs(&sandbox).contains("has left its terminal"));
    sandbox.write("go", "");
    assert_eq!((console.wait(), is_locked(&sandbox), sandbox.names().len()), (0, false, 2));
}

#[test]
fn a_held_step_with_nobody_attached_is_not_applied_in_the_end() {
    let sandbox = with_settings(slow_shop(), "hold-timeout = \"1s\"");
    at_the_slow_step(&sandbox).press("sQ").exit_code();
    sandbox.write("go", "");
    wait_for_status(&sandbox, "cancelled");
    assert_eq!((is_locked(&sandbox), sandbox.names()), (false, vec!["slow".into()]));
    assert_eq!(sandbox.run("attach").stderr_has("nobody attached within 1s").code, 8);
}

#[test]
fn an_idle_review_lets_a_colleague_in_and_is_then_refused() {
    let sandbox = with_settings(local(&file("notes", "1")), "idle-review = \"1s\"");
    let mut console = Terminal::reviewing(&sandbox, "");
    console.sees("The lock is given back");
    wait_until("it is free", || !is_locked(&sandbox));
    console.press("a").sees("Approve this");
    sandbox.run("up --yes --exclude **::notes").success();
    console.press("y").sees("the state has changed since the plan was made");
    assert!(!sandbox.path("notes.txt").exists());
    console.press("r").sees("The lock is given back").press("ay").sees("The update succeeded");
}

#[test]
fn a_killed_console_takes_its_run_along_and_a_watcher_is_led_to_recovery() {
    let sandbox = slow_shop();
    let mut console = at_the_slow_step(&sandbox);
    let mut watcher = Terminal::open(&sandbox, "attach");
    watcher.sees("Attached").press(CTRL_C).sees("Cancel this update?").press(ESC);
    console.signal(Signal::SIGKILL).wait();
    watcher
        .sees("The update is lost")
        .press("7")
        .sees("dead lock")
        .press("U")
        .sees("Unlock the stack?");
    watcher.press("y").sees("The stack is unlocked");
}

/// Starts a job, and has it approved and replayed by people who have only the backend.
pub fn two_reviewers_approve_a_job(shop: &Sandbox) {
    let Some(keys) = enrol(shop, &[("lead", ED25519), ("second", ED25519)]) else { return };
    let (job, id) = waiting(shop, "up --approvers approvers --approvals 2");
    let home = reviewer(shop);
    let attach =
        |key: &str| Terminal::open(&home, &format!("attach --key {}", keys.join(key).display()));

    let mut first = attach("lead");
    first.sees("waits for approval").find("spare").press(" ").sees("⊘1").press("a");
    first.sees("Yours is signature 1 of 2").press("y").sees("1 of 2 signatures");
    let mut second = attach("second");
    second.sees("1 of 2 signatures").sees("⊘1").press("a").sees("Yours is signature 2 of 2");
    second.press("y").sees("waits for gate").hang_up();
    assert_eq!(first.quit(), 0);

    let mut again = Terminal::open(&home, &format!("attach {id}"));
    again.sees("waits for gate");
    shop.write("open", "");
    again.sees("The update succeeded").sees("second@example.com approved, without spare");
    again.press(ESC).press("4").sees("by lead@example.com, second@example.com").press("p");
    again.sees("Replay").sees("the critical path, of 3 operations");
    assert_eq!(again.quit(), 0);
    job.finish().success();
    assert_eq!(shop.names(), ["after", "before", "gate"]);
    shop.run("verify --approvers approvers").success();
}

#[test]
fn a_reviewer_rejects_from_the_console_and_gives_a_passphrase_for_the_key() {
    let shop = local(&file("notes", "1"));
    let Some(keys) = enrol(&shop, &[("lead", "-t ed25519 -a 1 -N sesame")]) else { return };
    let (job, _) = waiting(&shop, "up --approvers approvers");
    let home = reviewer(&shop);
    let mut console = Terminal::open(&home, &format!("attach --key {}/lead", keys.display()));
    wait_until("it asks", || console.transcript().contains("Passphrase for"));
    console
        .send("sesame\r")
        .sees("waits for approval")
        .press("X")
        .sees("Say why")
        .answer("too late");
    console.sees("The update was rejected");
    assert_eq!(console.quit(), 8);
    job.finish().stderr_has("lead@example.com rejected the plan: too late");
}
