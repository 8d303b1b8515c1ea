//! The command line, on YAML programs whose resources are files.

mod across;
mod blame;
mod clients;
mod drift;
mod foreign;
mod history;
pub mod interrupts;
mod leaks;
mod objects;
mod plans;
mod questions;
mod renames;
mod risks;
mod rollback;
mod runs;
mod sources;
mod stacks;
mod states;
mod templates;
mod typed_for_pulumi;

use regex::Regex;

use crate::support::Sandbox;

const NOTES: &str = "
resources:
  notes: { type: plumb:File, properties: { path: notes.txt, content: hello } }
  index: { type: plumb:File, properties: { path: index.txt, content: 'see ${notes.path}' } }
outputs:
  size: ${notes.size}
  token: { fn::secret: hush-token-1 }
";

/// The stack `dev` of the project `shop`, not yet deployed.
fn shop(program: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    rewrite(&sandbox, program);
    sandbox.run("stack init dev").success();
    sandbox
}

fn deployed(program: &str) -> Sandbox {
    let sandbox = shop(program);
    sandbox.up().success();
    sandbox
}

fn rewrite(sandbox: &Sandbox, program: &str) {
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: yaml\n{program}"));
}

/// A line of a program's `resources`.
fn file(name: &str, content: &str) -> String {
    format!(
        "  {name}: {{type: plumb:File, properties: {{path: {name}.txt, content: '{content}'}}}}\n"
    )
}

fn urn(name: &str) -> String {
    format!("urn:pulumi:dev::shop::plumb:index:File::{name}")
}

/// What each command printed and how it ended, without durations and the sandbox's folder.
fn transcript(sandbox: &Sandbox, lines: &[&str]) -> String {
    let mut text = String::new();
    for line in lines {
        let outcome = sandbox.run(line);
        text += &format!("$ plumb {line}\n{}{}", outcome.stdout, outcome.stderr);
        if outcome.code != 0 {
            text += &format!("[exit code {}]\n", outcome.code);
        }
    }
    let text = text.replace(sandbox.root().to_str().unwrap(), "ROOT");
    let text = Regex::new(r"(?m)^Duration: .*$").unwrap().replace_all(&text, "Duration: ...");
    Regex::new(r"(?m)  \d+s$").unwrap().replace_all(&text, "").into_owned()
}
