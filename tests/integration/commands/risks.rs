//! Risk, production stacks, and steps that make the same change.

use super::{deployed, file, rewrite};
use crate::console::terminal::Terminal;

const RULES: &str = "\u{feff}version = 1\r\n[[rule]]\r\nrisk = 'data-loss'\r\n\
                     message = 'the *orders* | are in it'\r\nnames = ['z-orders']\r\n";

fn program(label: &str, orders: &str) -> String {
    let labels: String = (1..=5).map(|number| file(&format!("label-{number}"), label)).collect();
    format!("resources:\n{labels}{orders}")
}

#[test]
fn a_teams_rule_puts_a_step_first_and_the_same_change_is_listed_once() {
    let sandbox = deployed(&program("old", &file("z-orders", "many")));
    sandbox.write("plumb-risks.toml", RULES);
    rewrite(&sandbox, &program("new", ""));

    sandbox.run("preview").success().stdout_has("data loss: the *orders* | are in it");
    let preview = sandbox.run("preview --json").success().json();
    let steps = preview["steps"].as_array().unwrap().iter();
    let risks: Vec<_> = steps.filter_map(|step| step["risk"]["kind"].as_str()).collect();
    assert_eq!(risks, ["data-loss"]);
    let page = sandbox.run("preview --format markdown").success().stdout;
    assert!(page.contains("> - **data loss**: `z-orders`, `the *orders* | are in it`"), "{page}");
    let rows: Vec<_> = page.lines().filter(|line| line.contains("plumb:index:File")).collect();
    assert_eq!(rows.len(), 2, "{page}");
    assert!(rows[0].contains("z-orders") && rows[1].contains("label-5"), "{page}");

    sandbox.write("plumb-risks.toml", RULES.replace("names", "name"));
    sandbox
        .run("preview")
        .failure()
        .stderr_has("plumb-risks.toml")
        .stderr_has("unknown field `name`");
}

#[test]
fn on_production_a_dangerous_step_takes_the_name_and_a_mild_one_a_yes() {
    let sandbox = deployed(&program("old", &file("z-orders", "many")));
    sandbox.run("stack tag set plumb:production true").success();
    rewrite(&sandbox, &program("new", &file("z-orders", "many")));
    let answered = |answer: &str, question: &str| {
        let mut terminal = Terminal::open(&sandbox, "up --strict");
        terminal.prints(question).prints("Stack shop/dev in file://").send(answer);
        terminal.wait()
    };
    assert_eq!(answered("y\n", "[y/N]"), 0);

    rewrite(&sandbox, &program("new", ""));
    assert_eq!(answered("y\n", "This is production."), 8);
    assert!(sandbox.path("z-orders.txt").exists());
    assert_eq!(answered("dev\n", "Type `dev`"), 0);
    assert!(!sandbox.path("z-orders.txt").exists());
}
