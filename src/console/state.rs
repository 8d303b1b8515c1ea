//! Everything that the console knows.

use std::cell::RefCell;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use ratatui::layout::Rect;

use super::dialogs::Layer;
use super::input::command::Scope;
use super::message::{Effect, Moment, RunId};
use super::panes::diff::DiffPane;
use super::settings::Settings;
use super::stack::drift::DriftView;
use super::stack::history::HistoryView;
use super::stack::log::Log;
use super::stack::resources::StateView;
use super::stack::review::Review;
use super::stack::stored::Load;
use super::widgets::List;
use crate::automation::Request;
use crate::model::{Scrubber, StackIdentity};

/// How long a notice stays in the footer.
const NOTICE_TIME: SignedDuration = SignedDuration::from_secs(5);

/// Where the console is open.
#[derive(Clone, Default)]
pub struct Place {
    /// Absent until one is picked.
    pub stack: Option<StackIdentity>,
    /// The file that the command line gave for this stack.
    pub config_file: Option<PathBuf>,
    pub backend: String,
    pub read_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Review,
    State,
    Drift,
    History,
    Outputs,
    Log,
    Recovery,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    /// The graph, or the versions in the history.
    Upper,
    List,
    Detail,
}

impl Tab {
    /// In the order that the focus goes round.
    pub fn panes(self) -> &'static [Pane] {
        match self {
            Self::Review => &[Pane::List, Pane::Detail, Pane::Upper],
            Self::History => &[Pane::Upper, Pane::List, Pane::Detail],
            Self::Log => &[Pane::List],
            _ => &[Pane::List, Pane::Detail],
        }
    }
}

pub struct Notice {
    pub text: String,
    pub role: &'static str,
    pub until: Timestamp,
}

/// Where things were in the last frame, for the mouse.
#[derive(Default)]
pub struct Regions {
    pub tabs: Vec<(Tab, Rect)>,
    pub panes: Vec<(Pane, Rect)>,
}

pub struct Console {
    pub place: Place,
    pub settings: Settings,
    pub scrubber: Scrubber,
    pub now: Timestamp,

    pub tab: Tab,
    pub focus: Pane,
    pub zoomed: bool,
    /// The last one is in front, and gets the keys.
    pub layers: Vec<Layer>,
    /// The first frame that had the front layer in front.
    pub front_since: Option<u64>,
    /// When the key that is being handled was pressed.
    pub pressed: Moment,
    pub notice: Option<Notice>,
    pub regions: RefCell<Regions>,

    pub review: Review,
    pub stored: Load,
    pub resources: StateView,
    pub drift: DriftView,
    pub history: HistoryView,
    pub outputs: List,
    pub log: Log,
    pub recovery: List,
    /// Shows the values of whatever is selected, in every view.
    pub values: DiffPane,

    /// Whether a stack that was open before has marks that served no run.
    pub has_marks_elsewhere: bool,
    pub holds_lock: bool,
    /// Whether a look at someone else's lock is out.
    pub watches_lock: bool,
    /// Quit once the run has ended.
    pub leaving: bool,
    last_run: RunId,
    effects: Vec<Effect>,
}

impl Console {
    pub fn new(place: Place, settings: Settings, scrubber: Scrubber, request: Request) -> Self {
        Self {
            place,
            settings,
            now: Timestamp::UNIX_EPOCH,
            tab: Tab::Review,
            focus: Pane::List,
            zoomed: false,
            layers: Vec::new(),
            front_since: None,
            pressed: Moment::default(),
            notice: None,
            regions: RefCell::default(),
            review: Review::new(request),
            stored: Load::default(),
            resources: StateView::default(),
            drift: DriftView::default(),
            history: HistoryView::default(),
            outputs: List::default(),
            log: Log::default(),
            recovery: List::default(),
            values: DiffPane::new(scrubber.clone()),
            scrubber,
            has_marks_elsewhere: false,
            holds_lock: false,
            watches_lock: false,
            leaving: false,
            last_run: RunId::default(),
            effects: Vec::new(),
        }
    }

    pub fn ask(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub fn next_run(&mut self) -> RunId {
        self.last_run.0 += 1;
        self.last_run
    }

    pub fn tell(&mut self, text: impl Into<String>) {
        self.notify(text.into(), "info");
    }

    pub fn refuse(&mut self, text: impl Into<String>) {
        self.notify(text.into(), "warning");
    }

    /// Says so, if a run that changes the stack is under way.
    pub fn must_wait(&mut self) -> bool {
        let is_applying = self.review.is_applying();
        if is_applying {
            self.refuse("Wait for the run to end");
        }
        is_applying
    }

    fn notify(&mut self, text: String, role: &'static str) {
        let until = self.now.checked_add(NOTICE_TIME).unwrap_or(self.now);
        self.notice = Some(Notice { text, role, until });
    }

    pub fn stack_name(&self) -> &str {
        self.place.stack.as_ref().map_or("", |stack| &stack.stack)
    }

    /// Text from a state or a plan, without any known secret that it holds unmarked.
    pub fn masked(&self, text: &str) -> String {
        crate::diff::conceal(text, &self.scrubber).into_owned()
    }

    /// When the screen next changes with no message, which an idle console's never does.
    pub fn next_change(&self) -> Option<SignedDuration> {
        let moving = self.review.is_running() || self.tab == Tab::Drift && self.drift.is_running();
        let fading = self.notice.as_ref().map(|notice| notice.until.duration_since(self.now));
        // Only the clock moves while a run waits for the operator.
        let tick = if self.review.is_waiting() { 1000 } else { 100 };
        moving.then_some(SignedDuration::from_millis(tick)).or(fading)
    }

    /// The list that the keys move in, or that the focused pane describes.
    pub fn list(&mut self) -> &mut List {
        match self.tab {
            Tab::Review => &mut self.review.list,
            Tab::State => &mut self.resources.list,
            Tab::Drift => &mut self.drift.list,
            Tab::History if self.focus == Pane::Upper => &mut self.history.versions,
            Tab::History => &mut self.history.changes,
            Tab::Outputs => &mut self.outputs,
            Tab::Log => &mut self.log.list,
            Tab::Recovery => &mut self.recovery,
        }
    }

    /// The keymap's scopes that apply under any dialog, narrowest first.
    pub fn scopes(&self) -> Vec<Scope> {
        let mut scopes = Vec::new();
        if self.tab == Tab::Review {
            scopes.extend(self.review.scopes());
            scopes.extend((self.focus == Pane::Upper).then_some(Scope::Graph));
        }
        if self.focus == Pane::Detail || self.tab == Tab::Outputs {
            scopes.push(Scope::Detail);
        }
        scopes.extend(match self.tab {
            Tab::Review => Some(Scope::Review),
            Tab::State => Some(Scope::State),
            Tab::Drift => Some(Scope::Drift),
            Tab::History => Some(Scope::History),
            Tab::Recovery => self.trouble_scope(),
            Tab::Outputs | Tab::Log => None,
        });
        scopes.extend(self.tab.panes().contains(&Pane::Detail).then_some(Scope::Values));
        scopes.extend([Scope::Moving, Scope::Global]);
        scopes
    }
}
