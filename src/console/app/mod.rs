//! All that the console knows: a screen for each open stack, the dialogs and the settings.

mod draw;
mod footer;
mod header;
mod keys;
mod menus;
mod outcome;

use std::collections::HashMap;

use indexmap::IndexMap;
use jiff::{SignedDuration, Timestamp};
use ratatui::layout::Rect;

use super::dialogs::{Dialog, Dialogs};
use super::estate::{Controller, EstateIntent, Screens, TableMaker, Task};
use super::input::Moment;
use super::intent::Intent;
use super::message::{Effect, Message, StackId, StackMessage, ViewMessage};
use super::settings::Settings;
use super::stack::{Env, Notice, Output, StackInfo, StackScreen, Start, Tab};
use crate::automation::{Request, StackSummary};
use crate::model::{Error, Operation, Result, Summary};

/// How long a notice stays in the footer.
const NOTICE_TIME: SignedDuration = SignedDuration::from_secs(5);

pub struct App {
    pub settings: Settings,
    /// What the command line asked for. In full, it is for the first stack only.
    launch: Request,
    stacks: Screens,
    active: StackId,
    /// The first frame that showed the active stack.
    active_since: Option<u64>,
    /// The active stack's, so that an answer can go to no other.
    dialogs: Dialogs,
    /// Those of the other stacks, until the operator goes there.
    waiting_dialogs: HashMap<StackId, Dialogs>,
    /// With the time when it fades.
    notice: Option<(Notice, Timestamp)>,
    /// Where the tabs were in the last frame, for the mouse.
    tabs: Vec<(Tab, Rect)>,
    now: Timestamp,
    /// When the latest key was pressed.
    pressed: Moment,
    /// Since when a lock has been held with no key pressed and no run under way.
    idle_since: Option<Timestamp>,
    /// Whether it closes once no run is changing a stack.
    is_leaving: bool,
    effects: Vec<Effect>,
    /// Until [`Self::begin`].
    start: Start,
    estate: Option<Controller>,
    estate_table: TableMaker,
}

impl App {
    pub fn new(settings: Settings, first: StackInfo, launch: Request, start: Start) -> Self {
        let active = first.id;
        Self {
            settings,
            stacks: IndexMap::from([(active, StackScreen::new(first, launch.clone()))]),
            launch,
            active,
            active_since: Some(0),
            dialogs: Dialogs::default(),
            waiting_dialogs: HashMap::new(),
            notice: None,
            tabs: Vec::new(),
            now: Timestamp::UNIX_EPOCH,
            pressed: Moment::default(),
            idle_since: None,
            is_leaving: false,
            effects: Vec::new(),
            start,
            estate: None,
            estate_table: TableMaker::default(),
        }
    }

    /// For an app whose first screen is the estate's own.
    #[must_use]
    pub fn with_estate(
        mut self,
        controller: Controller,
        members: impl Iterator<Item = StackInfo>,
    ) -> Self {
        for info in members {
            let mut screen = StackScreen::new(info, self.launch.clone());
            screen.leave();
            self.stacks.insert(screen.info().id, screen);
        }
        self.estate = Some(controller);
        self
    }

    /// The first effects of a console that has just opened.
    pub fn begin(&mut self, now: Timestamp) -> Vec<Effect> {
        self.now = now;
        if self.estate.is_some() {
            self.with_estate_controller(|estate, _, _| estate.begin());
        } else if self.has_stack() {
            let start = std::mem::take(&mut self.start);
            self.with_active(|screen, env| screen.begin(start, env));
        } else {
            self.emit(Effect::ListStacks);
        }
        self.take_effects()
    }

    pub fn update(&mut self, message: Message) -> Vec<Effect> {
        match message {
            Message::Input(input) => {
                self.idle_since = None;
                self.input(input);
            }
            Message::Clock(now) => {
                self.now = now;
                self.notice.take_if(|(_, until)| *until <= now);
            }
            Message::StacksListed(listed) => self.pick_stack(listed),
            Message::StackOpened(info) => self.add_stack(*info),
            Message::NotOpened { error, retry } => self.report(error, retry),
            Message::TerminalBack(outcome) => {
                // What is on the screen now has to be read before a key counts.
                self.active_since = None;
                self.dialogs.forget_drawn();
                if let Err(error) = outcome {
                    self.report(error, None);
                }
            }
            Message::Stack(id, message) => {
                self.estate_table.invalidate(id);
                self.with_screen(id, |screen, env| screen.update(message, env));
            }
            Message::Estate(message) => {
                self.with_estate_controller(|estate, screens, env| {
                    estate.receive(message, screens, env)
                });
            }
        }
        self.with_estate_controller(Controller::settle);
        self.preview_changed_files();
        self.watch_idle_locks();
        if self.is_leaving {
            self.go_on_leaving();
        }
        self.take_effects()
    }

    /// Lets the runs that were approved go on without a terminal. It quits once they have ended.
    pub fn detach(&mut self) -> Vec<Effect> {
        self.is_leaving = true;
        let hold_timeout = self.settings.hold_timeout;
        for id in self.stack_ids() {
            self.with_screen(id, |screen, env| screen.detach(hold_timeout, env));
        }
        self.take_effects()
    }

    /// What to leave on the terminal when detaching.
    pub fn farewell(&self) -> String {
        outcome::farewell(self.stacks.values(), self.settings.hold_timeout)
    }

    /// What to leave in the scrollback of each stack's last run.
    pub fn reports(&self, suppress_outputs: bool) -> Vec<String> {
        self.stacks.values().filter_map(|it| outcome::report(it, suppress_outputs)).collect()
    }

    /// Works out what follows from a batch of messages, once for all of them.
    pub fn settle(&mut self) -> Vec<Effect> {
        for id in self.stack_ids() {
            self.with_screen(id, StackScreen::refresh);
        }
        if let Some(estate) = self.estate.as_ref().filter(|_| self.screen().info().is_estate()) {
            let env = Env { keymap: &self.settings.keymap, now: self.now, pressed: self.pressed };
            let scrubber = &self.stacks[&self.active].info().scrubber;
            let table = self.estate_table.make(estate, &self.stacks, scrubber, env);
            self.with_active(|screen, env| {
                screen.update(ViewMessage::Estate(table.into()).into(), env)
            });
            self.with_active(StackScreen::refresh);
        }
        self.with_active(|screen, _| screen.start_jobs());
        self.take_effects()
    }

    pub fn screen(&self) -> &StackScreen {
        &self.stacks[&self.active]
    }

    /// Whether a run is changing any stack.
    pub fn is_applying(&self) -> bool {
        self.stacks.values().any(|screen| screen.review().is_applying())
    }

    /// What the process reports once the console has closed, by `cause` if it was forced to.
    pub fn outcome(&self, cause: Option<Error>) -> Result<Option<Summary>> {
        match &self.estate {
            Some(estate) => outcome::of_estate(estate, self.screen(), &self.other_screens(), cause),
            None => outcome::of(self.screen(), &self.other_screens(), cause),
        }
    }

    #[cfg(test)]
    pub fn has_dialog(&self) -> bool {
        !self.dialogs.is_empty()
    }

    fn has_stack(&self) -> bool {
        self.screen().info().identity.is_some() || self.estate.is_some()
    }

    fn stack_ids(&self) -> Vec<StackId> {
        self.stacks.keys().copied().collect()
    }

    fn other_screens(&self) -> Vec<&StackScreen> {
        self.stacks.values().filter(|screen| screen.info().id != self.active).collect()
    }

    fn pick_stack(&mut self, listed: Result<Vec<StackSummary>>) {
        // A backend that cannot list must not keep the operator from a run on another open stack.
        if listed.is_ok() || self.stacks.len() > 1 {
            let listed = listed.as_deref().unwrap_or_default();
            self.open(menus::stacks(listed, self.screen(), &self.other_screens(), self.now));
        }
        if let Err(error) = listed {
            self.report(error, None);
        }
    }

    fn add_stack(&mut self, info: StackInfo) {
        let id = info.id;
        if self.is_leaving {
            return;
        }
        if self.stacks.contains_key(&id) {
            return self.switch_to(id);
        }
        let request = if self.has_stack() {
            without_choice_of_steps(&self.launch)
        } else {
            self.stacks.clear();
            self.launch.clone()
        };
        self.stacks.insert(id, StackScreen::new(info, request));
        self.switch_to(id);
        self.with_active(|screen, env| screen.begin(Start::Preview, env));
    }

    fn switch_to(&mut self, id: StackId) {
        if id == self.active {
            return;
        }
        self.estate_table.invalidate(self.active);
        self.with_active(|screen, _| screen.leave());
        let mut dialogs = self.waiting_dialogs.remove(&id).unwrap_or_default();
        dialogs.forget_drawn();
        self.waiting_dialogs.insert(self.active, std::mem::replace(&mut self.dialogs, dialogs));
        self.active = id;
        self.active_since = None;
        self.notice = None;
        self.with_active(StackScreen::enter);
    }

    /// A stack in the background waits until the operator goes there. All wait for the answer to a
    /// question, and for the end of a run, which may write to their folder.
    fn preview_changed_files(&mut self) {
        let is_asking = matches!(self.dialogs.front(), Some(Dialog::Question(_)));
        if !self.settings.watch || self.is_leaving || is_asking || self.is_applying() {
            return;
        }
        let is_due = |screen: &&StackScreen| {
            let is_in_sight = screen.info().id == self.active || screen.info().is_member();
            is_in_sight && screen.calls_for_preview()
        };
        let due = self.stacks.values().find(is_due).map(|screen| screen.info().id);
        if let Some(id) = due {
            if id == self.active {
                self.dialogs.close_summaries();
            }
            self.with_screen(id, |screen, env| screen.carry_out(Intent::PreviewChangedFiles, env));
        }
    }

    fn watch_idle_locks(&mut self) {
        if !self.stacks.values().any(StackScreen::holds_idle_lock) {
            self.idle_since = None;
            return;
        }
        self.idle_since.get_or_insert(self.now);
        if self.idle_lock_time().is_some_and(|left| !left.is_positive()) {
            for id in self.stack_ids() {
                if self.stacks[&id].holds_idle_lock() {
                    self.with_screen(id, StackScreen::give_lock_back);
                }
            }
            self.idle_since = None;
        }
    }

    /// How much longer a review that is left idle keeps its lock.
    fn idle_lock_time(&self) -> Option<SignedDuration> {
        let until = self.idle_since?.checked_add(self.settings.idle_review).ok()?;
        Some(until.duration_since(self.now))
    }

    fn leave(&mut self) {
        self.is_leaving = true;
        for id in self.stack_ids() {
            self.with_screen(id, StackScreen::wind_down);
        }
    }

    /// Shows a run that is still being waited for, where it can be hurried, or else closes.
    fn go_on_leaving(&mut self) {
        if self.screen().review().is_applying()
            || (self.screen().info().is_estate() && self.is_applying())
        {
            return;
        }
        match self.stacks.values().find(|screen| screen.review().is_applying()) {
            Some(screen) => self.switch_to(screen.info().id),
            None => self.emit(Effect::Quit),
        }
    }

    fn report(&mut self, error: Error, retry: Option<Intent>) {
        self.with_active(|screen, env| screen.update(StackMessage::Failed { error, retry }, env));
    }

    fn with_active(&mut self, work: impl FnOnce(&mut StackScreen, Env)) {
        self.with_screen(self.active, work);
    }

    /// Lets `work` change a screen, and then sees to all that the screen asked for.
    fn with_screen(&mut self, id: StackId, work: impl FnOnce(&mut StackScreen, Env)) {
        let Some(screen) = self.stacks.get_mut(&id) else { return };
        work(screen, Env { keymap: &self.settings.keymap, now: self.now, pressed: self.pressed });
        for output in screen.take_outputs() {
            match output {
                Output::Effect(effect) => self.emit(Effect::Stack(id, effect)),
                Output::Copy(text) => self.emit(Effect::Copy(text)),
                Output::Editor(editor) if id == self.active => self.emit(Effect::Editor(editor)),
                Output::Editor(_) => {}
                Output::Ring if self.settings.bell => self.emit(Effect::Ring),
                Output::Ring => {}
                Output::Notice(notice) if id == self.active => self.notify(notice),
                Output::Notice(Notice { text, role }) => {
                    let name = self.stacks[&id].info().label();
                    self.notify(Notice { text: format!("{name}: {text}"), role });
                }
                Output::Estate(intent) => self.ask_estate(intent),
                Output::Dialog(dialog) if id == self.active => self.open(dialog),
                // Out of sight, a member opens only errors and prompts for its passphrase.
                Output::Dialog(dialog) if self.screen().info().is_estate() => self.open(dialog),
                Output::Dialog(dialog) => self.waiting_dialogs.entry(id).or_default().open(dialog),
            }
        }
    }

    fn ask_estate(&mut self, intent: EstateIntent) {
        if !self.is_leaving
            || matches!(intent, EstateIntent::Show | EstateIntent::Enter(..) | EstateIntent::Cancel)
        {
            self.with_estate_controller(|estate, screens, env| {
                estate.carry_out(intent, screens, env)
            });
        }
    }

    /// Lets `work` change the estate, if there is one, and then sees to all that it asked for.
    fn with_estate_controller(
        &mut self,
        work: impl FnOnce(&mut Controller, &Screens, Env) -> Vec<Task>,
    ) {
        let Some(estate) = &mut self.estate else { return };
        let env = Env { keymap: &self.settings.keymap, now: self.now, pressed: self.pressed };
        for task in work(estate, &self.stacks, env) {
            match task {
                Task::Tell(_, Intent::Command(command)) => self.command(command),
                Task::Tell(id, intent) => {
                    self.estate_table.invalidate(id);
                    self.with_screen(id, |screen, env| screen.carry_out(intent, env));
                }
                Task::Begin(id, start) => {
                    self.with_screen(id, |screen, env| screen.begin(start, env))
                }
                Task::Cancel(id) if self.stacks[&id].review().is_attached() => {}
                Task::Cancel(id) => self.with_screen(id, |screen, env| {
                    screen.cancel(env);
                }),
                Task::SwitchTo(id) => self.switch_to(id),
                Task::Effect(effect) => self.emit(Effect::Estate(effect)),
                Task::Open(dialog) => self.open(dialog),
                Task::Notify(notice) => self.notify(notice),
                Task::Ring if self.settings.bell => self.emit(Effect::Ring),
                Task::Ring => {}
            }
        }
    }

    fn open(&mut self, dialog: impl Into<Dialog>) {
        self.stacks[&self.active].conceal();
        self.dialogs.open(dialog.into());
    }

    fn notify(&mut self, notice: Notice) {
        self.notice = Some((notice, self.now.checked_add(NOTICE_TIME).unwrap_or(self.now)));
    }

    fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }
}

/// An update with what guards or paces the runs of `launch`, for any stack but the first.
fn without_choice_of_steps(launch: &Request) -> Request {
    let mut request = Request::new(Operation::Update);
    request.policy_packs.clone_from(&launch.policy_packs);
    request.parallel = launch.parallel;
    request.hook.clone_from(&launch.hook);
    request
}
