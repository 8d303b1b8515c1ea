// Only where docs are built, so that editing the page rebuilds nothing else.
#![cfg_attr(any(doc, doctest), doc = include_str!("../../docs/automation.md"))]

mod about;
mod account;
mod as_plugin;
mod config;
mod declarations;
mod demo;
mod edit;
mod environments;
mod history;
pub mod inline;
mod lifecycle;
pub(crate) mod log;
mod ownership;
mod pack_hash;
mod packages;
mod passwd_home;
mod plan_file;
mod plugins;
mod recovery;
mod run;
mod sdk_folder;
mod sealing;
mod stack;
mod tags;
mod templates;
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
pub use sdk_folder::AddedPackage;
pub use stack::Stack;
pub use workspace::{StackSummary, Workspace, WorkspaceOptions, log_directory};

pub(crate) use crate::environment::parse_given;
pub(crate) use about::{About, Part};
pub(crate) use as_plugin::{PLUGIN_NAME, link_plugin, serve_plugin};
pub(crate) use declarations::declarations;
pub(crate) use demo::Demo;
pub(crate) use templates::Template;
pub(crate) use workspace::read_only;

pub use crate::codegen::Language;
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
pub(crate) use crate::yaml::emit as emit_yaml;
