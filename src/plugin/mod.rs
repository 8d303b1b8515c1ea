//! Finds, downloads, starts and stops child processes.

mod cache;
mod debugging;
mod excerpt;
mod group;
mod install;

mod launcher;
mod lines;
mod locate;
pub(crate) mod open_files;
mod origin;
mod process;
mod server;
mod spares;
mod spawned;
mod toolchain;
mod unpack;
mod waits;

pub(crate) use cache::{Cache, Installed, Kind, Wanted};
pub use debugging::Debugging;
pub(crate) use excerpt::Excerpt;
pub(crate) use group::{BackgroundJobs, ProcessGroup};
pub(crate) use install::{Archive, Installer, save_download};
pub(crate) use launcher::Launcher;
pub(crate) use lines::{Lines, read_chunks};
pub(crate) use locate::Plugin;
pub(crate) use origin::platform;
pub(crate) use process::{Output, Process};
pub(crate) use server::Server;
pub use spares::Spares;
pub(crate) use spares::Supply;
pub(crate) use spawned::{Launch, private_folder};
pub(crate) use toolchain::{Language, Role, Sources};
pub(crate) use unpack::check_unpacked_size;
pub(crate) use waits::Waits;

pub(crate) use crate::project::PLUGIN_MANIFEST;

pub(crate) const POLICY_MANIFEST: &str = "PulumiPolicy.yaml";
