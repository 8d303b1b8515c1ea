//! The command line that does what a plan and its marks would.

use super::answers;
use super::deployment::Deployment;
use crate::console::dialogs::Reader;
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::stack::view::{Context, StackInfo};
use crate::console::widgets::Prose;
use crate::model::{Operation, PolicyPack, shell_word};

pub fn show(deployment: &Deployment, cx: &mut Context) {
    if !deployment.has_plan(cx) {
        return;
    }
    let parts = answers::command(deployment).or_else(|| command_line(deployment, &cx.stack.info));
    let Some(parts) = parts else {
        return cx.refuse("Every step is left out, so there is nothing to run");
    };
    let mut lines = Prose::default();
    for (index, part) in parts.iter().enumerate() {
        let (word, rest) = part.split_once(' ').unwrap_or((part, ""));
        let indent = if index == 0 { "" } else { "  " };
        let goes_on = if index + 1 < parts.len() { " \\" } else { "" };
        lines.item((format!("{indent}{word} "), "key"), format!("{rest}{goes_on}"), "text");
    }
    let reader = Reader::new("The same on a command line", lines);
    cx.open(reader.offering(Command::Copy, "copy", Intent::Copy(parts.join(" "))));
}

/// In parts that each stand on a line. `None` if the marks leave nothing to target.
fn command_line(deployment: &Deployment, stack: &StackInfo) -> Option<Vec<String>> {
    let request = &deployment.request;
    let options = &request.options;
    let verb = match request.operation {
        Operation::Refresh => "refresh",
        Operation::Destroy => "destroy",
        _ => "up",
    };
    let command = request.rolls_back_to().map_or(verb.to_owned(), |it| format!("rollback {it}"));
    let mut parts = vec![format!("plumb {command} {}", flag("--stack", stack.name()))];
    if let Some(file) = &stack.config_file {
        parts.push(flag("--config-file", &file.to_string_lossy()));
    }
    parts.extend(selection(deployment)?);
    parts.extend(flags("--replace", &options.replace));
    parts.extend(flags("--assume-same", &options.assume_same));
    parts.extend(flags("--assume-distinct", &options.assume_distinct));
    for (urn, id) in &options.pending_creates.import {
        parts.extend(flags("--import-pending-creates", [urn.as_str(), id]));
    }
    for (urn, id) in &options.adopt {
        parts.push(format!("{} {}", flag("--adopt", urn.as_str()), shell_word(id)));
    }
    if verb == "up" {
        parts.extend(policy_packs(&request.policy_packs));
    }
    let has_vanished = deployment.table.layout().plan.vanished.is_some();
    parts.extend(switches([
        ("--refresh", options.refresh),
        ("--refresh=false", request.never_refresh && !options.refresh && verb != "refresh"),
        ("--run-program", options.run_program),
        ("--continue-on-error", options.continue_on_error),
        ("--ignore-protect", options.ignore_protect),
        ("--expect-gone", options.expect_gone || has_vanished),
        ("--clear-pending-creates", options.pending_creates.clear_all),
    ]));
    Some(parts)
}

/// The flags that choose the steps.
fn selection(deployment: &Deployment) -> Option<Vec<String>> {
    let options = &deployment.request.options;
    let marks = &deployment.marks;
    if marks.is_empty() {
        let lists =
            flags("--target", &options.targets).chain(flags("--exclude", &options.excludes));
        let switches = switches([
            ("--target-dependents", options.target_dependents),
            ("--exclude-dependents", options.exclude_dependents),
            ("--exclude-protected", options.exclude_protected),
        ]);
        return Some(lists.chain(switches).collect());
    }

    let layout = deployment.table.layout();
    let mut left_out = Vec::new();
    let mut kept = Vec::new();
    for (step, why) in layout.plan.steps().zip(marks.left_out(layout)) {
        if !step.is_change() || step.urn().is_default_provider() {
            continue;
        }
        match why {
            Some(_) => left_out.push(step.urn().to_pattern()),
            None => kept.push(step.urn().to_pattern()),
        }
    }
    left_out.sort_unstable();
    kept.sort_unstable();
    // Beside any of these, one more `--exclude` is refused or leaves out too much.
    let needs_targets = !marks.targets.is_empty()
        || !options.targets.is_empty()
        || options.exclude_dependents
        || options.exclude_protected;
    if !needs_targets {
        Some(flags("--exclude", &options.excludes).chain(flags("--exclude", left_out)).collect())
    } else if kept.is_empty() {
        None
    } else {
        Some(flags("--target", kept).collect())
    }
}

/// Configs go by position, so either each pack has the flag for one or none has.
fn policy_packs(packs: &[PolicyPack]) -> Vec<String> {
    let directories = packs.iter().map(|pack| pack.directory.to_string_lossy());
    let mut parts: Vec<_> = flags("--policy-pack", directories).collect();
    if packs.iter().any(|pack| pack.config.is_some()) {
        for pack in packs {
            let config = pack.config.clone().unwrap_or_default();
            parts.push(flag("--policy-pack-config", &config.to_string_lossy()));
        }
    }
    parts
}

fn flag(name: &str, value: &str) -> String {
    format!("{name} {}", shlex::try_quote(value).unwrap_or_default())
}

fn flags(name: &str, values: impl IntoIterator<Item: AsRef<str>>) -> impl Iterator<Item = String> {
    values.into_iter().map(move |value| flag(name, value.as_ref()))
}

fn switches<const N: usize>(all: [(&str, bool); N]) -> impl Iterator<Item = String> {
    all.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.to_owned())
}
