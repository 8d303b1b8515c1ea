//! Only a key that is pressed after a question is on screen answers it.

use crossterm::event::{KeyCode, KeyEvent};

use super::shop::{self, PASSWORD, step};
use super::*;
use crate::console::input::key::Key;
use crate::model::{ErrorKind, HoldReason};

impl Rig {
    /// As a terminal sends a paste that it does not bracket.
    fn burst(&mut self, text: &str) -> &mut Self {
        let key = |typed| match typed {
            '\r' => Key::ENTER,
            '\n' => "ctrl-j".parse().unwrap(),
            typed => KeyEvent::from(KeyCode::Char(typed)).into(),
        };
        self.screen();
        self.send(Message::Input(Input::Burst(text.chars().map(key).collect(), self.moment())))
    }

    /// Keys that were pressed at an earlier moment, and are taken only now, after a frame each.
    fn late(&mut self, keys: &str, moment: Moment) -> &mut Self {
        for key in keys.split(' ') {
            self.screen();
            self.send(Message::Input(Input::Key(key.parse().unwrap(), moment)));
        }
        self
    }

    /// As keys come when they are typed ahead: with no frame and no layout between them.
    pub(super) fn type_ahead(&mut self, keys: &str) -> &mut Self {
        for key in keys.split(' ') {
            self.send(Message::Input(Input::Key(key.parse().unwrap(), self.moment())));
        }
        self
    }

    fn harmless() -> Self {
        let mut rig = Self::new(false);
        rig.finish_preview(vec![step("cache")]).screen();
        rig
    }
}

#[test]
fn a_paste_is_no_string_of_commands() {
    for text in ["ay", "please deploy it today", " q", "aprod\r", ":quit\n", "5jxy", "yy"] {
        let mut rig = Rig::reviewing();
        let screen = rig.burst(text).shows("Pasted text is not taken").screen();
        assert!(!rig.app.has_dialog() && rig.left_out().is_empty(), "{text}");
        assert!(rig.run().1.preview && !rig.has_quit() && !screen.contains(PASSWORD));
    }
    assert!(Rig::harmless().keys("a").burst("yes").run().1.preview);
    assert_eq!(Rig::reviewing().burst("jjjk").keys("space").left_out(), ["api"]);
}

#[test]
fn a_field_takes_one_pasted_line() {
    let mut rig = Rig::reviewing();
    assert_eq!(rig.keys("/").burst("queue").keys("enter space").left_out(), ["old-queue"]);
    assert_eq!(Rig::reviewing().burst("/api\r").keys("space").left_out(), ["api"]);
    assert!(rig.keys("a").burst("prod\nand more\n").shows("first line").run().1.preview);
    assert!(!rig.keys("ctrl-u").burst("prod\r\n").run().1.preview);

    let mut rig = Rig::new(false);
    rig.end(Plan::default(), Some(Error::new(ErrorKind::PassphraseMissing, "none")));
    rig.burst("jolly quiet\r");
    assert!(
        rig.effects.iter().any(|it| matches!(it, Effect::Passphrase(it) if it == "jolly quiet"))
    );
}

#[test]
fn a_key_from_before_the_question_does_not_answer_it() {
    let mut rig = Rig::harmless();
    let before = rig.moment();
    assert!(rig.late("a y", before).shows("too soon").run().1.preview);
    let typing_on = Moment { attended: before.frame, ..rig.moment() };
    assert!(rig.late("y", typing_on).run().1.preview);
    assert!(!rig.keys("y").run().1.preview);

    let before = rig.moment();
    assert_eq!(rig.late("q y", before).steering(), []);

    let mut rig = Rig::reviewing();
    let before = rig.keys("j").moment();
    assert!(rig.late("a p r o d enter", before).keys("enter").run().1.preview);
}

#[test]
fn a_question_that_there_is_no_room_for_is_not_answered() {
    let mut rig = Rig::harmless().sized(20, 5);
    assert!(rig.keys("a y").run().1.preview);
}

#[test]
fn a_step_that_is_held_while_the_operator_types_is_not_answered_by_that() {
    let held = |name| Event::Held { step: step(name), approved: None, why: HoldReason::Requested };
    let mut rig = Rig::applying();
    let before = rig.moment();
    rig.event(held("api")).event(held("cache")).screen();
    let typing_on = Moment { attended: before.frame, ..rig.moment() };
    assert_eq!(rig.late("a space", typing_on).late("V a esc", before).steering(), []);

    // The second key was pressed before the selection had gone on to the next held step.
    let moment = rig.find("api").moment();
    assert_eq!(rig.late("a a", moment).steering().len(), 1);
    assert_eq!(rig.keys("a").steering().len(), 2);
}

#[test]
fn what_a_job_opens_waits_behind_the_question_in_sight() {
    let mut rig = Rig::harmless();
    rig.store(shop::state(), Vec::new()).keys("a").send(Message::StacksListed(Ok(Vec::new())));
    assert!(!rig.keys("y").shows("Stacks").run().1.preview);
}
