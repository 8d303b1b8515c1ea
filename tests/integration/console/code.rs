//! Between a plan and the code, the config and the commits that it comes from.

use std::path::Path;

use super::terminal::{ENTER, ESC, Terminal};
use super::{declare, file, with_default_settings};
use crate::support::{PLUMB, Sandbox};

const CLEAR_LINE: &str = "\x15";

fn local(resources: &str) -> Sandbox {
    with_default_settings(super::local(resources))
}

fn is_locked(sandbox: &Sandbox) -> bool {
    sandbox.run("refresh --yes --skip-preview").stderr.contains("locked")
}

#[test]
fn a_save_previews_without_the_lock_marks_what_is_new_and_keeps_skips() {
    let sandbox = local(&[file("one", "1"), file("two", "1")].concat());
    let mut console = Terminal::reviewing(&sandbox, "");
    console.sees("holding the lock").find("one").press(" ").sees("⊘ one");
    declare(&sandbox, &[file("one", "1"), file("three", "1")].concat());
    console.sees("1 new").sees("No longer changing: two").sees("⊘ one").loses("holding the lock");
    assert_eq!(sandbox.names(), [""; 0]);

    declare(&sandbox, &file("one", "${missing.id}"));
    console.sees("The preview failed").sees("r retry");
    declare(&sandbox, &[file("one", "1"), file("three", "1")].concat());
    console.sees("Review the update").loses("r retry").press("ay").sees("The update succeeded");
    assert_eq!((console.quit(), sandbox.names()), (0, vec!["three".to_owned()]));
}

#[test]
fn a_plan_says_that_its_files_or_its_state_have_moved() {
    let sandbox = super::local(&file("one", "1"));
    let mut console = Terminal::reviewing(&sandbox, "");
    sandbox.run("config set zone south").success();
    console.sees("stale: Pulumi.dev.yaml changed").press("a").sees("The plan is stale").press(ESC);

    console.press(":").answer("watch").loses("stale").sees("Review the update");
    assert!(!is_locked(&sandbox));
    console.sees("stale: the state has changed").send("a").sees("previews afresh");
    console.press("r").loses("stale").sees("Review the update");
    assert_eq!(console.quit(), 0);
}

#[test]
fn the_source_is_shown_and_edited_and_the_editor_gets_the_keys() {
    let mut sandbox = local(&file("sign", "open"));
    let Some(()) = sandbox.commit("Add the sign") else { return };
    sandbox.up().success();
    declare(&sandbox, &file("sign", "closed"));
    let editor = r#"echo "editing at $1"; read word; sed -i "s/closed/$word/" "$2""#;
    sandbox.script("../editor", editor);
    sandbox.env("EDITOR", "../editor");
    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("O").sees("Pulumi.yaml:4").sees("not committed").sees("Since version 1");
    console.press("E").prints("editing at +4").send("ajar\n").sees("\"ajar\"").sees("1 new");
    console.press("2").find("sign").press("b").sees("Who changed sign").sees("Add the sign");
    assert_eq!(console.press(ESC).quit(), 0);
}

#[test]
fn without_git_or_an_editor_it_says_so() {
    let sandbox = local(&file("sign", "open"));
    let mut console = Terminal::reviewing(&sandbox, "");
    console.find("sign").press("O").sees("path: sign.txt").sees("not in a Git repository");
    console.press("E").sees("no editor is set").sees("open Pulumi.yaml:4 yourself");
    assert_eq!(console.press(ESC).quit(), 0);
}

#[test]
fn config_and_secrets_are_edited_and_previewed() {
    let sandbox = local("");
    let config = "config: {zone: {default: north}, token: {default: none}}";
    let files = [file("sign", "${zone}"), file("key", "${token}")].concat();
    sandbox
        .write("Pulumi.yaml", format!("name: shop\nruntime: yaml\n{config}\nresources:\n{files}"));
    sandbox.up().success();
    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("5").sees("shop:zone").find("zone").press("E").sees("› north").press(CLEAR_LINE);
    console.answer("south").sees("\"south\"").sees("shop:zone").sees("Review the update");
    console
        .press("5P")
        .answer("token")
        .sees("which is encrypted")
        .answer("hush-1234")
        .sees("~ key");
    console.sees("Review the update").press("ay").sees("The update succeeded").press(ESC);
    console
        .press("5")
        .find("zone")
        .press("X")
        .sees("Remove shop:zone?")
        .press("y")
        .sees("\"north\"");
    assert_eq!(console.quit(), 0);

    assert_eq!(["sign.txt", "key.txt"].map(|it| sandbox.read(it)), ["south", "hush-1234"]);
    assert!(
        !console.transcript().contains("hush") && !sandbox.read("Pulumi.dev.yaml").contains("hush")
    );
}

#[test]
fn drift_is_kept_in_the_code_and_then_in_the_state() {
    let sandbox = local(&file("sign", "open"));
    sandbox.up().success();
    sandbox.write("sign.txt", "closed");
    let mut console = Terminal::reviewing(&sandbox, "");
    console
        .press("3")
        .sees("Adopting does not last")
        .sees("code   \"open\"")
        .sees("cloud  \"closed\"");
    console.press("P").sees("Keep the live values in the code?").press("y");
    console.sees("now keeps the live values").sees("code   \"closed\"").press("A");
    console.sees("Review the refresh").press("ay").sees("The refresh succeeded").press("r");
    assert_eq!(console.sees("Nothing changes").quit(), 0);
    assert!(sandbox.read("Pulumi.yaml").contains("content: \"closed\""));
}

#[test]
fn a_version_is_rolled_back_to_through_the_usual_review() {
    let sandbox = local(&[file("sign", "open"), file("extra", "1")].concat());
    let Some(()) = sandbox.commit("Open") else { return };
    sandbox.up().success();
    declare(&sandbox, &file("sign", "closed"));
    sandbox.up().success();
    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("4").sees("Version 1 → 2").press("U").sees("it ran from a dirty tree").press(ESC);
    console.press("/").answer("!dirty").sees("Version 1, from").press("U");
    console.sees("Review the rollback to version 1").sees("extra cannot come back");
    console.find("extra").press(" F").sees("rollback 1").press(ESC).press("ay");
    assert_eq!(console.sees("The rollback succeeded").quit(), 0);
    assert_eq!((sandbox.read("sign.txt"), sandbox.names()), ("open".into(), vec!["sign".into()]));
    sandbox.run("stack history --search 'skipped extra'").stdout_has("Roll back to version 1");
    assert!(sandbox.root().join("tmp").read_dir().unwrap().next().is_none());

    let mut console = Terminal::open(&sandbox, "rollback 2");
    assert_eq!(console.sees("dirty tree").press(ESC).quit(), 1);
}

#[test]
fn errors_and_outputs_stay_on_the_screen_and_in_the_scrollback() {
    let check = "  check: {type: plumb:Command, properties: {create: 'cat ready.txt'}}\n";
    let outputs = "outputs: {url: 'https://shop.example', token: {fn::secret: hush-1234}}\n";
    let sandbox = local(&[check, outputs].concat());
    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("ay").sees("The update failed").press(ESC).sees("Result").sees("No such file");
    assert_eq!(console.quit(), 1);
    console.prints("✗ check").prints("No such file");

    sandbox.write("ready.txt", "");
    for (flags, is_listed) in [("up", true), ("up --suppress-outputs", false)] {
        let mut console = Terminal::reviewing(&sandbox, flags);
        console
            .press("ay")
            .sees("The update succeeded")
            .press(ESC)
            .sees("url: https://shop.example");
        assert_eq!(console.quit(), 0);
        let transcript = console.transcript();
        let scrollback = transcript.rsplit("\x1b[?1049l").next().unwrap();
        assert_eq!(scrollback.contains("token: [secret]"), is_listed, "{scrollback}");
        assert!(!transcript.contains("hush"));
    }
}

#[test]
fn ctrl_z_goes_to_the_shell_while_the_run_goes_on() {
    let wait = "until test -e go.txt; do sleep 0.05; done; touch done.txt";
    let mut sandbox =
        local(&format!("  slow: {{type: plumb:Command, properties: {{create: '{wait}'}}}}\n"));
    sandbox.env("PS1", "ready> ").env("PLUMB", PLUMB);
    let mut shell = Terminal::of(Path::new("/bin/sh"), &sandbox, "-i");
    shell.prints("ready> ").send("$PLUMB\n").sees("Review the update").press("ay").sees("creating");
    shell.press("\x1a").prints("The run goes on").prints("Stopped");
    shell.send("touch go.txt; until test -e done.txt; do sleep 0.05; done; echo ran-$((6*7))\n");
    shell
        .prints("ran-42")
        .send("fg; exit\n")
        .sees("The update succeeded")
        .press(ENTER)
        .loses("esc close");
    assert_eq!((shell.press("q").wait(), sandbox.names()), (0, vec!["slow".to_owned()]));
}
