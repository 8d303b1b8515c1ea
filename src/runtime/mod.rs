//! Starts programs, and carries what they declare to a [`Monitor`].

mod child;
mod class_log;
mod hosted;
mod interface;
pub mod marks;
mod module_notes;
mod select;
mod server;
pub mod yaml;

pub use interface::*;
pub(crate) use select::{all_required_packages, install_dependencies, program, required_packages};
pub(crate) use server::Server;
