//! Steering a run, and every way of ending one.

use nix::sys::signal::Signal;

use super::terminal::{CTRL_C, ESC, Terminal};
use super::{declare, file, local, program};
use crate::support::{Sandbox, wait_until};

/// A console whose run is inside the create of `first`, which `second` waits for.
fn stuck() -> Option<(Sandbox, Terminal)> {
    let sandbox = Sandbox::python(&program("Crate('second', on=Crate('first').id)"))?;
    let mut console = Terminal::reviewing(&sandbox, "");
    sandbox.yard().fault("create first", "hold");
    console.press("ay").sees("waits for first");
    wait_until("the create begins", || sandbox.yard().has_begun("create first"));
    Some((sandbox, console))
}

#[track_caller]
fn assert_stopped_after_the_first(sandbox: &Sandbox, console: &mut Terminal) {
    sandbox.yard().fault("create first", "");
    assert_ne!(console.exit_code(), 0);
    assert_eq!(sandbox.names(), ["first"]);
    assert!(sandbox.state()["pending_operations"].is_null());
    // Which needs the lock.
    sandbox.run("state protect --all --yes").success();
}

#[test]
fn step_mode_holds_each_step_and_a_pause_holds_all() {
    let sandbox = local(&[file("one", "1"), file("two", "${one.id}")].concat());
    sandbox.run("up --yes --exclude **::one --exclude **::two").success();
    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("say").sees("‖ + one");
    assert!(!sandbox.path("one.txt").exists());
    console.press("a").sees("‖ + two").press("pa").sees("Paused").loses("‖ + two");
    assert!(sandbox.path("one.txt").exists() && !sandbox.path("two.txt").exists());
    console.press("p").sees("The update succeeded");
    assert_eq!((console.quit(), sandbox.names().len()), (0, 2));
}

#[test]
fn holding_destructive_steps_lets_the_others_through() {
    let sandbox = local(&[file("kept", "1"), file("spared", "1")].concat());
    sandbox.up().success();
    declare(&sandbox, &file("kept", "2"));
    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("Da").answer("dev").sees("‖ - spared").press("2").sees("1 held: press 1");
    assert_eq!(sandbox.read("kept.txt"), "2");
    console.press("1").sees("▌‖ - spared").press(" ").sees("The update succeeded");
    assert_eq!((console.quit(), sandbox.read("spared.txt")), (0, "1".into()));
}

#[test]
fn a_failure_leads_the_summary_and_is_retried() {
    let Some(sandbox) = Sandbox::python(&program("Crate('second', on=Crate('first').id)")) else {
        return;
    };
    let mut console = Terminal::reviewing(&sandbox, "");
    sandbox.yard().fault("create second", "fail");
    console.press("ay").sees("The update failed").sees("✗ second  (yard:index:Crate)");
    sandbox.yard().fault("create second", "");
    console.press("r").sees("Review the update").press("ay").sees("The update succeeded");
    assert_eq!(console.quit(), 0);
    assert_eq!(sandbox.yard().calls(), ["create first", "create second", "create second"]);
}

#[test]
fn the_third_cancel_abandons_the_call_and_recovery_clears_it() {
    let Some((sandbox, mut console)) = stuck() else { return };
    console.press(CTRL_C).sees("Stopping").press(CTRL_C).sees("Interrupting").press(CTRL_C);
    console.sees("went unanswered").press(ESC).press("7").sees("creating first");
    console.press("X").sees("changes the state only").press("y").sees("No lock, pending");
    console.press("1").sees("Review the update");
    assert_ne!(console.quit(), 0, "the last run that was applied did not finish");
    assert!(sandbox.state()["pending_operations"].is_null());
}

#[test]
fn sigterm_restores_the_terminal_and_waits_for_the_running_step() {
    let Some((sandbox, mut console)) = stuck() else { return };
    console.signal(Signal::SIGTERM);
    wait_until("it says so", || console.transcript().contains("Waiting for the running steps"));
    assert_stopped_after_the_first(&sandbox, &mut console);
}

#[test]
fn a_failed_run_sets_the_exit_code_even_after_another_stack_was_opened() {
    let sandbox = local("  bad: {type: plumb:Command, properties: {create: exit 1}}\n");
    sandbox.run("stack init other").success();
    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("ay").sees("The update failed").press(ESC).press("S").sees("open now");
    console.answer("dev").sees("shop/dev").sees("Review the update");
    assert_ne!(console.quit(), 0);
}
