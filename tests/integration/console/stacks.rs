//! Several stacks in one console.

use super::terminal::{ESC, Terminal};
use super::{file, local};
use crate::support::{Sandbox, wait_until};

/// `dev` and the selected `prod`. Each makes a file, after a command that waits for its gate, and
/// exits with the code that the gate holds.
fn two_stacks() -> Sandbox {
    let wait = "touch began.$S; until test -s gate.$S; do sleep 0.1; done; exit $(cat gate.$S)";
    let sandbox = local(&format!(
        "  slow:\n    type: plumb:Command\n    properties:\n      create: '{wait}'\n      \
         environment: {{S: '${{pulumi.stack}}'}}\n{}",
        file("after", "${slow.id}")
    ));
    sandbox.run("stack init prod").success();
    sandbox
}

fn go_to<'t>(console: &'t mut Terminal, stack: &str) -> &'t mut Terminal {
    console.press("S").sees("open now").answer(stack).sees(&format!("shop/{stack}"))
}

fn start_update(sandbox: &Sandbox, console: &mut Terminal, stack: &str) {
    console.sees("Review the update").press("ay");
    wait_until("the command begins", || sandbox.path(format!("began.{stack}")).exists());
}

#[test]
fn an_update_goes_on_behind_another_stack_and_its_failure_is_the_last_word() {
    let sandbox = two_stacks();
    let mut console = Terminal::reviewing(&sandbox, "");
    start_update(&sandbox, &mut console, "prod");
    go_to(&mut console, "dev").sees("prod: 1 of 3 done");
    sandbox.write("gate.dev", "0");
    console.sees("Review the update").press("ay").sees("The update succeeded").press(ESC);

    sandbox.write("gate.prod", "3");
    console.sees("prod: ✗ The update failed").sees("✗ prod: failed");
    assert_eq!(console.quit(), 1);
    assert!(console.transcript().contains("error: the update of prod failed"));
    sandbox.run("preview --stack dev --expect-no-changes").success();
}

#[test]
fn a_step_that_is_held_in_the_background_waits_there() {
    let sandbox = two_stacks();
    let mut console = Terminal::reviewing(&sandbox, "");
    start_update(&sandbox, &mut console, "prod");
    go_to(console.press("s"), "dev").sees("Review the update");
    sandbox.write("gate.prod", "0");
    console.sees("after is held").sees("‖ prod: 1 held");
    go_to(&mut console, "prod").sees("▌‖ + after").press("a").sees("The update succeeded");
    assert_eq!((console.quit(), sandbox.names().len()), (0, 2));
}

#[test]
fn a_plan_that_was_left_locks_nobody_out_and_is_refused_once_the_state_has_moved() {
    let sandbox = two_stacks();
    sandbox.write("gate.prod", "0");
    let mut console = Terminal::reviewing(&sandbox, "");
    go_to(&mut console, "dev").sees("Review the update").loses("prod: holding the lock");
    sandbox.up().success();
    let state = sandbox.state();
    go_to(&mut console, "prod")
        .sees("stale: the state has changed")
        .send("a")
        .sees("previews afresh");
    assert_eq!((console.quit(), sandbox.state()), (0, state));
}

#[test]
fn leaving_waits_for_the_running_steps_of_every_stack() {
    let sandbox = two_stacks();
    let mut console = Terminal::reviewing(&sandbox, "");
    start_update(&sandbox, &mut console, "prod");
    start_update(&sandbox, go_to(&mut console, "dev"), "dev");
    console.press("q").sees("Still running: dev, prod").press("y").sees("Stopping");
    sandbox.write("gate.dev", "0");
    console.sees("shop/prod").sees("Stopping");
    sandbox.write("gate.prod", "0");
    assert_eq!(console.exit_code(), 8);
    assert_eq!(sandbox.names(), ["slow"]);
    for stack in ["dev", "prod"] {
        // Which needs the lock.
        sandbox.run(&format!("state protect --all --yes --stack {stack}")).success();
    }
}
