//! What keys lead to, and what they must never lead to.

use proptest::prelude::*;
use ratatui::layout::Position;

use super::shop::{self, PASSWORD, step, urn};
use super::*;
use crate::automation::{Cancel, Decision};
use crate::console::input::command::Command;
use crate::console::input::keymap::Keymap;
use crate::model::{Action, Drift, ErrorKind, HoldReason, Op};

#[test]
fn a_destructive_plan_runs_only_once_the_stacks_name_is_typed() {
    let mut rig = Rig::reviewing();
    rig.keys("a y enter").shows("not the stack's name");
    assert!(rig.run().1.preview);
    rig.keys("backspace p r o d enter");
    assert_eq!(rig.approved(), ["subnet", "app-db", "api", "cache", "worker", "old-queue"]);
}

#[test]
fn a_filter_marks_all_that_it_matches_and_what_is_left_needs_only_a_yes() {
    let mut rig = Rig::reviewing();
    rig.keys("/").send(Message::Input(Input::Paste("!create !update".into())));
    rig.keys("enter V space esc a y");
    // The API's update only passed the new database on.
    assert_eq!(rig.approved(), ["cache", "worker"]);
}

#[test]
fn a_target_brings_the_creates_that_it_needs() {
    let mut rig = Rig::reviewing();
    rig.find("worker").keys("t").shows("That also needs cache").keys("F y");
    let (cache, worker) = (urn("cache"), urn("worker"));
    let expected = format!("plumb up --stack prod --target {cache} --target {worker}");
    assert_eq!(shlex::split(rig.clipboard().unwrap()), shlex::split(&expected));
    assert_eq!(rig.keys("a y").approved(), ["cache", "worker"]);
}

#[test]
fn forcing_a_replace_previews_again_and_keeps_the_marks_and_the_place() {
    let mut rig = Rig::reviewing();
    let first = rig.run().0;
    rig.find("old-queue").keys("space").find("api").keys("R");
    assert_eq!(rig.run().1.options.replace, [urn("api").to_string()]);
    rig.event_of(first, Event::Planned(shop::create("stale", "vpc")));
    rig.keys("a").shows("The preview has not finished").finish_preview(shop::plan()).screen();
    assert_eq!(rig.review().selected().unwrap().urn().name(), "api");
    assert_eq!(
        rig.keys("a p r o d enter").approved(),
        ["subnet", "app-db", "api", "cache", "worker"]
    );
    assert!(!rig.screen().contains("stale"));
}

#[test]
fn a_dialog_never_approves_a_plan_that_came_after_it() {
    let mut rig = Rig::reviewing();
    rig.keys("a").tell(StackMessage::Edited("taint vpc".into())).finish_preview(shop::plan());
    rig.keys("p r o d enter").shows("The plan changed");
    assert!(rig.run().1.preview);
}

#[test]
fn a_refresh_before_the_update_leaves_the_approved_steps_in_their_rows() {
    let mut rig = Rig::applying();
    let step = shop::change("api", Action::Refresh(Drift::None), None);
    rig.event(Event::Planned(step.clone()));
    rig.event(Event::Finished { step, op: Op::Refresh, state: None });
    rig.shows("0 of 6").shows("waits for app-db");
}

#[test]
fn steps_are_listed_alike_whichever_was_decided_first() {
    let mut steps = shop::plan();
    steps[2..7].rotate_right(2);
    let mut rig = Rig::new(false);
    rig.store(shop::state(), Vec::new()).finish_preview(steps);
    assert_eq!(rig.screen(), Rig::reviewing().screen());
}

#[test]
fn a_change_is_listed_right_after_what_it_needs_and_replaces_come_first() {
    let mut steps = shop::plan();
    steps.extend([shop::create("alarm-10", "worker"), shop::create("alarm-2", "vpc")]);
    let mut rig = Rig::new(false);
    rig.finish_preview(steps).screen();
    let names =
        rig.review().table().rows().filter(|row| row.is_notable()).map(|row| row.urn().name());
    assert_eq!(
        names.collect::<Vec<_>>(),
        ["subnet", "app-db", "api", "alarm-2", "cache", "worker", "alarm-10", "old-queue"]
    );
}

#[test]
fn a_held_step_is_announced_in_every_view_and_the_screen_then_rests() {
    let mut rig = Rig::applying();
    rig.keys("2").shows("0 of 6").hold("api", HoldReason::NotReviewed).shows("‖ 1 held: press 1");
    assert_eq!(rig.app.next_change(), Some(SignedDuration::from_secs(1)));
}

#[test]
fn a_secret_that_is_a_key_is_masked_in_the_reason_for_a_hold() {
    let mut rig = Rig::applying().sized(160, 40);
    rig.hold("api", HoldReason::Differs(format!("users.{PASSWORD} is not the value reviewed")));
    assert!(!rig.shows("users.[secret] is not").screen().contains(PASSWORD));
    assert!(!rig.keys("a").shows("users.[secret] is not").screen().contains(PASSWORD));
}

#[test]
fn a_filter_marks_what_it_matched() {
    let mut rig = Rig::reviewing();
    rig.keys("/ Q u e");
    let buffer = rig.buffer();
    let mark = rig.app.settings.theme.style("match").bg;
    let marked = buffer.content.iter().filter(|cell| Some(cell.bg) == mark);
    assert_eq!(marked.map(|cell| cell.symbol()).collect::<String>(), "que");
}

#[test]
fn an_answer_goes_to_the_held_step_in_sight() {
    let mut rig = Rig::applying();
    let api = rig.hold("api", HoldReason::NotReviewed).records;
    let cache = rig.hold("cache", HoldReason::Requested).records;
    rig.keys("a").shows("not in the approved plan");
    assert_eq!(rig.steering(), []);
    rig.keys("y a");
    let run = |hold| RunCommand::Decide { hold, decision: Decision::Run };
    assert_eq!(rig.steering(), [run(api), run(cache)]);
}

#[test]
fn a_yes_to_one_hold_does_not_answer_a_later_hold_of_the_same_step() {
    let mut rig = Rig::applying();
    rig.hold("api", HoldReason::NotReviewed).keys("a").shows("Run 1 held step?");
    rig.event(Event::Decided { step: urn("api").into(), decision: Decision::Run });
    assert_eq!(rig.hold("api", HoldReason::MayBeUnregistered).keys("y").steering(), []);
}

#[test]
fn a_hold_that_arrives_leaves_a_marked_range_whole() {
    let mut rig = Rig::applying();
    rig.hold("api", HoldReason::Requested).keys("V").hold("worker", HoldReason::Requested);
    assert_eq!(rig.keys("a").steering().len(), 2);
}

#[test]
fn a_first_plan_opens_on_its_first_row_whenever_the_frames_fell() {
    let mut rig = Rig::new(false);
    let steps = [shop::create("shop-prod", "vpc"), step("cache")];
    for step in &steps {
        rig.event(Event::Planned(step.clone())).screen();
    }
    rig.end(Plan::from(steps.to_vec()), None).shows("▌  + cache");
}

#[test]
fn cancelling_goes_in_stages_and_leaving_waits_for_the_run() {
    let mut rig = Rig::applying();
    rig.keys("p p q y");
    assert!(!rig.has_quit());
    rig.keys("ctrl-c ctrl-c");
    let stages =
        [Cancel::Finishing, Cancel::Interrupting, Cancel::Abandoning].map(RunCommand::Cancel);
    assert_eq!(
        rig.steering(),
        [&[RunCommand::Pause(true), RunCommand::Pause(false)], &stages[..]].concat()
    );
    rig.end(Plan::default(), Some(Error::new(ErrorKind::Cancelled, "cancelled")));
    assert!(rig.has_quit() && rig.app.outcome(None).is_err());
}

#[test]
fn an_approval_outlives_the_passphrase_prompt_unless_a_step_has_started() {
    let missing = || Some(Error::new(ErrorKind::PassphraseMissing, "no passphrase"));
    let mut rig = Rig::reviewing();
    let first = rig.find("cache").keys("space a p r o d enter").run().0;
    rig.end(Plan::default(), missing()).keys("p w enter");
    assert!(rig.run().0 != first);
    assert_eq!(rig.approved(), ["subnet", "app-db", "api", "old-queue"]);
    rig.event(Event::Started { step: step("api"), op: Op::Update });
    rig.end(Plan::default(), missing()).shows("The update failed");
}

#[test]
fn drift_is_settled_by_a_targeted_run_that_is_reviewed_like_any_other() {
    for (key, operation, refresh) in
        [("A", Operation::Refresh, false), ("U", Operation::Update, true)]
    {
        let mut rig = Rig::reviewing();
        assert!(!rig.keys("3").run().2, "looking for drift takes no lock");
        let (_, request, _) = rig.finish_preview(shop::drift()).keys("j").keys(key).run();
        assert_eq!(
            (request.operation, request.options.refresh, request.preview),
            (operation, refresh, true)
        );
        assert_eq!(request.options.targets, [urn("api").to_string()]);
    }
}

#[test]
fn a_stack_that_seems_to_have_vanished_is_warned_of_twice_and_typing_its_name_expects_that() {
    let gone = || {
        let step = shop::change("vpc", Action::Refresh(Drift::Gone), None);
        let mut plan = crate::model::Plan::from(vec![step]);
        plan.vanished = crate::model::Vanished::of(3, 4);
        plan
    };
    let planned = || Event::Planned(gone().at(0).clone());
    let mut rig = Rig::reviewing();
    rig.keys("3").event(planned()).end(gone(), None).shows("3 of 4 resources seem gone");
    rig.keys("V A").event(planned()).end(gone(), None);
    assert!(!rig.run().1.options.expect_gone);
    rig.keys("a").shows("seem gone").shows("Type prod").keys("p r o d enter");
    let (_, request, _) = rig.run();
    assert!(request.options.expect_gone && !request.preview);
}

#[test]
fn a_secret_is_shown_and_copied_only_while_revealed() {
    let mut rig = Rig::reviewing();
    assert_eq!(rig.keys("5 j y").clipboard(), Some("[secret]"));
    assert_eq!(rig.keys("x").shows(PASSWORD).keys("y").clipboard(), Some(PASSWORD));
    for away_and_back in ["j k", "1 5", "? esc"] {
        assert!(!rig.keys(away_and_back).screen().contains(PASSWORD));
        rig.keys("x").shows(PASSWORD);
    }
}

#[test]
fn a_secret_that_is_a_key_is_masked_in_the_paths_that_name_it() {
    let mut rig = Rig::new(false).sized(160, 30);
    rig.finish_preview(vec![shop::change("api", Action::Update, Some((PASSWORD, 1.into())))]);
    assert!(!rig.shows("[\"[secret]\"] changed").screen().contains(&PASSWORD[..8]));
    assert!(!rig.keys("w").screen().contains(&PASSWORD[..8]));
}

#[test]
fn reveal_first_goes_to_the_secret_inside_a_map() {
    let mut rig = Rig::reviewing();
    assert!(!rig.keys("5 x").shows("x again reveals this one").screen().contains(PASSWORD));
    rig.keys("x").shows(PASSWORD);
}

#[test]
fn the_mouse_picks_rows_and_views() {
    let mut rig = Rig::reviewing();
    for (target, then) in [("old-queue", "Delete"), ("2 State", "6 resources")] {
        let screen = rig.screen();
        let (y, row) = screen.lines().enumerate().find(|(_, row)| row.contains(target)).unwrap();
        let x = text::width(&row[..row.find(target).unwrap()]);
        rig.send(Message::Input(Input::Click(Position::new(x as u16, y as u16)))).shows(then);
    }
}

#[test]
fn pasted_text_is_not_commands_and_an_idle_console_has_no_timer() {
    let mut rig = Rig::reviewing();
    rig.send(Message::Input(Input::Paste("aprod\rq".into())));
    assert!(rig.run().1.preview && !rig.app.has_dialog());
    assert!(rig.keys("y").app.next_change().is_some());
    assert_eq!(rig.wait(6).app.next_change(), None);
}

fn any_keys() -> impl Strategy<Value = Vec<String>> {
    let keymap = Keymap::default();
    let bindings = keymap.bindings().iter().filter(|binding| binding.command != Command::Reveal);
    let keys: Vec<_> = bindings.filter_map(|it| Some(it.keys.first()?.to_string())).collect();
    prop::collection::vec(prop::sample::select(keys), 60)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn at_any_size_no_keys_show_a_secret_or_write_when_read_only(
        keys in any_keys(),
        (width, height) in (0u16..140, 0u16..32),
        read_only in any::<bool>(),
    ) {
        let mut rig = Rig::new(read_only).sized(width, height);
        rig.store(shop::state(), Vec::new()).finish_preview(shop::plan());
        for key in &keys {
            // The palette can reveal too, but only by name.
            let by_name = key == "enter" && rig.screen().contains("Commands");
            prop_assert!(by_name || !rig.keys(key).screen().contains(&PASSWORD[..8]));
            prop_assert!(!rig.clipboard().unwrap_or_default().contains(PASSWORD));
        }
        let writes = |effect: &StackEffect| match effect {
            StackEffect::StartRun { locked, request, .. } => *locked || !request.preview,
            other => matches!(other, StackEffect::PreviewEdit(_) | StackEffect::ApplyEdit(_) | StackEffect::Unlock(_)),
        };
        prop_assert!(!read_only || !rig.asked().any(writes));
    }
}
