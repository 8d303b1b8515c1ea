//! Pairs the records of two states, following each resource through a change of its URN.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use super::records::same_record;
use crate::model::{Action, ReplaceOrder, Resource, Snapshot, Step, StepKey, Urn, same_properties};

/// The steps that lead from one state to another, for the resources that differ. A rename is an
/// update whose `old` has the former URN.
pub fn snapshots(old: &Snapshot, new: &Snapshot) -> Vec<Step> {
    let pairs = Pairs::of(&old.resources, &new.resources);
    let step = |action, old: Option<&Arc<Resource>>, new: Option<&Arc<Resource>>, key: StepKey| {
        Step { old: old.cloned(), new: new.cloned(), ..Step::new(key, action) }
    };
    let mut steps = Vec::new();
    for (after, partner) in new.resources.iter().zip(&pairs.partners) {
        let before = partner.map(|index| &old.resources[index]);
        let action = match before {
            None => Action::Create,
            Some(before) if before.id != after.id => Action::Replace(ReplaceOrder::CreateFirst),
            Some(before) if same_record(before, after) => continue,
            Some(_) => Action::Update,
        };
        steps.push(step(action, before, Some(after), StepKey::of(after)));
    }
    for (_, gone) in pairs.free_olds() {
        steps.push(step(Action::Delete, Some(gone), None, StepKey::of(gone)));
    }
    steps
}

/// Such as `orders → sales`, if the step changes its resource's URN.
pub fn rename_of(step: &Step) -> Option<String> {
    let (old, new) = (&step.old.as_ref()?.urn, &step.new.as_ref()?.urn);
    let name = new.name();
    if old == new {
        None
    } else if old.name() != name {
        Some(format!("{} → {name}", old.name()))
    } else if old.type_token() != new.type_token() {
        Some(format!("{name} (new type)"))
    } else if old.qualified_type() != new.qualified_type() {
        Some(format!("{name} (new parent)"))
    } else {
        Some(format!("{name} (from {}/{})", old.project(), old.stack()))
    }
}

struct Pairs<'s> {
    olds: &'s [Arc<Resource>],
    news: &'s [Arc<Resource>],
    /// For each new record, the index of its old one.
    partners: Vec<Option<usize>>,
    /// For each old record, whether a new one has it.
    taken: Vec<bool>,
}

impl<'s> Pairs<'s> {
    /// The surest evidence goes first. A state does not keep the aliases that renamed a resource.
    fn of(olds: &'s [Arc<Resource>], news: &'s [Arc<Resource>]) -> Self {
        let partners = vec![None; news.len()];
        let taken = vec![false; olds.len()];
        let mut pairs = Self { olds, news, partners, taken };
        pairs.join(|it| Some((StepKey::of(it), &it.id)), |_, _| true);
        // A rename keeps the time of creation, which has nanoseconds.
        pairs.join(|it| Some((&it.id, it.created?, it.delete)), |_, _| true);
        // An ID alone can be a hash of the content, or a name within one region.
        pairs.join(
            |it| Some((&it.id, &it.type_token, it.delete)),
            |old, new| {
                !old.id.is_empty()
                    && (old.created.is_none() || new.created.is_none())
                    && same_properties(&old.inputs, &new.inputs)
            },
        );
        pairs.join(|it| Some(StepKey::of(it)), |_, _| true);
        pairs.join_parents();
        pairs
    }

    fn free_olds(&self) -> impl Iterator<Item = (usize, &'s Arc<Resource>)> {
        self.olds.iter().enumerate().filter(|(index, _)| !self.taken[*index])
    }

    /// Pairs each free new record with a free old one that has the same key, if that `fits`.
    fn join<K: Eq + Hash>(
        &mut self,
        key: impl Fn(&'s Resource) -> Option<K>,
        fits: impl Fn(&Resource, &Resource) -> bool,
    ) {
        let (olds, news) = (self.olds, self.news);
        let mut free: HashMap<K, Vec<usize>> = HashMap::new();
        for (index, old) in self.free_olds() {
            if let Some(key) = key(old) {
                free.entry(key).or_default().push(index);
            }
        }
        // Backwards, so that records with one key pair off in their order.
        for (partner, new) in self.partners.iter_mut().zip(news).rev() {
            if partner.is_none()
                && let Some(candidates) = key(new).and_then(|key| free.get_mut(&key))
                && let Some(index) = candidates.pop_if(|index| fits(&olds[*index], new))
            {
                *partner = Some(index);
                self.taken[index] = true;
            }
        }
    }

    /// A component has no ID, and in an old state no time. Its children tell what became of it.
    fn join_parents(&mut self) {
        let components = self.free_olds().filter(|(_, old)| !old.custom && old.created.is_none());
        let mut free: HashMap<&Urn, usize> = components.map(|(at, old)| (&old.urn, at)).collect();
        let mut former_parents: HashMap<&Urn, &Urn> = HashMap::new();
        // Children come after their parents.
        for (partner, new) in self.partners.iter_mut().zip(self.news).rev() {
            if partner.is_none() && !new.custom {
                *partner = former_parents.get(&new.urn).and_then(|former| free.remove(former));
            }
            let Some(index) = *partner else { continue };
            self.taken[index] = true;
            if let (Some(parent), Some(former)) = (&new.parent, &self.olds[index].parent) {
                former_parents.insert(parent, former);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn record(qualified_type: &str, name: &str, id: &str, created: Option<i64>) -> Resource {
        Resource {
            custom: !id.is_empty(),
            id: id.into(),
            created: created.map(|second| Timestamp::from_second(second).unwrap()),
            ..Resource::new(Urn::new("dev", "shop", qualified_type, name))
        }
    }

    fn listed(old: Vec<Resource>, new: Vec<Resource>) -> Vec<String> {
        let [old, new] = [old, new].map(|records| Snapshot {
            resources: records.into_iter().map(Arc::new).collect(),
            ..Snapshot::default()
        });
        let line = |step: &Step| match rename_of(step) {
            Some(rename) => rename,
            None => format!("{} {}", step.action.op(), step.urn().name()),
        };
        snapshots(&old, &new).iter().map(line).collect()
    }

    #[test]
    fn a_resource_is_followed_through_a_new_name_parent_or_type() {
        let old = vec![
            record("a:b:C", "orders", "1", Some(1)),
            record("a:b:C", "moved", "2", Some(2)),
            record("a:b:C", "retyped", "3", Some(3)),
            record("a:b:Group", "left", "", Some(4)),
        ];
        let new = vec![
            record("a:b:C", "sales", "1", Some(1)),
            record("a:b:C", "orders", "5", Some(5)),
            record("a:b:Group$a:b:C", "moved", "2", Some(2)),
            record("a:b:D", "retyped", "3", Some(3)),
            record("a:b:Group", "right", "", Some(4)),
        ];
        assert_eq!(
            listed(old, new),
            [
                "orders → sales",
                "create orders",
                "moved (new parent)",
                "retyped (new type)",
                "left → right"
            ]
        );
    }

    #[test]
    fn an_object_made_anew_with_the_same_id_is_no_rename() {
        let old = vec![record("a:b:C", "one", "hash", Some(1))];
        let new = vec![record("a:b:C", "two", "hash", Some(2))];
        assert_eq!(listed(old, new), ["create two", "delete one"]);
    }

    #[test]
    fn in_a_state_without_times_a_component_follows_its_children() {
        let family = |name: &str| {
            let group = record("a:b:Group", name, "", None);
            let child = record("a:b:Group$a:b:C", &format!("{name}-db"), "1", None);
            let child = Resource { parent: Some(group.urn.clone()), ..child };
            vec![group, child]
        };
        assert_eq!(listed(family("left"), family("right")), ["left → right", "left-db → right-db"]);
    }
}
