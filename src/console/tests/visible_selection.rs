//! A mark or an answer goes to the step that the operator sees as selected, or to none.

use super::shop::{self, step, urn};
use super::*;
use crate::model::{Action, HoldReason, Resource};

#[test]
fn keys_that_are_typed_ahead_in_the_list_mark_where_they_lead() {
    let mut rig = Rig::reviewing();
    rig.screen();
    assert_eq!(rig.type_ahead("j j space / o l d enter space").left_out(), ["api", "old-queue"]);
}

#[test]
fn a_move_on_a_picture_that_is_being_replaced_marks_nothing_until_it_is_drawn() {
    let mut rig = Rig::reviewing().sized(160, 30);
    rig.keys("shift-tab").type_ahead("m l space").shows("The selection has just moved");
    assert_eq!(rig.left_out(), [""; 0]);
    rig.shows("▌  ± app-db").keys("space");
    assert_eq!(rig.left_out(), ["app-db"]);
}

#[test]
fn a_step_that_is_folded_away_is_not_marked_from_the_graph() {
    let member = |name| {
        let mut step = Step::clone(&shop::create(name, "vpc"));
        Arc::make_mut(step.new.as_mut().unwrap()).parent = Some(urn("web"));
        Arc::new(step)
    };
    let new = Some(Resource::new(urn("web")).into());
    let component = Step { new, ..Step::new(urn("web"), Action::Create) };
    let mut rig = Rig::new(false).sized(160, 30);
    rig.finish_preview(vec![component.into(), member("one"), member("two")]);
    rig.find("two").keys("shift-tab z o").shows("▌+ web [2/2]");
    assert_eq!(rig.keys("space").shows("does not show what is selected").left_out(), [""; 0]);
    assert_eq!(rig.keys("o V space").shows("does not show what is selected").left_out(), [""; 0]);
    assert_eq!(rig.keys("esc esc tab").find("two").keys("space").left_out(), ["two"]);
}

#[test]
fn a_key_that_was_meant_for_the_row_before_a_plan_or_a_hold_arrived_does_nothing() {
    let mut rig = Rig::new(false);
    rig.event(Event::Planned(step("cache"))).shows("▌  + cache");
    assert_eq!(rig.finish_preview(shop::plan()).type_ahead("space").left_out(), [""; 0]);

    let mut rig = Rig::applying();
    rig.event(Event::Held { step: step("api"), approved: None, why: HoldReason::Requested });
    assert_eq!(rig.type_ahead("a").steering(), []);
    assert_eq!(rig.keys("a").steering().len(), 1);
}
