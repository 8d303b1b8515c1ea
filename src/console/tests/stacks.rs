//! Several open stacks: what goes on behind the one on the screen, and what waits.

use super::shop::{self, step, urn};
use super::*;
use crate::automation::StackSummary;
use crate::model::{Cancel, ErrorKind, Op};

const DEV: StackId = StackId(2);

impl Rig {
    fn on(&mut self, stack: StackId) -> &mut Self {
        self.stack = stack;
        self
    }

    fn list_stacks(&mut self) -> &mut Self {
        let listed = ["dev", "prod"].map(|name| StackSummary {
            name: name.into(),
            identity: identity(name),
            current: false,
            last_update: None,
            resource_count: None,
            update_in_progress: false,
        });
        self.keys("S").send(Message::StacksListed(Ok(listed.into())))
    }

    /// Leaves `prod` for `dev`, whose plan is then ready. Messages go on to be for `prod`.
    fn open_dev(&mut self) -> &mut Self {
        self.list_stacks().keys("d e v enter");
        assert!(matches!(self.effects.last(), Some(Effect::OpenStack(name)) if name == "dev"));
        self.send(Message::StackOpened(stack_info(DEV, "dev").into()));
        self.on(DEV).finish_preview(vec![step("cache")]).shows("shop/dev").on(PROD)
    }

    fn go_to_prod(&mut self) -> &mut Self {
        self.list_stacks().keys("p r o d enter").shows("shop/prod")
    }

    fn releases(&self) -> usize {
        self.count(|effect| matches!(effect, StackEffect::ReleaseLock))
    }

    fn header(&mut self) -> String {
        self.screen().lines().next().unwrap().to_owned()
    }
}

#[test]
fn an_update_goes_on_behind_another_stack_and_is_there_on_coming_back() {
    let mut rig = Rig::applying().sized(160, 30);
    rig.open_dev().event(Event::Finished { step: step("api"), op: Op::Update, state: None });
    assert!(rig.header().contains("prod: 1 of 6 done"));
    assert_eq!((rig.steering(), rig.releases()), (vec![], 0));

    rig.hold("cache", HoldReason::Requested).shows("prod: ‖ cache is held; S leads there");
    assert!(rig.header().contains("‖ prod: 1 held"));
    rig.list_stacks().shows("in the background: 1 held").keys("esc");
    rig.go_to_prod().shows("▌‖ + cache").keys("a 6").shows("update finished");
    assert_eq!(rig.steering().len(), 1);
}

#[test]
fn a_narrow_header_names_the_other_stack_and_keeps_its_own_name() {
    let mut rig = Rig::applying();
    rig.open_dev().hold("cache", HoldReason::Requested);
    assert!(rig.header().contains("shop/dev") && rig.header().contains("‖ prod"));
    assert!(rig.sized(40, 10).header().contains("shop/dev"));
}

#[test]
fn a_plan_that_is_left_gives_up_its_lock_and_keeps_its_marks() {
    let mut rig = Rig::reviewing().sized(160, 30);
    let preview = rig.tell(StackMessage::Lock(true)).find("old-queue").keys("space").run().0;
    assert_eq!(rig.open_dev().releases(), 1);
    assert!(rig.header().contains("prod: holding the lock"));
    assert!(!rig.tell(StackMessage::Lock(false)).header().contains("prod"));
    rig.keys("q").shows("on another stack").keys("esc");

    assert_eq!(rig.go_to_prod().run().0, preview);
    assert!(!rig.keys("a p r o d enter").approved().contains(&"old-queue".into()));
    assert!(rig.run().2 && !rig.run().1.preview, "approving takes the lock again");
}

#[test]
fn a_preview_that_ends_in_the_background_says_so_and_gives_up_its_lock() {
    let mut rig = Rig::new(false);
    assert_eq!(rig.open_dev().releases(), 0);
    rig.finish_preview(shop::plan()).shows("prod: ✓ The update is ready for review");
    assert_eq!((rig.steering(), rig.releases()), (vec![], 1));
}

#[test]
fn the_command_line_chooses_steps_for_its_own_stack_only() {
    let mut request = Request::new(Operation::Destroy);
    request.options.targets = vec![urn("api").to_pattern()];
    request.message = Some("for prod".into());
    request.parallel = Some(3);
    let mut rig = Rig::launched(stack_info(PROD, "prod"), request);
    let other = rig.open_dev().on(DEV).run().1;
    assert_eq!((other.operation, &other.message), (Operation::Update, &None));
    assert_eq!((other.options.targets.len(), other.parallel), (0, Some(3)));
}

#[test]
fn a_dialog_waits_for_its_stack_and_its_answer_goes_there() {
    let mut rig = Rig::new(false);
    let first = rig.open_dev().run().0;
    rig.end(Plan::default(), Some(Error::new(ErrorKind::PassphraseMissing, "no passphrase")));
    assert!(!rig.shows("prod: ✗ The preview failed").app.has_dialog());

    let of_dev = rig.on(DEV).run().0;
    rig.go_to_prod().shows("Passphrase").keys("p w enter");
    assert!(rig.run().0 == of_dev && rig.on(PROD).run().0 != first);
}

#[test]
fn a_question_that_a_slow_switch_covers_is_not_answered_for_the_other_stack() {
    let mut rig = Rig::new(false);
    rig.finish_preview(vec![step("cache")]).list_stacks().keys("d e v enter a").shows("Approve");
    let before = rig.moment();
    rig.send(Message::StackOpened(stack_info(DEV, "dev").into()));
    rig.on(DEV).finish_preview(vec![step("cache")]).screen();
    for key in ["space", "a", "y"] {
        rig.send(Message::Input(Input::Key(key.parse().unwrap(), before))).screen();
    }
    assert!(rig.left_out().is_empty() && !rig.app.has_dialog());
    assert!(rig.keys("y").run().1.preview && rig.on(PROD).run().1.preview);

    rig.go_to_prod().shows("Approve this update of prod?").keys("y");
    assert!(!rig.run().1.preview && rig.on(DEV).run().1.preview);
}

#[test]
fn a_held_step_has_to_be_seen_again_after_a_visit_elsewhere() {
    let mut rig = Rig::applying();
    rig.hold("cache", HoldReason::Requested).open_dev();
    let before = rig.moment();
    rig.go_to_prod();
    let typing_on = Moment { attended: before.frame, ..rig.moment() };
    rig.send(Message::Input(Input::Key("a".parse().unwrap(), typing_on)));
    assert_eq!(rig.shows("too soon").steering(), []);
}

#[test]
fn a_backend_that_cannot_list_still_leads_back_to_a_run() {
    let mut rig = Rig::applying();
    rig.open_dev().keys("S").send(Message::StacksListed(Err(Error::other("no answer"))));
    rig.keys("p r o d enter").shows("shop/prod");
}

#[test]
fn leaving_asks_about_and_waits_for_the_runs_of_all_stacks() {
    let mut rig = Rig::applying();
    rig.open_dev().keys("a y q").shows("Still running: dev, prod").keys("y");
    let stop = [RunCommand::Cancel(Cancel::Finishing)];
    assert!(rig.steering() == stop && rig.on(DEV).steering() == stop);

    rig.end(Plan::default(), None).shows("shop/prod").shows("Stopping");
    assert!(!rig.has_quit());
    rig.on(PROD).end(Plan::default(), Some(Error::new(ErrorKind::Cancelled, "cancelled")));
    assert!(rig.has_quit());
    let cancelled = Error::new(ErrorKind::Cancelled, "the update of prod was cancelled");
    assert_eq!(rig.app.outcome(None), Err(cancelled));
}

#[test]
fn a_failure_in_the_background_is_announced_and_outlasts_a_later_success() {
    let mut rig = Rig::applying();
    let error = Error::other("the disk is full").with_hint("run `plumb cancel`");
    rig.open_dev().end(Plan::default(), Some(error)).shows("prod: ✗ The update failed");
    assert!(rig.header().contains("✗ prod") && !rig.app.has_dialog());
    rig.on(DEV).keys("a y").wait(5).end(Plan::default(), None).keys("q");

    let error = rig.app.outcome(None).unwrap_err();
    assert_eq!(error.message(), "the update of prod failed: the disk is full");
    assert_eq!(error.hint(), Some("for prod: run `plumb cancel --stack prod`"));
    let stopped = Error::new(ErrorKind::Cancelled, "stopped by a signal");
    assert!(rig.app.outcome(Some(stopped)).unwrap_err().message().contains("of prod failed"));
}

#[test]
fn advice_names_the_stack_that_it_is_about() {
    let failed =
        || StackMessage::Failed { error: Error::other("try `plumb refresh`"), retry: None };
    let mut rig = Rig::reviewing();
    rig.open_dev().tell(failed()).on(DEV).tell(failed()).shows("`plumb refresh --stack dev`");
    rig.keys("esc").go_to_prod().shows("`plumb refresh --stack prod`");
}

#[test]
fn the_first_stack_that_is_picked_gets_the_command_line() {
    let mut rig = Rig::launched(StackInfo::default(), Request::new(Operation::Destroy));
    assert!(matches!(rig.effects[..], [Effect::ListStacks]));
    assert!(matches!(rig.shows("No stack is open").keys("2").effects[..], [_, Effect::ListStacks]));
    rig.send(Message::StackOpened(stack_info(DEV, "dev").into())).shows("shop/dev");
    assert_eq!(rig.on(DEV).run().1.operation, Operation::Destroy);
}
