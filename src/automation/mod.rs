// Only where docs are built, so that editing the page rebuilds nothing else.
#![cfg_attr(any(doc, doctest), doc = include_str!("../../docs/automation.md"))]

mod approval;
pub mod inline;
pub(crate) mod log;
mod run;
mod stack;
mod workspace;

pub use approval::SavedPlan;
pub use log::RunHandle;
pub use run::{Outcome, Request, Run, Session, Verdict};
pub use stack::Stack;
pub use stack::config::{ConfigEntry, ConfigKey, NewValue, StackConfig};
pub use stack::create::NewStack;
pub use stack::edit::{Edit, EditPreview, MovePreview};
pub use stack::history::Update;
pub use stack::lifecycle::Removal;
pub use stack::recovery::{Adoption, Recovered};
pub use workspace::account::{LOCAL_BACKEND, User, log_in, log_out, log_out_everywhere};
pub use workspace::environments::{Environment, EnvironmentValues};
pub use workspace::packages::{MappedPackage, Packages};
pub use workspace::plugins::{CachedPlugin, PluginFilter, PluginRequest, Plugins};
pub use workspace::{StackSummary, Workspace, WorkspaceOptions, log_directory};

pub use crate::codegen::Language;
pub use crate::codegen::sdk_folder::AddedPackage;
pub use crate::engine::{Control, Review};
pub use crate::environment::Access;
pub use crate::model::{
    Cancel, Confirm, Decision, ImportSpec, Options, PendingCreates, PolicyPack,
};
pub use crate::plugin::open_files::raise_open_file_limit;
pub use crate::project::Origin;
pub use crate::provider::terraform::Coverage;
pub use crate::secrets::Question;
pub use crate::store::{Holder as LockHolder, Liveness};
