//! How long a key takes to reach the screen. A benchmark: it prints, and asserts no time.
//!
//! `cargo test --release --test integration console::latency -- --ignored --nocapture --test-threads 1`

use std::process::Command;
use std::time::{Duration, Instant};

use super::terminal::Terminal;
use super::{declare, local};
use crate::benchmark::meter::plumb;

const RESOURCES: usize = 10_000;

/// Services of eight resources that share a few hubs.
fn stack(generation: usize) -> String {
    let resource = |index: usize| {
        let needs = match (index, index % 8) {
            (0..8, _) => "none".to_owned(),
            (_, 0) => format!("${{r{}.id}}", index / 8 % 8),
            _ => format!("${{r{}.id}}", index - 1),
        };
        let keepers = format!("{{generation: '{generation}', needs: '{needs}'}}");
        format!(
            "  r{index}: {{type: plumb:RandomId, properties: {{byteLength: 8, keepers: {keepers}}}}}\n"
        )
    };
    (0..RESOURCES).map(resource).collect()
}

/// From writing the key to having read the whole frame that answers it.
fn time(console: &mut Terminal, key: &str, answered: impl Fn(&str) -> bool) -> Duration {
    std::thread::sleep(Duration::from_millis(50));
    let pressed = Instant::now();
    console.send(key).until(&format!("the answer to {key:?}"), answered);
    pressed.elapsed()
}

/// Moves down a list, which shows its place in its border.
fn scroll(
    console: &mut Terminal,
    presses: usize,
    go_on: impl Fn(&Terminal) -> bool,
) -> Vec<Duration> {
    console.press("g").sees(" 1 of ");
    let mut times = Vec::new();
    while times.len() < presses && go_on(console) {
        let place = format!("━ {} of ", times.len() + 2);
        times.push(time(console, "j", |frame| {
            frame.contains(&place) || frame.contains("succeeded")
        }));
    }
    times
}

fn report(what: &str, mut times: Vec<Duration>) {
    times.sort();
    let at = |percent: usize| times[(times.len() - 1) * percent / 100];
    let count = times.len();
    println!(
        "{what:<34} {count:>5} keys  median {:>8.2?}  p99 {:>8.2?}  worst {:>8.2?}",
        at(50),
        at(99),
        at(100)
    );
}

fn processor_time(console: &Terminal) -> String {
    let listed = Command::new("ps").args(["-o", "time=", "-p", &console.working_pid()]).output();
    String::from_utf8(listed.unwrap().stdout).unwrap().trim().to_owned()
}

#[test]
#[ignore = "benchmark"]
fn ten_thousand_resources() {
    let sandbox = local(&stack(1));
    sandbox.up().success();
    declare(&sandbox, &stack(2));
    let mut console = Terminal::of(&plumb(), &sandbox, "");
    console.sees("Review the update");
    report("moving in the plan", scroll(&mut console, 500, |_| true));
    let toggles = (0..100).map(|turn| {
        time(&mut console, " ", |frame| frame.contains("⊘ skipped") == (turn % 2 == 0))
    });
    report("skipping, with what needs it", toggles.collect());
    let shows_marks =
        |turn: usize| move |frame: &str| frame.contains("⊘") == turn.is_multiple_of(2);
    let toggles = (0..100).map(|turn| time(&mut console, "t", shows_marks(turn)));
    report("targeting", toggles.collect());
    let toggles = (0..100).map(|turn| {
        // Sent together, the two keys would be a paste.
        std::thread::sleep(Duration::from_millis(50));
        console.send("V");
        time(&mut console, " ", shows_marks(turn))
    });
    report("skipping all at once", toggles.collect());
    console.press("2").sees("Resources");
    report("moving in the state", scroll(&mut console, 500, |_| true));

    console.press("1").sees("Review the update");
    std::thread::sleep(Duration::from_secs(6));
    let before = (processor_time(&console), console.transcript().len());
    std::thread::sleep(Duration::from_secs(10));
    let (after, drawn) = (processor_time(&console), console.transcript().len() - before.1);
    println!("idle for 10 s: processor time {} → {after}, {drawn} bytes drawn", before.0);

    console.press("a").answer("dev").sees("p pause");
    report(
        "moving during the update",
        scroll(&mut console, RESOURCES - 1, |it| it.frame().contains("p pause")),
    );
    console.sees("The update succeeded");
    assert_eq!(console.quit(), 0);
}

#[test]
#[ignore = "benchmark"]
fn a_five_megabyte_property() {
    let document = |changed: usize| {
        let rule = |index| {
            format!(
                r#"{{"rule": {index}, "allow": "service-{:060}"}}"#,
                index + usize::from(index % 500 == 0) * changed
            )
        };
        format!("[{}]", (0..53_000).map(rule).collect::<Vec<_>>().join(",\n"))
    };
    let big = "  big: {type: plumb:File, properties: {path: big.json, content: {fn::readFile: ./source.json}}}\n";
    let sandbox = local(&[big, &super::file("small", "1")].concat());
    sandbox.write("source.json", document(0));
    sandbox.up().success();
    sandbox.write("source.json", document(1));
    declare(&sandbox, &[big, &super::file("small", "2")].concat());

    let mut console = Terminal::of(&plumb(), &sandbox, "");
    console.sees("Review the update");
    console.find("small").sees("╭ ~ small");
    let away = if console.frame().find("~ big  ") < console.frame().find("▌  ~ small") {
        ["k", "j"]
    } else {
        ["j", "k"]
    };
    let hops = (0..200).map(|turn| {
        let title = ["╭ ~ big", "╭ ~ small"][turn % 2];
        time(&mut console, away[turn % 2], |frame| frame.contains(title))
    });
    report("onto and off a 5 MB diff", hops.collect());
    console.press(away[0]).sees("service-");
    console.press(away[1]).sees("╭ ~ small");
    println!(
        "the diff itself is there after {:.2?}",
        time(&mut console, away[0], |frame| frame.contains("service-"))
    );
    assert_eq!(console.quit(), 0);
}
