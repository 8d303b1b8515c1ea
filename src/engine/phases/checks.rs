//! What a run as a whole must satisfy: its flags name real resources, and its plan is followed.

use crate::engine::context::RunContext;
use crate::engine::gate::{Gate, OnDeviation};
use crate::engine::state::SharedState;
use crate::model::{Action, Error, Instance, Instances, Operation, Result, Urn};

pub fn before_start(run: &RunContext, state: &SharedState, has_program: bool) -> Result<()> {
    let tables = state.read();
    let in_state = |urn: &_| tables.ledger.instances(urn).next().is_some();
    run.selection.check_replaced(in_state)?;
    if run.operation == Operation::Destroy && !has_program {
        no_delete_hooks(run, tables.ledger.graph())?;
    }
    match run.operation {
        Operation::Update if !has_program => Err(Error::other("an update needs a program")),
        Operation::Refresh | Operation::Destroy
            if tables.ledger.graph().iter().next().is_some() =>
        {
            let adopted = &run.options.pending_creates.import;
            let known = |urn: &Urn| in_state(urn) || adopted.iter().any(|(it, _)| it == urn);
            run.selection.check_named(known)
        }
        _ => Ok(()),
    }
}

pub fn targets_were_found(run: &RunContext, state: &SharedState) -> Result<()> {
    let tables = state.read();
    let found = run.selection.check_named(|urn| {
        tables.declarations.get(urn).is_some()
            || tables.declarations.was_in_state(urn)
            || tables.ledger.instances(urn).next().is_some()
    });
    match found {
        Err(error) if run.selection.is_excluding() => run.reporter.warn(None, error.message()),
        _ if run.operation == Operation::Update => found?,
        _ => {}
    }
    Ok(())
}

/// A saved plan promises each of its changes, unless what it would delete is gone already.
pub fn plan_was_followed(run: &RunContext, state: &SharedState, gate: &Gate) {
    if gate.on_deviation != OnDeviation::Fail || run.reporter.has_failed() {
        return;
    }
    let is_owed = |action| !matches!(action, Action::Delete | Action::Discard | Action::Refresh(_));
    for step in gate.approved_changes().filter(|step| is_owed(step.action)) {
        if state.read().declarations.get(step.urn()).is_none() {
            let error = Error::other(
                "the plan changes this resource, but the program no longer declares it",
            );
            run.reporter.error(Some(step.urn()), &error);
        }
    }
}

/// A destroy without the program would otherwise stop halfway, at the first such resource.
fn no_delete_hooks(run: &RunContext, graph: &Instances) -> Result<()> {
    let left_out = run.selection.left_out(graph);
    for (id, Instance { record, .. }) in graph.iter() {
        if left_out.contains(&id) || run.options.exclude_protected && record.protect {
            continue;
        }
        let hooks = &record.resource_hooks;
        if let Some(hook) = hooks.before_delete.first().or(hooks.after_delete.first()) {
            let urn = &record.urn;
            let message = format!("{urn} has the delete hook {hook:?}, which is in the program");
            return Err(Error::other(message).with_hint("destroy with --run-program"));
        }
    }
    Ok(())
}
