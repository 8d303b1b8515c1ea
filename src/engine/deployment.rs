//! Everything that a run is given, and what it gives back.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;

use super::Control;
use crate::model::{
    Approval, Durations, Error, EventSink, ImportSpec, Options, PackageSpec, Plan, PropertyMap,
    Reader, Result, Scrubber, Snapshot, StackIdentity, Summary,
};
use crate::policy::Policies;
use crate::provider::{ProviderHost, RunInfo};
use crate::runtime::Program;
use crate::secrets::Cipher;
use crate::store::StateWriter;

pub struct Deployment {
    pub work: Work,
    pub info: RunInfo,
    pub options: Options,
    pub review: Review,
    /// With its secrets open.
    pub state: Snapshot,
    /// Where and how the run saves. `None` for a preview.
    pub storage: Option<(Arc<dyn StateWriter>, Arc<dyn Cipher>)>,
    /// Needed for an update, and under `Options::run_program`.
    pub program: Option<Arc<dyn Program>>,
    /// What the paths of assets are relative to.
    pub program_directory: PathBuf,
    /// What the paths of managed files are relative to. Only in a rollback is that another folder.
    pub files_directory: PathBuf,
    pub risks: Arc<crate::policy::RiskRules>,
    /// Those of earlier runs. A preview has none.
    pub durations: Durations,
    pub providers: Arc<dyn ProviderHost>,
    /// The project's packages, for resources that name no version.
    pub packages: Vec<PackageSpec>,
    pub stacks: Arc<dyn StackReader>,
    pub policies: Option<Arc<dyn Policies>>,
    /// Learns each secret that the run meets.
    pub scrubber: Scrubber,
    /// Gets every event but `Ended`, which is the caller's to send once history is written.
    pub events: EventSink,
    pub control: Control,
}

pub enum Work {
    Update,
    Refresh,
    Destroy,
    Import(Vec<ImportSpec>),
}

/// What the gate holds steps against.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Review {
    /// Every step runs.
    #[default]
    None,
    /// A delete or replace that was not reviewed fails before its provider is called. Other steps
    /// run, unless they were skipped.
    Lenient(Approval),
    /// A step that was not reviewed waits for a decision.
    Hold(Approval),
    /// A step that was not reviewed fails before its provider is called.
    Strict(Approval),
}

impl Review {
    /// As strict as this one.
    pub(crate) fn with(&self, approval: Approval) -> Self {
        match self {
            Self::None | Self::Lenient(_) => Self::Lenient(approval),
            Self::Hold(_) => Self::Hold(approval),
            Self::Strict(_) => Self::Strict(approval),
        }
    }

    pub(crate) fn approval(&self) -> Option<&Approval> {
        match self {
            Self::None => None,
            Self::Lenient(approval) | Self::Hold(approval) | Self::Strict(approval) => {
                Some(approval)
            }
        }
    }
}

/// Opens other stacks for stack references.
#[async_trait]
pub trait StackReader: Send + Sync {
    /// The named stack's state, with its secrets open, or else with the reason why they are not.
    async fn read(&self, name: &str) -> Result<(Snapshot, Option<Error>)>;

    /// The stacks that have a reference to the run's own, which has these outputs.
    async fn readers(&self, _outputs: &PropertyMap) -> Readers {
        Readers::default()
    }
}

#[derive(Default)]
pub struct Readers {
    pub found: Vec<Reader>,
    /// Those of them whose own previews show what this one does to them.
    pub previewed_too: Vec<StackIdentity>,
    /// Why there may be more.
    pub doubt: Option<Error>,
}

pub struct Report {
    pub summary: Summary,
    pub plan: Plan,
    /// The state that the run left, or would have left, with its secrets open.
    pub state: Snapshot,
    /// Why the run failed. It has been sent as a diagnostic.
    pub error: Option<Error>,
    /// For the next run, if this one has learnt anything.
    pub durations: Option<Durations>,
}
