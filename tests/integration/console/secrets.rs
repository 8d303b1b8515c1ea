//! A canary secret stays out of sight until it is revealed.

use super::terminal::{ENTER, ESC, Terminal};
use super::{everything_in, file, local, program};
use crate::support::{PASSPHRASE, Sandbox};

const CANARY: &str = "canary-5d1e-Zq8x";

/// Uses the secret as a secret, prints it, and lets it slip into a plain input.
const CARELESS: &str = "
config = pulumi.Config()
print('connecting with', config.require('token'))
Crate('vault', token=config.require_secret('token'), nested={'key': config.require_secret('token')})
Crate('leaky', url='https://' + config.require('token') + '@example.test')
pulumi.export('token', config.require_secret('token'))";

#[test]
fn no_screen_log_or_clipboard_write_holds_a_secret_until_it_is_revealed() {
    let Some(sandbox) = Sandbox::python(&program(CARELESS)) else { return };
    sandbox.run(&format!("config set --secret token {CANARY}")).success();
    let mut console = Terminal::reviewing(&sandbox, "");
    console
        .find("leaky")
        .sees("⚠")
        .sees("https://[secret]@")
        .press("\ty")
        .sees("Copied")
        .press(ESC);
    console.press("w").sees("urn:pulumi").press(ESC).find("vault").sees("token: [secret]");
    console.press("ay").sees("The update succeeded").press(ESC);
    console.press("2").sees("leaky").find("leaky").sees("url: [secret]").press("\teyy").press(ESC);
    console.press("3").sees("Checked").press("c").find("leaky").press("\tey").press(ESC);
    console
        .press("4")
        .sees("+ leaky")
        .press(ENTER)
        .press("/")
        .answer("leaky")
        .sees("url: [secret]");
    console.press("6").sees("connecting with [secret]").press("V").press(ENTER).press("y");
    console.press("5").sees("shop:token").press("y").sees("masked").press("T").sees("input url");
    console.press(ESC).loses("input url");
    let copied = console.clipboard().concat();
    // A frame may redraw only a part of a word, so each half is looked for.
    for half in [&CANARY[..8], &CANARY[8..]] {
        assert!(!console.transcript().contains(half) && !copied.contains(half));
    }

    console.press("x").sees(CANARY).press("yj").loses(CANARY);
    assert_eq!(console.quit(), 0);
    assert_eq!(console.clipboard().last().unwrap(), CANARY);
    assert!(!super::logs(&sandbox).contains(CANARY));
    assert!(!everything_in(&sandbox.root().join("tmp")).contains(CANARY));
}

#[test]
fn the_passphrase_is_asked_for_when_it_is_needed_and_never_shown() {
    let mut sandbox = local(&format!(
        "{}outputs:\n  key: {{fn::secret: {CANARY}}}\n  plain: visible\n",
        file("one", "1")
    ));
    sandbox.up().success();
    sandbox.unset("PULUMI_CONFIG_PASSPHRASE");
    let mut console = Terminal::open(&sandbox, "");
    console.sees("Passphrase").press(ESC).press("5").sees("visible").sees("key: [secret]");
    console.press("x").sees("Passphrase").answer("guess").sees("does not open");
    console.answer(PASSPHRASE).sees("secrets are decrypted").press("x").sees(CANARY);
    console.press("1r").sees("Review the update");
    assert_eq!(console.quit(), 0);
    assert!(!console.transcript().contains("sesame"));
}

#[test]
fn a_secret_map_shows_no_key_until_it_is_revealed() {
    let outputs = format!("outputs:\n  db: {{fn::secret: {{host: db.hidden, key: {CANARY}}}}}\n");
    let sandbox = local(&(file("one", "1") + &outputs));
    sandbox.up().success().never_says("host");
    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("5").sees("db: [secret]").press("ey").sees("Copied");
    assert!(!console.transcript().contains("host"));
    console.press("x").sees("host: \"db.hidden\"").sees(CANARY).press("1").loses("host");
    assert_eq!(console.clipboard(), ["[secret]"]);
    assert_eq!(console.quit(), 0);
}
