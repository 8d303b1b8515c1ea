//! One stack's life under plumb and under the binary that `PLUMB_PEER` names, with the tests'
//! provider plugin.
//!
//! The stack has ten shared resources and then chains of five. Each resource holds a 1 kB document,
//! and one in ten a secret.

use std::env;
use std::path::{Path, PathBuf};

use super::meter::{self, Cost, measure};
use crate::support::Sandbox;

const APPLY: &str = "--yes --skip-preview --parallel 32";

#[derive(Clone, Copy)]
enum Language {
    Yaml,
    Python,
}

#[test]
#[ignore = "benchmark"]
fn a_thousand_resources_in_yaml() {
    compare(|binary| whole_life(binary, Language::Yaml, 1000));
}

#[test]
#[ignore = "benchmark"]
fn two_hundred_resources_in_python() {
    compare(|binary| whole_life(binary, Language::Python, 200));
}

/// Pulumi would take hours if it wrote its checkpoints. plumb has no such switch.
#[test]
#[ignore = "benchmark"]
fn ten_thousand_resources_in_yaml() {
    compare(|binary| {
        let mut sandbox = stack_of(binary)?;
        sandbox.env("PULUMI_EXPERIMENTAL", "true").env("PULUMI_SKIP_CHECKPOINTS", "true");
        write_program(&sandbox, Language::Yaml, 10_000, 0);
        let (cost, _) = measure(&sandbox, binary, &format!("up {APPLY}"));
        assert_eq!(sandbox.yard().objects().len(), 10_000);
        Some(vec![("Create all", cost)])
    });
}

type Stages = Vec<(&'static str, Cost)>;

fn compare(work: impl Fn(&Path) -> Option<Stages>) {
    let Some(ours) = work(&meter::plumb()) else { return };
    let theirs = env::var_os("PLUMB_PEER").and_then(|peer| work(&PathBuf::from(peer)));
    println!("\n| Work | plumb | Peer | Peer ÷ plumb: time, CPU, memory |\n|---|---|---|---|");
    for (index, (stage, ours)) in ours.into_iter().enumerate() {
        let beside = theirs.as_ref().map_or(" | ".into(), |stages| {
            let (_, theirs) = stages[index];
            let time = theirs.seconds / ours.seconds;
            let cpu = theirs.cpu_seconds / ours.cpu_seconds;
            format!("{theirs} | {time:.1}, {cpu:.1}, {:.1}", theirs.peak_mib / ours.peak_mib)
        });
        println!("| {stage} | {ours} | {beside} |");
    }
}

fn whole_life(binary: &Path, language: Language, count: usize) -> Option<Stages> {
    let sandbox = stack_of(binary)?;
    let once = |revision, line: &str, objects| {
        write_program(&sandbox, language, count, revision);
        let (cost, _) = measure(&sandbox, binary, line);
        assert_eq!(sandbox.yard().objects().len(), objects, "after `{line}`");
        cost
    };
    let thrice = |revisions: [usize; 3], line: &str| {
        Cost::median(&revisions.map(|revision| once(revision, line, count)))
    };
    Some(vec![
        ("Create all", once(0, &format!("up {APPLY}"), count)),
        ("Preview, no change", thrice([0; 3], "preview --expect-no-changes --parallel 32")),
        ("Update, one change", thrice([1, 2, 3], &format!("up {APPLY}"))),
        ("Refresh", thrice([3; 3], &format!("refresh --expect-no-changes {APPLY}"))),
        ("`stack output`", thrice([3; 3], "stack output --json")),
        ("Destroy", once(3, &format!("destroy {APPLY}"), 0)),
    ])
}

fn stack_of(binary: &Path) -> Option<Sandbox> {
    let mut sandbox = Sandbox::new().with_yard()?;
    // Python's start-up is part of the work, and users have its caches.
    sandbox.unset("PYTHONDONTWRITEBYTECODE").env("PULUMI_SKIP_UPDATE_CHECK", "true");
    // Pulumi does not go by `HOME`.
    let home = sandbox.root().join("home/.pulumi");
    sandbox.env("PULUMI_HOME", home);
    sandbox.write("Pulumi.yaml", "name: shop\nruntime: yaml\n");
    measure(&sandbox, binary, "stack init dev");
    Some(sandbox)
}

/// A new `revision` changes the resource in the middle.
fn write_program(sandbox: &Sandbox, language: Language, count: usize, revision: usize) {
    let document = r#"{"allow": "crates:Open", "on": "yard/north/row-7"}, "#.repeat(20);
    let mut text = String::from(match language {
        Language::Yaml => "name: shop\nruntime: yaml\nresources:\n",
        Language::Python => "import pulumi\nfrom yard import Crate\n",
    });
    for n in 0..count {
        let size = if n == count / 2 { revision } else { 0 };
        let needs = (n >= 10).then(|| if n % 5 == 0 { n / 5 % 10 } else { n - 1 });
        let secret = (n % 10 == 0).then(|| format!("'hush-{n}'"));
        text += &match language {
            Language::Yaml => format!(
                "  r{n}:\n    type: yard:Crate\n    properties:\n      size: {size}\n      \
                 note: '{document}'\n      zone: {}\n      tags: {{owner: {}}}\n",
                needs.map_or("none".into(), |other| format!("${{r{other}.id}}")),
                secret.map_or("nobody".into(), |secret| format!("{{fn::secret: {secret}}}")),
            ),
            Language::Python => format!(
                "r{n} = Crate('r{n}', size={size}, note='{document}', zone={}, tags={{'owner': {}}})\n",
                needs.map_or("'none'".into(), |other| format!("r{other}.id")),
                secret
                    .map_or("'nobody'".into(), |secret| format!("pulumi.Output.secret({secret})")),
            ),
        };
    }
    match language {
        Language::Yaml => sandbox.write("Pulumi.yaml", text),
        Language::Python => {
            sandbox.write("Pulumi.yaml", "name: shop\nruntime: python\n");
            sandbox.write("yard.py", include_str!("../../fixtures/yard/yard.py"));
            sandbox.write("__main__.py", text);
        }
    }
}
