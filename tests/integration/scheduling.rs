//! Which step goes first, and how long the rest should take.

use crate::console::terminal::Terminal;
use crate::support::Sandbox;

/// Each crate with the one that it needs, if any.
fn crates(graph: &[(&str, &str)]) -> Option<Sandbox> {
    let sandbox = Sandbox::project("yaml")?;
    let declaration = |(name, needs): &(&str, &str)| {
        let zone = if needs.is_empty() { "none".into() } else { format!("${{{needs}.id}}") };
        format!("  {name}: {{type: yard:Crate, properties: {{zone: '{zone}'}}}}\n")
    };
    sandbox.write(
        "Main.yaml",
        format!("resources:\n{}", String::from_iter(graph.iter().map(declaration))),
    );
    Some(sandbox)
}

#[test]
fn what_took_longest_before_starts_first_and_the_console_tells_the_time_left() {
    let graph =
        [("net", ""), ("a", "net"), ("b", "net"), ("c", "net"), ("db", "net"), ("app", "db")];
    let Some(sandbox) = crates(&graph) else { return };
    for call in ["create db", "create app", "create c"] {
        sandbox.yard().fault(call, "slow");
    }
    sandbox.up().success();
    sandbox.run("destroy --yes --skip-preview").success();
    sandbox.yard().take_calls();
    // Minutes in the place of seconds, so that the estimate is still shown on a slow machine.
    let file = "../backend/.pulumi/plumb/logs/shop/dev/runs/durations.json";
    let mut durations: serde_json::Value = serde_json::from_str(&sandbox.read(file)).unwrap();
    for name in ["db", "app", "c"] {
        let took = &mut durations["resources"][format!("create yard:index:Crate::{name}")];
        assert!(took.as_u64().unwrap() >= 1000);
        *took = 600_000.into();
    }
    sandbox.write(file, durations.to_string());

    sandbox.yard().fault("create net", "hold");
    let mut console = Terminal::reviewing(&sandbox, "up --parallel 1");
    console.press("ay").sees(", about ");
    sandbox.yard().fault("create net", "");
    console.sees("The update succeeded");
    assert_eq!(console.quit(), 0);
    let calls = sandbox.yard().calls();
    let place = |name: &str| calls.iter().position(|it| *it == format!("create {name}")).unwrap();
    // One that is declared earlier may have got the worker before the others were in line.
    assert!(place("db") < place("c") && place("c") < place("b"), "{calls:?}");
}

#[test]
fn the_recorded_graph_is_drawn_while_the_preview_is_under_way() {
    let Some(sandbox) = crates(&[("network", ""), ("database", "network")]) else { return };
    sandbox.up().success();
    sandbox.yard().fault("configure", "hold");
    let mut console = Terminal::open(&sandbox, "");
    console.until("the graph", |frame| {
        let is_edge = |line: &str| line.contains("network") && line.contains("database");
        frame.contains("Previewing the update") && frame.lines().any(is_edge)
    });
    sandbox.yard().fault("configure", "");
    console.sees("Review the update");
    assert_eq!(console.quit(), 0);
}
