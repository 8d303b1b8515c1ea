//! One stack's screen: holds its views, and passes messages to them and between them.

mod draw;
mod navigate;
mod values;

use std::time::Duration;

use super::drift::DriftStanding;
use super::review::{Member, ReviewView};
use super::stored::Load;
use super::view::{Action, Context, Env, Focus, Output, Pane, Panes, Shared, StackInfo, View};
use super::{Tab, Views, config, edits, production, runs, source};
use crate::automation::{Request, SavedPlan};
use crate::console::estate::EstateIntent;
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::message::{StackEffect, StackMessage, ViewMessage};
use crate::console::panes::diff::DiffPane;
use crate::console::panes::graph::GraphPane;

/// What Review shows when a stack is opened.
#[derive(Default)]
pub enum Start {
    #[default]
    Preview,
    SavedPlan(Box<SavedPlan>),
    /// Another process's, by its ID.
    Run(String),
    Rollback(u64),
}

pub struct StackScreen {
    shared: Shared,
    views: Views,
    focus: Focus,
    /// Shows the values of whatever is selected, in every view.
    values: DiffPane,
    /// Where the panes were in the last frame, for the mouse.
    panes: Panes,
    outputs: Vec<Output>,
}

impl StackScreen {
    pub fn new(info: StackInfo, home: Request) -> Self {
        let values = DiffPane::new(info.scrubber.clone());
        let tab = if info.is_estate() { Tab::Estate } else { Tab::Review };
        let shared = Shared {
            info,
            home,
            stored: Load::Loading,
            is_production: false,
            holds_lock: false,
            is_active: true,
            is_applying: false,
            is_leaving: false,
        };
        Self {
            shared,
            views: Views::default(),
            focus: Focus { tab, pane: Pane::List, is_zoomed: false },
            values,
            panes: Panes::default(),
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
            Start::Rollback(version) => self.carry_out(Intent::RollBack(version), env),
            Start::Run(id) => self.act(env, |views, _, cx| views.review.attach(Some(id), true, cx)),
        }
    }

    pub fn info(&self) -> &StackInfo {
        &self.shared.info
    }

    pub fn review(&self) -> &ReviewView {
        &self.views.review
    }

    pub fn is_production(&self) -> bool {
        self.shared.is_production
    }

    /// Whether files have changed that its plan or its last run was made from.
    pub fn calls_for_preview(&self) -> bool {
        self.review().calls_for_preview(&self.shared)
    }

    pub fn holds_lock(&self) -> bool {
        let review = self.review();
        self.shared.holds_lock || (review.has_own_run() && review.table().state().holds_lock)
    }

    /// Whether it holds the lock for a plan that waits for the operator.
    pub fn holds_idle_lock(&self) -> bool {
        self.shared.holds_lock && !self.review().has_own_run()
    }

    /// The plan stays. The run that applies it checks that the state is still the same.
    pub fn give_lock_back(&mut self, env: Env) {
        self.shared.holds_lock = false;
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
        // An estate reads the state of a member only when the operator goes there.
        if self.info().is_member() && matches!(self.shared.stored, Load::Loading) {
            self.carry_out(Intent::LoadState, env);
        }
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
            StackMessage::Lock(is_held) => {
                self.shared.holds_lock = is_held;
                self.post(&ViewMessage::OwnLockChanged, env);
            }
            StackMessage::Stored(loaded) => {
                self.reloaded(loaded.map_or_else(Load::Failed, Load::Ready), env);
            }
            StackMessage::Traced(places) => self.act(env, |views, _, cx| {
                values::show_trace(places, views.get(cx.focus.tab), cx);
            }),
            StackMessage::EditPreviewed(edit) => self.act(env, |_, _, cx| edit.propose(cx)),
            StackMessage::Edited(edit) => self.act(env, |_, _, cx| edits::written(&edit, cx)),
            StackMessage::Source(found) => self.act(env, |views, _, cx| {
                source::show(&found, !views.review.is_rollback(), cx);
            }),
            StackMessage::Editor(editor) => self.outputs.push(Output::Editor(editor)),
            StackMessage::Blamed(reader) => self.act(env, |_, _, cx| cx.open(*reader)),
            StackMessage::ConfigChanged(done) => {
                self.act(env, |_, _, cx| config::changed(&done, cx))
            }
            StackMessage::MarkedProduction(is_production) => {
                self.act(env, |_, _, cx| production::marked(is_production, cx));
            }
            StackMessage::CannotWatch(error) => self.act(env, |_, _, cx| {
                cx.log("warning", error.message_and_hint());
                cx.refuse(format!("Saving a file goes unnoticed: {error}"));
            }),
            StackMessage::Failed { error, retry } => {
                self.act(env, |_, _, cx| cx.report(&error, retry));
            }
            StackMessage::Runs(listed) => self.act(env, |_, _, cx| match listed {
                Ok(listed) => runs::pick(&listed, cx),
                Err(error) => cx.report(&error, None),
            }),
            StackMessage::Diff(done) => self.values.finish(done),
            StackMessage::Graph(done) => self.graph().finish(done),
            StackMessage::Views(message) => self.post(&message, env),
        }
    }

    pub fn carry_out(&mut self, intent: Intent, env: Env) {
        match intent {
            Intent::Show(tab) => self.show(tab, env),
            Intent::Estate(intent) => self.outputs.push(Output::Estate(intent)),
            // Only a member's prompt for the passphrase leads here.
            Intent::PreviewAgain | Intent::OpenPlan if self.info().is_estate() => {
                self.outputs.push(Output::Estate(EstateIntent::Preview(None)));
            }
            Intent::CheckDrift if self.info().is_estate() => {
                self.outputs.push(Output::Estate(EstateIntent::CheckDrift));
            }
            Intent::PreviewInEstate(request) => {
                self.shared.home.operation = request.operation;
                self.act(env, |views, _, cx| views.review.preview_in_estate(*request, cx));
            }
            Intent::Copy(text) => self.act(env, |_, _, cx| cx.copy(text, "Copied")),
            Intent::AddPolicyPacks(packs) => self.shared.home.policy_packs.extend(packs),
            Intent::LoadState if self.info().identity.is_none() => {}
            Intent::LoadState => self.emit(StackEffect::LoadState),
            Intent::DecryptState => self.emit(StackEffect::DecryptState),
            Intent::PreviewEdit(edit) => self.emit(StackEffect::PreviewEdit(edit)),
            Intent::ApplyEdit(edit) => self.write(StackEffect::ApplyEdit(edit), env),
            Intent::Unlock(holders) => self.write(StackEffect::Unlock(holders), env),
            Intent::MarkProduction(is_production) => {
                self.write(StackEffect::MarkProduction(is_production), env);
            }
            Intent::OpenEditor(position) => self.emit(StackEffect::FindEditor(position)),
            Intent::AskForValue(field) => {
                self.act(env, |_, _, cx| cx.prompt(config::value_prompt(field)));
            }
            Intent::SetValue(field, text) => self.act(env, |_, _, cx| config::set(field, text, cx)),
            Intent::ChangeConfig(change) => self.emit(StackEffect::ChangeConfig(change)),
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
        if matches!(self.focus.tab, Tab::Review | Tab::Estate)
            && let Some(job) = self.graph().take_job()
        {
            self.emit(StackEffect::Graph(job));
        }
    }

    /// The stack as the estate lists it, and as its approval tells of it.
    pub fn as_member<'s>(&'s self, env: Env<'s>) -> Member<'s> {
        Member::new(self.review(), Context::new(&self.shared, self.focus, env))
    }

    /// How many resources have drifted, once that has been checked.
    pub fn drift(&self) -> DriftStanding {
        self.views.drift.standing()
    }

    fn graph(&mut self) -> &mut GraphPane {
        if self.info().is_estate() {
            &mut self.views.estate.graph
        } else {
            self.views.review.graph()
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
        let is_unread = self.info().is_member()
            && !self.shared.is_active
            && matches!(self.shared.stored, Load::Loading);
        if matches!(message, ViewMessage::StateChanged) && !is_unread {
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
        self.shared.is_production = self.review().table().layout().plan.is_production
            || self.shared.stored.ready().is_some_and(|stored| stored.is_production);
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
