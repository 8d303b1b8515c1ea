//! Drives the console with messages, as the loop does, and reads its screen and its effects.

mod approval;
mod attached;
mod behaviour;
mod floods;
mod recovery;
mod screens;
mod shop;
mod skips;
mod stacks;
mod typing;
mod visible_selection;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::app::App;
use super::input::{Input, Moment};
use super::message::{Effect, Message, RunId, StackEffect, StackId, StackMessage, ViewMessage};
use super::settings::Settings;
use super::stack::review::ReviewView;
use super::stack::steps::PlanLayout;
use super::stack::stored::Stored;
use super::stack::{StackInfo, Start};
use super::theme::text;
use crate::automation::{LockHolder, Request, Review};
use crate::model::{
    Diagnostic, Error, Event, HoldReason, LogRecord, Operation, Plan, RunCommand, RunResult,
    Scrubber, Severity, Snapshot, StackIdentity, Step, Summary, advice,
};

const PROD: StackId = StackId(1);

struct Rig {
    app: App,
    /// The stack that it sends messages to and reads effects of, be that on the screen or not.
    stack: StackId,
    size: Rect,
    now: Timestamp,
    frames: u64,
    records: u64,
    /// Asked for and not yet looked at. The panes' jobs are run at once instead.
    effects: Vec<Effect>,
}

fn identity(name: &str) -> StackIdentity {
    let [organization, project, stack] = ["acme", "shop", name].map(String::from);
    StackIdentity { organization, project, stack }
}

fn stack_info(id: StackId, name: &str) -> StackInfo {
    let scrubber = Scrubber::default();
    scrubber.learn_text(shop::PASSWORD);
    StackInfo {
        id,
        identity: Some(identity(name)),
        backend: "s3://acme-state".into(),
        scrubber,
        advice: advice::for_stack(Some(name), None),
        ..StackInfo::default()
    }
}

impl Rig {
    fn new(read_only: bool) -> Self {
        let info = StackInfo { read_only, ..stack_info(PROD, "prod") };
        Self::launched(info, Request::new(Operation::Update))
    }

    fn launched(info: StackInfo, request: Request) -> Self {
        let stack = info.id;
        let mut app = App::new(Settings::default(), info, request, Start::Preview);
        let now = shop::now();
        let effects = app.begin(now);
        Self { app, stack, size: Rect::new(0, 0, 80, 24), now, frames: 0, records: 0, effects }
    }

    /// With the shop's state loaded and its plan ready.
    fn reviewing() -> Self {
        let mut rig = Self::new(false);
        rig.store(shop::state(), Vec::new());
        rig.finish_preview(shop::plan());
        rig
    }

    /// With the shop's plan approved, and no step started.
    fn applying() -> Self {
        let mut rig = Self::reviewing();
        rig.keys("a p r o d enter");
        rig
    }

    fn sized(mut self, width: u16, height: u16) -> Self {
        self.size = Rect::new(0, 0, width, height);
        self
    }

    fn send(&mut self, message: Message) -> &mut Self {
        self.effects.extend(self.app.update(message));
        self
    }

    fn tell(&mut self, message: impl Into<StackMessage>) -> &mut Self {
        self.send(Message::Stack(self.stack, message.into()))
    }

    /// Now, for someone who has looked at the latest frame.
    fn moment(&self) -> Moment {
        Moment { frame: self.frames, attended: self.frames }
    }

    /// Presses them one by one, and looks at the screen before and after each.
    fn keys(&mut self, keys: &str) -> &mut Self {
        self.screen();
        for key in keys.split(' ') {
            self.send(Message::Input(Input::Key(key.parse().unwrap(), self.moment()))).screen();
        }
        self
    }

    /// Puts the cursor on a row by filtering for it.
    fn find(&mut self, name: &str) -> &mut Self {
        self.keys("/").send(Message::Input(Input::Paste(name.into()))).keys("enter esc")
    }

    fn wait(&mut self, seconds: i64) -> &mut Self {
        self.now += SignedDuration::from_secs(seconds);
        self.send(Message::Clock(self.now))
    }

    fn store(&mut self, state: Snapshot, holders: Vec<LockHolder>) -> &mut Self {
        let scrubber = &self.app.screen().info().scrubber;
        let stored = Stored::new(state, Ok(shop::config()), Ok(holders), scrubber);
        self.tell(StackMessage::Stored(Ok(stored.into())))
    }

    fn asked(&self) -> impl DoubleEndedIterator<Item = &StackEffect> {
        self.effects.iter().filter_map(|effect| match effect {
            Effect::Stack(stack, effect) if *stack == self.stack => Some(effect),
            _ => None,
        })
    }

    fn count(&self, wanted: fn(&StackEffect) -> bool) -> usize {
        self.asked().filter(|effect| wanted(effect)).count()
    }

    /// The latest run that was asked for.
    fn run(&self) -> (RunId, &Request, bool) {
        let latest = self.asked().rev().find_map(|effect| match effect {
            StackEffect::StartRun { run, request, locked } => Some((*run, &**request, *locked)),
            _ => None,
        });
        latest.expect("no run was started")
    }

    fn event(&mut self, event: Event) -> &mut Self {
        self.event_of(self.run().0, event)
    }

    fn event_of(&mut self, run: RunId, event: Event) -> &mut Self {
        self.records += 1;
        self.tell(ViewMessage::Record(run, LogRecord::new(self.records, self.now, event)))
    }

    fn say(&mut self, severity: Severity, text: &str) -> &mut Self {
        self.event(Event::Diagnostic(Diagnostic::new(severity, None, text)))
    }

    fn hold(&mut self, name: &str, why: HoldReason) -> &mut Self {
        self.event(Event::Held { step: shop::step(name), approved: None, why })
    }

    fn finish_preview(&mut self, steps: Vec<Arc<Step>>) -> &mut Self {
        for step in &steps {
            self.event(Event::Planned(step.clone()));
        }
        self.end(Plan::from(steps), None)
    }

    fn end(&mut self, plan: Plan, error: Option<Error>) -> &mut Self {
        let plan = Arc::new(plan);
        let is_preview = self.run().1.preview;
        let result = if error.is_some() { RunResult::Failed } else { RunResult::Succeeded };
        if is_preview {
            self.event(Event::Proposed(plan.clone()));
        }
        if let Some(error) = error {
            self.event(Event::Error(error));
        }
        self.event(Event::Ended(Summary::without_steps(result, is_preview)));
        self.tell(ViewMessage::RunEnded(self.run().0, PlanLayout::of(plan).into()))
    }

    /// The changes that the latest run was approved to make.
    fn approved(&self) -> Vec<String> {
        let Review::Hold(approval) = &self.run().1.review else { return Vec::new() };
        let steps = approval.plan().steps();
        let kept = steps.filter(|step| step.is_change() && approval.left_out(&step.key).is_none());
        kept.map(|step| step.urn().name().to_owned()).collect()
    }

    fn steering(&self) -> Vec<RunCommand> {
        let command = |effect: &StackEffect| match effect {
            StackEffect::Steer(_, command) => Some(*command),
            _ => None,
        };
        self.asked().filter_map(command).collect()
    }

    fn clipboard(&self) -> Option<&str> {
        self.effects.iter().rev().find_map(|effect| match effect {
            Effect::Copy(text) => Some(text.as_str()),
            _ => None,
        })
    }

    fn review(&self) -> &ReviewView {
        self.app.screen().review()
    }

    fn left_out(&self) -> Vec<&str> {
        let rows = self.review().table().rows().filter(|row| row.left_out().is_some());
        rows.map(|row| row.urn().name()).collect()
    }

    fn has_quit(&self) -> bool {
        self.effects.iter().any(|effect| matches!(effect, Effect::Quit))
    }

    fn screen(&mut self) -> String {
        text_of(&self.buffer())
    }

    /// Draws until the panes have nothing more to work out.
    fn buffer(&mut self) -> Buffer {
        loop {
            let mut buffer = Buffer::empty(self.size);
            let mut effects = self.app.settle();
            self.frames += 1;
            self.app.draw(&mut buffer, self.frames);
            effects.extend(self.app.settle());
            let mut is_settled = true;
            for effect in effects {
                let (stack, done) = match effect {
                    Effect::Stack(id, StackEffect::Diff(job)) => {
                        (id, StackMessage::Diff(job.run()))
                    }
                    Effect::Stack(id, StackEffect::Graph(job)) => {
                        (id, StackMessage::Graph(job.run()))
                    }
                    other => {
                        self.effects.push(other);
                        continue;
                    }
                };
                self.send(Message::Stack(stack, done));
                is_settled = false;
            }
            if is_settled {
                return buffer;
            }
        }
    }

    #[track_caller]
    fn shows(&mut self, expected: &str) -> &mut Self {
        let screen = self.screen();
        assert!(screen.contains(expected), "no {expected:?} in\n{screen}");
        self
    }
}

fn text_of(buffer: &Buffer) -> String {
    let rows = buffer.content.chunks(buffer.area.width.max(1).into()).map(|cells| {
        let (mut row, mut covered) = (String::new(), 0);
        for cell in cells {
            if covered == 0 {
                row += cell.symbol();
                covered = text::width(cell.symbol()).max(1);
            }
            covered -= 1;
        }
        row.trim_end().to_owned() + "\n"
    });
    rows.collect()
}
