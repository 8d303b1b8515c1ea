//! Views: resources that their owner's provider manages and merely reports. They come and go with
//! that owner, and the engine never acts on one itself.

use std::sync::Arc;

use crate::engine::context::RunContext;
use crate::engine::reporter::Reporter;
use crate::engine::state::{Ledger, Links};
use crate::model::{Action, Drift, Error, InstanceId, Op, ReplaceOrder, Resource, Step, Urn};
use crate::provider::ViewStep;

/// What to tell about a view once the state is unlocked.
pub struct ViewReport {
    step: Step,
    op: Op,
    error: Option<String>,
}

pub fn record(
    run: &RunContext,
    ledger: &mut Ledger,
    owner: InstanceId,
    published: Vec<ViewStep>,
) -> Vec<ViewReport> {
    let Some(owner_urn) = ledger.record(owner).map(|record| record.urn.clone()) else {
        return Vec::new();
    };
    let mut reports = Vec::new();
    for view in published {
        let urn_of = |type_token, name| run.info.stack.urn(Some(&owner_urn), type_token, name);
        let own = |ledger: &Ledger, urn: &Urn| {
            ledger.live(urn).filter(|id| ledger.graph().uses(*id).contains(&owner))
        };
        let urn = urn_of(&view.type_token, &view.name);
        let id =
            own(ledger, &urn).filter(|id| ledger.record(*id).is_some_and(|r| r.view_of.is_some()));
        if id.is_none() && ledger.live(&urn).is_some() {
            continue;
        }
        let (parent, parent_id) = view
            .parent
            .as_ref()
            .and_then(|(type_token, name)| {
                let urn = urn_of(type_token, name);
                let parent = own(ledger, &urn)?;
                let is_cycle =
                    id.is_some_and(|id| ledger.graph().needed_by([parent]).contains(&id));
                if is_cycle { None } else { Some((urn, parent)) }
            })
            .unwrap_or((owner_urn.clone(), owner));
        let old = id.and_then(|id| ledger.record(id)).cloned();
        let new = view.new.map(|(inputs, outputs)| {
            run.reporter.learn_secrets(&inputs);
            run.reporter.learn_secrets(&outputs);

            let mut record = Resource {
                inputs,
                outputs,
                parent: Some(parent.clone()),
                view_of: Some(owner_urn.clone()),
                ..Resource::new(urn.clone())
            };
            record.init_errors = ledger.budget().trim(&mut record, id);
            for reason in &record.init_errors {
                run.reporter.warn(Some(&urn), reason);
            }
            Arc::new(record)
        });
        let action = action_of(view.op, new.is_some());
        match (&new, id) {
            _ if view.error.is_some() || view.op == Op::Replace => {}
            // The replacement's record has taken the place of the copy that this step deletes.
            (None, _) if matches!(view.op, Op::DeleteReplaced | Op::DiscardReplaced) => {}
            (None, Some(id)) => ledger.remove(id),
            (None, None) => {}
            (Some(new), _) => {
                let links = Links::from([(owner_urn.clone(), owner), (parent, parent_id)]);
                let id = id.unwrap_or_else(|| ledger.new_id());
                ledger.set(id, new.clone(), &links, &|_, _| true);
            }
        }
        let step = Step { old, new, changes: view.changes, ..Step::new(urn.clone(), action) };
        reports.push(ViewReport { step, op: view.op, error: view.error });
    }
    reports
}

pub fn report(reporter: &Reporter, reports: Vec<ViewReport>) {
    for ViewReport { step, op, error } in reports {
        let step = reporter.planned(step);
        match error {
            Some(message) => reporter.error(Some(step.urn()), &Error::other(message)),
            None => reporter.passed(&step, op, step.new.clone()),
        }
    }
}

/// An unchanged owner's views are unchanged too.
pub fn report_unchanged(reporter: &Reporter, views: Vec<Arc<Resource>>) {
    for view in views {
        let step = Step {
            old: Some(view.clone()),
            new: Some(view.clone()),
            ..Step::new(view.urn.clone(), Action::Same)
        };
        reporter.passed(&reporter.planned(step), Op::Same, Some(view));
    }
}

pub fn report_deleted(reporter: &Reporter, views: Vec<Arc<Resource>>, owners_op: Op) {
    // The views of a replaced owner are reported with its replacement.
    if owners_op != Op::Delete {
        return;
    }
    for view in views {
        let step = Step { old: Some(view.clone()), ..Step::new(view.urn.clone(), Action::Delete) };
        reporter.passed(&reporter.planned(step), Op::Delete, None);
    }
}

fn action_of(op: Op, exists: bool) -> Action {
    match op {
        Op::Same => Action::Same,
        Op::Create => Action::Create,
        Op::Update => Action::Update,
        Op::Delete | Op::RemovePendingReplace => Action::Delete,
        Op::Read => Action::Read,
        Op::Discard => Action::Discard,
        Op::Import => Action::Import,
        Op::Refresh => Action::Refresh(if exists { Drift::None } else { Drift::Gone }),
        _ => Action::Replace(ReplaceOrder::CreateFirst),
    }
}
