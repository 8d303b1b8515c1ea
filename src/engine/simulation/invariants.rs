//! What must hold whatever happens. None of it uses the engine's own reasoning.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::cloud::{Call, Object};
use crate::model::{Action, PendingKind, Plan, ReplaceOrder, Resource, Snapshot, Step, Value};

pub const CANARY: &str = "hush-";

/// Follows the durable state from write to write.
#[derive(Default)]
pub struct Auditor {
    durable: Snapshot,
    /// Objects that the stack gave up as its program asked, or never had.
    disowned: BTreeSet<String>,
    /// Preexisting objects that the stack has adopted.
    adopted: BTreeSet<String>,
    /// A destroy is running a program that sets `retainOnDelete`, which overrides the record.
    pub retained_by_program: bool,
    pub violations: Vec<String>,
}

fn manages(record: &Resource) -> bool {
    record.custom && !record.external && !record.pending_replacement
}

impl Auditor {
    pub fn owns(&self, id: &str, object: &Object) -> bool {
        (object.urn.is_some() || self.adopted.contains(id)) && !self.disowned.contains(id)
    }

    /// A provider may be called only for what the durable state lists as pending.
    pub fn check_intent(&mut self, call: &Call) {
        let is_intent = |kind: PendingKind, resource: &Resource| {
            kind.as_str()[..5] == call.verb[..5] && resource.urn == call.urn
        };
        if !self.durable.pending_operations.iter().any(|op| is_intent(op.kind, &op.resource)) {
            let Call { verb, urn, .. } = call;
            self.violations.push(format!("{verb} {urn} was called before its intent was durable"));
        }
    }

    pub fn check_text(&mut self, place: &str, text: &[u8]) {
        if text.windows(CANARY.len()).any(|window| window == CANARY.as_bytes()) {
            let text = String::from_utf8_lossy(text);
            self.violations.push(format!("a secret is in plain text in {place}: {text}"));
        }
    }

    /// `state` is what a crash right now would leave.
    pub fn check_state(&mut self, state: Snapshot, objects: &mut BTreeMap<String, Object>) {
        self.violations
            .extend(state.faults().iter().map(|fault| format!("invalid state: {fault}")));
        let managed: BTreeSet<&str> =
            state.resources.iter().filter(|r| manages(r)).map(|r| &*r.id).collect();
        for id in &managed {
            self.disowned.remove(*id);
            self.adopted.insert((*id).to_owned());
        }
        let before = std::mem::take(&mut self.durable);
        for gone in before.resources.iter().filter(|r| manages(r) && !managed.contains(&*r.id)) {
            let is_read = state.resources.iter().any(|r| r.external && r.id == gone.id);
            if gone.retain_on_delete || self.retained_by_program || is_read {
                self.disowned.insert(gone.id.clone());
            } else if lost_its_container(gone, &before, &state) {
                objects.remove(&gone.id);
            }
        }
        let creating =
            state.pending_operations.iter().filter(|op| op.kind == PendingKind::Creating);
        let mut creating: Vec<_> = creating.map(|op| &op.resource.urn).collect();
        for (id, object) in objects.iter().filter(|(id, _)| !managed.contains(id.as_str())) {
            match creating.iter().position(|urn| Some(*urn) == object.urn.as_ref()) {
                _ if !self.owns(id, object) => {}
                Some(position) => {
                    creating.swap_remove(position);
                }
                None => self.violations.push(format!("the state has lost track of {id}")),
            }
        }
        self.durable = state;
    }
}

/// Whether a copy of the record's `deletedWith` target went between the two states.
fn lost_its_container(record: &Resource, before: &Snapshot, after: &Snapshot) -> bool {
    let copies = |state: &Snapshot, of: &Resource| {
        let same = |r: &&Arc<Resource>| if of.custom { r.id == of.id } else { r.urn == of.urn };
        state.resources.iter().filter(same).filter(|r| !r.pending_replacement).count()
    };
    let mut targets =
        before.resources.iter().filter(|r| Some(&r.urn) == record.deleted_with.as_ref());
    // A target that is no cloud object takes nothing along: the option is the program's promise.
    targets.any(|target| {
        !manages(target)
            || target.is_provider()
            || target.retain_on_delete
            || copies(after, target) < copies(before, target)
    })
}

/// The calls that no step in `approved` accounts for.
pub fn unapproved<'c>(calls: &'c [Call], approved: &[Arc<Step>]) -> Vec<&'c Call> {
    let acts_on = |step: &Step, call: &Call| step.old.as_ref().is_some_and(|old| old.id == call.id);
    let with_reviewed_values = |step: &Step, call: &Call| {
        let Some(new) = &step.new else { return false };
        let exempt = |key: &String| {
            call.verb == "update" && (key == "name" || new.ignore_changes.contains(key))
        };
        new.inputs.keys().chain(call.inputs.keys()).filter(|key| !exempt(key)).all(|key| {
            let reviewed = new.inputs.get(key).map(Value::reveal_deeply);
            // A provider whose settings were unknown has not been asked for a name.
            let unnamed = key == "name" && reviewed.is_none();
            unnamed
                || reviewed == Some(Value::Unknown)
                || reviewed == call.inputs.get(key).map(Value::reveal_deeply)
        })
    };
    let covers = |step: &Arc<Step>, call: &Call| match (call.verb, step.action) {
        ("create" | "update", Action::Create | Action::Replace(_)) => {
            *step.urn() == call.urn && with_reviewed_values(step, call)
        }
        ("update", Action::Update | Action::Import) => {
            acts_on(step, call) && with_reviewed_values(step, call)
        }
        ("delete", Action::Delete | Action::Replace(_)) => {
            acts_on(step, call) || step.condemns.contains(&call.urn)
        }
        _ => false,
    };
    calls.iter().filter(|call| !approved.iter().any(|step| covers(step, call))).collect()
}

/// A delete that took an object away from a resource whose step was left out. Only a replace that
/// deletes first may do that.
pub fn deleted_while_used<'c>(calls: &'c [Call], done: &Plan) -> Option<&'c Call> {
    let deletes = calls.iter().filter(|call| call.verb == "delete");
    let olds = || done.steps().filter_map(|step| Some((step, step.old.as_ref()?)));
    let makes_room = |call: &Call| {
        olds().any(|(step, old)| {
            old.id == call.id
                && (step.action == Action::Replace(ReplaceOrder::DeleteFirst)
                    || step.cascade_root().is_some()
                    || old.pending_replacement)
        })
    };
    let is_used = |call: &Call| {
        olds().filter(|(step, old)| step.not_applied.is_some() && manages(old)).any(|(_, user)| {
            user.dependencies.contains(&call.urn)
                && user.inputs.values().any(|input| input.as_str() == Some(&call.id))
        })
    };
    deletes.filter(|call| !makes_room(call)).find(|call| is_used(call))
}
