//! Drives the console with messages, as the loop does, and reads its screen and its effects.

mod approval;
mod behaviour;
mod recovery;
mod screens;
mod shop;
mod sight;
mod skips;
mod typing;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::message::{Effect, Ending, Input, Message, Moment, RunId, Steer};
use super::settings::Settings;
use super::stack::review::Proposal;
use super::stack::stored::Stored;
use super::state::{Console, Place};
use super::theme::text;
use super::update::{begin, settle, update};
use super::view::view;
use crate::automation::{LockHolder, Request};
use crate::model::{
    Error, Event, Operation, Plan, RunResult, Scrubber, Snapshot, StackIdentity, Step, Summary,
};

struct Rig {
    console: Console,
    size: Rect,
    frames: u64,
    /// Asked for and not yet looked at. The panes' jobs are run at once instead.
    effects: Vec<Effect>,
}

impl Rig {
    fn new(read_only: bool) -> Self {
        let [organization, project, stack] = ["acme", "shop", "prod"].map(String::from);
        let stack = Some(StackIdentity { organization, project, stack });
        let place =
            Place { stack, config_file: None, backend: "s3://acme-state".into(), read_only };
        let request = Request::new(Operation::Update);
        let mut console = Console::new(place, Settings::default(), Scrubber::default(), request);
        console.now = shop::now();
        console.scrubber.learn_text(shop::PASSWORD);
        let effects = begin(&mut console, None);
        Self { console, size: Rect::new(0, 0, 80, 24), frames: 0, effects }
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
        self.effects.extend(update(&mut self.console, message));
        self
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
        let now: Timestamp = self.console.now + SignedDuration::from_secs(seconds);
        self.send(Message::Clock(now))
    }

    fn store(&mut self, state: Snapshot, holders: Vec<LockHolder>) -> &mut Self {
        let stored =
            Stored::new(state, Ok(shop::config()), Ok(holders), true, &self.console.scrubber);
        self.send(Message::Stored(Ok(stored.into())))
    }

    /// The latest run that was asked for.
    fn run(&self) -> (RunId, &Request, bool) {
        let mut starts = self.effects.iter().rev().filter_map(|effect| match effect {
            Effect::Start { run, request, locked, .. } => Some((*run, &**request, *locked)),
            _ => None,
        });
        starts.next().expect("no run was started")
    }

    fn event(&mut self, event: Event) -> &mut Self {
        self.send(Message::Event(self.run().0, event))
    }

    fn finish_preview(&mut self, steps: Vec<Arc<Step>>) -> &mut Self {
        for step in &steps {
            self.event(Event::Planned(step.clone()));
        }
        self.end(Plan::from(steps), None)
    }

    fn end(&mut self, plan: Plan, error: Option<Error>) -> &mut Self {
        let summary = Summary {
            result: if error.is_some() { RunResult::Failed } else { RunResult::Succeeded },
            preview: self.run().1.preview,
            changes: Default::default(),
            amended: 0,
            not_applied: 0,
            untargeted: 0,
            pending: 0,
            duration: Default::default(),
        };
        let ending =
            Ending { summary: Some(summary), proposal: Proposal::of(plan.into()).into(), error };
        self.send(Message::Ended(self.run().0, ending))
    }

    fn steering(&self) -> Vec<Steer> {
        let steer = |effect: &Effect| match effect {
            Effect::Steer(_, steer) => Some(steer.clone()),
            _ => None,
        };
        self.effects.iter().filter_map(steer).collect()
    }

    fn clipboard(&self) -> Option<&str> {
        self.effects.iter().rev().find_map(|effect| match effect {
            Effect::Copy(text) => Some(text.as_str()),
            _ => None,
        })
    }

    fn left_out(&self) -> Vec<&str> {
        let rows = self.console.review.board.rows().filter(|row| row.left_out.is_some());
        rows.map(|row| row.step.urn().name()).collect()
    }

    fn has_quit(&self) -> bool {
        self.effects.iter().any(|effect| matches!(effect, Effect::Quit))
    }

    /// Draws until the panes have nothing more to work out.
    fn screen(&mut self) -> String {
        loop {
            let mut buffer = Buffer::empty(self.size);
            let mut effects = settle(&mut self.console);
            view(&self.console, &mut buffer);
            self.frames += 1;
            self.console.drawn(self.frames);
            effects.extend(settle(&mut self.console));
            let mut settled = true;
            for effect in effects {
                match effect {
                    Effect::Diff(job) => self.send(Message::Diff(job.run())),
                    Effect::Graph(job) => self.send(Message::Graph(job.run())),
                    other => {
                        self.effects.push(other);
                        continue;
                    }
                };
                settled = false;
            }
            if settled {
                return text_of(&buffer);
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
