//! A run as lines of text: messages as they come, a preview's steps at its end, and an update's as
//! they start and finish.

use std::borrow::Cow;

use jiff::Timestamp;

use super::message::Message;
use super::transcript::HEARTBEAT;
use super::{Format, Listing, View, approvals, words};
use crate::cli::output;
use crate::cli::progress::Bars;
use crate::cli::style::Style;
use crate::diff::Diff;
use crate::model::{
    Action, DebugTarget, Event, LogRecord, Op, Operation, PERMALINK, Plan, Result, RunResult,
    RunState, Severity, StackIdentity, Status, Step, StepState, Summary, printable,
};

pub(super) struct Text {
    stack: StackIdentity,
    view: View,
    listing: Listing,
    bars: Bars,
    /// Whether anything follows the heading, and so needs a blank line after it.
    has_body: bool,
    /// The objects that a refresh before the run has read, and those of them that had changed.
    refreshed: usize,
    drifted: usize,
}

impl Text {
    pub fn new(stack: &StackIdentity, view: &View, listing: &Listing) -> Self {
        Self {
            stack: stack.clone(),
            view: view.clone(),
            listing: listing.clone(),
            bars: Bars::default(),
            has_body: false,
            refreshed: 0,
            drifted: 0,
        }
    }

    /// `run` has taken `record` in already.
    pub fn show(&mut self, record: &LogRecord, run: &RunState) -> Result<()> {
        if let Some(text) = approvals::describe(&record.event, run, &self.stack) {
            return self.say(&text);
        }
        match &record.event {
            Event::Began { operation, .. } => self.begin(*operation, run),
            // It may be why the run never begins, which the command itself reports.
            Event::Diagnostic(early) if early.severity == Severity::Error && !run.has_begun() => {
                Ok(())
            }
            Event::Progress(progress) => {
                self.bars.show(progress);
                Ok(())
            }
            Event::Debugging(DebugTarget { label, address, .. }) => {
                self.note(&format!("Attach a debugger to {address}: {label} waits for it"));
                Ok(())
            }
            Event::Diagnostic(said)
                if self.view.args.suppress_permalink && said.message.starts_with(PERMALINK) =>
            {
                Ok(())
            }
            Event::Wait(wait) => {
                if !wait.done && !self.view.args.suppress_progress {
                    self.note(&wait.label);
                }
                Ok(())
            }
            Event::TimeLeft(left) => {
                if left.as_secs() >= 60 && !self.view.args.suppress_progress {
                    let minutes = words::counted(left.as_secs().div_ceil(60) as usize, "minute");
                    self.note(&format!("About {minutes} left, going by earlier runs"));
                }
                Ok(())
            }
            event => match Message::of(event) {
                Some(message) => self.message(&message),
                None if self.view.format == Format::Text => self.step(record, run),
                None => Ok(()),
            },
        }
    }

    fn say(&self, text: &str) -> Result<()> {
        if self.view.format == Format::Text {
            return self.write(&format!("{}\n", printable(text)));
        }
        self.note(text);
        Ok(())
    }

    fn begin(&mut self, operation: Operation, run: &RunState) -> Result<()> {
        if self.view.format == Format::Text {
            let StackIdentity { project, stack, .. } = &self.stack;
            let doing = if run.is_preview { "Previewing" } else { "Running" };
            let first = if self.view.refreshes_first { ", refreshing it first" } else { "" };
            let heading = format!("{doing} the {} of {project}/{stack}{first}", operation.noun());
            self.write(&format!("{}\n\n", self.styled(Style::Bold, &heading)))?;
            if self.view.args.show_config {
                for (key, value) in &run.config {
                    self.print(&self.styled(Style::Faint, &format!("  config {key}: {value}\n")))?;
                }
            }
        }
        for early in run.messages.errors() {
            self.message(&Message::of_diagnostic(early))?;
        }
        Ok(())
    }

    fn message(&mut self, message: &Message) -> Result<()> {
        // JSON holds its messages.
        if self.view.format == Format::Json && message.severity != Severity::Error {
            return Ok(());
        }
        let about = match &message.urn {
            Some(urn) if !urn.is_root_stack() => format!("{}: ", self.listing.name(urn)),
            _ => String::new(),
        };
        let (indent, label) = match message.label {
            "" => ("    ", String::new()),
            label => ("  ", format!("{label}: ")),
        };
        // Indented, so that a program's output cannot pass for a line of plumb's.
        let body = message.text.trim_end().replace("\r\n", "\n").replace('\n', "\n      ");
        if self.view.format != Format::Text {
            self.note(&format!("{label}{about}{body}"));
            return Ok(());
        }
        let label = self.styled(message.style, &label);
        let about = self.styled(Style::Bold, &about);
        let body = self.styled(Style::Plain, &body);
        self.print(&format!("{indent}{label}{about}{body}\n"))
    }

    fn step(&mut self, record: &LogRecord, run: &RunState) -> Result<()> {
        let progress = |step: &Step| run.step(&step.key);
        match &record.event {
            // A refresh before an update: the update's step will take its place in the plan.
            Event::Finished { step, op: Op::Refresh, .. }
                if run.operation != Some(Operation::Refresh) =>
            {
                self.refreshed += usize::from(step.record().is_some_and(|it| it.is_cloud_object()));
                self.drifted += usize::from(step.is_change());
                if step.is_change() { self.list(step) } else { Ok(()) }
            }
            Event::Held { step, why, .. } => {
                self.line(step, step.action.op(), "held", &why.to_string())
            }
            _ if !is_live(run) => Ok(()),
            Event::Started { op: Op::Refresh | Op::Replace, .. }
            | Event::Finished { op: Op::Refresh | Op::Replace, .. } => Ok(()),
            Event::Started { step, op } if self.listing.shows(step) => {
                // A replace starts more than once, and its changes are shown the first time.
                let is_first = progress(step).is_none_or(|it| it.changes_started <= 1);
                self.started(step, *op, is_first)
            }
            Event::Finished { step, op, .. } if self.listing.shows(step) => {
                let seconds = progress(step).map_or(0, |it| seconds_running(it, record.at));
                let detail = match step.action {
                    Action::Amend => self.listing.detail(step),
                    _ if seconds == 0 => String::new(),
                    _ => duration(seconds),
                };
                self.line(step, *op, words::verb_of(step, *op).done, &detail)
            }
            Event::Failed { step, op, .. } => self.line(step, *op, "FAILED", ""),
            Event::NotApplied { step, why } if step.action.is_change() => {
                let step = Step { not_applied: Some(why.clone()), ..Step::clone(step) };
                if self.listing.shows(&step) { self.list(&step) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }

    fn started(&mut self, step: &Step, op: Op, is_first: bool) -> Result<()> {
        let is_component = step.record().is_some_and(|record| !record.custom);
        if op == Op::Same || is_component {
            return Ok(());
        }
        let detail = if is_first { self.listing.detail(step) } else { String::new() };
        self.line(step, op, words::verb(op).running, &detail)?;
        if is_first && self.listing.diff {
            self.print(&self.listing.changes(step))?;
        }
        Ok(())
    }

    /// As a preview would.
    fn list(&mut self, step: &Step) -> Result<()> {
        self.print(&self.listing.table(&[step], &Plan::default()))
    }

    fn line(&mut self, step: &Step, op: Op, state: &str, detail: &str) -> Result<()> {
        let verb = words::verb_of(step, op);
        let copy = match op {
            Op::CreateReplacement | Op::ImportReplacement => " (new copy)",
            Op::DeleteReplaced | Op::DiscardReplaced => " (old copy)",
            _ => "",
        };
        let line = format!(
            "{}{}{copy}  {}  {}",
            self.styled(verb.style, &format!("  {} {state:10}", verb.sign)),
            self.styled(Style::Bold, &self.listing.name(step.urn())),
            self.styled(Style::Faint, step.urn().type_token()),
            self.styled(Style::Plain, detail),
        );
        self.print(&format!("{}\n", line.trim_end()))
    }

    /// Names the steps that have been running for a while.
    pub fn heartbeat(&mut self, run: &RunState) -> Result<()> {
        if self.view.format != Format::Text || self.view.args.suppress_progress || !is_live(run) {
            return Ok(());
        }
        let now = Timestamp::now();
        for progress in run.steps() {
            let Status::Running(op) = progress.status else { continue };
            let seconds = seconds_running(progress, now);
            if seconds >= HEARTBEAT.as_secs() / 2 && self.listing.shows(&progress.step) {
                let doing = words::verb(op).running;
                let name = self.listing.name(progress.step.urn());
                let line = format!("    still {doing} {name}  {}\n", duration(seconds));
                self.print(&self.styled(Style::Faint, &line))?;
            }
        }
        Ok(())
    }

    pub fn conclude(&self, run: &RunState, summary: &Summary) -> Result<()> {
        let Some(operation) = run.operation else {
            // The command itself reports the error that ended the run.
            for error in run.messages.errors().filter(|error| !error.is_cause) {
                self.note(&format!("error: {}", error.message));
            }
            return Ok(());
        };
        if self.view.format != Format::Text {
            return Ok(());
        }
        let mut sections = Vec::new();
        if !is_live(run) {
            sections.push(self.steps_section(operation, &run.plan));
        }
        if summary.result == RunResult::Succeeded && !self.view.args.suppress_outputs {
            sections.extend(self.outputs_section(run));
        }
        if self.refreshed > 0 {
            let (read, drifted) = (words::counted(self.refreshed, "resource"), self.drifted);
            sections.push(format!("Refreshed first: {read} read, {drifted} changed\n"));
        }
        sections
            .push(self.styled(Style::Bold, &last_lines(operation, summary, &run.plan)) + "\n\n");
        sections.retain(|section| !section.is_empty());
        let gap = if self.has_body { "\n" } else { "" };
        self.write(&format!("{gap}{}", sections.join("\n")))
    }

    fn steps_section(&self, operation: Operation, plan: &Plan) -> String {
        let steps = plan.steps().map(AsRef::as_ref);
        let mut steps: Vec<_> = steps.filter(|step| self.listing.shows(step)).collect();
        if operation == Operation::Refresh {
            steps.sort_by_key(|step| (step.action.op() != Op::Delete, step.urn()));
        } else {
            steps.retain(|step| !matches!(step.action, Action::Refresh(_)));
            // The stack is declared first, but its outputs change last.
            steps.sort_by_key(|step| step.urn().is_root_stack() && step.old.is_some());
        }
        self.listing.table(&steps, plan)
    }

    /// For a preview how the outputs would change, and for an update all of them.
    fn outputs_section(&self, run: &RunState) -> Option<String> {
        let masking = &self.listing.masking;
        let diff = if run.is_preview {
            let (old, new) = run.stack_outputs.as_ref()?;
            Some(Diff::of_maps(old, new, masking)).filter(|diff| !diff.is_empty())?
        } else if run.operation == Some(Operation::Update) {
            let outputs = run.latest_stack_outputs().filter(|outputs| !outputs.is_empty())?;
            Diff::of_values(outputs, masking)
        } else {
            return None;
        };
        let rows = self.listing.rows(&diff, "  ");
        Some(format!("{}\n{rows}", self.styled(Style::Bold, "Outputs:")))
    }

    fn styled(&self, style: Style, text: &str) -> String {
        self.view.styling.apply(style, text)
    }

    fn print(&mut self, text: &str) -> Result<()> {
        if !text.is_empty() {
            self.has_body = true;
        }
        self.write(text)
    }

    fn write(&self, text: &str) -> Result<()> {
        output::raw(self.prefixed(text).as_bytes())
    }

    fn note(&self, text: &str) {
        output::note(self.prefixed(text).trim_end());
    }

    /// Among other stacks' lines, an empty one would part nothing.
    fn prefixed<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let Some(member) = self.view.member.as_ref().filter(|it| !it.prefix.is_empty()) else {
            return text.into();
        };
        let lines = text.lines().filter(|line| !line.is_empty());
        lines.map(|line| format!("{}{line}\n", member.prefix)).collect::<String>().into()
    }
}

/// Whether steps are shown as they run, rather than listed at the end.
fn is_live(run: &RunState) -> bool {
    !run.is_preview && run.operation != Some(Operation::Refresh)
}

fn seconds_running(step: &StepState, now: Timestamp) -> u64 {
    let elapsed = step.operation_started.map_or(0, |since| now.duration_since(since).as_secs());
    u64::try_from(elapsed).unwrap_or(0)
}

fn last_lines(operation: Operation, summary: &Summary, plan: &Plan) -> String {
    let ending = match summary.result {
        RunResult::Succeeded => "",
        _ if summary.preview => ", as far as the preview got",
        RunResult::Cancelled => ", then it stopped",
        // It may have gone on past the step that failed.
        RunResult::Failed => ", with errors",
    };
    let possible = if summary.preview { words::possible(plan) } else { String::new() };
    let mut lines = format!("Resources: {}{possible}{ending}", words::tally(operation, summary));
    if !summary.preview {
        lines += &format!("\nDuration: {}", duration(summary.duration.as_secs().max(1)));
    }
    lines
}

fn duration(seconds: u64) -> String {
    match seconds {
        0..60 => format!("{seconds}s"),
        _ => format!("{}m{}s", seconds / 60, seconds % 60),
    }
}
