//! Chosen histories: the situations in which Pulumi has corrupted state or leaked a secret, and
//! those that only an operator's skips bring about. The invariants are checked throughout, and each
//! ends with a clean update that must converge.
//!
//! A row is a command, the program (empty for the last one), and what must come of it: the result,
//! the provider's calls and the IDs in the state. `*` marks an old copy and `!` a placeholder.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::cloud::{Call, Fault};
use super::histories::paused_runtime;
use super::program::ProgramSpec;
use super::world::{RunSpec, World};
use crate::engine::{Decision, Review};
use crate::model::{Approval, Operation, RunResult};

macro_rules! scenarios {
    ($($name:ident: $($command:literal $program:literal => $expected:literal),+;)+) => {$(
        #[test]
        fn $name() {
            super::check(&[$(($command, $program, $expected)),+]);
        }
    )+};
}

mod corruption;
mod review;
mod sharing;
mod unsettled;

/// Runs the rows under several schedules.
fn check(rows: &[(&str, &str, &str)]) {
    for seed in 0..2 {
        paused_runtime().block_on(async {
            let mut world = World::new(seed).await;
            world.cloud.preexisting("outside");
            for (command, program, expected) in rows {
                let outcome = world.command(command, program).await;
                assert_eq!(outcome, *expected, "`{command}` on `{program}`");
            }
            world.cloud.lock().faults.clear();
            world.converge().await;
        });
    }
}

impl World {
    /// Besides flags, a command may hold `<verb>:<name>=<fault>`, `gone=<id>`, `skip=<name>` and
    /// `held=run`. `review` previews and approves first; `one -> two` edits the program in between.
    async fn command(&mut self, command: &str, program: &str) -> String {
        let mut spec = RunSpec { answer: Some(Decision::Skip), ..RunSpec::default() };
        let mut skipped = Vec::new();
        self.cloud.lock().faults.clear();
        for word in command.split(' ') {
            let options = &mut spec.options;
            match word.split_once('=').unwrap_or((word, "")) {
                ("up" | "review" | "--strict" | "--yes", _) => {}
                ("refresh", _) => spec.operation = Some(Operation::Refresh),
                ("destroy", _) => spec.operation = Some(Operation::Destroy),
                ("preview", _) => spec.preview = true,
                ("--target", name) => options.targets.push(format!("**::{name}")),
                ("--target-urn", name) => options.targets.push(self.urn(name).await.to_string()),
                ("--exclude", name) => options.excludes.push(format!("**::{name}")),
                ("--replace", name) => options.replace.push(self.urn(name).await.to_string()),
                ("--target-dependents", _) => options.target_dependents = true,
                ("--continue-on-error", _) => options.continue_on_error = true,
                ("--refresh", _) => options.refresh = true,
                ("--clear-pending-creates", _) => options.pending_creates.clear_all = true,
                ("--expect-gone", _) => options.expect_gone = true,
                ("--assume-same", name) => options.assume_same.push(format!("**::{name}")),
                ("--assume-distinct", name) => options.assume_distinct.push(format!("**::{name}")),
                ("--run-program", _) => options.run_program = true,
                ("--import-pending-creates", id) => {
                    let name = id.split('-').next().unwrap();
                    options.pending_creates.import.push((self.urn(name).await, id.into()));
                }
                ("skip", name) => skipped.push(name),
                ("held", "run") => spec.answer = Some(Decision::Run),
                ("gone", id) => {
                    self.cloud.lock().objects.remove(id);
                }
                (call, fault) => {
                    let fault = match fault {
                        "fails" => Fault::Refuse,
                        "partly" => Fault::Partial,
                        "dies" => Fault::LoseAnswer,
                        _ => panic!("{word} is not part of a command"),
                    };
                    self.cloud.lock().faults.insert(call.replace(':', " "), fault);
                }
            }
        }
        let (reviewed, applied) = program.split_once("->").unwrap_or((program, program));
        self.load(reviewed);
        if command.starts_with("review") {
            let plan = self.run(RunSpec { preview: true, ..spec.clone() }).await.report.plan;
            let keys = plan.steps().filter(|step| skipped.contains(&step.urn().name()));
            let skipped: BTreeSet<_> = keys.map(|step| step.key.clone()).collect();
            let approval = Approval::new(Arc::new(plan), &skipped);
            spec.review = if command.contains("--strict") {
                Review::Strict(approval)
            } else if command.contains("--yes") {
                Review::Lenient(approval)
            } else {
                Review::Hold(approval)
            };
        }
        self.load(applied);
        let outcome = self.run(spec).await;

        let call = |call: &Call| {
            format!("{} {}", call.verb, if call.id.is_empty() { call.urn.name() } else { &call.id })
        };
        let calls = self.cloud.lock().calls.iter().map(call).collect();
        let state = self.state().await;
        let things = state.resources.iter().filter(|record| record.type_token.ends_with("Thing"));
        let mark = |marked, mark| if marked { mark } else { "" };
        let ids = things.map(|r| {
            format!("{}{}{}", r.id, mark(r.delete, "*"), mark(r.pending_replacement, "!"))
        });
        let pending =
            state.pending_operations.iter().map(|op| format!("{}?", op.resource.urn.name()));
        let held: String =
            outcome.held.iter().map(|(step, _)| format!(", held {}", step.urn().name())).collect();
        let result =
            if outcome.report.summary.result == RunResult::Succeeded { "ok" } else { "failed" };
        let calls = sorted(calls, ", ");
        let ids = sorted(ids.chain(pending).collect(), " ");
        format!("{result}{held} [{calls}] {ids}").trim().into()
    }

    fn load(&mut self, program: &str) {
        if !program.is_empty() {
            self.program = ProgramSpec::parse(program);
        }
    }
}

fn sorted(mut items: Vec<String>, separator: &str) -> String {
    items.sort();
    items.join(separator)
}
