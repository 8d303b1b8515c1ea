//! A program that prints without end.

use super::shop::{step, urn};
use super::*;
use crate::model::ErrorKind;

/// In messages of ten lines of 10 kB.
fn flood(rig: &mut Rig, severity: Severity, megabytes: usize) {
    let lines = ("x".repeat(9_999) + "\n").repeat(10);
    for _ in 0..megabytes * 10 {
        rig.say(severity, &lines);
    }
}

#[test]
fn the_log_is_bounded_and_output_and_warnings_take_no_error_from_it() {
    let mut rig = Rig::new(false).sized(120, 24);
    rig.say(Severity::Error, "no quota").say(Severity::Warning, "deprecated");
    flood(&mut rig, Severity::Info, 20);
    rig.say(Severity::Info, "the end").keys("6").shows("the end");
    rig.shows("1202 lines, 801 older ones dropped").keys("g").shows("deprecated");

    // The cursor stays where it was put.
    flood(&mut rig, Severity::Warning, 20);
    rig.keys("enter y");
    assert_eq!(rig.clipboard(), Some("no quota"));
    assert!(!rig.screen().contains("deprecated"));
}

#[test]
fn a_line_of_any_length_is_cut() {
    let mut rig = Rig::new(false);
    rig.say(Severity::Info, &"é".repeat(10_000_000)).keys("6").shows(" 1 line  ");
}

#[test]
fn the_summary_has_an_error_that_came_before_a_flood_on_its_first_page() {
    let mut rig = Rig::new(false);
    rig.event(Event::Planned(step("cache"))).say(Severity::Error, "the program crashed");
    rig.event(Event::Diagnostic(Diagnostic::new(Severity::Error, Some(urn("cache")), "no quota")));
    for line in 0..1000 {
        rig.say(Severity::Info, &format!("line {line}"));
    }
    rig.end(Plan::default(), Some(Error::new(ErrorKind::Reported, "failed")));
    rig.shows("no quota").shows("the program crashed").keys("G").shows("line 999");
}
