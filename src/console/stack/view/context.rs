//! How a view asks for anything outside itself.

use jiff::Timestamp;

use super::{Focus, Shared};
use crate::automation::Request;
use crate::console::dialogs::{Dialog, Prompt, Question, Reader};
use crate::console::estate::EstateIntent;
use crate::console::input::Moment;
use crate::console::input::command::Command;
use crate::console::input::keymap::Keymap;
use crate::console::intent::Intent;
use crate::console::message::{RunId, StackEffect, ViewMessage};
use crate::console::stack::log::LogLine;
use crate::console::stack::stored::needs_passphrase;
use crate::model::{Error, ErrorKind};

/// Terminals drop a longer clipboard write without a word.
const LONGEST_COPY: usize = 100_000;

/// What the app lends a screen with each call.
#[derive(Clone, Copy)]
pub struct Env<'e> {
    pub keymap: &'e Keymap,
    pub now: Timestamp,
    /// When the latest key was pressed.
    pub pressed: Moment,
}

/// A line for the footer.
pub struct Notice {
    pub text: String,
    pub role: &'static str,
}

/// What a screen asks of the app.
pub enum Output {
    Effect(StackEffect),
    Copy(String),
    Ring,
    Editor(Box<std::process::Command>),
    Notice(Notice),
    Dialog(Dialog),
    Estate(EstateIntent),
}

/// What a view asks of its screen.
pub enum Action {
    Output(Output),
    Intent(Intent),
    Post(ViewMessage),
}

/// Collects what a view asks for. The screen sees to it, in order, once the view has returned.
pub struct Context<'c> {
    pub stack: &'c Shared,
    pub focus: Focus,
    pub env: Env<'c>,
    actions: Vec<Action>,
}

impl<'c> Context<'c> {
    pub fn new(stack: &'c Shared, focus: Focus, env: Env<'c>) -> Self {
        Self { stack, focus, env, actions: Vec::new() }
    }

    pub fn into_actions(self) -> Vec<Action> {
        self.actions
    }

    pub fn emit(&mut self, effect: StackEffect) {
        self.output(Output::Effect(effect));
    }

    /// Asks the screen or another view to do something.
    pub fn request(&mut self, intent: Intent) {
        self.actions.push(Action::Intent(intent));
    }

    pub fn ask_estate(&mut self, intent: EstateIntent) {
        self.output(Output::Estate(intent));
    }

    /// Tells every view of the stack that something has happened.
    pub fn post(&mut self, message: ViewMessage) {
        self.actions.push(Action::Post(message));
    }

    /// While another stack is on the screen, the dialog waits for this one.
    pub fn open(&mut self, dialog: impl Into<Dialog>) {
        self.output(Output::Dialog(dialog.into()));
    }

    /// Opens a question about the stack, which names it.
    pub fn ask(&mut self, mut question: Question) {
        question.name_stack(self.stack.nameplate());
        self.open(question);
    }

    /// The same for a prompt whose answer changes something at once.
    pub fn prompt(&mut self, mut prompt: Prompt) {
        prompt.name_stack(self.stack.nameplate());
        self.open(prompt);
    }

    pub fn tell(&mut self, text: impl Into<String>) {
        self.output(Output::Notice(Notice { text: text.into(), role: "info" }));
    }

    pub fn refuse(&mut self, text: impl Into<String>) {
        self.output(Output::Notice(Notice { text: text.into(), role: "warning" }));
    }

    /// For what the operator would want to come back to the terminal for.
    pub fn ring(&mut self) {
        self.output(Output::Ring);
    }

    /// Adds a line to the Log view.
    pub fn log(&mut self, role: &'static str, text: impl Into<String>) {
        self.post(ViewMessage::Logged(LogLine::new(self.env.now, role, text.into())));
    }

    pub fn copy(&mut self, text: String, notice: &str) {
        if text.len() > LONGEST_COPY {
            return self.refuse("That is too long for the terminal's clipboard (100 kB)");
        }
        self.output(Output::Copy(text));
        self.tell(notice);
    }

    /// Shows an error, or asks for the passphrase whose lack caused it and then goes on to `retry`.
    pub fn report(&mut self, error: &Error, retry: Option<Intent>) {
        if let Some(retry) = retry
            && needs_passphrase(error)
        {
            let prompt = Prompt::passphrase(error, retry);
            return match self.stack.info.title().filter(|_| self.stack.info.is_member()) {
                Some(name) => self.open(prompt.titled(format!("Passphrase of {name}"))),
                None => self.open(prompt),
            };
        }
        let (role, title) = match error.kind() {
            ErrorKind::Applied => ("warning", "Done, with a warning"),
            _ => ("error", "That did not work"),
        };
        self.log(role, self.stack.info.advice.apply(error.message()));
        self.open(Reader::new(title, self.stack.explain(error)));
    }

    /// A run that takes the stack's lock first, unless the console is read-only.
    pub fn start_locked_run(&mut self, request: Request) -> RunId {
        let run = RunId::unique();
        let locked = !self.stack.info.read_only;
        self.emit(StackEffect::StartRun { run, request: request.into(), locked });
        run
    }

    pub fn start_unlocked_run(&mut self, request: Request) -> RunId {
        let run = RunId::unique();
        self.emit(StackEffect::StartRun { run, request: request.into(), locked: false });
        run
    }

    /// Says so, if nothing may be started on the stack just now.
    pub fn must_wait(&mut self) -> bool {
        let must_wait = self.stack.is_applying || self.stack.is_leaving;
        if must_wait {
            self.refuse("Wait for the run to end");
        }
        must_wait
    }

    /// How to ask for a command, for use in a sentence.
    pub fn key(&self, command: Command) -> String {
        self.env.keymap.label(command)
    }

    fn output(&mut self, output: Output) {
        self.actions.push(Action::Output(output));
    }
}
