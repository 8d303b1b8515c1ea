//! What is asked on a terminal outside the console.

use nix::sys::signal::Signal;

use super::{NOTES, rewrite};
use crate::console::terminal::{CTRL_C, Terminal};
use crate::support::{Sandbox, wait_until};

fn reply(terminal: &mut Terminal, question: &str, answer: &str) {
    wait_until(question, || terminal.transcript().contains(question));
    terminal.answer(answer);
}

#[test]
fn passphrases_are_asked_for_unseen_and_only_yes_is_yes() {
    let mut sandbox = Sandbox::new();
    sandbox.unset("PULUMI_CONFIG_PASSPHRASE");
    rewrite(&sandbox, NOTES);
    let mut init = Terminal::open(&sandbox, "stack init dev");
    reply(&mut init, "New passphrase", "hush-phrase");
    reply(&mut init, "Once more", "hush-phrase");
    assert_eq!(init.exit_code(), 0);
    assert!(!init.transcript().contains("hush-"));

    for refusal in ["", "no", CTRL_C] {
        let mut update = Terminal::open(&sandbox, "up --strict");
        reply(&mut update, "as shown? [y/N]", refusal);
        assert_eq!(update.exit_code(), 8);
    }
    assert!(!sandbox.path("notes.txt").exists());

    let mut update = Terminal::open(&sandbox, "up --strict");
    reply(&mut update, "as shown? [y/N]", "y");
    reply(&mut update, "Passphrase for", "a typo");
    reply(&mut update, "That is not it", "hush-phrase");
    assert_eq!(update.exit_code(), 0);
    assert_eq!(sandbox.read("notes.txt"), "hello");
}

#[test]
fn a_signal_ends_a_question_and_releases_the_lock() {
    let sandbox = super::shop(NOTES);
    for signal in [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGINT] {
        let mut update = Terminal::open(&sandbox, "up --strict");
        wait_until("the question", || update.transcript().contains("as shown? [y/N]"));
        assert_eq!(update.signal(signal).exit_code(), 8);
        sandbox.run("cancel --yes").success().stdout_has("The stack was not locked.");
    }
    assert!(!sandbox.path("notes.txt").exists());
}
