//! What comes into the console, and what it asks of the world in return.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use ratatui::layout::Position;

use super::input::key::Key;
use super::intent::Intent;
use super::panes::{diff, graph};
use super::stack::edits::ProposedEdit;
use super::stack::review::{Proposal, ReadPlan};
use super::stack::stored::Stored;
use crate::automation::{
    Cancel, Confirm, Decision, Edit, EditPreview, LockHolder, Recovered, Request, SavedPlan,
    StackSummary, Update,
};
use crate::diff::Occurrence;
use crate::model::{Error, Event, Resource, Result, Step, StepKey, Summary, Urn, Value};

pub enum Input {
    Key(Key, Moment),
    /// Keys that came faster than anyone types, as a paste does that the terminal does not bracket.
    Burst(Vec<Key>, Moment),
    Paste(String),
    Click(Position),
    Wheel(Position, isize),
    Resize,
    /// The terminal cannot be used any more.
    Lost,
}

/// When a key was pressed, in frames that had been drawn by then.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub frame: u64,
    /// The last frame that the operator has surely seen. It stays behind while they type on.
    pub attended: u64,
}

impl Moment {
    /// `drawn` is the first frame that showed something, if one has.
    pub fn is_after(self, drawn: Option<u64>) -> bool {
        drawn.is_some_and(|drawn| drawn <= self.frame)
    }

    /// Whether the key may be a response to that, rather than more of what was being typed.
    pub fn responds_to(self, drawn: Option<u64>) -> bool {
        drawn.is_some_and(|drawn| drawn <= self.attended)
    }
}

/// Tells a run's events from those of one that it superseded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RunId(pub u64);

/// Two versions in the history. Version 0 is the empty stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub from: u64,
    pub to: u64,
}

/// How a run ended. One that could not take the lock has no summary.
pub struct Ending {
    pub summary: Option<Summary>,
    /// Empty unless the run was a preview.
    pub proposal: Arc<Proposal>,
    pub error: Option<Error>,
}

pub enum Message {
    Input(Input),
    Clock(Timestamp),
    Event(RunId, Event),
    Ended(RunId, Ending),
    /// Whether this console holds the stack's lock.
    Lock(bool),
    Stacks(Vec<StackSummary>),
    StackOpened,
    PlanRead(Box<ReadPlan>),
    Stored(Result<Arc<Stored>>),
    /// Who else holds the lock, unless that could not be found out.
    Holders(Option<Vec<LockHolder>>),
    /// The next page of the history.
    History(Result<Vec<Update>>),
    Compared(Comparison, Result<Vec<Step>>),
    Timeline(Urn, Result<BTreeSet<u64>>),
    Traced(Vec<Occurrence>),
    EditPreviewed(Box<ProposedEdit>),
    Edited(String),
    Unlocked(Recovered),
    /// An effect failed. If it was for want of a passphrase, `retry` follows the prompt.
    Failed {
        error: Error,
        retry: Option<Intent>,
    },
    Diff(diff::Done),
    Graph(graph::Done),
}

pub enum Effect {
    /// With `locked`, the stack's lock is taken first. A preview then keeps it.
    Start {
        run: RunId,
        request: Box<Request>,
        locked: bool,
        confirm: Confirm,
    },
    Steer(RunId, Steer),
    Release,
    ListStacks,
    OpenStack {
        name: String,
        create: bool,
    },
    OpenPlan(Box<SavedPlan>),
    Passphrase(String),
    /// Secrets are decrypted if the key is at hand. With `insist`, it is a failure if it is not.
    LoadStored {
        insist: bool,
    },
    /// Loads it again, with what the stack's environments fetch from other services.
    OpenEnvironments,
    LoadHistory {
        skip: usize,
    },
    Compare(Comparison),
    /// Finds the versions that changed the resource.
    Timeline(Urn),
    Trace(Value, Vec<Arc<Resource>>),
    PreviewEdit(Edit),
    ApplyEdit(Arc<EditPreview>),
    /// Looks at the lock again in a moment.
    WatchLock,
    /// Breaks the locks of these holders, and of no others.
    Unlock(Vec<LockHolder>),
    Copy(String),
    Diff(diff::DiffJob),
    Graph(graph::LayoutJob),
    Quit,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Steer {
    Decide(StepKey, Decision),
    Pause(bool),
    Confirm(Confirm),
    Cancel(Cancel),
}
