//! Random histories: edits and troubled runs by turns, and at the end a clean run that converges.
//!
//! `PLUMB_SIMULATION_SEEDS=<first>..<end>` chooses the histories.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::approvals::{NoThrees, unapproved_options, unapproved_outputs, unshown_deletes};
use super::cloud::Call;
use super::invariants::{pulled_away, unapproved};
use super::program::EarlyEnd;
use super::world::{Hex, Mishap, Play, Played, World};
use crate::engine::{Cancel, Confirm, Decision, Options, Review};
use crate::model::{
    Action, Approval, Operation, PendingKind, RunResult, Snapshot, Step, StepKey, Urn,
};
use crate::secrets;
use crate::store::Verdict;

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
    let (mut hits, mut failed) = (BTreeMap::<String, u64>::new(), Vec::new());
    for seed in seeds.clone() {
        let history = || paused_runtime().block_on(history(seed, seeds.end - seeds.start == 1));
        match std::panic::catch_unwind(history) {
            Ok(counts) => {
                counts.into_iter().for_each(|(what, n)| *hits.entry(what).or_default() += n)
            }
            Err(_) => {
                println!("history {seed} fails");
                failed.push(seed);
            }
        }
        assert!(
            failed.len() < 10,
            "play one alone to see its runs; the histories that fail begin with {failed:?}"
        );
    }
    println!("{} histories", seeds.end - seeds.start);
    hits.iter().for_each(|(what, count)| println!("{count:>10}  {what}"));
    assert!(
        failed.is_empty(),
        "play one alone to see its runs; the histories that fail are {failed:?}"
    );
}

pub fn paused_runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

async fn history(seed: u64, verbose: bool) -> BTreeMap<String, u64> {
    let mut world = World::new(seed).await;
    world.verbose = verbose;
    for _ in 0..4 + world.dice.below(8) {
        world.edit_at_random().await;
    }
    world.play(Play::default()).await;
    for _ in 0..2 + world.dice.below(4) {
        for _ in 0..1 + world.dice.below(5) {
            world.edit_at_random().await;
        }
        world.troubled_run().await;
        if world.dice.one_in(3) {
            world.settle_pending_creates().await;
        }
    }
    world.converge().await;
    std::mem::take(&mut world.dice.hits.lock().unwrap())
}

fn is_left_out(approval: &Approval, step: &Step) -> bool {
    approval.left_out(&step.key).is_some() || step.not_applied.is_some()
}

/// The steps that were approved, before the run or when they were held.
fn allowed_steps(approval: Option<&Approval>, played: &Played) -> Vec<Arc<Step>> {
    let approved = approval.into_iter().flat_map(|approval| {
        approval.plan().steps().filter(|step| !is_left_out(approval, step)).cloned()
    });
    approved.chain(played.answered(Decision::Run)).collect()
}

impl World {
    async fn troubled_run(&mut self) {
        let dice = self.dice.clone();
        let operations =
            [Operation::Refresh, Operation::Destroy].into_iter().chain([Operation::Update; 6]);
        let operation = dice.pick(&operations.collect::<Vec<_>>()).copied();
        let mut play = Play { operation, options: self.random_options().await, ..Play::default() };
        dice.hit(format!("run: {:?}", operation.unwrap()));

        play.policed = dice.one_in(5);

        let mut approved = None;
        if !dice.one_in(3) {
            let Played { report, .. } = self.play(Play { preview: true, ..play.clone() }).await;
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
                skippable.filter(|_| dice.one_in(5)).map(|step| step.key.clone()).collect();
            let approval = Approval::new(Arc::new(plan), &skipped);
            play.review = match dice.below(4) {
                0 => Review::Strict(approval.clone()),
                1 => Review::Lenient(approval.clone()),
                _ => Review::Hold(approval.clone()),
            };
            approved = Some(approval);
            if dice.one_in(3) {
                dice.hit("edit: between review and approval");
                self.edit_at_random().await;
            }
        }
        self.add_trouble(&mut play);
        let before = self.open_state().await;
        let played = self.play(play.clone()).await;
        self.cloud.lock().fault_odds = None;
        self.check_calls(&play, approved.as_ref(), &played);
        let allowed = allowed_steps(approved.as_ref(), &played);
        if play.is_binding() && operation == Some(Operation::Update) {
            let after = self.open_state().await;
            let unapproved = [unapproved_options, unapproved_outputs];
            let strays = unapproved.map(|find| find(&before, &after, &allowed)).concat();
            assert!(strays.is_empty(), "{strays:?} reached the state without approval");
        }
    }

    async fn random_options(&self) -> Options {
        let (dice, mut options) = (&self.dice, Options::default());
        let flag = |name: &str, odds| {
            dice.one_in(odds).then(|| dice.hit(format!("flag: {name}"))).is_some()
        };
        let state = self.state().await;
        let recorded: Vec<_> =
            state.resources.iter().map(|record| record.urn.to_string()).collect();
        let declared = self.wishes.0.iter().map(|wish| format!("**::{}", wish.name));
        let names: Vec<_> = declared.chain(recorded.iter().cloned()).collect();
        let some = |names: &[String]| {
            (0..=dice.below(3)).filter_map(|_| dice.pick(names).cloned()).collect()
        };
        if flag("--target", 4) {
            (options.targets, options.target_dependents) =
                (some(&names), flag("--target-dependents", 2));
        } else if flag("--exclude", 5) {
            (options.excludes, options.exclude_dependents) =
                (some(&names), flag("--exclude-dependents", 2));
        }
        if flag("--replace", 5) {
            options.replace = some(&recorded);
        }
        options.continue_on_error = flag("--continue-on-error", 3);
        options.refresh = flag("--refresh", 5);
        options.run_program = flag("--run-program", 2);
        options.exclude_protected = flag("--exclude-protected", 6);
        options.ignore_protect = flag("--ignore-protect", 6);
        options
    }

    fn add_trouble(&self, play: &mut Play) {
        let dice = &self.dice;
        self.cloud.lock().fault_odds = dice.one_in(2).then(|| 2 + dice.below(6));
        play.confirm = *dice
            .pick(&[
                Confirm::None,
                Confirm::None,
                Confirm::None,
                Confirm::Destructive,
                Confirm::Every,
            ])
            .unwrap();
        match dice.below(12) {
            0 | 1 => play.mishap = Some((1 + dice.below(14), Mishap::Crash)),
            2 => {
                let mishaps = [Verdict::Fail, Verdict::LoseAnswer, Verdict::Tear].map(Mishap::Once);
                play.mishap = Some((
                    1 + dice.below(14),
                    *dice.pick(&[&mishaps[..], &[Mishap::Outage]].concat()).unwrap(),
                ));
            }
            3 => {
                let stages = [Cancel::Finishing, Cancel::Interrupting, Cancel::Abandoning];
                play.cancel = Some((1 + dice.below(40), *dice.pick(&stages).unwrap()));
            }
            4 => {
                let end = if dice.one_in(2) { EarlyEnd::Throws } else { EarlyEnd::ExitsQuietly };
                dice.hit("program: ends early");
                play.early_end = Some(end(dice.below(self.wishes.0.len() + 1)));
            }
            _ => {}
        }
    }

    /// Nothing ran that was skipped or, where the review binds, that was not approved.
    fn check_calls(&self, play: &Play, approval: Option<&Approval>, played: &Played) {
        let calls = self.cloud.lock().calls.clone();
        let allowed = allowed_steps(approval, played);
        let skipped = approval.iter().flat_map(|approval| {
            approval.plan().steps().filter(|step| is_left_out(approval, step)).cloned()
        });
        let refused = skipped.chain(played.answered(Decision::Skip));
        let still_has_its_object = |step: &Step| {
            let id = |step: &Step| step.old.as_ref().map(|old| old.id.clone());
            played.report.plan.get(&step.key).is_some_and(|now| id(now) == id(step))
        };
        for step in refused.filter(|step| !matches!(step.action, Action::Refresh(_))) {
            let touches = |call: &&Call| match call.verb {
                "create" => step.key == StepKey::from(call.urn.clone()),
                // A skip is about the object, but a target or an exclusion is about a name.
                _ if step.not_applied.is_some() && !still_has_its_object(&step) => false,
                _ => step.old.as_ref().is_some_and(|old| old.id == call.id && !old.external),
            };
            // A cascade that was approved may delete a dependent whose return is then declined.
            let was_condemned =
                |step: &Step| step.old.as_ref().is_some_and(|old| old.pending_replacement);
            let stray = calls
                .iter()
                .filter(touches)
                .find(|call| call.verb != "delete" || !was_condemned(&step));
            assert!(stray.is_none(), "{stray:?} ran although its step was left out");
        }
        if play.is_binding() {
            let stray = unapproved(&calls, &allowed);
            assert!(stray.is_empty(), "{stray:?} ran without approval");
        } else if approval.is_some() {
            let stray = unshown_deletes(&calls, &allowed);
            assert!(stray.is_empty(), "{stray:?} ran although the preview did not show it");
        }
        if play.policed {
            let stray = NoThrees::broken_by(&calls);
            assert!(stray.is_none(), "{stray:?} ran against a mandatory policy");
        }
        let stray = pulled_away(&calls, &played.report.plan);
        assert!(stray.is_none(), "{stray:?} ran although a resource that stays uses the object");
        if play.early_end.is_some() && play.operation == Some(Operation::Update) {
            let swept = played.report.plan.steps().find(|step| {
                step.action == Action::Delete
                    && step.is_change()
                    && step.cascade_root().is_none()
                    && step.record().is_some_and(|r| r.view_of.is_none())
            });
            assert!(swept.is_none(), "a program that ended early led to {swept:?}");
        }
    }

    /// Looks in the cloud for what pending creates left, as an operator would.
    async fn settle_pending_creates(&mut self) {
        for (urn, id) in self.untracked(&self.state().await) {
            let mut options = Options { targets: vec!["nothing*".into()], ..Options::default() };
            options.pending_creates.import = vec![(urn, id.clone())];
            self.play(Play { operation: Some(Operation::Refresh), options, ..Play::default() })
                .await;
            let adopted = self.state().await.resources.iter().any(|record| record.id == id);
            self.dice.hit(if adopted {
                "pending create: imported"
            } else {
                "pending create: out of reach"
            });
            if !adopted {
                // Its provider has left the state, so it can only be deleted by hand.
                self.cloud.lock().objects.remove(&id);
            }
        }
        let mut options = Options::default();
        options.pending_creates.clear_all = true;
        options.expect_gone = true;
        let refresh = self
            .play(Play { operation: Some(Operation::Refresh), options, ..Play::default() })
            .await;
        assert_eq!(refresh.report.error, None);
    }

    fn untracked(&self, state: &Snapshot) -> Vec<(Urn, String)> {
        let contents = self.cloud.lock();
        let is_recorded =
            |id: &str| state.resources.iter().any(|r| r.id == id && !r.pending_replacement);
        let strays = contents
            .objects
            .iter()
            .filter(|(id, object)| contents.auditor.owns(id, object) && !is_recorded(id));
        strays.filter_map(|(id, object)| Some((object.urn.clone()?, id.clone()))).collect()
    }

    /// With the troubles gone, one update brings cloud, state and program into line.
    pub async fn converge(&mut self) {
        self.settle_pending_creates().await;
        for wish in &mut self.wishes.0 {
            // These are programs that can be wrong for good: what they name may have been deleted.
            wish.fields
                .retain(|field, value| !matches!(&**field, "import" | "id") && value != "fails");
        }
        let options = Options { ignore_protect: true, ..Options::default() };
        let update = self.play(Play { options, ..Play::default() }).await;
        assert_eq!(
            (update.report.summary.result, update.report.error),
            (RunResult::Succeeded, None)
        );

        let preview = self.play(Play { preview: true, ..Play::default() }).await;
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
                assert_eq!(
                    object.inputs.get(key),
                    record.inputs.get(key),
                    "{key} of {}",
                    record.id
                );
            }
        }
    }
}
