//! A client for the Pulumi Cloud API.

mod client;
mod encryption;
mod environments;
mod login;
mod request;
mod stacks;
mod updates;

pub use client::Client;
pub use encryption::EncryptionClient;
pub use environments::{EnvironmentClient, EnvironmentRef};
pub use login::{Grant, OidcLogin, Renewal};
pub use request::{Failure, GzippedJson};
pub use stacks::{RequiredPolicy, StackClient, StackDetails, list_stacks};
pub use updates::{ConfigEntry, LeaseToken, Program, Started, UpdateClient};
