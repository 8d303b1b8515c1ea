//! What comes into the console, and what it asks of the world in return.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use jiff::Timestamp;

use super::dialogs::Reader;
use super::estate::EstateTable;
use super::input::Input;
use super::intent::Intent;
use super::panes::{diff, graph};
use super::stack::across::{Findings, Inquiry};
use super::stack::blame::BlameQuery;
use super::stack::config::ConfigChange;
use super::stack::edits::ProposedEdit;
use super::stack::log::LogLine;
use super::stack::review::ReadPlan;
use super::stack::steps::PlanLayout;
use super::stack::stored::{Load, Stored};
use super::stack::{StackInfo, Tab};
use crate::automation::{
    DriftReport, Edit, EditPreview, Estate, FileChange, LockHolder, MemberStatus, Patch, Position,
    Recovered, Request, SavedPlan, Schedule, Source, StackSummary, Update,
};
use crate::diff::Occurrence;
use crate::model::{
    Answer, ApprovalRequest, Error, LogRecord, Plan, Resource, Result, RunCommand, RunInfo,
    RunStatus, Step, Urn, Value,
};

/// Names an open stack. The default stands for none, and so for the screen of an estate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StackId(pub usize);

/// Tells a run's records from those of one that it superseded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RunId(u64);

impl RunId {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Two versions in the history. Version 0 is the empty stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub from: u64,
    pub to: u64,
}

pub enum Message {
    Input(Input),
    Clock(Timestamp),
    StacksListed(Result<Vec<StackSummary>>),
    StackOpened(Box<StackInfo>),
    /// Opening a stack failed. If it was for want of a passphrase, `retry` follows the prompt.
    NotOpened {
        error: Error,
        retry: Option<Intent>,
    },
    /// From the shell or an editor, which may have failed.
    TerminalBack(Result<()>),
    Stack(StackId, StackMessage),
    Estate(EstateMessage),
}

pub enum EstateMessage {
    Overview {
        statuses: Vec<MemberStatus>,
        is_polled: bool,
    },
    /// With the ID that it was asked for under.
    Scheduled(RunId, Schedule),
}

pub enum EstateEffect {
    /// With a delay, it is one of the regular looks.
    Overview(Estate, Option<Duration>),
    Schedule(RunId, Estate, Box<Request>),
}

/// For one stack's screen.
pub enum StackMessage {
    /// Whether this console holds the stack's lock.
    Lock(bool),
    Stored(Result<Arc<Stored>>),
    Traced(Vec<Occurrence>),
    Runs(Result<Vec<RunInfo>>),
    EditPreviewed(Box<ProposedEdit>),
    Edited(String),
    Source(Box<Source>),
    Editor(Box<Command>),
    Blamed(Box<Reader>),
    /// With what was done.
    ConfigChanged(String),
    MarkedProduction(bool),
    /// Saving a file will go unnoticed.
    CannotWatch(Error),
    /// An effect failed. If it was for want of a passphrase, `retry` follows the prompt.
    Failed {
        error: Error,
        retry: Option<Intent>,
    },
    Diff(diff::Done),
    Graph(graph::Done),
    Views(ViewMessage),
}

/// Every view of a stack gets these, whether it is in sight or not, and takes what concerns it.
pub enum ViewMessage {
    // From effects.
    Record(RunId, LogRecord),
    /// Follows a run's last record. The layout is empty unless the run was a preview.
    RunEnded(RunId, Arc<PlanLayout>),
    Following(RunId, Following),
    PlanRead(Box<ReadPlan>),
    /// Who else holds the lock, unless that could not be found out.
    Holders(Option<Vec<LockHolder>>),
    Unlocked(Box<Recovered>),
    Found(Inquiry, Result<Arc<Findings>>),
    HistoryPage(Result<Vec<Update>>),
    Compared(Comparison, Result<Arc<[Step]>>),
    Timeline(Urn, Result<BTreeSet<u64>>),
    FilesChanged(Vec<FileChange>),
    StateChecked {
        plan: Arc<Plan>,
        /// Whether the state is no longer the one that the plan was made for.
        has_moved: bool,
        is_polled: bool,
    },
    /// The request that rolls back to this version.
    Rollback(u64, Result<Box<Request>>),
    DriftExplained(RunId, Result<Arc<DriftReport>>),
    PatchMade(Arc<Patch>),
    PatchApplied,

    // From the screen.
    /// The operator has come to this stack from another.
    Entered,
    /// For the estate's own screen.
    Estate(Arc<EstateTable>),
    Shown(Tab),
    /// The open view was drawn, perhaps behind a dialog.
    Drawn {
        frame: u64,
        is_covered: bool,
    },
    /// This console has taken the stack's lock, or given it back.
    OwnLockChanged,
    /// The stored state was loaded again.
    Reloaded {
        before: Load,
    },
    /// The console closes once no run is changing a stack.
    Leaving,

    // From other views.
    /// A run or an edit has changed the stored state.
    StateChanged,
    /// Someone else's lock is gone.
    LockReleased,
    Logged(LogLine),
}

/// What comes of attaching to another process's run.
pub enum Following {
    Began {
        info: Box<RunInfo>,
        can_steer: bool,
    },
    /// The record that proposes a plan.
    Plan(LogRecord, Arc<PlanLayout>),
    Record(LogRecord),
    CaughtUp,
    /// The operator's answer is in the backend, under this ID.
    Answered(Result<String>),
    Ended(Result<RunStatus>),
}

/// For a run that the console is attached to.
pub enum Order {
    Steer(RunCommand),
    /// With the fingerprints of the keys to look for, if it has to be signed.
    Answer {
        request: Box<ApprovalRequest>,
        answer: Answer,
        signers: Option<Vec<String>>,
    },
}

pub enum Effect {
    ListStacks,
    OpenStack(String),
    CreateStack(String),
    Passphrase(String),
    Copy(String),
    Ring,
    Quit,
    /// Gives the terminal back while runs go on.
    Detach,
    /// Lends it to the shell, or to an editor, while runs go on.
    Suspend,
    Editor(Box<Command>),
    Stack(StackId, StackEffect),
    Estate(EstateEffect),
}

pub enum StackEffect {
    /// With `locked`, the stack's lock is taken first. A preview then keeps it.
    StartRun {
        run: RunId,
        request: Box<Request>,
        locked: bool,
    },
    Steer(RunId, RunCommand),
    /// Without an ID, to the run that is under way.
    Attach {
        run: RunId,
        id: Option<String>,
    },
    Order(RunId, Order),
    StopFollowing(RunId),
    ListRuns,
    Inquire(Inquiry),
    ReleaseLock,
    OpenPlan(Box<SavedPlan>),
    /// Secrets are decrypted if the key is at hand.
    LoadState,
    /// Loads it again, and fails if the key is not at hand.
    DecryptState,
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
    /// A rollback's request has files of its own.
    LoadSource(Arc<Step>, Box<Request>),
    FindEditor(Position),
    Blame(BlameQuery),
    ChangeConfig(ConfigChange),
    MarkProduction(bool),
    /// Compares the state with the plan's after this time. With one, it is one of the regular looks.
    CheckState(Arc<Plan>, Option<Duration>),
    PrepareRollback(u64, Box<Request>),
    /// Previews the program as if the plan of this refresh had been applied.
    ExplainDrift(RunId, Arc<Plan>),
    MakePatch(Arc<DriftReport>, Vec<Urn>),
    ApplyPatch(Arc<Patch>),
    /// Looks at the lock again in a moment.
    WatchLock,
    /// Breaks the locks of these holders, and of no others.
    Unlock(Vec<LockHolder>),
    Diff(diff::DiffJob),
    Graph(graph::LayoutJob),
}

impl From<ViewMessage> for StackMessage {
    fn from(message: ViewMessage) -> Self {
        Self::Views(message)
    }
}
