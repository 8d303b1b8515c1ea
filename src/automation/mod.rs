// Only where docs are built, so that editing the page rebuilds nothing else.
#![cfg_attr(any(doc, doctest), doc = include_str!("../../docs/automation.md"))]

pub(crate) mod answers;
mod approval;
mod attach;
mod catalog;
mod drift;
mod estate;
pub(crate) mod git;
pub mod inline;
pub(crate) mod log;
pub(crate) mod publish;
mod rollback;
mod run;
mod search;
mod source;
mod stack;
mod watch;
mod workspace;

pub(crate) use crate::project::looks_like_a_secret;
pub use answers::{ApprovalRules, Verified, VerifyOptions};
pub use approval::SavedPlan;
pub(crate) use attach::attach_command;
pub use attach::{Attachment, Followed, Runs};
pub use drift::{DriftReport, DriftedProperty, DriftedResource, Patch};
pub use estate::{
    Estate, EstateReport, EstateRun, Member, MemberReport, MemberStatus, SavedEstatePlan,
    Selection, Standing,
};
pub(crate) use estate::{Schedule, upstream_first};
pub use log::RunHandle;
pub(crate) use run::adoption::{existing_id, says_it_exists};
pub(crate) use run::remarks::remarks_on;
pub(crate) use run::{HOLD_TIMEOUT, IDLE_REVIEW};
pub use run::{Job, Outcome, Request, Run, Session, Verdict};
pub use search::{Hit, Match, Search};
pub use source::{LineAuthor, Position, Source, SourceChanges};
pub use stack::Stack;
pub use stack::blame::{Blame, Revision};
pub use stack::compare::Comparison;
pub use stack::config::{ConfigEntry, ConfigKey, NewValue, StackConfig};
pub use stack::create::NewStack;
pub use stack::edit::{Edit, EditPreview, MovePreview};
pub use stack::history::Update;
pub use stack::lifecycle::Removal;
pub use stack::recovery::{Adoption, Recovered};
pub(crate) use watch::Staleness;
pub use watch::{FileChange, Watcher};
pub use workspace::account::{
    LOCAL_BACKEND, User, log_in, log_in_with_oidc, log_out, log_out_everywhere,
};
pub use workspace::environments::{Environment, EnvironmentValues};
pub use workspace::packages::{MappedPackage, Packages};
pub use workspace::plugins::{CachedPlugin, PluginFilter, PluginRequest, Plugins};
pub use workspace::{StackSummary, Workspace, WorkspaceOptions, log_directory};

pub use crate::cloud::OidcLogin;
pub use crate::codegen::Language;
pub use crate::codegen::sdk_folder::AddedPackage;
pub use crate::diff::{Difference, Part};
pub use crate::engine::{Control, Review};
pub use crate::environment::Access;
pub use crate::model::{
    Cancel, Confirm, Decision, ImportSpec, Options, PendingCreates, PolicyPack,
};
pub use crate::plugin::open_files::raise_open_file_limit;
pub use crate::plugin::{Debugging, Spares};
pub use crate::project::Origin;
pub use crate::provider::terraform::Coverage;
pub use crate::secrets::Question;
pub use crate::signing::{Approvers, SigningKey};
pub use crate::store::{EnvironmentRevision, Holder as LockHolder, Liveness};
