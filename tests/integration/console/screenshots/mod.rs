//! Rewrites `screenshots/` from real runs of the demo: `cargo test screenshots -- --ignored`.

mod svg;

use std::path::PathBuf;
use std::time::Duration;

use super::declare;
use super::terminal::{ENTER, ESC, SHIFT_TAB, Terminal};
use crate::support::Sandbox;
use crate::terraform::cloud::Shop;

fn open_demo(sandbox: &mut Sandbox, theme: &str, (columns, rows): (u16, u16)) -> Terminal {
    sandbox.write("settings/console.toml", format!("theme = \"{theme}\""));
    let settings = sandbox.path("settings");
    sandbox.env("PLUMB_CONFIG_DIR", settings).env("COLORTERM", "truecolor");
    let mut console = Terminal::reviewing(sandbox, "demo shop");
    console.resize(columns, rows);
    console
}

/// The long test run takes the pictures too, but leaves the repository's as they are.
fn save(name: &str, console: &mut Terminal) {
    let image = svg::draw(&console.screen());
    let frame = console.frame();
    assert!(["shop/de", "apps/dev"].iter().any(|stack| image.contains(stack)), "{frame}");
    assert!(!image.contains("pay_demo") && !image.contains("file:///"), "{frame}");
    if std::env::args().any(|argument| argument == "screenshots") {
        let folder =
            PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("screenshots");
        std::fs::write(folder.join(format!("{name}.svg")), image).unwrap();
    }
}

/// Nothing on screen says that layout and syntax colours have caught up, so this waits for quiet.
fn save_at_rest(name: &str, console: &mut Terminal) {
    let mut before = String::new();
    while std::mem::replace(&mut before, console.screen().contents_formatted()) != before {
        std::thread::sleep(Duration::from_millis(1500));
    }
    save(name, console);
}

#[test]
#[ignore = "long"]
fn screenshots() {
    let mut sandbox = Sandbox::new();
    let console = &mut open_demo(&mut sandbox, "light", (80, 24));
    save_at_rest("light-80x24", console.find("uploads-policy").sees("s3:PutObject"));
    assert_eq!(console.quit(), 0);

    let console = &mut open_demo(&mut sandbox, "dark", (150, 36));
    save_at_rest("amend", console.find("uploads amend").sees("protect: true → false"));
    save_at_rest("review", console.find("database replace").sees("forces replace"));
    console.press(SHIFT_TAB).press("z").loses("forces replace");
    save_at_rest("graph", console.resize(230, 28));
    console.resize(150, 36).press("z\t").find("uploads-policy").sees("Statement");
    save_at_rest("diff", console.press("\tz|").loses("Steps"));
    save_at_rest("drift", console.press("|z").press("3").sees("Checked").sees("5432"));

    console.press("1").sees("Steps").find("payments-key").press(" ");
    save_at_rest("approval", console.press("a").sees("Destroys"));
    console.press("demo").press(ENTER).sees("✓ + worker").sees(" left");
    save("running", console);
    console.sees("The update succeeded").press(ESC);
    save_at_rest("history", console.press("4").sees("Version 1 → 2"));
    assert_eq!(console.quit(), 0);

    // What a `stack rename prod` leaves that is killed at its start.
    let notes = include_str!("../../../fixtures/store/unfinished-v1.jsonl");
    let rename = notes.lines().find(|note| note.contains("rename")).unwrap().replace("dev", "demo");
    sandbox.write("shop/.plumb-demo/.pulumi/plumb/runs/shop/demo/unfinished.json", rename);
    let console = &mut Terminal::open(&sandbox, "demo shop");
    console.resize(100, 24).sees("Settle it").press("U").sees("Unlock the stack?");
    save_at_rest("recovery", console.press("y").sees("Undid the rename"));
    assert_eq!(console.press(ESC).quit(), 0);
}

#[test]
#[ignore = "long"]
fn code_and_history() {
    let mut sandbox = Sandbox::new();
    let console = &mut open_demo(&mut sandbox, "dark", (150, 36));
    save_at_rest("rename", console.find("warm-cache").sees("under a new name"));
    save_at_rest("source", console.find("web update").press("O").sees("Since version 1"));
    console.press(ESC).press("3").sees("code differs").press("P").sees("in the code?");
    save_at_rest("patch", console);
    console.press(ESC).press("1a").sees("Destroys").answer("demo").sees("The update succeeded");
    save_at_rest("result", console.press(ESC).sees("Result"));
    save_at_rest("blame", console.find("web").press("b").sees("Who changed"));
    console
        .press(ESC)
        .press(":")
        .answer("production")
        .sees("Mark the stack")
        .press("y")
        .sees("PRODUCTION");
    console.sees("Nothing changes").press("4").sees("Version 1 → 2").press("GU");
    save_at_rest("rollback", console.sees("Review the rollback"));
    console.press("5").find("domain").press("E").sees("Set shop:domain");
    save_at_rest("config", console);
    console.press(ESC).press("1").press(ESC).sees("Nothing changes");
    sandbox.edit("shop/Pulumi.yaml", "replicas: 4", "replicas: 6");
    save_at_rest("watch", console.sees("1 new"));
    assert_eq!(console.quit(), 0);
}

#[test]
#[ignore = "long"]
fn job() {
    let mut sandbox = Sandbox::new();
    sandbox.env("COLORTERM", "truecolor");
    let console = &mut Terminal::open(&sandbox, "demo shop --job");
    console.resize(150, 36).sees("waits for approval").find("payments-key").press(" ");
    // Its countdown never comes to rest.
    save("waiting", console.find("database replace").sees("forces replace").sees("59m 45s left"));
    console.press("a").sees("Destroys").press("demo").press(ENTER).sees("The update succeeded");
    console.press(ESC).press("4").sees("Version 1 → 2").press("p").sees("critical path");
    save_at_rest("replay", console.find("migrations"));
    assert_eq!(console.quit(), 0);
}

#[test]
#[ignore = "long"]
fn stacks() {
    let mut sandbox = Sandbox::new();
    sandbox.env("COLORTERM", "truecolor").env("PULUMI_BACKEND_URL", "file://.");
    let file = |name: &str, content: &str| {
        let properties = format!("path: '{name}.${{pulumi.stack}}', content: '{content}'");
        format!("  {name}: {{type: plumb:File, properties: {{{properties}}}}}\n")
    };
    let resources = |size| {
        let users = ["api", "worker"].map(|name| file(name, "${database.content}"));
        file("database", size) + &users.concat()
    };
    declare(&sandbox, &resources("small"));
    for stack in ["dev", "staging", "prod"] {
        sandbox.run(&format!("stack init {stack}")).success();
        sandbox.up().success();
    }
    declare(&sandbox, &resources("large"));
    let console = &mut Terminal::reviewing(&sandbox, "");
    console.resize(150, 24).press("say").sees("1 held").press("S").sees("open now");
    console.answer("dev").sees("shop/dev").sees("Review the update");
    save_at_rest("search", console.press("*").answer("small").sees("shop/staging"));
    console.press("1");
    save_at_rest("stacks", console.press("S").sees("in the background"));
}

#[test]
#[ignore = "long"]
fn estate() {
    let mut sandbox = Sandbox::new();
    sandbox.env("COLORTERM", "truecolor");
    let console = &mut Terminal::open(&sandbox, "demo shop --estate");
    console.resize(150, 26).sees("changes in 3 of 3 stacks").press("D").sees("1 drifted");
    save_at_rest("estate", console.press("G").sees("platform/dev.clusterId"));
    save_at_rest("compare", console.press("=").answer("prod").sees("differs"));
    console.press("0").sees("Stack references").press("a").sees("Destroys").answer("dev");
    assert_eq!(console.sees("The update of 3 stacks succeeded").quit(), 0);
}

#[test]
#[ignore = "long"]
fn aws() {
    let Some(mut shop) = Shop::new(true) else { return };
    shop.sandbox.env("COLORTERM", "truecolor").up().success();
    shop.revise();
    // The header names the backend, so it gets a path that is the same on every machine.
    shop.sandbox.env("PULUMI_BACKEND_URL", "file://../backend");
    let console = &mut Terminal::reviewing(&shop.sandbox, "--stack dev");
    save_at_rest("aws", console.resize(150, 36).find("api-task replace").sees("forces replace"));
    assert_eq!(console.quit(), 0);
}
