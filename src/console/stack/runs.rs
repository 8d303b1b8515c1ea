//! The picker of a stack's runs.

use jiff::Timestamp;

use crate::console::dialogs::{Choice, Picker};
use crate::console::intent::Intent;
use crate::console::stack::view::Context;
use crate::console::widgets::words;
use crate::model::{RunInfo, RunStatus};

pub fn pick(runs: &[RunInfo], cx: &mut Context) {
    if runs.is_empty() {
        return cx.tell("No run of this stack has a log yet");
    }
    cx.open(Picker::new("Runs", runs.iter().map(|run| choice(run, cx.env.now)).collect()));
}

fn choice(run: &RunInfo, now: Timestamp) -> Choice {
    let role = match run.status {
        RunStatus::Waiting => "status.held",
        RunStatus::Running => "status.running",
        RunStatus::Failed | RunStatus::Lost => "error",
        RunStatus::Cancelled | RunStatus::Rejected => "warning",
        RunStatus::Succeeded => "muted",
    };
    let subject = run.message.lines().next().unwrap_or_default();
    let when = words::ago(run.started, now);
    let detail =
        format!("{:<9}  {:<7}  {when}, {}  {subject}", run.status, run.operation.noun(), run.who());
    Choice {
        ink: role.into(),
        ..Choice::new(&run.id, detail, Intent::Attach(Some(run.id.clone())))
    }
}
