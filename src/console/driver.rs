//! The loop: waits for something to happen, updates, and draws once for all that did.

use std::io::{self, IsTerminal};
use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant};

use futures::FutureExt;
use jiff::Timestamp;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::{sleep, timeout};

use super::app::App;
use super::effects::Runner;
use super::input::Input;
use super::message::{Effect, Message, StackMessage};
use super::terminal::{Borrower, Screen};
use crate::model::{Context, Error, ErrorKind, Result, Summary};
use crate::retry::Deadline;
use crate::signals::{self, Signals, Stop};

/// Messages alone draw no more often than this. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(33);
/// How long a burst of messages may keep a key waiting.
const BURST: Duration = Duration::from_millis(2);
/// How long a console that has closed waits for the backend before it says so.
const QUIET: Duration = Duration::from_secs(1);
/// How long the terminal gets to take the last output, once a signal has come.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

/// Shows the app until it quits or is forced to close, and then waits for all that it has started.
pub async fn drive(
    mut app: App,
    runner: Runner,
    suppress_outputs: bool,
) -> Result<Option<Summary>> {
    let signals = Signals::catch()?;
    let (sender, inputs) = mpsc::unbounded_channel();
    let screen = Screen::enter(app.settings.mouse, sender).context("cannot use the terminal")?;
    let mut driver = Driver { screen, inputs, signals, was_signalled: false, runner };

    let shown = AssertUnwindSafe(driver.show(&mut app)).catch_unwind().await;
    let mut ending = shown.unwrap_or_else(|_| Err(Error::other("the console crashed")));
    driver.screen.leave();
    let goes_on = app.is_applying() && matches!(ending, Ok(Ending::Detached | Ending::HungUp));
    if goes_on {
        driver.let_go(&app).await;
        if ending == Ok(Ending::Detached) {
            signals::release_stand_in();
        }
        ending = driver.go_on_unseen(&mut app).await;
    }
    let cause = match ending {
        Ok(Ending::HungUp) => Some(Error::new(ErrorKind::Cancelled, "the terminal hung up")),
        ending => ending.err(),
    };

    driver.runner.stop();
    let stopped = if app.is_applying() {
        driver.wait_for_steps().await
    } else {
        driver.wait_for_backend().await
    };
    if !goes_on {
        for report in app.reports(suppress_outputs) {
            driver.screen.say(&report);
        }
        driver.wait_for_terminal().await;
    }
    app.outcome(stopped.err().map(|error| driver.runner.with_unlock_hint(error)).or(cause))
}

struct Driver {
    screen: Screen,
    inputs: UnboundedReceiver<Input>,
    signals: Signals,
    was_signalled: bool,
    runner: Runner,
}

#[derive(PartialEq)]
enum Ending {
    Quit,
    Detached,
    HungUp,
}

impl Driver {
    /// Fails if it is told to stop, or cannot go on.
    async fn show(&mut self, app: &mut App) -> Result<Ending> {
        let mut effects = app.begin(Timestamp::now());
        // When the next frame is to be drawn, if anything has changed.
        let mut due = Some(Instant::now());
        let mut last_drawn = Instant::now();
        loop {
            if due.is_some_and(|due| due <= Instant::now()) && self.screen.has_caught_up() {
                match self.draw(app) {
                    Ok(more) => effects.extend(more),
                    Err(_) if has_hung_up() => return Ok(Ending::HungUp),
                    Err(error) => return Err(error).context("cannot draw"),
                }
                due = None;
                last_drawn = Instant::now();
            }
            let mut borrower = None;
            for effect in effects.drain(..) {
                match effect {
                    Effect::Suspend => borrower = Some(Borrower::Shell),
                    Effect::Editor(editor) => borrower = Some(Borrower::Editor(editor)),
                    Effect::Quit => return Ok(Ending::Quit),
                    Effect::Detach => return Ok(Ending::Detached),
                    Effect::Ring => self.screen.ring().context("cannot ring")?,
                    Effect::Copy(text) => self.screen.copy(&text).context("cannot copy")?,
                    effect => self.runner.perform(effect),
                }
            }

            if let Some(borrower) = borrower {
                if let Some(ending) = self.lend(borrower, app).await? {
                    return Ok(ending);
                }
                due = Some(Instant::now());
            }

            let wait = match due {
                Some(due) => Some(due.saturating_duration_since(Instant::now())),
                None => app.next_change().map(|wait| wait.unsigned_abs()),
            };
            let first = tokio::select! {
                biased;
                signal = self.signals.next() => {
                    self.was_signalled = true;
                    return if signal == Stop::HangUp { Ok(Ending::HungUp) } else { Err(signalled()) };
                }
                input = self.inputs.recv() => match input {
                    None | Some(Input::Lost) if has_hung_up() => return Ok(Ending::HungUp),
                    None | Some(Input::Lost) => return Err(Error::new(ErrorKind::Cancelled, "the console had to close")),
                    Some(input) => Some(Message::Input(input)),
                },
                message = self.runner.next_message() => Some(message),
                () = ready_to_draw(&self.screen, wait) => None,
            };
            let is_urgent = first.as_ref().is_some_and(answers_a_key) && self.inputs.is_empty();
            due = if is_urgent { Some(last_drawn) } else { due.or(Some(last_drawn + FRAME)) };

            effects.extend(app.update(Message::Clock(Timestamp::now())));
            let began = Instant::now();
            let mut next = first;
            while let Some(message) = next {
                effects.extend(app.update(message));
                let has_time = !is_urgent && began.elapsed() < BURST;
                next = if has_time { self.runner.waiting_message() } else { None };
            }
        }
    }

    /// The app goes on meanwhile, without frames or keys. Returns how it ended, if it did.
    async fn lend(&mut self, borrower: Borrower, app: &mut App) -> Result<Option<Ending>> {
        let is_editor = matches!(borrower, Borrower::Editor(_));
        self.screen.lend().await;
        if !is_editor && app.is_applying() {
            self.screen.say("The run goes on. `fg` shows it again.");
            self.screen.caught_up().await;
        }
        let away = borrower.use_terminal();
        tokio::pin!(away);
        let outcome = loop {
            let message = tokio::select! {
                outcome = &mut away => break outcome,
                signal = self.signals.next() => match signal {
                    Stop::Interrupt if is_editor => None,
                    Stop::HangUp => return Ok(Some(Ending::HungUp)),
                    Stop::Interrupt | Stop::Terminate => {
                        self.was_signalled = true;
                        return Err(signalled());
                    }
                },
                message = self.runner.next_message() => Some(message),
                () = sleep(QUIET) => None,
            };
            for message in [Message::Clock(Timestamp::now())].into_iter().chain(message) {
                self.perform_unseen(app.update(message));
            }
            if has_hung_up() {
                return Ok(Some(Ending::HungUp));
            }
        };
        self.screen.take_back().context("cannot use the terminal")?;
        self.perform_unseen(app.update(Message::TerminalBack(outcome)));
        Ok(None)
    }

    fn perform_unseen(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            self.runner.perform(effect);
        }
    }

    fn draw(&mut self, app: &mut App) -> io::Result<Vec<Effect>> {
        let mut effects = app.settle();
        self.screen.set_title(app.title())?;
        self.screen.set_asking(app.is_asking());
        self.screen.draw(|buffer, frame| app.draw(buffer, frame))?;
        // A pane learns its size by being drawn.
        effects.extend(app.settle());
        Ok(effects)
    }

    async fn let_go(&mut self, app: &App) {
        tracing::info!("the console has left its terminal; its runs go on");
        self.screen.say(&app.farewell());
        timeout(LAST_OUTPUT, self.screen.caught_up()).await.ok();
        self.screen.close();
    }

    /// The app goes on without frames or keys, until its runs have ended.
    async fn go_on_unseen(&mut self, app: &mut App) -> Result<Ending> {
        let mut effects = app.detach();
        while app.is_applying() {
            self.perform_unseen(std::mem::take(&mut effects));
            tokio::select! {
                signal = self.signals.next() => {
                    if signal != Stop::HangUp {
                        return Err(signalled());
                    }
                }
                message = self.runner.next_message() => effects = app.update(message),
            }
        }
        Ok(Ending::Quit)
    }

    async fn wait_for_steps(&mut self) -> Result<()> {
        tracing::info!("the console has closed; waiting for its runs");
        self.screen.say("Waiting for the running steps to finish. Ctrl-C interrupts them.");
        loop {
            tokio::select! {
                stopped = self.runner.stopped() => return stopped,
                signal = self.signals.next() => {
                    self.was_signalled = true;
                    if signal != Stop::HangUp {
                        self.runner.hurry();
                    }
                }
            }
        }
    }

    /// No step is running, so one Ctrl-C is enough to give up.
    async fn wait_for_backend(&mut self) -> Result<()> {
        tracing::info!("the console has closed; waiting for the backend");
        if let Ok(stopped) = timeout(QUIET, self.runner.stopped()).await {
            return stopped;
        }
        self.screen.say("Waiting for the backend. Ctrl-C gives up.");
        let deadline = Deadline::default();
        let stopping = deadline.limit(self.runner.stopped());
        tokio::pin!(stopping);
        loop {
            tokio::select! {
                stopped = &mut stopping => return stopped,
                signal = self.signals.next() => {
                    self.was_signalled = true;
                    if signal != Stop::HangUp {
                        deadline.start();
                    }
                }
            }
        }
    }

    /// A terminal that nobody reads is waited for only until a signal comes.
    async fn wait_for_terminal(&mut self) {
        if !self.was_signalled {
            tokio::select! {
                () = self.screen.caught_up() => return,
                _ = self.signals.next() => {}
            }
        }
        if timeout(LAST_OUTPUT, self.screen.caught_up()).await.is_err() {
            self.screen.abandon();
        }
    }
}

fn signalled() -> Error {
    Error::new(ErrorKind::Cancelled, "stopped by a signal")
}

fn has_hung_up() -> bool {
    !io::stdout().is_terminal()
}

/// The diff of what was just selected is part of the answer to that key.
fn answers_a_key(message: &Message) -> bool {
    matches!(message, Message::Input(_) | Message::Stack(_, StackMessage::Diff(_)))
}

/// After `wait`, or never, and only once the terminal has taken the last frame.
async fn ready_to_draw(screen: &Screen, wait: Option<Duration>) {
    match wait {
        None => std::future::pending().await,
        Some(Duration::ZERO) => {}
        Some(wait) => sleep(wait).await,
    }
    screen.caught_up().await;
}
