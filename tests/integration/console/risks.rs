//! What is dangerous in a plan, and what only looks so.

use super::terminal::{ENTER, ESC, Terminal};
use super::{declare, deployed, file, local};

#[test]
fn a_production_stack_looks_it_and_has_a_risky_update_typed() {
    let sandbox = local(&[file("a-label", "1"), file("firewall", "closed")].concat());
    sandbox.up().success();
    let rule = "[[rule]]\nrisk = 'access'\nmessage = 'a port opens'\nnames = ['firewall']\nchanges = ['content']";
    sandbox.write("plumb-risks.toml", rule);
    declare(&sandbox, &[file("a-label", "2"), file("firewall", "open")].concat());
    let mut console = Terminal::reviewing(&sandbox, "");
    console.sees("▌▲ ~ firewall").sees("opens access: a port opens").sees("~▲firewall");
    console.press("a").sees("shop/dev in file://").sees("y approve").press(ESC);

    console
        .press(":")
        .answer("production")
        .sees("Mark the stack")
        .press("y")
        .sees(" PRODUCTION shop/dev");
    console.sees("Review the update").press("a").sees("Type dev to approve").press(ESC);
    console.press(" a").sees("y approve").press("y").sees("The update succeeded");
    assert_eq!(console.quit(), 0);
    assert_eq!(["a-label.txt", "firewall.txt"].map(|it| sandbox.read(it)), ["2", "closed"]);
    sandbox.run("stack tag get plumb:production").success().stdout_has("true");
}

#[test]
fn the_same_change_is_one_row_that_is_skipped_whole_or_opened() {
    let labels =
        |content| (1..=6).map(|it| file(&format!("label-{it}"), content)).collect::<String>();
    let sandbox = local(&labels("old"));
    sandbox.up().success();
    declare(&sandbox, &labels("new"));
    let mut console = Terminal::reviewing(&sandbox, "");
    console.sees("label-1 +5  File").press(" ").sees("⊘6").press(" ").loses("⊘");
    console
        .press(ENTER)
        .loses("+5")
        .press("j ")
        .sees("⊘1")
        .press("ay")
        .sees("The update succeeded");
    assert_eq!(console.quit(), 0);
    assert_eq!(
        ["label-1.txt", "label-2.txt", "label-6.txt"].map(|it| sandbox.read(it)),
        ["new", "old", "new"]
    );
}

#[test]
fn one_key_follows_a_renamed_component_with_its_children() {
    let store = |name: &str| {
        format!(
            "store = pulumi.ComponentResource('shop:index:Store', '{name}')\n\
             Crate('{name}-orders', pulumi.ResourceOptions(parent=store), size=4)"
        )
    };
    let Some(sandbox) = deployed(&store("store"), &store("depot")) else { return };
    let mut console = Terminal::reviewing(&sandbox, "");
    console.sees("was store?").find("create depot-orders").sees("M keep it").press("M");
    console.sees("Rename 2 resources?").sees("store-orders → depot-orders").press("y");
    console.sees("Nothing changes");
    assert_eq!((console.quit(), sandbox.yard().take_calls().len()), (0, 0));
    assert_eq!(sandbox.names(), ["depot", "depot-orders"]);
}

#[test]
fn a_create_that_finds_its_object_offers_to_import_it() {
    let sandbox = local(&file("notes", "as declared"));
    sandbox.write("notes.txt", "by hand");
    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("ay").sees("The update failed").sees("I import what exists").press("I");
    console.sees("› notes.txt").press(ENTER).sees("Review the update  1 import").sees("by hand");
    console.press("F").sees("--adopt").press(ESC).press("ay").sees("The update succeeded");
    assert_eq!((console.quit(), sandbox.read("notes.txt")), (0, "as declared".into()));
}
