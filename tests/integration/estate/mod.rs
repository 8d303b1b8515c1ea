//! Many stacks and one plan. Each project is a folder of the sandbox's own, with a stack `dev`.

mod approval;
mod ci;
mod console;
mod order;
mod plans;
mod readers;
mod selection;
mod unknowns;

use serde_json::Value;

use crate::support::{Outcome, Sandbox};

const UP: &str = "up --all --yes";

pub fn estate() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.env("PULUMI_STACK", "dev");
    sandbox
}

/// A YAML project, whose stack is created the first time.
pub fn declare(sandbox: &Sandbox, folder: &str, program: &str) {
    let name = folder.rsplit('/').next().unwrap();
    project(sandbox, folder, &format!("name: {name}\nruntime: yaml\n{program}"));
}

pub fn project(sandbox: &Sandbox, folder: &str, text: &str) {
    let is_new = !sandbox.path(folder).join("Pulumi.yaml").exists();
    sandbox.write(format!("{folder}/Pulumi.yaml"), text);
    if is_new {
        sandbox.run(&format!("-C {} stack init dev", shlex::try_quote(folder).unwrap())).success();
    }
}

/// A program that writes its `word` and the output `text` of each stack that it `reads` into the
/// file `text`, and has that as its own output.
fn relay(word: &str, reads: &[&str]) -> String {
    let mut program = String::from("resources:\n");
    let mut content = word.to_owned();
    for name in reads {
        program += &reference(name);
        content += &format!(" ${{{name}.outputs[\"text\"]}}");
    }
    program += &format!(
        "  file: {{type: plumb:File, properties: {{path: text, content: '{content}'}}}}\n"
    );
    program + "outputs:\n  text: ${file.content}\n"
}

fn reference(name: &str) -> String {
    format!(
        "  {name}: {{type: pulumi:pulumi:StackReference, properties: {{name: organization/{name}/dev}}}}\n"
    )
}

/// `apps` reads `platform`, which reads `network`, and `docs` stands apart. None is deployed.
fn chain() -> Sandbox {
    let sandbox = estate();
    declare(&sandbox, "apps", &relay("apps", &["platform"]));
    declare(&sandbox, "docs", &relay("docs", &[]));
    declare(&sandbox, "network", &relay("one", &[]));
    declare(&sandbox, "platform", &relay("platform", &["network"]));
    sandbox
}

/// The [`chain`], deployed, with a new word in `network` and in `docs`.
fn changed_chain() -> Sandbox {
    let sandbox = chain();
    sandbox.run(UP).success();
    declare(&sandbox, "network", &relay("two", &[]));
    declare(&sandbox, "docs", &relay("manual", &[]));
    sandbox
}

/// What the chain's files say, from `network` to `docs`.
fn texts(sandbox: &Sandbox) -> [String; 4] {
    let read = |name| std::fs::read_to_string(sandbox.path(name).join("text")).unwrap_or_default();
    ["network", "platform", "apps", "docs"].map(read)
}

const BEFORE: [&str; 4] = ["one", "platform one", "apps platform one", "docs"];
const AFTER: [&str; 4] = ["two", "platform two", "apps platform two", "manual"];

fn short(stack: &Value) -> &str {
    stack.as_str().unwrap().trim_start_matches("organization/").trim_end_matches("/dev")
}

/// The projects in a JSON document, in its order.
fn listed(outcome: &Outcome) -> Vec<String> {
    outcome.json()["stacks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| short(&it["stack"]).to_owned())
        .collect()
}

pub fn entry(document: &Value, name: &str) -> Value {
    document["stacks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| short(&it["stack"]) == name)
        .unwrap()
        .clone()
}

/// A stack's changes, sorted, as `<op> <name>` with a `?` if one is only possible.
pub fn changes(document: &Value, name: &str) -> Vec<String> {
    let steps = entry(document, name)["steps"].take();
    let changes = steps.as_array().unwrap().iter().filter(|step| step["op"] != "same");
    let line = |step: &Value| {
        let doubt = if step["possible"] == true { "?" } else { "" };
        format!(
            "{}{doubt} {}",
            step["op"].as_str().unwrap(),
            step["urn"].as_str().unwrap().rsplit("::").next().unwrap()
        )
    };
    let mut lines: Vec<_> = changes.map(line).collect();
    lines.sort();
    lines
}

fn updates(sandbox: &Sandbox, folder: &str) -> usize {
    sandbox
        .run(&format!("-C {folder} stack history --json"))
        .success()
        .json()
        .as_array()
        .unwrap()
        .len()
}
