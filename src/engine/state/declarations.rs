//! What the program has declared so far, and who has a claim on each old instance.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::aliases;
use super::ledger::{Ledger, Links};
use crate::engine::program::{Goal, InheritedOptions};
use crate::model::{Action, Error, InstanceId, ProviderRef, Resource, Result, Step, Urn};

#[derive(Default)]
pub struct Declarations {
    /// Live instances under the names they had before any rename.
    olds: HashMap<Urn, InstanceId>,
    declared: HashMap<Urn, Declaration>,
    /// The declaration that each instance belongs to, or belonged to until it was replaced.
    owners: HashMap<InstanceId, Urn>,
    /// Instances that a cascade is deciding on or deleting.
    reserved: HashSet<InstanceId>,
    /// The step under which an instance was deleted by a cascade, or replaced, in this run.
    superseded: HashMap<InstanceId, Arc<Step>>,
    /// Instances that a cascade failed to delete. The same run does not try again.
    undeletable: HashSet<InstanceId>,
    /// Instances whose deletes have been decided on, and that so no longer keep an object.
    gave_up_object: HashSet<InstanceId>,
    /// What earlier runs were creating when they stopped.
    pending_creates: BTreeSet<Urn>,
    /// Whether a declared record may lead to one that keeps its old edges. Until then the order of
    /// declaration rules out cycles.
    reaches_old_edges: bool,
    /// What the program declares inside an `apply` on a skipped resource's outputs never arrives.
    skipped_a_create: bool,
    has_failures: bool,
}

pub struct Declaration {
    pub status: DeclarationStatus,
    pub instance: Option<InstanceId>,
    /// Named by `--target` or `--exclude`, or a dependent that those extend to.
    pub marked: bool,
    pub inherited: Arc<InheritedOptions>,
    /// The alias under which its old record was found.
    pub former: Option<Urn>,
    pub aliases: Vec<Urn>,
    /// What was done to the resource, until it registers its outputs.
    awaits_outputs: Option<Action>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeclarationStatus {
    Deciding,
    Applied,
    Replaced,
    /// Its step was left out, and its old record stands.
    Kept,
    NotCreated {
        untargeted: bool,
    },
    /// Its step failed, or that of something it needs.
    Failed,
}

impl DeclarationStatus {
    /// Whether what needs the resource has to do without it.
    pub fn is_missing(self) -> bool {
        matches!(self, Self::NotCreated { .. } | Self::Failed)
    }
}

/// An old record, and the instance it is.
#[derive(Clone)]
pub struct Old {
    pub id: InstanceId,
    pub record: Arc<Resource>,
}

impl Old {
    pub fn of(ledger: &Ledger, id: InstanceId) -> Option<Self> {
        Some(Self { id, record: ledger.record(id)?.clone() })
    }
}

pub(super) enum Claim {
    Granted(Option<Old>),
    /// A cascade has the old instance. Ask again when it releases it.
    Reserved,
}

impl Declarations {
    pub(super) fn new(ledger: &Ledger) -> Self {
        let live = ledger.graph().iter().filter(|(_, instance)| !instance.record.delete);
        let olds = live.map(|(id, instance)| (instance.record.urn.clone(), id)).collect();
        let pending = ledger.graph().pending().map(|(_, operation)| operation.resource.urn.clone());
        Self { olds, pending_creates: pending.collect(), ..Self::default() }
    }

    pub fn get(&self, urn: &Urn) -> Option<&Declaration> {
        self.declared.get(urn)
    }

    pub fn status(&self, urn: &Urn) -> Option<DeclarationStatus> {
        self.get(urn).map(|declaration| declaration.status)
    }

    pub fn owner(&self, id: InstanceId) -> Option<&Declaration> {
        self.get(self.owners.get(&id)?)
    }

    pub fn was_in_state(&self, urn: &Urn) -> bool {
        self.olds.contains_key(urn)
    }

    /// Declares the goal's URN, and finds its old record by that or by an alias.
    pub(super) fn claim(&mut self, ledger: &Ledger, goal: &Goal, marked: bool) -> Result<Claim> {
        let urn = &goal.record.urn;
        if let Some(parent) = goal.record.parent.as_ref().filter(|p| self.get(p).is_none()) {
            return Err(Error::other(format!("its parent {parent} has not been registered")));
        }
        if self.declared.contains_key(urn)
            && self.olds.get(urn).is_none_or(|id| self.owners.get(id) == Some(urn))
        {
            return Err(Error::other(format!("duplicate resource URN {urn}"))
                .with_hint("give each resource of a type a name of its own"));
        }
        let aliases = aliases::resolve(goal, |parent| self.get(parent)?.former.as_ref());
        let found = self.find_old(ledger, goal, &aliases);
        if let Some((name, id)) = &found {
            if let Some(other) = self.owners.get(id) {
                return Err(Error::other(format!(
                    "both {other} and {urn} claim to have been {name}"
                ))
                .with_hint("only one resource can take an old one's place: remove an alias"));
            }
            if self.reserved.contains(id) {
                return Ok(Claim::Reserved);
            }
            self.owners.insert(*id, urn.clone());
        }
        let instance = found.as_ref().map(|(_, id)| *id);
        let declaration = Declaration {
            status: DeclarationStatus::Deciding,
            instance,
            marked,
            inherited: goal.inherited.clone(),
            former: found.map(|(name, _)| name).filter(|name| name != urn),
            aliases,
            awaits_outputs: None,
        };
        self.declared.insert(urn.clone(), declaration);
        Ok(Claim::Granted(instance.and_then(|id| Old::of(ledger, id))))
    }

    fn find_old(&self, ledger: &Ledger, goal: &Goal, aliases: &[Urn]) -> Option<(Urn, InstanceId)> {
        let named = |name: &Urn| {
            let original = self.olds.get(name).copied().filter(|id| ledger.record(*id).is_some());
            // A child that followed its parent's rename is found under either name.
            let moved = || ledger.live(name).filter(|id| !self.owners.contains_key(id));
            Some((name.clone(), original.or_else(moved)?))
        };
        let direct = std::iter::once(&goal.record.urn).chain(aliases).find_map(named);
        direct.or_else(|| {
            // A run that stopped halfway may have renamed the parent and not this child.
            let parent = goal.record.parent.as_ref()?;
            let parent_aliases = &self.get(parent)?.aliases;
            let is_ours = |old_parent: &Urn| {
                old_parent == parent
                    || parent_aliases.contains(old_parent) && ledger.live(old_parent).is_none()
            };
            let names = parent_aliases.iter().flat_map(|former| {
                let inherited = aliases::inherited(&goal.record.urn, parent, former);
                [inherited.with_parent(Some(parent)), inherited]
            });
            names.filter_map(|name| named(&name)).find(|(_, id)| {
                let old_parent = ledger.record(*id).and_then(|old| old.parent.as_ref());
                !self.owners.contains_key(id) && old_parent.is_some_and(is_ours)
            })
        })
    }

    /// Ties a declaration to the instance that its step made.
    pub(super) fn bind(&mut self, urn: &Urn, id: InstanceId) {
        self.owners.insert(id, urn.clone());
        if let Some(declaration) = self.declared.get_mut(urn) {
            declaration.instance = Some(id);
        }
    }

    pub(super) fn settle(&mut self, urn: &Urn, status: DeclarationStatus) {
        self.has_failures |= status == DeclarationStatus::Failed;
        self.reaches_old_edges |=
            !matches!(status, DeclarationStatus::Applied | DeclarationStatus::Replaced);
        if let Some(declaration) = self.declared.get_mut(urn) {
            declaration.status = status;
        }
    }

    /// Lets the program refer to a declaration by the old name that its record has kept.
    pub(super) fn add_old_name(&mut self, old_name: &Urn, urn: &Urn) {
        if !self.declared.contains_key(old_name)
            && let Some(known) = self.declared.get(urn)
        {
            let copy = Declaration {
                inherited: known.inherited.clone(),
                aliases: Vec::new(),
                former: None,
                awaits_outputs: None,
                ..*known
            };
            self.declared.insert(old_name.clone(), copy);
        }
    }

    pub(super) fn await_outputs(&mut self, urn: &Urn, done: Action) {
        if let Some(declaration) = self.declared.get_mut(urn) {
            declaration.awaits_outputs = Some(done);
        }
    }

    pub(super) fn take_awaiting_outputs(
        &mut self,
        ledger: &Ledger,
        urn: &Urn,
    ) -> Result<Option<(Action, Old)>> {
        let unknown = || Error::other("outputs were registered for a resource that was not");
        let declaration = self.declared.get_mut(urn).ok_or_else(unknown)?;
        let done = match (declaration.awaits_outputs.take(), declaration.status) {
            (Some(done), _) => done,
            (None, DeclarationStatus::Applied | DeclarationStatus::Replaced) => {
                return Err(registered_twice());
            }
            (None, _) => return Ok(None),
        };
        let old = declaration.instance.and_then(|id| Old::of(ledger, id)).ok_or_else(unknown)?;
        Ok(Some((done, old)))
    }

    /// Reserves all of `ids`, or none if one is reserved or its step is under way.
    pub(super) fn try_reserve(&mut self, ids: &[InstanceId]) -> bool {
        let is_busy = |id: &InstanceId| {
            self.reserved.contains(id)
                || self.owner(*id).is_some_and(|owner| owner.status == DeclarationStatus::Deciding)
        };
        if ids.iter().any(is_busy) {
            return false;
        }
        self.reserved.extend(ids);
        true
    }

    pub(super) fn release(&mut self, ids: &[InstanceId]) {
        for id in ids {
            self.reserved.remove(id);
        }
    }

    pub fn superseding_step(&self, id: InstanceId) -> Option<&Arc<Step>> {
        self.superseded.get(&id)
    }

    pub(super) fn supersede(&mut self, id: InstanceId, step: Arc<Step>) {
        self.superseded.insert(id, step);
    }

    pub fn revise_superseding_step(&mut self, id: InstanceId, step: &Arc<Step>) {
        self.superseded.entry(id).and_modify(|known| *known = step.clone());
    }

    pub(super) fn take_superseding_step(&mut self, id: InstanceId) -> Option<Arc<Step>> {
        self.superseded.remove(&id)
    }

    pub fn is_undeletable(&self, id: InstanceId) -> bool {
        self.undeletable.contains(&id)
    }

    pub(super) fn mark_undeletable(&mut self, id: InstanceId) {
        self.undeletable.insert(id);
    }

    pub(super) fn has_given_up_object(&self, id: InstanceId) -> bool {
        self.gave_up_object.contains(&id)
    }

    pub(super) fn give_up_object(&mut self, id: InstanceId) {
        self.gave_up_object.insert(id);
    }

    pub(super) fn keep_object(&mut self, id: InstanceId) {
        self.gave_up_object.remove(&id);
    }

    pub fn skipped_a_create(&self) -> bool {
        self.skipped_a_create
    }

    pub(super) fn mark_create_skipped(&mut self) {
        self.skipped_a_create = true;
    }

    pub fn has_failures(&self) -> bool {
        self.has_failures
    }

    pub fn pending_creates(&self) -> &BTreeSet<Urn> {
        &self.pending_creates
    }

    pub(super) fn reaches_old_edges(&self) -> bool {
        self.reaches_old_edges
    }

    pub(super) fn is_declared(&self, id: InstanceId, urn: &Urn) -> bool {
        self.owners.contains_key(&id) || self.declared.contains_key(urn)
    }

    /// The instance behind a provider reference. Its ID is of no use while it is unknown.
    pub fn provider(&self, ledger: &Ledger, provider: &ProviderRef) -> Option<InstanceId> {
        match self.get(&provider.urn) {
            Some(declaration) => declaration.instance,
            None => {
                let mut instances = ledger.instances(&provider.urn);
                instances.find(|(_, record)| record.id == provider.id).map(|(id, _)| id)
            }
        }
    }

    /// Resolves a record's edges. One to a URN that is neither declared nor in the state is left out.
    pub(super) fn links(&mut self, ledger: &Ledger, record: &Resource) -> Links {
        let mut links = Links::new();
        for urn in record.edges().filter(|urn| **urn != record.urn) {
            let declared = self.declared.get(urn);
            self.reaches_old_edges |=
                declared.is_none_or(|d| d.status == DeclarationStatus::Deciding);
            let target = declared.map_or_else(|| ledger.live(urn), |declared| declared.instance);
            links.extend(target.map(|id| (urn.clone(), id)));
        }
        if let Some(provider) = &record.provider {
            self.reaches_old_edges |= self.get(&provider.urn).is_none();
            links.extend(self.provider(ledger, provider).map(|id| (provider.urn.clone(), id)));
        }
        links
    }
}

pub fn registered_twice() -> Error {
    Error::other("its outputs were registered twice")
}
