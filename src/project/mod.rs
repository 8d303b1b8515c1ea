//! `Pulumi.yaml`, stack files and their config, and the files in the Pulumi home.

mod config;
mod credentials;
mod definition;
mod files;
mod home;
mod output_file;
mod packages;
mod stack_file;
mod version;
mod walk;

pub use config::{ConfigPath, Layers, Origin, Setting, Settings, looks_like_a_secret, parse_key};
pub use credentials::{Account, Credentials};
pub use definition::{PLUGIN_MANIFEST, Project, Runtime};
pub use files::{
    PRIVATE, SHARED, check_replaceable, lock_folder_of, revise, write_atomically, write_generated,
};
pub use home::Home;
pub use output_file::{check_output, write_output};
pub use packages::{PackageSource, Plugins};
pub use stack_file::StackFile;
pub use version::{check_pulumi_version, is_in_range};
pub use walk::{holds_packages, is_stack_file, walker};
