//! Pairs a plan's deletes with the creates that are the same resources under other URNs. A wrong
//! pair would hand one resource's object to another, so whatever is in doubt stays unpaired.

mod likeness;

use std::collections::{HashMap, HashSet};

use self::likeness::{fingerprint, has_substance, is_mostly_alike, local_name};
use crate::model::{Action, Plan, Resource, Step, Urn};

pub struct Pair<'p> {
    pub old: &'p Resource,
    pub new: &'p Resource,
}

/// What a delete and a create share, the strongest evidence first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Evidence<'p> {
    InputsAndName(u64, &'p str),
    /// The name without that of its parent.
    InputsAndLocalName(u64, &'p str),
    Inputs(u64),
    TypeAndLocalName(&'p str, &'p str),
}

impl<'p> Evidence<'p> {
    fn of(record: &'p Resource, inputs: u64) -> [Self; 4] {
        let local = local_name(record);
        [
            Self::InputsAndName(inputs, record.urn.name()),
            Self::InputsAndLocalName(inputs, local),
            Self::Inputs(inputs),
            Self::TypeAndLocalName(record.urn.type_token(), local),
        ]
    }
}

#[derive(Default)]
struct Pairing<'p> {
    deleted: HashMap<&'p Urn, &'p Resource>,
    created: HashMap<&'p Urn, &'p Step>,
    /// From the old URN to the new record, and from the new URN to the old one.
    successors: HashMap<&'p Urn, &'p Resource>,
    predecessors: HashMap<&'p Urn, &'p Urn>,
}

/// In the plan's order. It takes time in proportion to the plan.
pub fn renames(plan: &Plan) -> Vec<Pair<'_>> {
    let mut pairing = Pairing::default();
    for step in plan.steps().filter(|step| step.is_change() && !step.urn().is_implicit()) {
        match (step.action, &step.old, &step.key.leftover) {
            (Action::Delete, Some(old), None) if old.view_of.is_none() => {
                pairing.deleted.insert(step.urn(), old);
            }
            (Action::Create, ..) => {
                pairing.created.insert(step.urn(), step);
            }
            _ => {}
        }
    }
    if pairing.deleted.is_empty() || pairing.created.is_empty() {
        return Vec::new();
    }
    pairing.pair_objects(plan);
    pairing.pair_components(plan);
    let pairs = plan.steps().filter_map(|step| {
        let old = pairing.deleted[pairing.predecessors.get(step.urn())?];
        Some(Pair { old, new: step.new.as_deref()? })
    });
    pairs.collect()
}

impl<'p> Pairing<'p> {
    fn pair_objects(&mut self, plan: &'p Plan) {
        let mut deletes: HashMap<Evidence, Vec<&Resource>> = HashMap::new();
        for old in self.deleted.values().filter(|old| old.custom) {
            let inputs = fingerprint(old, |urn| self.deleted.contains_key(urn).then_some(urn));
            for evidence in Evidence::of(old, inputs) {
                deletes.entry(evidence).or_default().push(old);
            }
        }
        let types: HashSet<_> = self.deleted.keys().map(|urn| urn.type_token()).collect();
        let staying =
            plan.steps().filter(|step| step.old.is_some()).filter_map(|it| it.new.as_ref());
        let staying = staying.filter(|record| types.contains(record.urn.type_token()));
        let common: HashSet<u64> = staying.map(|record| fingerprint(record, |_| None)).collect();

        for level in self.levels(plan) {
            let former = |urn: &'p Urn| {
                let is_created = self.created.contains_key(urn);
                self.predecessors.get(urn).copied().or(is_created.then_some(urn))
            };
            let evidence = level.iter().map(|new| Evidence::of(new, fingerprint(new, former)));
            let evidence: Vec<_> = evidence.collect();
            for strength in 0..4 {
                let mut creates: HashMap<Evidence, Vec<&Resource>> = HashMap::new();
                for (new, evidence) in level.iter().zip(&evidence) {
                    if !self.predecessors.contains_key(&new.urn) {
                        creates.entry(evidence[strength]).or_default().push(new);
                    }
                }
                for (evidence, creates) in creates {
                    let olds = deletes.get(&evidence).into_iter().flatten();
                    let mut olds = olds.filter(|old| !self.successors.contains_key(&old.urn));
                    if let ([new], Some(old), None) = (&creates[..], olds.next(), olds.next())
                        && self.is_enough(evidence, old, new, &common)
                    {
                        self.pair(old, new);
                    }
                }
            }
        }
    }

    /// The objects that are created, each in a later list than those that it needs. An input that
    /// comes from one of those is known only by which resource that was before.
    fn levels(&self, plan: &'p Plan) -> Vec<Vec<&'p Resource>> {
        let mut level_of = HashMap::new();
        let mut levels: Vec<Vec<&Resource>> = Vec::new();
        let created = plan.steps().filter(|step| self.created.contains_key(step.urn()));
        for new in created.filter_map(|step| step.new.as_deref()).filter(|new| new.custom) {
            let below = new.needs().filter_map(|urn| level_of.get(urn)).max();
            let level = below.map_or(0, |level| level + 1);
            level_of.insert(&new.urn, level);
            levels.resize_with(levels.len().max(level + 1), Vec::new);
            levels[level].push(new);
        }
        levels
    }

    /// `common` has the inputs of the resources that stay, which say little about any one.
    fn is_enough(
        &self,
        evidence: Evidence,
        old: &Resource,
        new: &Resource,
        common: &HashSet<u64>,
    ) -> bool {
        let is_parent_renamed = old.parent.as_ref().is_some_and(|it| self.deleted.contains_key(it))
            && new.parent.as_ref().is_some_and(|it| self.created.contains_key(it));
        let is_at_top = |record: &Resource| record.parent.as_ref().is_none_or(Urn::is_root_stack);
        let is_move = is_at_top(old) || is_at_top(new);
        match evidence {
            Evidence::InputsAndName(..) => true,
            Evidence::InputsAndLocalName(..) => is_move || is_parent_renamed,
            Evidence::Inputs(inputs) => {
                let is_telling = has_substance(self.created[&new.urn]) && !common.contains(&inputs);
                is_telling || are_related(old.urn.name(), new.urn.name())
            }
            Evidence::TypeAndLocalName(..) => is_move && is_mostly_alike(old, new),
        }
    }

    /// A component is the same one if all its children are. If only some are, it is another of the
    /// same kind, and those only look alike.
    fn pair_components(&mut self, plan: &'p Plan) {
        // A URN has only the parent's type, so a child may stay as it is under a renamed parent.
        let mut adopters: HashMap<&Urn, Vec<Option<&Urn>>> = HashMap::new();
        for (old, new) in plan.steps().filter_map(|step| step.old.as_ref().zip(step.new.as_ref())) {
            if let Some(parent) = old.parent.as_ref().filter(|it| self.deleted.contains_key(it)) {
                adopters.entry(parent).or_default().push(new.parent.as_ref());
            }
        }
        let mut children: HashMap<&Urn, Vec<&Resource>> = HashMap::new();
        for old in self.deleted.values() {
            if let Some(parent) = &old.parent {
                children.entry(parent).or_default().push(old);
            }
        }
        let mut components: Vec<_> =
            self.deleted.values().copied().filter(|old| !old.custom).collect();
        components.sort_by_key(|old| (std::cmp::Reverse(old.urn.qualified_type().len()), &old.urn));
        for old in components {
            let children = children.remove(&old.urn).unwrap_or_default();
            let new_parent = |child: &&Resource| self.successors.get(&child.urn)?.parent.as_ref();
            let mut parents: Vec<_> = children.iter().map(new_parent).collect();
            parents.extend(adopters.remove(&old.urn).unwrap_or_default());
            let created =
                parents.iter().flatten().filter_map(|urn| self.created.get(urn)?.new.as_deref());
            let mut candidates = created.filter(|new| new.type_token == old.type_token);
            let Some(new) = candidates.find(|new| !self.predecessors.contains_key(&new.urn)) else {
                continue;
            };
            if new.urn.name() == old.urn.name() || parents.iter().all(|it| *it == Some(&new.urn)) {
                self.pair(old, new);
                continue;
            }
            for (child, _) in children.iter().zip(parents).filter(|(_, it)| *it == Some(&new.urn)) {
                if self.successors[&child.urn].urn.name() != child.urn.name() {
                    self.unpair(&child.urn);
                }
            }
        }
    }

    fn pair(&mut self, old: &'p Resource, new: &'p Resource) {
        self.successors.insert(&old.urn, new);
        self.predecessors.insert(&new.urn, &old.urn);
    }

    fn unpair(&mut self, old: &Urn) {
        if let Some(new) = self.successors.remove(old) {
            self.predecessors.remove(&new.urn);
        }
    }
}

/// As `orders` and `orders-queue` are, and `worker-1` and `worker-12` are not.
fn are_related(a: &str, b: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
    let digits = |name: &str| name.replace(|c: char| !c.is_ascii_digit(), "");
    let mut names = [letters(a), letters(b)];
    names.sort_by_key(String::len);
    let [short, long] = names;
    short.len() >= 3 && long.contains(&short) && digits(a) == digits(b)
}

#[cfg(test)]
mod tests;
