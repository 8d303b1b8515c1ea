//! The loop: waits for something to happen, updates, and draws once for all that did.

use std::io::{self, Write};
use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant};

use crossterm::event::KeyCode;
use futures::FutureExt;
use jiff::Timestamp;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::effects::{Outbox, Runner};
use super::message::{Effect, Input, Message};
use super::settings::Settings;
use super::state::{Console, Place};
use super::terminal::Screen;
use super::update::{begin, settle, update};
use super::view::view;
use super::visits::Visits;
use crate::automation::{Request, SavedPlan, Stack, Workspace};
use crate::model::{Context, Error, ErrorKind, Result, Summary};
use crate::retry::Deadline;

/// Events alone draw no more often than this. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(33);
/// How long a burst of events may keep a key waiting.
const BURST: Duration = Duration::from_millis(2);

/// How long a console that has closed waits for the backend before it says so.
const QUIET: Duration = Duration::from_secs(1);

/// Why the loop ended.
enum Exit {
    Quit,
    /// By a signal, a closed terminal or a panic.
    Forced(Error),
}

struct Driver {
    screen: Option<Screen>,
    inputs: UnboundedReceiver<Input>,
    signals: Signals,
}

struct Signals {
    /// SIGHUP often comes twice for one closed terminal, so it never hurries a run.
    hangup: Signal,
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn catch() -> io::Result<Self> {
        Ok(Self {
            hangup: signal(SignalKind::hangup())?,
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    /// Returns whether it was sent on purpose.
    async fn next(&mut self) -> bool {
        tokio::select! {
            _ = self.hangup.recv() => false,
            _ = self.terminate.recv() => true,
            _ = self.interrupt.recv() => true,
        }
    }
}

/// Runs one console after another, as the operator goes from stack to stack.
pub async fn drive(
    workspace: Workspace,
    mut stack: Option<Stack>,
    request: Request,
    saved_plan: Option<SavedPlan>,
) -> Result<Option<Summary>> {
    let mut settings = Settings::load()?;
    let signals = Signals::catch().context("cannot catch signals")?;
    let (sender, inputs) = mpsc::unbounded_channel();
    let screen = Screen::enter(settings.mouse, sender).context("cannot use the terminal")?;
    let mut driver = Driver { screen: Some(screen), inputs, signals };
    let mut visits = Visits::new(request, saved_plan);
    let mut applied = None;
    loop {
        let place = Place {
            stack: stack.as_ref().map(|stack| stack.identity().clone()),
            config_file: stack.as_ref().and_then(|it| Some(it.workspace().config_file()?.into())),
            backend: workspace.backend_url().to_owned(),
            read_only: workspace.is_read_only(),
        };
        let visit = visits.begin(place.stack.as_ref());
        let mut console = Console::new(place, settings, Default::default(), visit.request.clone());
        console.review.marks = visit.marks.clone();
        console.has_marks_elsewhere = visits.have_unapplied_marks();
        console.review.applied = applied;
        let (outbox, mut messages) = mpsc::unbounded_channel();
        let mut runner =
            Runner::new(workspace.clone(), stack, console.scrubber.clone(), Outbox(outbox));

        let showing =
            driver.show(&mut console, &mut runner, &mut messages, visit.saved_plan.clone());
        let exit = match AssertUnwindSafe(showing).catch_unwind().await {
            Ok(exit) => {
                exit.unwrap_or_else(|error| Exit::Forced(Error::other(error).during("cannot draw")))
            }
            Err(_) => Exit::Forced(Error::other("the console crashed")),
        };
        stack = runner.next_stack().filter(|_| matches!(exit, Exit::Quit));
        if stack.is_none() {
            driver.screen = None;
        }
        let signalled = if console.review.is_applying() {
            driver.wait_for_steps(&mut runner).await?
        } else {
            driver.wait_for_backend(&mut runner).await?
        };
        if let Exit::Forced(cause) = exit {
            return Err(cause);
        }
        if stack.is_none() || signalled {
            return console.review.outcome();
        }
        if let Some(left) = console.place.stack {
            visits.end(left, visit, &console.review);
        }
        (settings, applied) = (console.settings, console.review.applied);
    }
}

impl Driver {
    async fn show(
        &mut self,
        console: &mut Console,
        runner: &mut Runner,
        messages: &mut UnboundedReceiver<Message>,
        saved_plan: Option<SavedPlan>,
    ) -> io::Result<Exit> {
        let Some(screen) = &mut self.screen else { return Ok(Exit::Quit) };
        let stopped = |why: &str| Exit::Forced(Error::new(ErrorKind::Cancelled, why));
        update(console, Message::Clock(Timestamp::now()));
        let mut effects = begin(console, saved_plan);
        let (mut drawn, mut dirty, mut urgent) = (Instant::now(), true, true);
        loop {
            if dirty && (urgent || drawn.elapsed() >= FRAME) {
                effects.extend(settle(console));
                let is_asking = console.is_asking();
                let frame = screen.draw(is_asking, |frame| view(console, frame.buffer_mut()))?;
                console.drawn(frame);
                // A pane learns its size by being drawn.
                effects.extend(settle(console));
                (drawn, dirty) = (Instant::now(), false);
            }
            for effect in effects.drain(..) {
                match effect {
                    Effect::Quit => return Ok(Exit::Quit),
                    Effect::Copy(text) => screen.copy(&text)?,
                    effect => runner.perform(effect),
                }
            }

            let wake = match dirty {
                true => Some(FRAME.saturating_sub(drawn.elapsed())),
                false => console.next_change().map(|wait| wait.unsigned_abs()),
            };
            let first = tokio::select! {
                biased;
                _ = self.signals.next() => return Ok(stopped("stopped by a signal")),
                input = self.inputs.recv() => match input {
                    None | Some(Input::Lost) => return Ok(stopped("the console had to close")),
                    Some(input) => Some(Message::Input(input)),
                },
                message = messages.recv() => message,
                () = tokio::time::sleep(wake.unwrap_or_default()), if wake.is_some() => None,
            };
            // The diff of what was just selected is part of the answer to that key.
            urgent = matches!(first, Some(Message::Input(_) | Message::Diff(_)))
                && self.inputs.is_empty();
            dirty = true;
            update(console, Message::Clock(Timestamp::now()));
            let (began, waiting) =
                (Instant::now(), std::iter::from_fn(|| messages.try_recv().ok()));
            for message in first.into_iter().chain(waiting) {
                if let Message::Ended(run, _) = &message {
                    runner.forget(*run);
                }
                effects.extend(update(console, message));
                if urgent || began.elapsed() >= BURST {
                    break;
                }
            }
        }
    }

    /// Returns whether a signal came meanwhile.
    async fn wait_for_steps(&mut self, runner: &mut Runner) -> Result<bool> {
        let mut signalled = false;
        runner.stop();
        tracing::info!("the console has closed; waiting for its runs");
        let notice = "Waiting for the running steps to finish. Ctrl-C interrupts them.";
        writeln!(io::stderr(), "{notice}").ok();
        loop {
            tokio::select! {
                stopped = runner.stopped() => return stopped.map(|()| signalled),
                on_purpose = self.signals.next() => {
                    signalled = true;
                    if on_purpose {
                        runner.hurry();
                    }
                }
            }
        }
    }

    /// No step is running, so one Ctrl-C is enough to give up. Returns whether a signal came.
    async fn wait_for_backend(&mut self, runner: &mut Runner) -> Result<bool> {
        runner.stop();
        tracing::info!("the console has closed; waiting for the backend");
        if let Ok(stopped) = tokio::time::timeout(QUIET, runner.stopped()).await {
            return stopped.map(|()| false);
        }
        // On the way to another stack the screen is still up, and Ctrl-C comes as a key.
        if self.screen.is_none() {
            writeln!(io::stderr(), "Waiting for the backend. Ctrl-C gives up.").ok();
        }
        let (deadline, mut signalled) = (Deadline::default(), false);
        let stopping = deadline.limit(runner.stopped());
        tokio::pin!(stopping);
        let stopped = loop {
            tokio::select! {
                stopped = &mut stopping => break stopped,
                on_purpose = self.signals.next() => {
                    signalled = true;
                    if on_purpose {
                        deadline.start();
                    }
                }
                Some(input) = self.inputs.recv() => {
                    if matches!(input, Input::Key(key, _) if key.control && key.code == KeyCode::Char('c')) {
                        deadline.start();
                    }
                }
            }
        };
        match stopped {
            Err(error) if error.hint().is_none() => {
                Err(error.with_hint("if the stack stays locked, `plumb cancel` unlocks it"))
            }
            stopped => stopped.map(|()| signalled),
        }
    }
}
