//! Skipping, targeting and forcing a replace.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::deployment::Deployment;
use crate::console::intent::Intent;
use crate::console::stack::steps::{Row, StepTable};
use crate::console::stack::view::Context;
use crate::console::widgets::words;
use crate::model::{NotApplied, Operation, Step, StepKey};

#[derive(Clone, Copy)]
pub enum Mark {
    Skip,
    Target,
    Replace,
}

/// Puts the mark on the rows, or takes it off if they all have it.
pub fn toggle(deployment: &mut Deployment, mark: Mark, chosen: &[usize], cx: &mut Context) {
    let table = &deployment.table;
    let places = chosen.iter().filter_map(|index| table.row(*index).place());
    let planned = places.map(|place| table.layout().plan.at(place));
    let changes: Vec<_> = planned.filter(|step| step.is_change()).cloned().collect();
    match mark {
        Mark::Replace => force_replace(deployment, chosen, cx),
        _ if changes.is_empty() => cx.refuse("There is no change here to mark"),
        Mark::Skip => toggle_skips(deployment, &changes, cx),
        Mark::Target => toggle_targets(deployment, &changes, cx),
    }
}

/// Without `keys`, it is the whole stack that is skipped or brought back.
pub fn toggle_named(deployment: &mut Deployment, keys: Option<&[StepKey]>, cx: &mut Context) {
    if !deployment.has_plan(cx) {
        return;
    }
    let changes = deployment.table.layout().plan.steps().filter(|step| step.is_change());
    let named: Vec<_> =
        changes.filter(|step| keys.is_none_or(|keys| keys.contains(&step.key))).cloned().collect();
    if named.is_empty() {
        return cx.refuse("There is no change here to mark");
    }
    toggle_skips(deployment, &named, cx);
}

fn toggle_skips(deployment: &mut Deployment, changes: &[Arc<Step>], cx: &mut Context) {
    let were_to_run: Vec<usize> = to_run(&deployment.table).collect();
    let has_added = deployment.marks.toggle_skips(changes);
    deployment.show_marks();
    if has_added {
        let table = &deployment.table;
        let left_out = were_to_run.into_iter().filter(|index| !table.summary(*index).will_run);
        let rows = left_out.map(|index| table.row(index));
        let taken_along = rows.filter(|row| row.left_out() != Some(&NotApplied::Skipped));
        tell_of("That also leaves out", taken_along, cx);
    }
}

fn toggle_targets(deployment: &mut Deployment, changes: &[Arc<Step>], cx: &mut Context) {
    let has_added = deployment.marks.toggle_targets(changes);
    deployment.show_marks();
    if has_added {
        let targets = &deployment.marks.targets;
        let running = to_run(&deployment.table).map(|index| deployment.table.row(index));
        tell_of("That also needs", running.filter(|row| !targets.contains(&row.step().key)), cx);
    }
}

fn to_run(table: &StepTable) -> impl Iterator<Item = usize> {
    table.summaries().filter(|(_, row)| row.will_run).map(|(index, _)| index)
}

fn tell_of<'t>(lead: &str, rows: impl Iterator<Item = Row<'t>>, cx: &mut Context) {
    let rows: Vec<_> = rows.collect();
    if !rows.is_empty() {
        cx.tell(format!("{lead} {}", words::some_of(rows.iter().map(|row| row.urn().name()))));
    }
}

/// Only the engine can tell what else a replace takes along, so this previews again.
fn force_replace(deployment: &Deployment, chosen: &[usize], cx: &mut Context) {
    let is_given = deployment.saved().is_some() || deployment.attached.is_some();
    if is_given || deployment.request.operation != Operation::Update {
        return cx.refuse("A replace can only be forced in the preview of an update");
    }
    let steps = chosen.iter().map(|index| deployment.table.row(*index).step());
    let replaceable = steps.filter(|step| {
        step.old.is_some() && step.new.as_ref().is_some_and(|new| new.custom && !new.external)
    });
    let urns: BTreeSet<_> = replaceable.map(|step| step.urn().to_pattern()).collect();
    if urns.is_empty() {
        let why = "Only a resource that exists, and that a provider manages, can be replaced";
        return cx.refuse(why);
    }
    let mut request = deployment.request.clone();
    let forced: BTreeSet<_> = request.options.replace.drain(..).collect();
    let forced = if urns.is_subset(&forced) { &forced - &urns } else { &forced | &urns };
    request.options.replace = forced.into_iter().collect();
    cx.request(Intent::Preview(request.into()));
}

pub fn clear(deployment: &mut Deployment, cx: &mut Context) {
    if !deployment.has_plan(cx) {
        return;
    }
    deployment.marks.targets.clear();
    if deployment.is_aside(cx.stack) {
        // The other skips are for the plan that the operator will go back to.
        let plan = &deployment.table.layout().plan;
        deployment.marks.skipped.retain(|key, _| !plan.get(key).is_some_and(|it| it.is_change()));
    } else {
        deployment.marks.skipped.clear();
    }
    deployment.show_marks();

    let (options, home) = (&deployment.request.options, &cx.stack.home.options);
    let has_forced = options.replace != home.replace || options.adopt != home.adopt;
    if has_forced && deployment.saved().is_none() && deployment.attached.is_none() {
        let mut request = deployment.request.clone();
        let given = cx.stack.request_for(request.operation).options;
        request.options.replace = given.replace;
        request.options.adopt = given.adopt;
        cx.request(Intent::Preview(request.into()));
    }
}

/// Says what has become of the skips in a new plan.
pub fn account_for_skips(deployment: &Deployment, altered: &[Arc<Step>], cx: &mut Context) {
    let mut remarks = Vec::new();
    if !altered.is_empty() {
        let now =
            |step: &Arc<Step>| format!("{} (now: {})", step.urn().name(), words::verb(step.action));
        let mut steps: Vec<_> = altered.iter().map(now).collect();
        steps.sort_unstable();
        remarks
            .push(format!("Still skipped: {}", words::some_of(steps.iter().map(String::as_str))));
    }
    let mut idle: Vec<_> = deployment.marks.idle_skips(&deployment.table.layout().plan).collect();
    if !idle.is_empty() {
        idle.sort_unstable();
        let names = words::some_of(idle.iter().map(|key| key.urn.name()));
        remarks.push(format!("Not in this plan, and skipped if back: {names}"));
    }
    if deployment.marks.has_other_skips() {
        let noun = deployment.noun();
        remarks.push(format!("Your earlier skips are kept, but are not for this {noun}"));
    }
    if !remarks.is_empty() {
        let notice = remarks.join(". ");
        cx.log("accent", &notice);
        cx.tell(notice);
    }
}
