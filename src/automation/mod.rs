// Only where docs are built, so that editing the page rebuilds nothing else.
#![cfg_attr(any(doc, doctest), doc = include_str!("../../docs/automation.md"))]

mod account;
mod config;
mod edit;
mod environments;
mod history;
pub mod inline;
mod lifecycle;
pub(crate) mod log;
mod ownership;
mod packages;
mod plan_file;
mod plugins;
mod recovery;
mod run;
mod sealing;
mod stack;
mod tags;
mod terraform_import;
mod unfinished;
mod workspace;

pub use account::{LOCAL_BACKEND, User, log_in, log_out, log_out_everywhere};
pub use config::{ConfigEntry, ConfigKey, NewValue, StackConfig};
pub use edit::{Edit, EditPreview, MovePreview};
pub use environments::{Environment, EnvironmentValues};
pub use history::Update;
pub use lifecycle::{NewStack, Removal};
pub use log::RunHandle;
pub use packages::{MappedPackage, Packages};
pub use plan_file::SavedPlan;
pub use plugins::{CachedPlugin, PluginFilter, PluginRequest, Plugins};
pub use recovery::{Adoption, Recovered};
pub use run::{Outcome, Request, Run, Session, Verdict};
pub use stack::Stack;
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
