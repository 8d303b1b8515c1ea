//! Turns messages into the next state and the effects to run. Nothing here does I/O.

mod typing;

use super::dialogs::{Ask, Layer, Reader};
use super::intent::Intent;
use super::message::{Effect, Input, Message};
use super::panes::diff::Subject;
use super::state::{Console, Tab};
use super::widgets::Prose;
use crate::automation::SavedPlan;
use crate::model::{Error, ErrorKind};

/// The first effects of a console that has just opened.
pub fn begin(console: &mut Console, saved: Option<SavedPlan>) -> Vec<Effect> {
    console.load_stored();
    match saved {
        Some(saved) => console.review_saved(saved),
        None if console.place.stack.is_none() => console.ask(Effect::ListStacks),
        None => console.carry_out(Intent::Preview),
    }
    console.take_effects()
}

pub fn update(console: &mut Console, message: Message) -> Vec<Effect> {
    match message {
        Message::Input(input) => {
            // A key acts on the lists as they are now, even between two frames.
            console.refresh();
            let is_typed = matches!(input, Input::Key(..) | Input::Burst(..) | Input::Paste(_));
            let stays_seen = is_typed && !console.in_graph() && console.review.is_selection_seen();
            console.input(input);
            if stays_seen {
                console.review.refresh();
                console.review.note_selection_seen();
            }
        }
        Message::Clock(now) => {
            console.now = now;
            console.notice.take_if(|notice| notice.until <= now);
        }
        Message::Event(run, event) if console.review.run == Some(run) => console.follow(event),
        Message::Event(run, event) if console.drift.run == Some(run) => console.follow_drift(event),
        Message::Ended(run, end) if console.review.run == Some(run) => console.conclude(end),
        Message::Ended(run, end) if console.drift.run == Some(run) => console.conclude_drift(end),
        Message::Event(..) | Message::Ended(..) => {}
        Message::Lock(held) => console.holds_lock = held,
        Message::Stacks(stacks) => console.pick_stack(&stacks),
        Message::StackOpened => console.leave(),
        Message::PlanRead(plan) => console.plan_read(*plan),
        Message::Holders(holders) => console.lock_watched(holders),
        Message::Stored(stored) => console.stored_loaded(stored),
        Message::History(page) => console.history.page_loaded(page),
        Message::Compared(versions, steps) => console.history.compared(versions, steps),
        Message::Timeline(urn, versions) => console.timeline_loaded(&urn, versions),
        Message::Traced(places) => console.show_trace(places),
        Message::EditPreviewed(edit) => console.propose_edit(*edit),
        Message::Edited(description) => console.edited(&description),
        Message::Unlocked(recovered) => console.unlocked(&recovered),
        Message::Failed { error, retry } => console.report(&error, retry),
        Message::Diff(done) => console.values.finish(done),
        Message::Graph(done) => console.review.graph.finish(done),
    }
    console.take_effects()
}

/// Works out what follows from a batch of messages, once for all of them.
pub fn settle(console: &mut Console) -> Vec<Effect> {
    console.refresh();
    if let Some(job) = console.values.take_job() {
        console.ask(Effect::Diff(job));
    }
    if console.tab == Tab::Review
        && let Some(job) = console.review.graph.take_job()
    {
        console.ask(Effect::Graph(job));
    }
    console.take_effects()
}

pub fn needs_passphrase(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::PassphraseMissing | ErrorKind::PassphraseWrong)
}

impl Console {
    fn refresh(&mut self) {
        self.review.refresh();
        let subject = match self.tab {
            Tab::Review => self.review.subject(),
            Tab::State => self.refresh_resources(),
            Tab::Drift => self.drift.refresh(),
            Tab::History => self.refresh_history(),
            Tab::Outputs => self.refresh_outputs(),
            Tab::Log => {
                self.log.refresh();
                Subject::Nothing
            }
            Tab::Recovery => self.refresh_recovery(),
        };
        self.values.show(subject);
    }

    fn input(&mut self, input: Input) {
        if let Input::Key(_, moment) | Input::Burst(_, moment) = input {
            self.pressed = moment;
            self.notice = None;
        }
        match input {
            Input::Burst(keys, _) => self.burst(&keys),
            _ if !self.layers.is_empty() => self.layer_input(input),
            Input::Key(key, _) => {
                if let Some(command) = self.settings.keymap.command(key, &self.scopes()) {
                    self.command(command);
                }
            }
            Input::Click(at) => self.click(at),
            Input::Wheel(at, rows) => self.wheel(at, rows),
            Input::Paste(_) => self.refuse_paste(),
            Input::Resize | Input::Lost => {}
        }
    }

    /// Shows an error, or asks for the passphrase whose lack caused it.
    pub fn report(&mut self, error: &Error, retry: Option<Intent>) {
        match retry.filter(|_| needs_passphrase(error)) {
            Some(retry) => self.ask_passphrase(error, retry),
            None if error.kind() == ErrorKind::Applied => {
                self.log.add(self.now, "warning", "", error.message());
                self.open(Reader::new("Done, with a warning", Prose::of_error(error)));
            }
            None => {
                self.log.add(self.now, "error", "", error.message());
                self.open(Reader::new("That did not work", Prose::of_error(error)));
            }
        }
    }

    fn ask_passphrase(&mut self, error: &Error, retry: Intent) {
        let mut layers = self.layers.iter_mut();
        match layers.find_map(Layer::awaiting_passphrase) {
            Some(waiting) => waiting.push(retry),
            None => self.open(Ask::passphrase(error, retry)),
        }
    }
}
