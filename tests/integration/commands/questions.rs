//! What is asked on a terminal outside the console.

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
