//! A skip outlives the plan that it was made on, and takes what follows from it along.

use super::shop::{self, step, urn};
use super::*;
use crate::model::{
    Action, Approval, ErrorKind, HoldReason, Reason, ReplaceOrder, Resource, Urn, Value,
};

fn plan_with(name: &str, instead: impl IntoIterator<Item = Arc<Step>>) -> Vec<Arc<Step>> {
    shop::plan().into_iter().filter(|step| step.urn().name() != name).chain(instead).collect()
}

fn skipping(name: &str) -> Rig {
    let mut rig = Rig::reviewing().sized(160, 40);
    rig.find(name).keys("space");
    rig
}

#[test]
fn a_skip_outlives_whatever_is_done_about_drift() {
    for key in ["A", "U"] {
        let mut rig = skipping("old-queue");
        rig.keys("3").finish_preview(shop::drift()).keys("j").keys(key);
        rig.finish_preview(vec![step("api")]).keys("u esc").finish_preview(shop::plan());
        assert_eq!(rig.left_out(), ["old-queue"]);

        rig.keys("3 j").keys(key).finish_preview(vec![step("api")]).keys("a y");
        rig.end(Plan::default(), None).keys("r").finish_preview(shop::plan());
        assert_eq!(rig.left_out(), ["old-queue"]);
    }
}

#[test]
fn reverting_drift_does_not_run_the_skipped_update() {
    let mut rig = skipping("api");
    rig.keys("3").finish_preview(shop::drift()).keys("j U").finish_preview(vec![step("api")]);
    assert_eq!(rig.left_out(), ["api"]);
}

#[test]
fn a_skip_outlives_a_failed_preview_an_edit_another_operation_and_a_run() {
    let mut rig = skipping("api");
    let missing = Error::new(ErrorKind::PassphraseMissing, "no passphrase");
    rig.keys("r").end(Plan::default(), Some(missing)).keys("p w enter");
    rig.end(Plan::default(), Some(Error::other("broken"))).keys("q").shows("Leave?").keys("esc");
    rig.tell(StackMessage::Edited("taint vpc".into())).finish_preview(shop::plan());
    assert_eq!(rig.left_out(), ["api"]);

    rig.keys(": d e s t r o y enter");
    rig.finish_preview(vec![shop::change("api", Action::Delete, None)]);
    assert_eq!(rig.shows("not for this destroy").left_out(), [""; 0]);
    rig.keys("esc").finish_preview(shop::plan()).keys("a p r o d enter");
    rig.event(Event::Held { step: step("worker"), approved: None, why: HoldReason::Requested });
    rig.keys("space").end(Plan::default(), None).shows("still skipped in the next preview");
    assert_eq!(rig.keys("r").finish_preview(shop::plan()).left_out(), ["api", "worker"]);
    assert!(rig.keys("q").has_quit());
}

#[test]
fn a_skip_waits_for_its_step_and_holds_whatever_that_becomes() {
    let mut rig = skipping("api");
    rig.keys("r").finish_preview(plan_with("api", [shop::change("api", Action::Same, None)]));
    assert_eq!(rig.shows("skipped if back: api").left_out(), [""; 0]);
    rig.keys("r").finish_preview(plan_with("api", [shop::change("api", Action::Delete, None)]));
    assert_eq!(rig.shows("Still skipped: api (now: delete)").left_out(), ["api"]);

    let renamed = Step { key: urn("gateway").into(), ..Step::clone(&step("api")) };
    rig.keys("r").finish_preview(plan_with("api", [renamed.into()]));
    assert_eq!(rig.shows("Still skipped: gateway").left_out(), ["gateway"]);
}

#[test]
fn a_target_that_is_gone_does_not_let_everything_run() {
    let mut rig = Rig::reviewing();
    rig.find("api").keys("t r").finish_preview(plan_with("api", [])).shows("0 of 6 change");
}

/// The subnet's replace forces the database's, which deletes the API first.
fn cascade(edit_database: impl FnOnce(&mut Step)) -> Vec<Arc<Step>> {
    let action = Action::Replace(ReplaceOrder::DeleteFirst);
    let mut root = Step { action, condemns: vec![urn("api")], ..Step::clone(&step("app-db")) };
    edit_database(&mut root);
    let reason = Some(Reason::Cascade(urn("app-db")));
    let mut member = Step { action, reason, ..Step::clone(&step("api")) };
    Arc::make_mut(member.old.as_mut().unwrap()).pending_replacement = true;
    vec![step("subnet"), root.into(), member.into()]
}

fn approved_without_subnet(steps: Vec<Arc<Step>>) -> Vec<Action> {
    let approval = Approval::new(Plan::from(steps).into(), &[urn("subnet").into()].into());
    approval.plan().steps().skip(1).map(|step| step.action).collect()
}

#[test]
fn a_cascade_whose_cause_is_skipped_is_neither_counted_nor_approved() {
    let mut rig = Rig::new(false).sized(160, 40);
    rig.finish_preview(cascade(|_| ())).keys("a").shows("Destroys 3 resources").keys("esc");
    rig.find("subnet").keys("space").shows("no change while subnet is left out");
    let dialog = rig.keys("a").shows("api     no change without subnet").screen();
    assert!(!dialog.contains("Destroys") && !dialog.contains("Type prod"), "{dialog}");
    rig.keys("esc space a").shows("Destroys 3 resources");
    assert_eq!(approved_without_subnet(cascade(|_| ())), [Action::Same; 2]);
}

#[test]
fn a_change_of_its_own_still_runs_when_the_cause_of_a_replace_is_skipped() {
    let with_own_change = |forces_replace| {
        cascade(|root| {
            let own = shop::change("app-db", Action::Update, Some(("size", 2.into())));
            root.changes.extend(own.changes.clone());
            root.changes[1].forces_replace = forces_replace;
            let new: &mut Resource = Arc::make_mut(root.new.as_mut().unwrap());
            new.inputs.insert("size".into(), Value::from(2));
        })
    };
    assert_eq!(approved_without_subnet(with_own_change(false)), [Action::Update, Action::Same]);
    let replace = Action::Replace(ReplaceOrder::DeleteFirst);
    assert_eq!(approved_without_subnet(with_own_change(true)), [replace; 2]);
}

#[test]
fn a_star_in_a_name_is_no_wildcard() {
    let starred: Urn = urn("api").with_name("*.shop");
    let plan = || vec![Step { key: starred.clone().into(), ..Step::clone(&step("api")) }.into()];
    let exact = [starred.as_str().replace('*', r"\*")];
    let mut rig = Rig::new(false);
    rig.finish_preview(plan()).keys("R");
    assert_eq!(rig.run().1.options.replace, exact);
    let line = rig.finish_preview(plan()).keys("t F y").clipboard().unwrap();
    assert_eq!(shlex::split(line).unwrap()[4..], ["--target", &exact[0], "--replace", &exact[0]]);

    let drifted = Step { key: starred.clone().into(), ..Step::clone(&shop::drift()[2]) };
    rig.keys("3").finish_preview(vec![drifted.into()]).keys("U");
    assert_eq!(rig.run().1.options.targets, exact);
}

#[test]
fn a_run_that_failed_does_not_claim_that_nothing_changed() {
    let mut rig = Rig::new(false).sized(160, 40);
    rig.finish_preview(vec![shop::change("vpc", Action::Same, None)]).shows("Nothing changes");
    rig.keys("a y").end(Plan::default(), Some(Error::other("the program died")));
    assert!(!rig.screen().contains("No resource changed"));
    assert!(!rig.keys("esc").shows("did not finish").screen().contains("Nothing changes"));
}
