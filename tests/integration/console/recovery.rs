//! Locks, pending operations, and a state that fails its checks.

use super::terminal::{ENTER, Terminal};
use super::{file, local, program};
use crate::support::Sandbox;

#[test]
fn a_live_holder_is_waited_for_and_seen_to_die() {
    let sandbox = local(&file("one", "1"));
    let mut first = Terminal::reviewing(&sandbox, "");
    let mut second = Terminal::open(&sandbox, "");
    second.sees("live lock").sees("still going");
    assert_eq!(first.quit(), 0);
    second.sees("Review the update");

    let mut third = Terminal::open(&sandbox, "");
    third.sees("live lock");
    drop(second);
    third.sees("dead lock").press("Uy").sees("is unlocked").press(ENTER);
    third.press("1").sees("Review the update");
    assert_eq!(third.quit(), 0);
}

#[test]
fn after_a_crash_recovery_unlocks_and_imports_what_was_in_flight() {
    let Some(sandbox) = Sandbox::python(&program("Crate('first')")) else { return };
    sandbox.yard().fault("create first", "die");
    sandbox.up().failure();
    sandbox.yard().fault("create first", "");
    let id = sandbox.yard().objects().into_keys().next().unwrap();
    // The pending create is left out, and a plan that changes nothing holds no lock.
    sandbox.write("__main__.py", program("Crate('first')\nCrate('second')"));
    let mut dying = Terminal::reviewing(&sandbox, "");
    dying.sees("a create of first is pending");
    drop(dying);

    let mut console = Terminal::open(&sandbox, "");
    console.sees("That process has ended").press("Uy").sees("is unlocked");
    console.press(ENTER).sees("It may or may not exist").press("I").answer(&id);
    console.sees("Review the refresh").sees("= first").press("a").sees("Adopts 1 resource");
    console.press("y").sees("The refresh succeeded");
    assert_eq!(console.quit(), 0);
    assert_eq!(sandbox.resource("first")["id"], id);
    assert!(sandbox.state()["pending_operations"].is_null());
}

#[test]
fn an_invalid_state_opens_for_reading_and_is_repaired() {
    let sandbox = local(&[file("base", "1"), file("user", "${base.id}")].concat());
    sandbox.up().success();
    let mut export = sandbox.run("stack export").success().json();
    let resources = export["deployment"]["resources"].as_array_mut().unwrap();
    resources.retain(|resource| !resource["urn"].as_str().unwrap().ends_with("::base"));
    sandbox.write("broken.json", export.to_string());
    sandbox.run("stack import --force --file broken.json").success();

    let mut console = Terminal::open(&sandbox, "");
    console.sees("user refers to base").press("2").sees("3 resources").press("7R").sees("mends");
    console
        .press(ENTER)
        .sees("dependencies")
        .press("y")
        .sees("No lock, pending")
        .press("1")
        .sees("+ base");
    console.sees("Review the update");
    assert_eq!(console.quit(), 0);
}
