//! Random histories: edits and runs with faults by turns, and at the end a clean run that converges.
//!
//! `PLUMB_SIMULATION_SEEDS=<first>..<end>` chooses the histories.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::approvals::{allowed_steps, check_calls, unapproved_options, unapproved_outputs};
use super::edits::Editor;
use super::faults::{add_faults, random_options};
use super::world::{Hex, RunOutcome, RunSpec, World};
use crate::engine::{Options, Review};
use crate::model::{Action, Approval, Operation, PendingKind, RunResult, Snapshot, Urn};
use crate::secrets;

#[test]
fn random_histories_keep_every_invariant() {
    simulate(0..100);
}

#[test]
#[ignore = "long"]
fn a_hundred_thousand_histories_keep_every_invariant() {
    simulate(0..100_000);
}

fn simulate(default: Range<u64>) {
    let chosen = std::env::var("PLUMB_SIMULATION_SEEDS").ok();
    let seeds = chosen.as_deref().map_or(default, |text| {
        let (first, end) = text.split_once("..").expect("seeds read <first>..<end>");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let mut counts = BTreeMap::<String, u64>::new();
    let mut failed = Vec::new();
    for seed in seeds.clone() {
        let history = || paused_runtime().block_on(history(seed, seeds.end - seeds.start == 1));
        match std::panic::catch_unwind(history) {
            Ok(own) => {
                for (what, count) in own {
                    *counts.entry(what).or_default() += count;
                }
            }
            Err(_) => {
                println!("history {seed} fails");
                failed.push(seed);
            }
        }
        assert!(
            failed.len() < 10,
            "run one alone to see its runs; the histories that fail begin with {failed:?}"
        );
    }
    println!("{} histories", seeds.end - seeds.start);
    for (what, count) in counts {
        println!("{count:>10}  {what}");
    }
    assert!(
        failed.is_empty(),
        "run one alone to see its runs; the histories that fail are {failed:?}"
    );
}

pub fn paused_runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

async fn history(seed: u64, verbose: bool) -> BTreeMap<String, u64> {
    let mut world = World::new(seed).await;
    world.verbose = verbose;
    for _ in 0..4 + world.random.below(8) {
        world.edit_at_random().await;
    }
    world.run(RunSpec::default()).await;
    for _ in 0..2 + world.random.below(4) {
        for _ in 0..1 + world.random.below(5) {
            world.edit_at_random().await;
        }
        world.run_with_faults().await;
        if world.random.one_in(3) {
            world.settle_pending_creates().await;
        }
    }
    world.converge().await;
    std::mem::take(&mut world.random.counts.lock().unwrap())
}

impl World {
    async fn edit_at_random(&mut self) {
        let state = &self.state().await;
        let Self { random, cloud, program, config, theme, .. } = self;
        let mut editor = Editor { random, cloud, program, config, state, theme: *theme };
        let Some(tainted) = editor.edit() else { return };
        let taint = |state: &mut Snapshot| {
            for record in state.resources.iter_mut().filter(|record| **record == tainted) {
                Arc::make_mut(record).taint = true;
            }
        };
        self.edit_state(taint).await;
    }

    async fn run_with_faults(&mut self) {
        let random = self.random.clone();
        let operation = match random.below(8) {
            0 => Operation::Refresh,
            1 => Operation::Destroy,
            _ => Operation::Update,
        };
        random.count(format!("run: {operation:?}"));
        let options = random_options(&random, &self.program, &self.state().await);
        let mut spec = RunSpec { operation: Some(operation), options, ..RunSpec::default() };

        spec.has_policy = random.one_in(5);

        let mut approved = None;
        if !random.one_in(3) {
            let RunOutcome { report, .. } =
                self.run(RunSpec { preview: true, ..spec.clone() }).await;
            assert!(self.cloud.lock().calls.is_empty(), "a preview changed the cloud");
            let mut plan = report.plan;
            // Through the form that a saved plan has.
            secrets::seal(&mut plan, &Hex).await.unwrap();
            let saved = serde_json::to_vec(&plan).unwrap();
            self.cloud.lock().auditor.check_text("a plan", &saved);
            plan = serde_json::from_slice(&saved).unwrap();
            secrets::open(&mut plan, &Hex).await.unwrap();

            let skippable = plan.steps().filter(|step| {
                step.is_change() && (!step.urn().is_implicit() || step.action == Action::Amend)
            });
            let skipped: BTreeSet<_> =
                skippable.filter(|_| random.one_in(5)).map(|step| step.key.clone()).collect();
            let approval = Approval::new(Arc::new(plan), &skipped);
            spec.review = match random.below(4) {
                0 => Review::Strict(approval.clone()),
                1 => Review::Lenient(approval.clone()),
                _ => Review::Hold(approval.clone()),
            };
            approved = Some(approval);
            if random.one_in(3) {
                random.count("edit: between review and approval");
                self.edit_at_random().await;
            }
        }
        if random.one_in(2) {
            self.cloud.lock().fault_odds = Some(2 + random.below(6));
        }
        add_faults(&random, &self.program, &mut spec);
        let before = self.open_state().await;
        let outcome = self.run(spec.clone()).await;
        self.cloud.lock().fault_odds = None;
        let calls = self.cloud.lock().calls.clone();
        check_calls(&calls, &spec, approved.as_ref(), &outcome);
        let allowed = allowed_steps(approved.as_ref(), &outcome);
        if spec.is_binding() && operation == Operation::Update {
            let after = self.open_state().await;
            let mut unexpected = unapproved_options(&before, &after, &allowed);
            unexpected.extend(unapproved_outputs(&before, &after, &allowed));
            assert!(unexpected.is_empty(), "{unexpected:?} reached the state without approval");
        }
    }

    /// Looks in the cloud for what pending creates left, as an operator would.
    async fn settle_pending_creates(&mut self) {
        for (urn, id) in self.untracked(&self.state().await) {
            let mut options = Options { targets: vec!["nothing*".into()], ..Options::default() };
            options.pending_creates.import = vec![(urn, id.clone())];
            self.run(RunSpec {
                operation: Some(Operation::Refresh),
                options,
                ..RunSpec::default()
            })
            .await;
            let adopted = self.state().await.resources.iter().any(|record| record.id == id);
            let outcome = if adopted { "imported" } else { "out of reach" };
            self.random.count(format!("pending create: {outcome}"));
            if !adopted {
                // Its provider has left the state, so it can only be deleted by hand.
                self.cloud.lock().objects.remove(&id);
            }
        }
        let mut options = Options::default();
        options.pending_creates.clear_all = true;
        options.expect_gone = true;
        let refresh = self
            .run(RunSpec { operation: Some(Operation::Refresh), options, ..RunSpec::default() })
            .await;
        assert_eq!(refresh.report.error, None);
    }

    fn untracked(&self, state: &Snapshot) -> Vec<(Urn, String)> {
        let contents = self.cloud.lock();
        let is_recorded =
            |id: &str| state.resources.iter().any(|r| r.id == id && !r.pending_replacement);
        let unexpected = contents
            .objects
            .iter()
            .filter(|(id, object)| contents.auditor.owns(id, object) && !is_recorded(id));
        unexpected.filter_map(|(id, object)| Some((object.urn.clone()?, id.clone()))).collect()
    }

    /// With the faults gone, one update brings cloud, state and program into line.
    pub async fn converge(&mut self) {
        self.settle_pending_creates().await;
        for resource in &mut self.program.0 {
            // These are programs that can be wrong for good: what they name may have been deleted.
            resource
                .fields
                .retain(|field, value| !matches!(&**field, "import" | "id") && value != "fails");
        }
        let options = Options { ignore_protect: true, ..Options::default() };
        let update = self.run(RunSpec { options, ..RunSpec::default() }).await;
        assert_eq!(update.report.error, None);
        assert_eq!(update.report.summary.result, RunResult::Succeeded);

        let preview = self.run(RunSpec { preview: true, ..RunSpec::default() }).await;
        let unsettled: Vec<_> =
            preview.report.plan.steps().filter(|step| step.action.is_change()).collect();
        assert!(unsettled.is_empty(), "a second update would go on with {unsettled:#?}");
        let state = self.state().await;
        assert_eq!(self.untracked(&state), []);
        assert!(!state.pending_operations.iter().any(|op| op.kind == PendingKind::Creating));
        let objects = self.cloud.lock().objects.clone();
        for record in state.resources.iter().filter(|record| record.type_token.ends_with("Thing")) {
            let object = objects
                .get(&record.id)
                .unwrap_or_else(|| panic!("{} is not in the cloud", record.id));
            for key in ["size", "zone", "fixed", "note"] {
                let id = &record.id;
                assert_eq!(object.inputs.get(key), record.inputs.get(key), "{key} of {id}");
            }
        }
    }
}
