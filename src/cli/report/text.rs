//! A run as lines of text: messages as they come, a preview's steps at its end, and an update's as
//! they start and finish.

use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use super::message::Message;
use super::{Format, HEARTBEAT, Listing, View, words};
use crate::automation::{Outcome, Stack};
use crate::cli::output;
use crate::cli::paint::Ink;
use crate::cli::progress::Bars;
use crate::diff::Diff;
use crate::model::{
    Action, Diagnostic, Event, Op, Operation, PropertyMap, Result, RunResult, Severity, Step,
    StepKey,
};

pub(super) struct Text<'a> {
    stack: &'a Stack,
    operation: Operation,
    view: &'a View,
    listing: &'a Listing,
    bars: Bars,
    /// Whether steps are shown as they run. `None` until the run has begun.
    live: Option<bool>,
    /// Errors from before the run began, which may be why it never does.
    early_errors: Vec<Diagnostic>,
    running: BTreeMap<StepKey, (Op, Instant)>,
    /// Steps whose changes have been shown, since a replace starts more than once.
    explained: HashSet<StepKey>,
    /// The stack's outputs before and after.
    outputs: Option<(PropertyMap, PropertyMap)>,
    /// Whether anything follows the heading, and so needs a blank line after it.
    has_body: bool,
}

impl<'a> Text<'a> {
    pub fn new(
        stack: &'a Stack,
        operation: Operation,
        view: &'a View,
        listing: &'a Listing,
    ) -> Self {
        let (bars, early_errors, running, explained) = Default::default();
        let (live, outputs, has_body) = (None, None, false);
        Self {
            stack,
            operation,
            view,
            listing,
            bars,
            live,
            early_errors,
            running,
            explained,
            outputs,
            has_body,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.live.is_some()
    }

    pub fn show(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Began { preview, config, .. } => self.begin(*preview, config),
            Event::Diagnostic(early) if !self.has_begun() && early.severity == Severity::Error => {
                self.early_errors.push(early.clone());
                Ok(())
            }
            Event::Progress(progress) => {
                self.bars.show(progress);
                Ok(())
            }
            Event::Wait(wait) => {
                if !wait.done && !self.view.args.suppress_progress {
                    output::note(&wait.label);
                }
                Ok(())
            }
            Event::Outputs { urn, old, new } if urn.is_root_stack() => {
                self.outputs = Some((old.clone(), new.clone()));
                Ok(())
            }
            _ => match Message::of(event) {
                Some(message) => self.message(&message),
                None if self.view.format == Format::Text => self.step(event),
                None => Ok(()),
            },
        }
    }

    fn begin(&mut self, preview: bool, config: &BTreeMap<String, String>) -> Result<()> {
        self.live = Some(!preview && self.operation != Operation::Refresh);
        if self.view.format == Format::Text {
            let (identity, noun) = (self.stack.identity(), words::noun(self.operation));
            let doing = if preview { "Previewing" } else { "Running" };
            let heading = format!("{doing} the {noun} of {}/{}", identity.project, identity.stack);
            output::raw(format!("{}\n\n", self.paint(Ink::Bold, &heading)).as_bytes())?;
            for (key, value) in config.iter().filter(|_| self.view.args.show_config) {
                self.print(&self.paint(Ink::Faint, &format!("  config {key}: {value}\n")))?;
            }
        }
        let early = std::mem::take(&mut self.early_errors);
        early.into_iter().try_for_each(|error| self.show(&Event::Diagnostic(error)))
    }

    fn message(&mut self, message: &Message) -> Result<()> {
        let about = message.urn.as_ref().filter(|urn| !urn.is_root_stack());
        let about = about.map_or(String::new(), |urn| format!("{}: ", self.listing.name(urn)));
        let label =
            if message.label.is_empty() { "".into() } else { format!("{}: ", message.label) };
        // Indented, so that a program's output cannot pass for a line of plumb's.
        let body = message.text.trim_end().replace("\r\n", "\n").replace('\n', "\n      ");
        match self.view.format {
            Format::Text => {
                let parts = [(message.ink, &label), (Ink::Bold, &about), (Ink::Plain, &body)];
                let indent = if label.is_empty() { "    " } else { "  " };
                let line = parts.map(|(ink, text)| self.paint(ink, text)).concat();
                self.print(&format!("{indent}{line}\n"))
            }
            // JSON holds its messages.
            Format::Json if message.ink != Ink::Red => Ok(()),
            _ => {
                output::note(format_args!("{label}{about}{body}"));
                Ok(())
            }
        }
    }

    fn step(&mut self, event: &Event) -> Result<()> {
        let live = self.live == Some(true);
        match event {
            // A refresh before an update: the update's step will take its place in the plan.
            Event::Finished { step, op: Op::Refresh, .. }
                if self.operation != Operation::Refresh && step.is_change() =>
            {
                self.print(&self.listing.table([step.as_ref()].into_iter(), &Default::default()))
            }
            Event::Started { op: Op::Refresh | Op::Replace, .. }
            | Event::Finished { op: Op::Refresh | Op::Replace, .. } => Ok(()),
            Event::Started { step, op } if live && self.listing.shows(step) => {
                self.running.insert(step.key.clone(), (*op, Instant::now()));
                if *op == Op::Same || step.record().is_some_and(|record| !record.custom) {
                    return Ok(());
                }
                let first = self.explained.insert(step.key.clone());
                let detail = if first { self.listing.detail(step) } else { String::new() };
                self.line(step, *op, words::verb(*op).running, &detail)?;
                if first && self.listing.diff {
                    self.print(&self.listing.changes(step))
                } else {
                    Ok(())
                }
            }
            Event::Finished { step, op, .. } => match self.running.remove(&step.key) {
                Some((_, since)) => {
                    let seconds = since.elapsed().as_secs();
                    let took = if seconds == 0 { String::new() } else { duration(seconds) };
                    let is_amendment = step.action == Action::Amend;
                    let detail = if is_amendment { self.listing.detail(step) } else { took };
                    self.line(step, *op, words::verb_of(step, *op).done, &detail)
                }
                None => Ok(()),
            },
            Event::Failed { step, op, .. } if live => {
                self.running.remove(&step.key);
                self.line(step, *op, "FAILED", "")
            }
            // For a step that has started, it says only that the old copy stays, as a warning has.
            Event::NotApplied { step, why } if live && !self.explained.contains(&step.key) => {
                let step = Step { not_applied: Some(why.clone()), ..Step::clone(step) };
                let shown = [&step].into_iter().filter(|step| self.listing.shows(step));
                let shown = shown.filter(|step| step.action.is_change());
                self.print(&self.listing.table(shown, &Default::default()))
            }
            _ => Ok(()),
        }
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
            self.paint(verb.ink, &format!("  {} {state:10}", verb.sign)),
            self.paint(Ink::Bold, &self.listing.name(step.urn())),
            self.paint(Ink::Faint, step.urn().type_token()),
            self.paint(Ink::Plain, detail),
        );
        self.print(&format!("{}\n", line.trim_end()))
    }

    pub fn heartbeat(&mut self) -> Result<()> {
        let slow = self.running.iter().filter(|(_, (_, since))| since.elapsed() >= HEARTBEAT / 2);
        let lines = slow.filter(|_| !self.view.args.suppress_progress).map(|(key, (op, since))| {
            let (doing, name) = (words::verb(*op).running, self.listing.name(&key.urn));
            let took = duration(since.elapsed().as_secs());
            self.paint(Ink::Faint, &format!("    still {doing} {name}  {took}\n"))
        });
        self.print(&lines.collect::<String>())
    }

    pub fn conclude(mut self, outcome: &Outcome) -> Result<()> {
        let Some(live) = self.live else {
            // The command itself reports the error that ended the run.
            let cause = outcome.error.as_ref().map_or("", |error| error.message());
            let others = std::mem::take(&mut self.early_errors).into_iter();
            let others = others.filter(|error| !error.message.starts_with(cause));
            others.for_each(|error| output::note(format_args!("error: {}", error.message)));
            return Ok(());
        };
        if self.view.format != Format::Text {
            return Ok(());
        }
        let summary = &outcome.summary;
        let mut sections = Vec::new();
        if !live {
            let steps = outcome.plan.steps().map(AsRef::as_ref);
            let mut steps: Vec<_> = steps.filter(|step| self.listing.shows(step)).collect();
            if self.operation == Operation::Refresh {
                steps.sort_by_key(|step| (step.action.op() != Op::Delete, step.urn()));
            } else {
                steps.retain(|step| !matches!(step.action, Action::Refresh(_)));
                // The stack is declared first, but its outputs change last.
                steps.sort_by_key(|step| step.urn().is_root_stack() && step.old.is_some());
            }
            sections.push(self.listing.table(steps.into_iter(), &outcome.plan));
        }
        if summary.result == RunResult::Succeeded && !self.view.args.suppress_outputs {
            sections.extend(self.outputs_section(outcome));
        }
        let mut last = format!("Resources: {}", words::tally(self.operation, summary));
        last += match summary.result {
            RunResult::Succeeded => "",
            _ if summary.preview => ", as far as the preview got",
            RunResult::Cancelled => ", then it stopped",
            // It may have gone on past the step that failed.
            RunResult::Failed => ", with errors",
        };
        if !summary.preview {
            last += &format!("\nDuration: {}", duration(summary.duration.as_secs().max(1)));
        }
        sections.push(self.paint(Ink::Bold, &last) + "\n\n");
        sections.retain(|section| !section.is_empty());
        let gap = if self.has_body { "\n" } else { "" };
        output::raw(format!("{gap}{}", sections.join("\n")).as_bytes())
    }

    /// For a preview how the outputs would change, and for an update all of them.
    fn outputs_section(&self, outcome: &Outcome) -> Option<String> {
        let masking = &self.listing.masking;
        let diff = if outcome.summary.preview {
            let (old, new) = self.outputs.as_ref()?;
            Some(Diff::of_maps(old, new, masking)).filter(|diff| !diff.is_empty())?
        } else {
            let outputs =
                outcome.state.stack_outputs().filter(|_| self.operation == Operation::Update);
            Diff::of_values(outputs.filter(|outputs| !outputs.is_empty())?, masking)
        };
        let rows = self.listing.rows(&diff);
        let rows: String = rows.lines().map(|row| format!("{}\n", &row[4..])).collect();
        Some(format!("{}\n{rows}", self.paint(Ink::Bold, "Outputs:")))
    }

    fn paint(&self, ink: Ink, text: &str) -> String {
        self.view.paint.with(ink, text)
    }

    fn print(&mut self, text: &str) -> Result<()> {
        self.has_body |= !text.is_empty();
        output::raw(text.as_bytes())
    }
}

fn duration(seconds: u64) -> String {
    match seconds {
        0..60 => format!("{seconds}s"),
        _ => format!("{}m{}s", seconds / 60, seconds % 60),
    }
}
