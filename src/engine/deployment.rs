//! Everything that a run is given, and what it gives back.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;

use super::Control;
use crate::model::{
    Approval, Error, EventSink, PackageSpec, Plan, Result, Scrubber, Snapshot, Summary, Urn,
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

/// Narrows and tunes a run. Targets are URNs, or globs in which `*` stops at a colon and `**` does not.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    pub targets: Vec<String>,
    pub target_dependents: bool,
    pub excludes: Vec<String>,
    pub exclude_dependents: bool,
    pub replace: Vec<String>,
    /// Destroy everything but protected resources and what they need.
    pub exclude_protected: bool,
    pub ignore_protect: bool,
    pub continue_on_error: bool,
    /// Refresh before an update or a destroy.
    pub refresh: bool,
    /// Run the program for a refresh or a destroy, so that providers get current settings and
    /// delete hooks can run.
    pub run_program: bool,
    pub pending_creates: PendingCreates,
}

/// What a refresh does about creates whose outcome nobody saw.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PendingCreates {
    /// Adopts each of these under the given ID.
    pub import: Vec<(Urn, String)>,
    /// Forgets these.
    pub clear: Vec<Urn>,
    /// Forgets all that are not imported.
    pub clear_all: bool,
}

/// What the gate holds steps against.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Review {
    /// Every step runs.
    #[default]
    None,
    /// Skipped steps are left out, and one that was not reviewed runs anyway, as in Pulumi.
    Lenient(Approval),
    /// A step that was not reviewed waits for a decision.
    Hold(Approval),
    /// A step that was not reviewed fails before its provider is called.
    Strict(Approval),
}

/// An existing cloud object to adopt without running the program.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportSpec {
    pub type_token: String,
    pub name: String,
    /// Empty for a component.
    pub id: String,
    /// A resource in the state, or one imported earlier in the same run.
    pub parent: Option<Urn>,
    pub provider: Option<Urn>,
    /// An empty `plugin` stands for the package that the type names.
    pub package: PackageSpec,
    pub protect: bool,
    /// The inputs to keep. Empty keeps all that the provider reports.
    pub properties: Vec<String>,
    /// Outputs known from elsewhere, such as a Terraform state, that the provider reads from.
    pub known_outputs: Option<crate::model::PropertyMap>,
}

/// Opens other stacks for stack references.
#[async_trait]
pub trait StackReader: Send + Sync {
    /// The named stack's state, with its secrets open where the key can be had.
    async fn read(&self, name: &str) -> Result<Snapshot>;
}

pub struct Report {
    pub summary: Summary,
    pub plan: Plan,
    /// The state that the run left, or would have left, with its secrets open.
    pub state: Snapshot,
    /// Why the run failed. It has been sent as a diagnostic.
    pub error: Option<Error>,
}
