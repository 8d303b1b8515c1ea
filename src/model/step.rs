//! What the engine decided to do with one resource. A step is the unit that an operator reviews.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::compact::fitted_list;
use super::{HoldsSecrets, PropertyMap, PropertyPath, Resource, Risk, RiskKind, Secret, Urn};

/// Names a step across a preview and the update that follows it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepKey {
    pub urn: Urn,
    /// Set for an old copy that an earlier run left awaiting deletion: that copy's ID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leftover: Option<String>,
}

impl StepKey {
    pub fn of(record: &Resource) -> Self {
        Self { urn: record.urn.clone(), leftover: record.delete.then(|| record.id.clone()) }
    }
}

impl From<Urn> for StepKey {
    fn from(urn: Urn) -> Self {
        Self { urn, leftover: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Action {
    Same,
    /// Changes only the state, and calls no provider: see [`Step::amendments`].
    Amend,
    Create,
    Update,
    /// One step, although its delete may come much later than its create.
    Replace(ReplaceOrder),
    /// Removes the record. The provider is not asked to delete a retained resource or a component.
    Delete,
    /// Adopts an existing object, then updates it if the step has changes. `old` is what was read.
    Import,
    /// Reads a resource that the stack does not own.
    Read,
    /// Gives up ownership: a managed resource becomes one that is only read.
    Release,
    /// Forgets a resource that was only read.
    Discard,
    /// `old` is what was recorded and `new` what the provider found.
    Refresh(Drift),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReplaceOrder {
    CreateFirst,
    DeleteFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Drift {
    /// Nothing that the program sets differs. Outputs still may.
    None,
    Changed,
    Gone,
}

impl Action {
    /// Whether the step counts as a change.
    pub fn is_change(self) -> bool {
        !matches!(self, Self::Same | Self::Read | Self::Refresh(Drift::None))
    }

    pub fn is_destructive(self) -> bool {
        matches!(self, Self::Delete | Self::Replace(_))
    }

    /// The operation that Pulumi counts this action as.
    pub fn op(self) -> Op {
        match self {
            Self::Same | Self::Amend | Self::Refresh(Drift::None) => Op::Same,
            Self::Create => Op::Create,
            Self::Update | Self::Refresh(Drift::Changed) => Op::Update,
            Self::Replace(_) => Op::Replace,
            Self::Delete | Self::Refresh(Drift::Gone) => Op::Delete,
            Self::Import => Op::Import,
            Self::Read | Self::Release => Op::Read,
            Self::Discard => Op::Discard,
        }
    }
}

/// One part of a step, under Pulumi's name for it. A replace has three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Op {
    Same,
    Create,
    Update,
    Delete,
    Replace,
    CreateReplacement,
    DeleteReplaced,
    Read,
    ReadReplacement,
    Refresh,
    Discard,
    DiscardReplaced,
    RemovePendingReplace,
    Import,
    ImportReplacement,
}

impl Op {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Replace => "replace",
            Self::CreateReplacement => "create-replacement",
            Self::DeleteReplaced => "delete-replaced",
            Self::Read => "read",
            Self::ReadReplacement => "read-replacement",
            Self::Refresh => "refresh",
            Self::Discard => "discard",
            Self::DiscardReplaced => "discard-replaced",
            Self::RemovePendingReplace => "remove-pending-replace",
            Self::Import => "import",
            Self::ImportReplacement => "import-replacement",
        }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A difference that the provider reported, at whatever depth it reported it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PropertyChange {
    pub path: PropertyPath,
    pub kind: ChangeKind,
    pub forces_replace: bool,
    /// The old value is among the old inputs, rather than the old outputs.
    pub input_diff: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ChangeKind {
    Add,
    Update,
    Delete,
}

/// Why a step is needed, where its property changes do not say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Reason {
    /// The replacement trigger changed.
    Trigger,
    Tainted,
    /// `--replace` names it.
    Requested,
    /// A resource named by `replaceWith` or `deletedWith` is replaced.
    ReplacedWith(Urn),
    /// Its provider's settings changed in a way that replaces what it manages.
    ProviderChanged,
    /// It must go before this resource can be deleted and made again. The two steps are one unit.
    Cascade(Urn),
    /// An earlier run deleted it and did not get to create its replacement.
    AlreadyDeleted,
    /// An earlier create or update partly failed.
    InitErrors,
    /// The provider's settings are not known yet, so it could not be asked.
    ProviderUnknown,
    /// Another cloud object, imported or read, takes its place.
    OtherObject,
    /// It was only read until now.
    WasExternal,
    /// An earlier run replaced it and did not get to delete this copy.
    Leftover,
}

/// Why a step was left out. The old record stays, and so does everything it refers to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum NotApplied {
    /// By the operator.
    Skipped,
    Untargeted,
    /// It needs this resource, which was not created or failed.
    Needs(Urn),
    /// It is part of this resource's delete-before-replace, which is skipped.
    Cascade(Urn),
    /// This resource stays, and still uses it.
    InUse(Urn),
    /// Its new dependencies would form a cycle with a record that stays.
    Cycle,
    /// It may be declared inside an `apply` on a resource that was not created.
    MayBeUnregistered,
    /// An earlier run was creating this resource when it stopped, so the object may exist.
    PendingCreate(Urn),
    /// Its object may be this resource's too.
    MayBeShared(Urn),
}

impl fmt::Display for NotApplied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Skipped => f.write_str("skipped"),
            Self::Untargeted => f.write_str("not targeted"),
            Self::Needs(urn) => write!(f, "needs {}", urn.name()),
            Self::Cascade(urn) => write!(f, "goes with the replace of {}", urn.name()),
            Self::InUse(urn) => write!(f, "still used by {}", urn.name()),
            Self::Cycle => f.write_str("would form a cycle with a resource that is left as it is"),
            Self::MayBeUnregistered => f.write_str("may depend on a create that was left out"),
            Self::PendingCreate(urn) => write!(f, "a create of {} is pending", urn.name()),
            Self::MayBeShared(urn) => write!(f, "{} may have the same object", urn.name()),
        }
    }
}

/// The randomness behind a generated name. The update reuses the preview's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Seed(pub [u8; 32]);

impl TryFrom<String> for Seed {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

impl From<Seed> for String {
    fn from(seed: Seed) -> Self {
        hex::encode(seed.0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Step {
    pub key: StepKey,
    pub action: Action,
    /// The record before the step. Its URN differs from the key's when an alias renames it.
    pub old: Option<Arc<Resource>>,
    /// The record aimed at, with checked inputs. In a [`Plan`](super::Plan) it also has the outputs
    /// that the provider expects.
    pub new: Option<Arc<Resource>>,
    /// The inputs as the program gave them, where the provider's check changed them.
    pub declared_inputs: Option<PropertyMap>,
    #[serde(deserialize_with = "fitted_list")]
    pub changes: Vec<PropertyChange>,
    pub reason: Option<Reason>,
    /// For a replace that deletes first: the dependents that are deleted before it.
    pub condemns: Vec<Urn>,
    /// For a delete or a replace: a resource that has the old object too, so that it is not deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_with: Option<Urn>,
    pub seed: Option<Seed>,
    /// The inputs of the provider that carries the step out.
    pub provider_settings: PropertyMap,
    /// Set when the step is known to be left out.
    pub not_applied: Option<NotApplied>,
    /// Whether it is needed only if another stack's output, which is not known yet, turns out new.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_possible: bool,
    /// The gravest that a rule finds in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub risk: Option<Risk>,
}

impl Step {
    pub fn new(key: impl Into<StepKey>, action: Action) -> Self {
        Self {
            key: key.into(),
            action,
            old: None,
            new: None,
            declared_inputs: None,
            changes: Vec::new(),
            reason: None,
            condemns: Vec::new(),
            shared_with: None,
            seed: None,
            provider_settings: PropertyMap::new(),
            not_applied: None,
            is_possible: false,
            risk: None,
        }
    }

    pub fn urn(&self) -> &Urn {
        &self.key.urn
    }

    /// The new record, or the old one where there will be none.
    pub fn record(&self) -> Option<&Arc<Resource>> {
        self.new.as_ref().or(self.old.as_ref())
    }

    /// Whether the step changes something and is not left out.
    pub fn is_change(&self) -> bool {
        self.action.is_change() && self.not_applied.is_none()
    }

    /// Whether it runs, and deletes, replaces or has a risk.
    pub fn is_dangerous(&self) -> bool {
        self.is_change() && (self.action.is_destructive() || self.risk.is_some())
    }

    /// Sorts those with the gravest risk first, and then the others that delete or replace.
    pub(crate) fn risk_order(&self) -> (bool, bool, Option<RiskKind>) {
        let kind = self.risk.as_ref().filter(|_| self.is_change()).map(|risk| risk.kind);
        (!self.is_dangerous(), kind.is_none(), kind)
    }

    /// The inputs as the program gives them.
    pub(crate) fn given_inputs(&self) -> Option<&PropertyMap> {
        self.declared_inputs.as_ref().or(self.new.as_ref().map(|new| &new.inputs))
    }

    /// For a step that was read, whose two records have a copy each of what is the same in both.
    pub(super) fn share_what_stays(&mut self) {
        let (Some(old), Some(new)) = (&self.old, &mut self.new) else { return };
        if old == new {
            return new.clone_from(old);
        }
        let new = Arc::make_mut(new);
        new.inputs.share_if_equal(&old.inputs);
        new.outputs.share_if_equal(&old.outputs);
        new.property_dependencies.share_if_equal(&old.property_dependencies);
    }

    /// Whether an alias gives the resource another URN.
    pub fn is_rename(&self) -> bool {
        self.old.as_ref().is_some_and(|old| old.urn != self.key.urn)
    }

    /// The resource whose delete-before-replace this step is part of.
    pub fn cascade_root(&self) -> Option<&Urn> {
        if let Some(Reason::Cascade(root)) = &self.reason { Some(root) } else { None }
    }
}

impl HoldsSecrets for Step {
    fn for_each_secret(&mut self, visit: &mut dyn FnMut(&mut Secret)) {
        self.old.for_each_secret(visit);
        self.new.for_each_secret(visit);
        self.declared_inputs.for_each_secret(visit);
        self.provider_settings.for_each_secret(visit);
    }
}
