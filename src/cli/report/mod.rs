//! Shows a run without the console: as text, JSON or Markdown, and in an event log.

mod approvals;
mod estate;
mod event_log;
mod markdown;
mod message;
mod preview_json;
mod printer;
mod queue;
mod replay;
mod steps;
mod summary_json;
mod text;
mod timeline;
mod transcript;
mod words;

use clap::Args;

pub(super) use self::approvals::{answer, print_cautions};
pub(super) use self::estate::{EstatePrinter, member_json};
use self::event_log::EventLog;
pub(super) use self::printer::Printer;
pub(super) use self::queue::PATIENCE;
pub(super) use self::replay::follow;
pub(super) use self::steps::{DIFF_INDENT, Listing};
pub(super) use self::words::{counted, tally};
use super::context::{Context, OutputKind};
use super::style::Styling;
use crate::diff::{Masking, Reveal};
use crate::model::{Error, ErrorKind, Operation, Result, RunResult, Scrubber, Summary, advice};

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Output")]
pub(super) struct ViewArgs {
    /// Show each changed property
    #[arg(long)]
    diff: bool,
    /// Print JSON: one document for a preview, one event a line otherwise
    #[arg(short, long)]
    json: bool,
    /// `json` prints one line at the end: the result, and each resource that changes
    #[arg(long, value_name = "FORMAT", conflicts_with = "json")]
    output: Option<OutputKind>,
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
    /// Leave out the link to the update on Pulumi Cloud
    #[arg(long)]
    suppress_permalink: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Text,
    Json,
    Markdown,
    /// One line of JSON, for the last run alone.
    Summary,
    /// Only messages, on stderr: the command prints its own result.
    Messages,
}

#[derive(Clone)]
pub(super) struct View {
    pub format: Format,
    pub diff: bool,
    pub event_log: Option<String>,
    styling: Styling,
    args: ViewArgs,
    /// Set for one of several stacks.
    member: Option<MemberLabel>,
    /// A preview is then not the command's result, unless it fails.
    pub is_followed_by_run: bool,
    pub refreshes_first: bool,
}

#[derive(Clone)]
struct MemberLabel {
    /// For each line, where those of several stacks mix.
    prefix: String,
    advice: advice::Scope,
}

impl ViewArgs {
    pub fn view(mut self, context: &Context) -> View {
        let format = match self.output {
            Some(OutputKind::Json) => Format::Summary,
            _ if self.json => Format::Json,
            _ => Format::Text,
        };
        View {
            format,
            diff: self.diff,
            event_log: self.event_log.take(),
            styling: context.styling(),
            args: self,
            member: None,
            is_followed_by_run: false,
            refreshes_first: false,
        }
    }
}

impl View {
    pub fn suppresses_outputs(&self) -> bool {
        self.args.suppress_outputs
    }

    pub fn is_for_scripts(&self) -> bool {
        self.format != Format::Text || self.event_log.is_some()
    }

    fn open_event_log(&self) -> Result<Option<EventLog>> {
        self.event_log.as_deref().map(EventLog::open).transpose()
    }

    fn listing(&self, scrubber: &Scrubber) -> Listing {
        let reveal = if self.args.show_secrets { Reveal::Everything } else { Reveal::Nothing };
        Listing {
            masking: Masking { scrubber: scrubber.clone(), reveal },
            styling: self.styling,
            diff: self.diff,
            urns: self.args.urns,
            sames: self.args.show_sames,
            reads: self.args.show_reads,
            // Text has a section for them.
            outputs: self.format == Format::Markdown && !self.args.suppress_outputs,
        }
    }
}

/// For a run that did not succeed. The Automation API's clients look on stderr for the cause of one
/// that never began.
fn failure_of(
    operation: Operation,
    summary: &Summary,
    cause: Option<&Error>,
    has_begun: bool,
) -> Error {
    let is_unreported = |cause: &&Error| {
        !has_begun || matches!(cause.kind(), ErrorKind::Applied | ErrorKind::NotApproved)
    };
    cause.filter(is_unreported).cloned().unwrap_or_else(|| failure(operation, summary))
}

pub(super) fn failure(operation: Operation, summary: &Summary) -> Error {
    let what = if summary.preview { "preview" } else { operation.noun() };
    let error = match summary.result {
        // In Pulumi's spelling, which scripts look for.
        RunResult::Cancelled => Error::new(ErrorKind::Cancelled, format!("{what} canceled")),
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
