//! Shows a run without the console: as text, JSON or Markdown, and in an event log.

mod digest;
mod event_log;
mod markdown;
mod message;
mod steps;
mod text;
mod words;

use std::time::Duration;

use clap::Args;

use self::event_log::EventLog;
pub(super) use self::steps::Listing;
use self::text::Text;
pub(super) use self::words::{counted, noun, tally};
use super::context::Context;
use super::paint::Paint;
use super::{advice, output};
use crate::automation::{EventEncoder, Outcome, Request, Run, Stack};
use crate::diff::{Masking, Reveal};
use crate::model::{
    Context as _, Diagnostic, Error, ErrorKind, Event, Operation, Result, RunResult, Severity,
    Summary,
};

/// How often a quiet run says what it is waiting for.
const HEARTBEAT: Duration = Duration::from_secs(30);

#[derive(Args, Default)]
#[command(next_help_heading = "Output")]
pub(super) struct ViewArgs {
    /// Show each changed property
    #[arg(long)]
    diff: bool,
    /// Print JSON: one document for a preview, one event a line otherwise
    #[arg(short, long)]
    json: bool,
    /// Also write the run's events to this file, as JSON lines
    #[arg(long, value_name = "FILE")]
    event_log: Option<String>,
    /// Show secrets in plain text
    #[arg(long)]
    show_secrets: bool,
    /// List unchanged resources too
    #[arg(long)]
    show_sames: bool,
    /// List resources that are only read too
    #[arg(long)]
    show_reads: bool,
    /// List the config
    #[arg(long)]
    show_config: bool,
    /// Name resources by their URNs
    #[arg(long)]
    urns: bool,
    /// Leave out the stack's outputs
    #[arg(long)]
    suppress_outputs: bool,
    /// Do not say what a long run is waiting for
    #[arg(long)]
    suppress_progress: bool,
    /// Show debug messages from the program and the providers
    #[arg(short, long)]
    debug: bool,
    /// These ask for what plumb does anyway.
    #[arg(long, hide = true, aliases = ["show-full-output", "show-policy-remediations"])]
    show_replacement_steps: bool,
    #[arg(long, hide = true)]
    suppress_permalink: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Text,
    Json,
    Markdown,
    /// Only messages, on stderr: the command prints its own result.
    Messages,
}

pub(super) struct View {
    pub format: Format,
    pub diff: bool,
    pub event_log: Option<String>,
    paint: Paint,
    args: ViewArgs,
}

impl ViewArgs {
    pub fn view(mut self, context: &Context) -> View {
        let format = if self.json { Format::Json } else { Format::Text };
        let (diff, event_log) = (self.diff, self.event_log.take());
        View { format, diff, event_log, paint: context.paint(), args: self }
    }
}

impl View {
    fn listing(&self, run: &Run) -> Listing {
        let reveal = if self.args.show_secrets { Reveal::Everything } else { Reveal::Nothing };
        Listing {
            masking: Masking { scrubber: run.scrubber().clone(), reveal },
            paint: self.paint,
            diff: self.diff,
            urns: self.args.urns,
            sames: self.args.show_sames,
            reads: self.args.show_reads,
            // Text has a section for them.
            outputs: self.format == Format::Markdown && !self.args.suppress_outputs,
        }
    }
}

/// Starts a run, shows it until it ends, and fails if it did.
///
/// Output that cannot be written is reported at the end: the run must still save its state.
pub(super) async fn watch(
    stack: &Stack,
    request: Request,
    view: &View,
    start: impl FnOnce(Request) -> Run,
) -> Result<Outcome> {
    let (operation, streams) = (request.operation, view.format == Format::Json && !request.preview);
    let mut log = view.event_log.as_deref().map(EventLog::open).transpose()?;
    let mut run = start(request);
    let listing = view.listing(&run);
    let mut encoder = EventEncoder::new(run.scrubber().clone(), view.args.show_secrets);
    let mut text = Text::new(stack, operation, view, &listing);
    let mut notable = Vec::new();
    let mut written = Ok(());
    let mut heartbeat = tokio::time::interval(HEARTBEAT);
    loop {
        let event = tokio::select! {
            event = run.next_event() => event,
            _ = heartbeat.tick() => {
                written = written.and(text.heartbeat());
                continue;
            }
        };
        let Some(mut event) = event else { break };
        if let Event::Diagnostic(Diagnostic { severity: Severity::Debug, .. }) = &event
            && !view.args.debug
        {
            continue;
        }
        if let Event::Diagnostic(said) = &mut event {
            said.message = advice::scoped(&said.message);
        }
        if streams || log.is_some() {
            for line in encoder.encode(&event).iter().map(|json| format!("{json}\n")) {
                if streams {
                    written = written.and(output::json_text(&line));
                }
                if let Some(log) = &mut log {
                    written = written.and(log.write(line));
                }
            }
        }
        written = written.and(text.show(&event));
        if view.format != Format::Text && digest::is_notable(&event) {
            notable.push(event);
        }
    }
    let began = text.has_begun();
    let outcome = run.finish().await;
    if let Some(log) = log {
        written = written.and(log.close().await);
    }
    written = written.and(match view.format {
        Format::Json if !streams && began => {
            output::json(&digest::of(&outcome, &notable, &listing, &encoder))
        }
        Format::Markdown => {
            output::raw(markdown::comment(stack, &outcome, &notable, &listing).as_bytes())
        }
        _ => text.conclude(&outcome),
    });
    match &outcome.error {
        // The Automation API's clients look for such causes on stderr.
        Some(error) if !began => Err(error.clone()),
        Some(error) if error.kind() == ErrorKind::Applied => Err(error.clone()),
        _ if outcome.summary.result != RunResult::Succeeded => {
            Err(failure(operation, &outcome.summary))
        }
        _ if outcome.summary.preview => written.map(|()| outcome),
        _ => {
            written.with_context(|| {
                format!("the {} was applied, but its output is incomplete", noun(operation))
            })?;
            Ok(outcome)
        }
    }
}

pub(super) fn failure(operation: Operation, summary: &Summary) -> Error {
    let what = if summary.preview { "preview" } else { noun(operation) };
    let error = match summary.result {
        RunResult::Cancelled => Error::new(ErrorKind::Cancelled, format!("{what} cancelled")),
        _ => Error::other(format!("{what} failed")),
    };
    match summary.pending {
        0 => error,
        count => error.with_hint(format_args!(
            "nobody saw the outcome of {}: check the cloud, then run `plumb refresh`",
            counted(count, "provider call")
        )),
    }
}
