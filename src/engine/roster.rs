//! What the program has declared so far, and who has a claim on each old instance.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::aliases;
use super::goal::{Goal, Heritage};
use super::ledger::{Ledger, Links};
use super::refresh::Found;
use crate::model::{Action, Error, InstanceId, ProviderRef, Resource, Result, Step, StepKey, Urn};

#[derive(Default)]
pub struct Roster {
    /// Live instances under the names they had before any rename.
    olds: HashMap<Urn, InstanceId>,
    declared: HashMap<Urn, Declaration>,
    /// The declaration that each instance belongs to, or belonged to until it was replaced.
    owners: HashMap<InstanceId, Urn>,
    /// Instances that a cascade is deciding on or deleting.
    pub reserved: HashSet<InstanceId>,
    /// The step under which an instance was deleted by a cascade, or replaced, in this run.
    pub superseded: HashMap<InstanceId, Arc<Step>>,
    /// Instances that a cascade failed to delete. The same run does not try again.
    pub undeletable: HashSet<InstanceId>,
    /// Instances whose deletes have been decided on, and that so no longer keep an object.
    pub let_go: HashSet<InstanceId>,
    /// What a refresh that runs the program has found gone so far.
    pub found_gone: Vec<Found>,
    /// What earlier runs were creating when they stopped.
    pub pending_creates: BTreeSet<Urn>,
    /// What they were deleting.
    pub pending_deletes: HashSet<StepKey>,
    /// Whether a declared record may lead to one that keeps its old edges. Until then the order of
    /// declaration rules out cycles.
    pub reaches_old_edges: bool,
    /// What the program declares inside an `apply` on a skipped resource's outputs never arrives.
    pub skipped_a_create: bool,
    pub has_failures: bool,
    /// The program ended without waiting for its answers, so it may not have declared everything.
    pub ended_early: bool,
    /// The program cannot prove that it declared everything, and this says so.
    pub doubted_end: Option<Error>,
}

pub struct Declaration {
    pub standing: Standing,
    pub instance: Option<InstanceId>,
    /// Named by `--target` or `--exclude`, or a dependent that those extend to.
    pub marked: bool,
    pub heritage: Arc<Heritage>,
    /// The alias under which its old record was found.
    pub former: Option<Urn>,
    pub aliases: Vec<Urn>,
    /// What was done to the resource, until it registers its outputs.
    pub awaits_outputs: Option<Action>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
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

/// An old record, and the instance it is.
#[derive(Clone)]
pub struct Old {
    pub id: InstanceId,
    pub record: Arc<Resource>,
}

pub enum Claim {
    Granted(Option<Old>),
    /// A cascade has the old instance. Ask again when it lets go.
    Reserved,
}

impl Roster {
    pub fn new(ledger: &Ledger) -> Self {
        let live = ledger.graph().iter().filter(|(_, instance)| !instance.record.delete);
        let olds = live.map(|(id, instance)| (instance.record.urn.clone(), id)).collect();
        let pending = ledger.graph().pending().map(|(_, operation)| operation.resource.urn.clone());
        Self { olds, pending_creates: pending.collect(), ..Self::default() }
    }

    pub fn get(&self, urn: &Urn) -> Option<&Declaration> {
        self.declared.get(urn)
    }

    pub fn get_mut(&mut self, urn: &Urn) -> Option<&mut Declaration> {
        self.declared.get_mut(urn)
    }

    pub fn standing(&self, urn: &Urn) -> Option<Standing> {
        self.get(urn).map(|declaration| declaration.standing)
    }

    pub fn owner(&self, id: InstanceId) -> Option<&Declaration> {
        self.get(self.owners.get(&id)?)
    }

    pub fn was_in_state(&self, urn: &Urn) -> bool {
        self.olds.contains_key(urn)
    }

    /// Declares the goal's URN, and finds its old record by that or by an alias.
    pub fn claim(&mut self, ledger: &Ledger, goal: &Goal, marked: bool) -> Result<Claim> {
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
            if let Some(rival) = self.owners.get(id) {
                return Err(Error::other(format!(
                    "both {rival} and {urn} claim to have been {name}"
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
            standing: Standing::Deciding,
            instance,
            marked,
            heritage: goal.heritage.clone(),
            former: found.map(|(name, _)| name).filter(|name| name != urn),
            aliases,
            awaits_outputs: None,
        };
        self.declared.insert(urn.clone(), declaration);
        Ok(Claim::Granted(
            instance.and_then(|id| Some(Old { id, record: ledger.record(id)?.clone() })),
        ))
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
    pub fn bind(&mut self, urn: &Urn, id: InstanceId) {
        self.owners.insert(id, urn.clone());
        if let Some(declaration) = self.declared.get_mut(urn) {
            declaration.instance = Some(id);
        }
    }

    pub fn settle(&mut self, urn: &Urn, standing: Standing) {
        self.has_failures |= standing == Standing::Failed;
        self.reaches_old_edges |= !matches!(standing, Standing::Applied | Standing::Replaced);
        if let Some(declaration) = self.declared.get_mut(urn) {
            declaration.standing = standing;
        }
    }

    /// Lets the program refer to a declaration by the old name that its record has kept.
    pub fn answer_to(&mut self, old_name: &Urn, urn: &Urn) {
        if let Some(known) =
            self.declared.get(urn).filter(|_| !self.declared.contains_key(old_name))
        {
            let (heritage, aliases) = (known.heritage.clone(), Vec::new());
            let twin =
                Declaration { heritage, aliases, former: None, awaits_outputs: None, ..*known };
            self.declared.insert(old_name.clone(), twin);
        }
    }

    pub fn speaks_for(&self, id: InstanceId, urn: &Urn) -> bool {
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
    pub fn links(&mut self, ledger: &Ledger, record: &Resource) -> Links {
        let mut links = Links::new();
        for urn in record.edges().filter(|urn| **urn != record.urn) {
            let declared = self.declared.get(urn);
            self.reaches_old_edges |= declared.is_none_or(|d| d.standing == Standing::Deciding);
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
