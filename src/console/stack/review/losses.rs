//! What becomes of each object that a plan deletes or replaces, once the marks have had their say.

use std::collections::HashMap;

use crate::console::stack::steps::{Row, StepTable};
use crate::model::{
    Action, Drift, NotApplied, Reason, ReplaceOrder, Resource, Step, StepKey, Urn, Value,
};

/// Rows, each with a few words on its fate.
pub type Fates<'t> = Vec<(Row<'t>, String)>;

#[derive(Default)]
pub struct Losses<'t> {
    pub destroyed: Fates<'t>,
    /// Not deleted yet, because a record that stays still uses them.
    pub kept: Fates<'t>,
    /// Only their records go.
    pub dropped: Fates<'t>,
}

/// What keeps an object from being deleted.
#[derive(Clone, Copy)]
struct Keeper<'t> {
    user: &'t Urn,
    is_certain: bool,
}

impl<'t> Losses<'t> {
    pub fn of(table: &'t StepTable) -> Self {
        let mut losses = Self::default();
        let keepers = keepers(table);
        for row in table.rows().filter(|row| row.will_run()) {
            let verb = match row.action() {
                Action::Replace(_) if row.step().is_possible => "may be replaced",
                Action::Delete if row.step().is_possible => "may be deleted",
                Action::Replace(ReplaceOrder::DeleteFirst) => "replace, deleting first",
                Action::Replace(ReplaceOrder::CreateFirst) => "replace",
                Action::Delete => "delete",
                Action::Refresh(Drift::Gone) => {
                    losses.dropped.push((row, "gone".into()));
                    continue;
                }
                _ => continue,
            };
            if let Some(other) = &row.step().shared_with {
                losses.dropped.push((row, format!("the object stays for {}", other.name())));
                continue;
            }
            let Some(old) = &row.step().old else { continue };
            let (list, fate) =
                match (why_not_deleted(row.step(), old), keepers.get(&row.step().key)) {
                    (Some(why), _) => (&mut losses.dropped, why.into()),
                    (None, Some(Keeper { user, is_certain: true })) => {
                        (&mut losses.kept, NotApplied::InUse((*user).clone()).to_string())
                    }
                    (None, Some(Keeper { user, .. })) => {
                        (&mut losses.destroyed, format!("{verb}; {} may keep it", user.name()))
                    }
                    (None, None) => (&mut losses.destroyed, verb.into()),
                };
            list.push((row, fate));
        }
        losses
    }

    /// How many deletes of the plan will not be made.
    pub fn kept_deletes(&self) -> usize {
        self.kept.iter().filter(|(row, _)| row.action() == Action::Delete).count()
    }
}

/// Why no provider is asked to delete the record's object.
fn why_not_deleted(step: &Step, old: &Resource) -> Option<&'static str> {
    if old.retain_on_delete {
        Some("retained in the cloud")
    } else if !old.is_cloud_object() || old.external {
        Some("not a cloud object")
    } else if old.pending_replacement && step.cascade_root().is_none() {
        // Not in a cascade, which marks its members as deleted in the preview too.
        Some("already deleted")
    } else {
        None
    }
}

/// A step that is left out keeps its old record. That keeps the old objects that it uses, and those
/// keep what they use in turn.
fn keepers(table: &StepTable) -> HashMap<&StepKey, Keeper<'_>> {
    let mut to_delete: HashMap<&Urn, Vec<Row>> = HashMap::new();
    let mut staying = Vec::new();
    for row in table.rows().filter(|row| !row.is_withdrawn()) {
        let Some(old) = row.step().old.as_ref().filter(|old| old.view_of.is_none()) else {
            continue;
        };
        match (row.action(), row.left_out()) {
            // The old side of an import is what was read, and no record.
            (Action::Import, _) => {}
            (_, Some(_)) => staying.push((row, true)),
            (Action::Delete | Action::Replace(ReplaceOrder::CreateFirst), None) => {
                to_delete.entry(&old.urn).or_default().push(row);
            }
            _ => {}
        }
    }
    let mut keepers = HashMap::new();
    while let Some((user, is_certain)) = staying.pop() {
        let used = user.step().old.iter().flat_map(|old| old.needs());
        for row in used.filter_map(|urn| to_delete.get(urn)).flatten().copied() {
            let known = keepers.get(&row.step().key).map(|it: &Keeper| it.is_certain);
            if known < Some(is_certain) {
                keepers.insert(&row.step().key, Keeper { user: user.step().urn(), is_certain });
                staying.push((row, is_certain && !may_prove_needless(row)));
            }
        }
    }
    keepers
}

/// A replace that rests on unknown values may not happen, and then it leaves no old copy.
fn may_prove_needless(row: Row) -> bool {
    let mut inputs = row.step().new.iter().flat_map(|new| new.inputs.values());
    inputs.any(Value::contains_unknown)
        || row.step().provider_settings.values().any(Value::contains_unknown)
        || row.step().reason.as_ref().is_some_and(|reason| {
            matches!(reason, Reason::ReplacedWith(_) | Reason::Trigger | Reason::ProviderUnknown)
        })
}
