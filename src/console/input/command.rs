//! What an operator can ask for, and the situations in which a key means it.

use serde::Deserialize;

use crate::console::stack::Tab;

/// Each has an entry in `assets/keymap.toml`, under its name in kebab case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Command {
    Approve,
    Skip,
    Target,
    FollowRename,
    AdoptExisting,
    ForceReplace,
    ClearMarks,
    Flags,
    Reject,
    ApproveStacks,
    SkipStack,
    OpenStack,
    FoldSteps,
    CheckDrift,
    ReviewJobs,
    RejectJobs,
    RunHeld,
    SkipHeld,
    Pause,
    StepMode,
    HoldDestructive,
    Cancel,
    Detach,
    Retry,
    Summary,
    Why,
    Source,
    EditSource,
    Blame,
    StepTimes,
    ShowUnchanged,
    PreviewUpdate,
    PreviewRefresh,
    PreviewDestroy,
    GraphFocus,
    GraphTree,
    GraphChanges,
    GraphFold,
    Links,
    Timeline,
    Protect,
    Taint,
    Rename,
    Remove,
    Adopt,
    Revert,
    Patch,
    Compare,
    Rollback,
    Restore,
    Replay,
    EditConfig,
    AddConfig,
    AddSecret,
    RemoveConfig,
    Attach,
    Unlock,
    ClearPending,
    ImportPending,
    Repair,
    Reveal,
    Copy,
    Trace,
    SideBySide,
    Unfold,
    Confirm,
    Decline,
    Down,
    Up,
    Left,
    Right,
    Top,
    Bottom,
    PageDown,
    PageUp,
    NextChange,
    PreviousChange,
    Open,
    Back,
    NextPane,
    PreviousPane,
    Filter,
    MarkRange,
    MarkAll,
    Zoom,
    Reload,
    #[serde(skip)]
    Show(Tab),
    Runs,
    Search,
    CompareStacks,
    Stacks,
    Watch,
    Production,
    Suspend,
    Theme,
    Palette,
    Help,
    Quit,
}

impl Command {
    pub fn named(name: &str) -> Option<Self> {
        let shows = |tab: &&Tab| name == format!("show-{}", tab.name().to_lowercase());
        match Tab::ALL.iter().find(shows) {
            Some(tab) => Some(Self::Show(*tab)),
            None => toml::Value::from(name).try_into().ok(),
        }
    }

    /// Whether it leads to a change of the stack or its files, and so is refused under `--read-only`.
    pub fn writes(self) -> bool {
        use Command::*;
        matches!(self, Approve | Protect | Taint | Rename | Remove | Adopt | Revert | Restore)
            || matches!(self, Reject | Unlock | ClearPending | ImportPending | Repair)
            || matches!(self, ApproveStacks | RejectJobs | FollowRename | Patch | Rollback)
            || matches!(self, EditConfig | AddConfig | AddSecret | RemoveConfig | Production)
    }

    pub fn motion(self) -> Option<Motion> {
        Some(match self {
            Self::Down => Motion::Rows(1),
            Self::Up => Motion::Rows(-1),
            Self::PageDown => Motion::HalfPages(1),
            Self::PageUp => Motion::HalfPages(-1),
            Self::Top => Motion::Top,
            Self::Bottom => Motion::Bottom,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Rows(isize),
    HalfPages(isize),
    Top,
    Bottom,
}

impl Motion {
    /// Where it leads from `position`, among positions up to `last`, with `page` rows in sight.
    pub fn from(self, position: usize, last: usize, page: usize) -> usize {
        let rows = match self {
            Self::Rows(rows) => rows,
            Self::HalfPages(halves) => halves * (page as isize / 2).max(1),
            Self::Top => return 0,
            Self::Bottom => return last,
        };
        position.saturating_add_signed(rows).min(last)
    }
}

/// The narrowest first: where two that apply share a key, the earlier one has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    Estate,
    /// The list or the graph of an estate has the focus.
    Stacks,
    Plan,
    Held,
    /// A run that the console is attached to waits for approval.
    Asked,
    Running,
    Ended,
    /// The graph has the focus.
    Graph,
    /// Values are what the operator is looking at.
    Detail,
    Review,
    State,
    Drift,
    History,
    Config,
    Lock,
    Pending,
    Fault,
    /// Values are on the screen.
    Values,
    Dialog,
    Moving,
    Global,
}

impl Scope {
    /// Its heading in the help.
    pub fn title(self) -> &'static str {
        match self {
            Self::Estate | Self::Stacks => "Several stacks",
            Self::Plan => "Reviewing a plan",
            Self::Asked => "A run that waits for approval",
            Self::Held | Self::Running => "While it runs",
            Self::Ended => "After a run",
            Self::Review | Self::Graph => "Steps and graph",
            Self::State => "State",
            Self::Drift => "Drift",
            Self::History => "History",
            Self::Config => "Config",
            Self::Lock | Self::Pending | Self::Fault => "Recovery",
            Self::Detail | Self::Values => "Values",
            Self::Dialog => "Dialogs",
            Self::Moving => "Moving",
            Self::Global => "Everywhere",
        }
    }
}
