//! One stack's screen: holds its views, and passes messages to them and between them.

mod draw;
mod navigate;
mod values;

use std::time::Duration;

use super::review::ReviewView;
use super::stored::Load;
use super::view::{Action, Context, Env, Focus, Output, Pane, Panes, Shared, StackInfo, View};
use super::{Tab, Views, edits, runs};
use crate::automation::{Request, SavedPlan};
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::message::{StackEffect, StackMessage, ViewMessage};
use crate::console::panes::diff::DiffPane;

/// What Review shows when a stack is opened.
#[derive(Default)]
pub enum Start {
    #[default]
    Preview,
    SavedPlan(Box<SavedPlan>),
    /// Another process's, by its ID.
    Run(String),
}

pub struct StackScreen {
    shared: Shared,
    views: Views,
    focus: Focus,
    /// Shows the values of whatever is selected, in every view.
    values: DiffPane,
    /// Where the panes were in the last frame, for the mouse.
    panes: Panes,
    /// Between runs. A run says in its log when it has the lock.
    holds_lock: bool,
    outputs: Vec<Output>,
}

impl StackScreen {
    pub fn new(info: StackInfo, home: Request) -> Self {
        let values = DiffPane::new(info.scrubber.clone());
        let shared = Shared {
            info,
            home,
            stored: Load::Loading,
            is_active: true,
            is_applying: false,
            is_leaving: false,
        };
        Self {
            shared,
            views: Views::default(),
            focus: Focus { tab: Tab::Review, pane: Pane::List, is_zoomed: false },
            values,
            panes: Panes::default(),
            holds_lock: false,
            outputs: Vec::new(),
        }
    }

    pub fn begin(&mut self, start: Start, env: Env) {
        self.carry_out(Intent::LoadState, env);
        match start {
            Start::Preview => self.carry_out(Intent::PreviewAfresh, env),
            Start::SavedPlan(saved) => {
                self.act(env, |views, _, cx| views.review.open_saved(*saved, cx))
            }
            Start::Run(id) => self.act(env, |views, _, cx| views.review.attach(Some(id), true, cx)),
        }
    }

    pub fn info(&self) -> &StackInfo {
        &self.shared.info
    }

    pub fn review(&self) -> &ReviewView {
        &self.views.review
    }

    pub fn holds_lock(&self) -> bool {
        let review = self.review();
        self.holds_lock || (review.has_own_run() && review.table().state().holds_lock)
    }

    /// Whether it holds the lock for a plan that waits for the operator.
    pub fn holds_idle_lock(&self) -> bool {
        self.holds_lock && !self.review().has_own_run()
    }

    /// The plan stays. The run that applies it checks that the state is still the same.
    pub fn give_lock_back(&mut self, env: Env) {
        self.holds_lock = false;
        self.act(env, |_, _, cx| {
            cx.emit(StackEffect::ReleaseLock);
            cx.log("accent", "gave the lock back, since the review was left idle");
            cx.tell("The lock is given back for now; approving takes it again");
        });
    }

    /// What it has asked of the app since this was last called.
    pub fn take_outputs(&mut self) -> Vec<Output> {
        std::mem::take(&mut self.outputs)
    }

    pub fn enter(&mut self, env: Env) {
        self.shared.is_active = true;
        self.post(&ViewMessage::Entered, env);
    }

    /// A run goes on. A plan that waits gives up its lock, which nobody would see it holding.
    pub fn leave(&mut self) {
        self.shared.is_active = false;
        self.values.conceal();
        if !self.review().has_own_run() {
            self.emit(StackEffect::ReleaseLock);
        }
    }

    /// Starts nothing from now on, since the console is about to close.
    pub fn wind_down(&mut self, env: Env) {
        self.shared.is_leaving = true;
        self.post(&ViewMessage::Leaving, env);
    }

    /// As [`Self::wind_down`], but a run that was approved goes on, and nothing else keeps a lock.
    pub fn detach(&mut self, hold_timeout: Duration, env: Env) {
        self.shared.is_leaving = true;
        self.act(env, |views, _, cx| views.review.detach(hold_timeout, cx));
    }

    pub fn update(&mut self, message: StackMessage, env: Env) {
        match message {
            StackMessage::Lock(is_held) => self.holds_lock = is_held,
            StackMessage::Stored(loaded) => {
                self.reloaded(loaded.map_or_else(Load::Failed, Load::Ready), env);
            }
            StackMessage::Traced(places) => self.act(env, |views, _, cx| {
                values::show_trace(places, views.get(cx.focus.tab), cx);
            }),
            StackMessage::EditPreviewed(edit) => self.act(env, |_, _, cx| edit.propose(cx)),
            StackMessage::Edited(edit) => self.act(env, |_, _, cx| edits::written(&edit, cx)),
            StackMessage::Failed { error, retry } => {
                self.act(env, |_, _, cx| cx.report(&error, retry));
            }
            StackMessage::Runs(listed) => self.act(env, |_, _, cx| match listed {
                Ok(listed) => runs::pick(&listed, cx),
                Err(error) => cx.report(&error, None),
            }),
            StackMessage::Diff(done) => self.values.finish(done),
            StackMessage::Graph(done) => self.views.review.graph().finish(done),
            StackMessage::Views(message) => self.post(&message, env),
        }
    }

    pub fn carry_out(&mut self, intent: Intent, env: Env) {
        match intent {
            Intent::Show(tab) => self.show(tab, env),
            Intent::Copy(text) => self.act(env, |_, _, cx| cx.copy(text, "Copied")),
            Intent::AddPolicyPacks(packs) => self.shared.home.policy_packs.extend(packs),
            Intent::LoadState if self.info().identity.is_none() => {}
            Intent::LoadState => self.emit(StackEffect::LoadState),
            Intent::DecryptState => self.emit(StackEffect::DecryptState),
            Intent::PreviewEdit(edit) => self.emit(StackEffect::PreviewEdit(edit)),
            Intent::ApplyEdit(edit) => self.write(StackEffect::ApplyEdit(edit), env),
            Intent::Unlock(holders) => self.write(StackEffect::Unlock(holders), env),
            intent => self.for_each_view(env, |view, cx| view.carry_out(&intent, cx)),
        }
    }

    /// Works out what follows from a batch of messages, once for all of them.
    pub fn refresh(&mut self, env: Env) {
        // The footer and the other stacks' headers count its steps, whichever view is open.
        self.views.review.relist();
        if self.shared.is_active {
            self.act(env, |views, values, cx| {
                values.show(views.get_mut(cx.focus.tab).refresh(cx));
            });
        }
    }

    /// Sends off what the panes need worked out.
    pub fn start_jobs(&mut self) {
        if let Some(job) = self.values.take_job() {
            self.emit(StackEffect::Diff(job));
        }
        if self.focus.tab == Tab::Review
            && let Some(job) = self.views.review.graph().take_job()
        {
            self.emit(StackEffect::Graph(job));
        }
    }

    fn reloaded(&mut self, stored: Load, env: Env) {
        let before = std::mem::replace(&mut self.shared.stored, stored);
        if self.shared.stored.is_decrypted_since(&before) {
            self.act(env, |_, _, cx| {
                let reveal = cx.key(Command::Reveal);
                cx.tell(format!("The secrets are decrypted; {reveal} reveals one"));
            });
        }
        self.post(&ViewMessage::Reloaded { before }, env);
    }

    /// Changes the state, which no plan made before outlives.
    fn write(&mut self, effect: StackEffect, env: Env) {
        self.act(env, |_, _, cx| {
            if !cx.must_wait() {
                cx.request(Intent::DropPlan);
                cx.emit(effect);
            }
        });
    }

    fn emit(&mut self, effect: StackEffect) {
        self.outputs.push(Output::Effect(effect));
    }

    fn post(&mut self, message: &ViewMessage, env: Env) {
        if matches!(message, ViewMessage::StateChanged) {
            self.carry_out(Intent::LoadState, env);
        }
        self.for_each_view(env, |view, cx| view.receive(message, cx));
    }

    fn for_each_view(&mut self, env: Env, mut visit: impl FnMut(&mut dyn View, &mut Context)) {
        self.act(env, |views, _, cx| {
            for tab in Tab::ALL {
                visit(views.get_mut(*tab), cx);
            }
        });
    }

    /// Runs `work` with a context, and then sees to all that it asked for.
    fn act<T>(
        &mut self,
        env: Env,
        work: impl FnOnce(&mut Views, &mut DiffPane, &mut Context) -> T,
    ) -> T {
        let mut cx = Context::new(&self.shared, self.focus, env);
        let result = work(&mut self.views, &mut self.values, &mut cx);
        let actions = cx.into_actions();
        self.shared.is_applying = self.review().is_applying();
        for action in actions {
            match action {
                Action::Output(output) => self.outputs.push(output),
                Action::Intent(intent) => self.carry_out(intent, env),
                Action::Post(message) => self.post(&message, env),
            }
        }
        result
    }
}
