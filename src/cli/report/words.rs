//! What operations and steps are called.

use crate::cli::style::Style;
use crate::diff;
use crate::model::{
    Action, Drift, Op, Operation, Plan, Reason, ReplaceOrder, RunResult, Step, Summary,
};

pub(in crate::cli) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// How an operation is marked, and named before, while and after it runs.
pub(super) struct Verb {
    pub sign: &'static str,
    pub style: Style,
    pub planned: &'static str,
    pub running: &'static str,
    pub done: &'static str,
}

pub(super) fn verb(op: Op) -> Verb {
    let (sign, style, planned, running, done) = match op {
        Op::Same => (" ", Style::Faint, "same", "checking", "unchanged"),
        Op::Create | Op::CreateReplacement => ("+", Style::Green, "create", "creating", "created"),
        Op::Update => ("~", Style::Yellow, "update", "updating", "updated"),
        Op::Delete | Op::DeleteReplaced => ("-", Style::Red, "delete", "deleting", "deleted"),
        Op::Replace => ("±", Style::Magenta, "replace", "replacing", "replaced"),
        Op::Read | Op::ReadReplacement => (">", Style::Cyan, "read", "reading", "read"),
        Op::Refresh => ("~", Style::Cyan, "refresh", "reading", "read"),
        Op::Import | Op::ImportReplacement => {
            ("=", Style::Green, "import", "importing", "imported")
        }
        Op::Discard | Op::DiscardReplaced | Op::RemovePendingReplace => {
            ("<", Style::Cyan, "forget", "forgetting", "forgotten")
        }
    };
    Verb { sign, style, planned, running, done }
}

const AMEND: Verb = Verb {
    sign: "≈",
    style: Style::Yellow,
    planned: "amend",
    running: "amending",
    done: "amended",
};

/// Pulumi has no operation for an amendment.
pub(super) fn verb_of(step: &Step, op: Op) -> Verb {
    if step.action == Action::Amend { AMEND } else { verb(op) }
}

pub(super) fn action(step: &Step) -> &'static str {
    match step.action {
        _ if step.not_applied.is_some() => "left out",
        Action::Refresh(Drift::Changed) => "drifted",
        Action::Refresh(Drift::Gone) => "gone",
        Action::Release => "release",
        Action::Update if step.is_possible => "update?",
        Action::Replace(_) if step.is_possible => "replace?",
        Action::Delete if step.is_possible => "delete?",
        action => verb_of(step, action.op()).planned,
    }
}

/// What a step's list of changed properties does not say.
pub(super) fn remarks(step: &Step) -> Vec<String> {
    if let Some(why) = &step.not_applied {
        return vec![why.to_string()];
    }
    let mut remarks = Vec::new();
    remarks.extend(step.risk.as_ref().map(ToString::to_string));
    if step.is_possible {
        remarks.push("only if another stack's output turns out new".into());
    }
    remarks.extend(step.reason.as_ref().map(reason));
    if let Some(other) = &step.shared_with {
        remarks.push(format!("the object stays for {}", other.name()));
    }
    remarks.extend(diff::amendments(step));
    if step.action == Action::Replace(ReplaceOrder::DeleteFirst) {
        remarks.push("deletes first".into());
    }
    if let Some(old) = &step.old
        && step.action.is_destructive()
    {
        if old.retain_on_delete {
            remarks.push("stays in the cloud".into());
        }
        if old.protect {
            remarks.push("protected".into());
        }
    }
    remarks
}

fn reason(reason: &Reason) -> String {
    match reason {
        Reason::Trigger => "its trigger changed".into(),
        Reason::Tainted => "tainted".into(),
        Reason::Requested => "requested".into(),
        Reason::ReplacedWith(urn) | Reason::Cascade(urn) => format!("with {}", urn.name()),
        Reason::ProviderChanged => "its provider changed".into(),
        Reason::AlreadyDeleted => "already deleted".into(),
        Reason::InitErrors => "it did not come up last time".into(),
        Reason::ProviderUnknown => "its provider is not known yet".into(),
        Reason::OtherObject => "another object takes its place".into(),
        Reason::WasExternal => "only read until now".into(),
        Reason::Leftover => "an old copy".into(),
    }
}

/// To follow a tally: how many of its changes are not certain.
pub(super) fn possible(plan: &Plan) -> String {
    match plan.steps().filter(|step| step.is_possible).count() {
        0 => String::new(),
        count => format!(" ({count} only possible)"),
    }
}

/// Such as `2 to create, 1 to update, 5 unchanged`.
pub(in crate::cli) fn tally(operation: Operation, summary: &Summary) -> String {
    let changed = summary.changes.iter().filter(|(op, _)| **op != Op::Same);
    let mut parts: Vec<_> = changed
        .map(|(op, count)| match (operation, op) {
            (Operation::Refresh, Op::Update) => format!("{count} drifted"),
            (Operation::Refresh, Op::Delete) => format!("{count} gone"),
            _ if summary.preview => format!("{count} to {}", verb(*op).planned),
            _ => format!("{count} {}", verb(*op).done),
        })
        .collect();
    if summary.amended > 0 {
        let amend = if summary.preview { "to amend" } else { "amended" };
        parts.push(format!("{} {amend}", summary.amended));
    }
    if parts.is_empty() {
        // A step that failed may have done part of its work, and one never reached may change.
        let is_known = summary.result == RunResult::Succeeded;
        parts.push(if is_known { "no changes" } else { "no finished changes" }.into());
    }
    if summary.not_applied > 0 {
        parts.push(format!("{} left out", summary.not_applied));
    }
    let same = summary.changes.get(&Op::Same).copied().unwrap_or_default();
    let unchanged = same.saturating_sub(summary.untargeted + summary.amended);
    if unchanged > 0 {
        parts.push(format!("{unchanged} unchanged"));
    }
    parts.join(", ")
}
