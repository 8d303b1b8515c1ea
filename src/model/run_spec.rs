//! What a run is asked to do, as data.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{PackageSpec, PropertyMap, Resource, Urn};

/// Narrows and tunes a run. Targets are URNs, or globs in which `*` stops at a colon and `**` does not.
/// [`Urn::to_pattern`] names one resource, also if its name holds a `*`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Options {
    pub targets: Vec<String>,
    pub target_dependents: bool,
    pub excludes: Vec<String>,
    pub exclude_dependents: bool,
    pub replace: Vec<String>,
    /// For resources that would be created: the IDs of existing objects to import instead.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub adopt: Vec<(Urn, String)>,
    /// For a rollback: the URN that the state has today for a resource of the older program.
    #[serde(skip)]
    pub(crate) aliases: BTreeMap<Urn, Urn>,
    /// Destroy everything but protected resources and what they need.
    pub exclude_protected: bool,
    pub ignore_protect: bool,
    pub continue_on_error: bool,
    /// Refresh before an update or a destroy.
    pub refresh: bool,
    /// Run the program for a refresh or a destroy, so that providers get current settings and
    /// delete hooks can run.
    pub run_program: bool,
    pub pending_creates: PendingCreates,
    /// Let a refresh forget most of the stack.
    pub expect_gone: bool,
    /// Destroy the stack, or remove an output, although another stack reads it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub force: bool,
    /// Old records whose objects are those of the other records with their IDs, and so stay.
    pub assume_same: Vec<String>,
    /// Old records whose objects are deleted although other records have their IDs.
    pub assume_distinct: Vec<String>,
}

/// What a refresh does about creates whose outcome nobody saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PendingCreates {
    /// Adopts each of these under the given ID.
    pub import: Vec<(Urn, String)>,
    /// Forgets these.
    pub clear: Vec<Urn>,
    /// Forgets all that are not imported.
    pub clear_all: bool,
}

/// An existing cloud object to adopt without running the program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ImportSpec {
    pub type_token: String,
    pub name: String,
    /// Empty for a component.
    pub id: String,
    /// A resource in the state, or one imported earlier in the same run.
    pub parent: Option<Urn>,
    pub provider: Option<Urn>,
    /// An empty `plugin` stands for the package that the type names.
    pub package: PackageSpec,
    pub protect: bool,
    /// The inputs to keep. Empty keeps all that the provider reports.
    pub properties: Vec<String>,
    /// Outputs known from elsewhere, such as a Terraform state, that the provider reads from.
    pub known_outputs: Option<PropertyMap>,
    /// The record that an interrupted run had of it, with its secrets open.
    #[serde(skip)]
    pub(crate) kept: Option<Arc<Resource>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PolicyPack {
    pub directory: PathBuf,
    /// A JSON file of settings for its policies.
    pub config: Option<PathBuf>,
}

impl Options {
    /// Without the options that only say what to put up with, and so choose no step.
    pub(crate) fn scope(&self) -> Self {
        Self { continue_on_error: false, expect_gone: false, force: false, ..self.clone() }
    }

    /// These options, putting up with whatever `other` does too.
    pub(crate) fn tolerating(&self, other: &Self) -> Self {
        let continue_on_error = self.continue_on_error || other.continue_on_error;
        let expect_gone = self.expect_gone || other.expect_gone;
        let force = self.force || other.force;
        Self { continue_on_error, expect_gone, force, ..self.clone() }
    }
}
