//! Finds, downloads, starts and stops child processes.

mod cache;
mod group;
mod install;
mod last_words;
mod launcher;
mod locate;
pub(crate) mod open_files;
mod origin;
mod process;
mod server;
mod toolchain;
mod unpack;
mod waits;

pub(crate) use cache::{Cache, Installed, Kind, Wanted};
pub(crate) use group::{BackgroundJobs, ProcessGroup};
pub(crate) use install::Archive;
pub(crate) use launcher::Launcher;
pub(crate) use locate::Plugin;
pub(crate) use origin::platform;
pub(crate) use process::{Launch, Output, Process, Stream};
pub(crate) use server::Server;
pub(crate) use toolchain::{Language, Role, Sources};
pub(crate) use unpack::check_unpacked_size;
pub(crate) use waits::Waits;

pub(crate) const PLUGIN_MANIFEST: &str = "PulumiPlugin.yaml";
pub(crate) const POLICY_MANIFEST: &str = "PulumiPolicy.yaml";
