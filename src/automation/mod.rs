#![doc = include_str!("../../docs/automation.md")]

mod about;
mod account;
mod as_plugin;
mod config;
mod declarations;
mod demo;
mod edit;
mod environments;
mod event_json;
mod event_stream;
mod history;
pub mod inline;
mod job;
mod launch;
mod lifecycle;
mod packages;
mod plan_file;
mod plugins;
mod policies;
mod provenance;
mod references;
mod request;
mod run;
mod sdk_folder;
mod sealing;
mod session;
mod stack;
mod templates;
mod terraform_import;
mod workspace;

pub use account::{LOCAL_BACKEND, User, log_in, log_out, log_out_everywhere};
pub use config::{ConfigEntry, ConfigKey, NewValue, StackConfig};
pub use edit::{Edit, EditPreview, MovePreview};
pub use environments::{Environment, EnvironmentValues};
pub use history::Update;
pub use lifecycle::{NewStack, Removal};
pub use packages::{MappedPackage, Packages};
pub use plan_file::SavedPlan;
pub use plugins::{CachedPlugin, PluginFilter, PluginRequest, Plugins};
pub use request::{PolicyPack, Request, Verdict};
pub use run::{Outcome, Run};
pub use sdk_folder::AddedPackage;
pub use session::Session;
pub use stack::{Recovered, Stack};
pub use workspace::{StackSummary, Workspace, WorkspaceOptions, log_directory};

pub(crate) use about::{About, Part};
pub(crate) use as_plugin::{PLUGIN_NAME, link_plugin, serve_plugin};
pub(crate) use declarations::declarations;
pub(crate) use demo::Demo;
pub(crate) use environments::parse_yaml;
pub(crate) use event_json::{EventEncoder, change_kind, changed_keys};
pub(crate) use event_stream::EventStream;
pub(crate) use templates::Template;
pub(crate) use workspace::read_only;

pub use crate::codegen::Language;
pub use crate::engine::{
    Cancel, Confirm, Control, Decision, ImportSpec, Options, PendingCreates, Review,
};
pub use crate::environment::Access;
pub use crate::project::Origin;
pub use crate::provider::terraform::Coverage;
pub use crate::secrets::Question;
pub use crate::store::{Holder as LockHolder, Liveness};
pub(crate) use crate::yaml::emit as emit_yaml;
