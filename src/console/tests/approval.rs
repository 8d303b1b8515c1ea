//! What the approval dialog, the flags and the summary say of a plan.

use super::shop::{self, step, urn};
use super::*;
use crate::automation::PolicyPack;
use crate::model::{Action, Drift, NotApplied, Op, PendingKind, PendingOperation};

/// Reviews the shop's plan for a request that came with flags.
fn reviewing_with(change: impl FnOnce(&mut Request)) -> Rig {
    let mut request = Request::new(Operation::Update);
    change(&mut request);
    let mut rig = Rig::launched(stack_info(PROD, "prod"), request);
    rig.finish_preview(shop::plan());
    rig
}

#[test]
fn an_old_copy_that_a_skip_keeps_is_not_counted_as_destroyed() {
    let mut rig = Rig::reviewing().sized(100, 30);
    rig.find("app-db").keys("space a").shows("Destroys 1 resource");
    rig.shows("Cannot yet delete 1 old object").shows("± subnet  still used by app-db");

    // The database's replace rests on an unknown, and without it nothing keeps the old subnet.
    rig.keys("esc u").find("api").keys("space a").shows("Destroys 2 resources");
    rig.shows("± app-db  still used by api").shows("replace; app-db may keep it");

    let mut steps = shop::plan();
    steps[3] = shop::change("app-db", step("app-db").action, Some(("subnetId", "other".into())));
    rig.keys("esc r").finish_preview(steps).keys("a").shows("Cannot yet delete 2 old objects");
}

#[test]
fn the_row_and_the_summary_say_that_an_old_copy_stayed() {
    let mut rig = Rig::applying().sized(160, 30);
    rig.event(Event::Finished { step: step("subnet"), op: Op::CreateReplacement, state: None });
    rig.event(Event::OldCopyKept { step: step("subnet"), why: NotApplied::InUse(urn("app-db")) });
    rig.shows("the old copy stays: still used by app-db").end(Plan::default(), None);
    rig.shows("± replace      1  subnet").shows("Replaced, but the old copy stays: subnet.");
    assert!(!rig.keys("esc 6").screen().contains("left out"));
}

#[test]
fn a_pending_create_is_warned_of_and_its_import_is_shown_as_one() {
    let (mut state, resource) = (shop::state(), step("cache").new.clone().unwrap());
    state.pending_operations.push(PendingOperation { resource, kind: PendingKind::Creating });
    let mut rig = Rig::new(false).sized(100, 30);
    let not_applied = Some(NotApplied::PendingCreate(urn("cache")));
    let refused = Step { not_applied, ..Step::clone(&step("cache")) };
    rig.store(state, Vec::new()).finish_preview(vec![refused.into(), step("api")]);
    rig.keys("a").shows("A pending create leaves out cache").keys("esc 7 I c 7 enter");

    let mut found = step("cache").new.clone();
    Arc::make_mut(found.as_mut().unwrap()).id = "c7".into();
    let unchanged = Step::new(urn("cache"), Action::Refresh(Drift::None));
    rig.finish_preview(vec![Step { old: found.clone(), new: found, ..unchanged }.into()]);
    rig.shows("= cache  Cluster  import").shows("id: \"c7\"");
    rig.keys("a").shows("Adopts 1 resource").shows("= cache  c7").keys("y");
    rig.end(Plan::default(), None).shows("= import       1  cache");
}

#[test]
fn the_flags_run_no_more_and_no_less_than_the_marks_leave() {
    let words = |rig: &mut Rig| shlex::split(rig.keys("F y").clipboard().unwrap()).unwrap();
    let mut rig = reviewing_with(|request| request.options.targets = vec!["**".into()]);
    rig.keys("V space F").shows("nothing to run");

    let narrowings: [fn(&mut Request); 2] =
        [|it| it.options.exclude_dependents = true, |it| it.options.exclude_protected = true];
    for narrowing in narrowings {
        let mut rig = reviewing_with(narrowing);
        rig.keys("V space").find("api").keys("space");
        assert_eq!(words(&mut rig)[4..], ["--target", urn("api").as_str()]);
    }

    let mut rig = reviewing_with(|request| {
        request.policy_packs = vec![PolicyPack { directory: "our rules".into(), config: None }];
        request.never_refresh = true;
    });
    assert_eq!(words(&mut rig)[4..], ["--policy-pack", "our rules", "--refresh=false"]);
}

#[test]
fn a_destroy_does_not_blame_the_program() {
    assert!(Rig::reviewing().find("old-queue").screen().contains("no longer wanted"));
    let mut rig = reviewing_with(|request| request.operation = Operation::Destroy);
    assert!(!rig.find("old-queue").screen().contains("no longer wanted"));
}
