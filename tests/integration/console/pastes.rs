//! Pastes and type-ahead, as the bytes that a terminal sends.

use super::terminal::Terminal;
use super::{file, local};
use crate::support::wait_until;

#[test]
fn no_paste_approves_skips_or_quits() {
    let sandbox = local(&file("one", "1"));
    let mut console = Terminal::reviewing(&sandbox, "up");
    let long = "ay q\r".repeat(4000);
    for text in ["please deploy it today", "ay", " q", "\x1b[200~ay\x1b[201~", &long] {
        console.paste(text).sees("Pasted text is not taken").press("j").loses("Pasted text");
    }
    console.press("a").sees("Approve this").paste("yes, go on").sees("Pasted text is not taken");
    assert!(!sandbox.path("one.txt").exists());
    console.press("y").sees("The update succeeded");
    assert_eq!((console.quit(), sandbox.names()), (0, vec!["one".to_owned()]));
}

#[test]
fn a_prompt_is_not_answered_by_type_ahead_or_by_several_lines() {
    let sandbox = local(&file("one", "1"));
    sandbox.up().success();
    for (command, question, yes) in [
        ("state delete one", "[y/N]", "y\n"),
        ("destroy --skip-preview", "[y/N]", "y\n"),
        ("stack rm dev --force", "to go ahead:", "dev\n"),
    ] {
        let mut terminal = Terminal::open(&sandbox, command);
        terminal.paste(yes);
        wait_until(question, || terminal.transcript().contains(question));
        terminal.paste(&format!("{yes}and more\n"));
        assert_eq!(terminal.exit_code(), 8);
        assert!(terminal.transcript().contains("several lines"), "{}", terminal.transcript());
    }
    assert_eq!(sandbox.names(), ["one"]);
}

#[test]
fn a_prompt_takes_a_long_paste_and_its_corrections() {
    let sandbox = local(&file("one", "1"));
    let mut terminal = Terminal::open(&sandbox, "config set note");
    wait_until("the prompt", || terminal.transcript().contains("value:"));
    let long = "é".repeat(3000);
    terminal.paste(&format!("typo\x15{long}\x1b[Dü\x7f!\r\n"));
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(sandbox.run("config get note").success().stdout.trim(), long + "!");
}
