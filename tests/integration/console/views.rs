//! State, Drift, History and config.

use super::terminal::{ESC, Terminal};
use super::{declare, file, local};

#[test]
fn state_is_browsed_and_edited_after_a_preview() {
    let sandbox =
        local(&[file("base", "1"), file("user", "${base.id}"), file("spare", "1")].concat());
    sandbox.up().success();
    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("2").sees("spare").find("user").press("d").sees("feeds content").answer("base");
    console.sees("used by").press("P").sees("protect: true").press("y").sees("protected");
    console.find("user").press("!").sees("taint: true").press("y").sees("tainted");
    console
        .press("M")
        .answer("-2")
        .sees("user → user-2")
        .press("y")
        .loses("state only")
        .sees("user-2");
    console.find("spare").press("X").sees("forgets 1 resource").answer("dev").loses("spare");
    assert_eq!(console.quit(), 0);

    assert_eq!(sandbox.names(), ["base", "user-2"]);
    assert_eq!(sandbox.resource("base")["protect"], true);
    assert_eq!(sandbox.resource("user-2")["taint"], true);
    assert!(sandbox.path("spare.txt").exists());
}

#[test]
fn drift_is_found_without_writing_then_reverted_adopted_or_left() {
    let sandbox =
        local(&["adopted", "reverted", "left"].map(|name| file(name, "as declared")).concat());
    sandbox.up().success();
    sandbox.write("adopted.txt", "by hand");
    sandbox.write("reverted.txt", "by hand");
    std::fs::remove_file(sandbox.path("left.txt")).unwrap();
    let before = sandbox.state();
    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("3").sees("Checked").sees("cannot find it");
    assert_eq!(sandbox.state(), before);

    console.find("reverted").sees("by hand").press("U").sees("Review the update  1 target");
    console
        .press("ay")
        .sees("The update succeeded")
        .press(ESC)
        .press("3")
        .sees("~1 changed")
        .sees("Checked");
    console
        .find("adopted")
        .press("A")
        .sees("Review the refresh")
        .press("ay")
        .sees("The refresh succeeded");
    assert_eq!(console.quit(), 0);

    assert_eq!(
        ["adopted.txt", "reverted.txt"].map(|it| sandbox.read(it)),
        ["by hand", "as declared"]
    );
    assert_eq!(sandbox.resource("adopted")["outputs"]["content"], "by hand");
    assert_eq!(sandbox.resource("left")["outputs"]["content"], "as declared");
}

#[test]
fn history_compares_any_two_versions_and_restores_one() {
    let sandbox = local(&file("one", "first"));
    sandbox.run("up --yes --message launch").success();
    declare(&sandbox, &[file("one", "first"), file("two", "1")].concat());
    sandbox.run("up --yes --message unrelated").success();
    declare(&sandbox, &[file("one", "third"), file("two", "1")].concat());
    sandbox.run("up --yes --message reword").success();

    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("4").sees("Version 2 → 3").sees("unrelated").sees("~ one");
    console.press(" G").sees("Version 1 → 3").sees("+ two");
    console
        .press("2")
        .sees("4 resources")
        .find("one")
        .press("H")
        .sees("timeline of one")
        .sees("reword");
    assert!(!console.frame().contains("unrelated"));
    console.press("GR").sees("changes the state only").answer("dev").sees("Written");
    assert_eq!(console.quit(), 0);
    assert_eq!(sandbox.names(), ["one"]);
    assert_eq!(sandbox.read("one.txt"), "third");
}

#[test]
fn each_config_value_says_where_it_came_from() {
    let sandbox = local(&(file("one", "1") + "config:\n  size: {type: string, default: small}\n"));
    sandbox.write("team.yaml", "values:\n  pulumiConfig:\n    shop:zone: north\n");
    for command in ["env init shop/team --file team.yaml", "config env add shop/team --yes"] {
        sandbox.run(command).success();
    }
    sandbox.run("config set colour blue").success();
    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("5").sees("blue   stack file").sees("small  project default");
    console.sees("north  environment shop/team");
    assert_eq!(console.quit(), 0);
}

#[test]
fn looking_at_a_stack_opens_no_environment() {
    let sandbox = local(&file("one", "1"));
    sandbox.run("preview --save-plan plan.json").success();
    let definition = "values:\n  other: {fn::open::pulumi-stacks: {stacks: {x: {stack: shop/nowhere}}}}\n  \
                      pulumiConfig:\n    fetched: ${other.x.url}\n    \
                      users: {fn::fromJSON: {fn::secret: '{\"hush-name\": \"admin\"}'}}\n";
    sandbox.write("env.yaml", definition);
    sandbox.run("env init shop/base --file env.yaml").success();
    sandbox
        .write("Pulumi.dev.yaml", sandbox.read("Pulumi.dev.yaml") + "environment: [shop/base]\n");
    let mut console = Terminal::reviewing(&sandbox, "review plan.json");
    console.press("5").sees("r opens the environments").find("users").sees("users: [secret]");
    assert!(!console.transcript().contains("hush-") && !console.frame().contains("no stack named"));
    console.press("x").sees("hush-name").press("r").sees("no stack named");
    assert_eq!(console.quit(), 0);
}
