//! Preview, consent, apply: the way every changing command goes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::args::Consent;
use super::signals::{Listener, exit_on_signals};
use crate::automation::{
    Cancel, Control, Debugging, HOLD_TIMEOUT, IDLE_REVIEW, Job, Outcome, Request, Review,
    SavedPlan, Stack,
};
use crate::blocking;
use crate::cli::confirmation::Confirmation;
use crate::cli::context::Context;
use crate::cli::output;
use crate::cli::report::{self, PATIENCE, Printer, View};
use crate::console::{self, Launch, Opening};
use crate::model::{Approval, Error, ErrorKind, Operation, Result, RunResult, Summary};

pub(super) struct Flow {
    pub request: Request,
    pub consent: Consent,
    pub view: View,
    /// A step that the preview did not show fails.
    pub strict: bool,
    pub plan: Option<PathBuf>,
    /// The version whose code and config are to run.
    pub rollback: Option<u64>,
    pub expect_no_changes: bool,
}

/// What a flow came to.
pub(super) enum Done {
    /// The last run, which is a preview under `--preview-only`.
    Plain(Stack, Box<Outcome>),
    /// The last run that was applied in the console, if any.
    Console(Option<Summary>),
}

impl Flow {
    pub fn new(request: Request, consent: Consent, mut view: View) -> Self {
        view.is_followed_by_run = !consent.preview_only;
        view.refreshes_first = request.options.refresh;
        Self {
            request,
            consent,
            view,
            strict: false,
            plan: None,
            rollback: None,
            expect_no_changes: false,
        }
    }

    pub async fn run(self, context: &Context) -> Result<Done> {
        let expect_no_changes = self.expect_no_changes;
        let done = if self.belongs_in_console(context) {
            let mut launch = launch(context, self.request, self.plan, self.rollback).await?;
            launch.suppress_outputs = self.view.suppresses_outputs();
            let summary = show_console(launch).await?;
            exit_on_signals()?;
            Done::Console(summary)
        } else {
            let stack = context.stack().await?;
            let outcome = self.run_plainly(context, &stack).await?;
            Done::Plain(stack, Box::new(outcome))
        };
        if expect_no_changes && done.summary().is_some_and(Summary::has_changes) {
            return Err(unexpected_changes());
        }
        Ok(done)
    }

    pub fn belongs_in_console(&self, context: &Context) -> bool {
        let Consent { yes, skip_preview, preview_only } = self.consent;
        let is_decided = yes || skip_preview || preview_only || self.request.approval.is_some();
        let is_debugged = self.request.debugging != Debugging::default();
        let plain = is_decided || self.view.is_for_scripts() || self.strict || is_debugged;
        context.has_screen() && !plain && self.request.operation != Operation::Import
    }

    pub async fn run_plainly(mut self, context: &Context, stack: &Stack) -> Result<Outcome> {
        if let Some(path) = self.plan.take() {
            let sealed = blocking::run(move || SavedPlan::read(&path)).await?;
            let saved = stack.open_plan(sealed).await?;
            self.request = saved.constrain(&self.request)?;
        }
        if let Some(version) = self.rollback {
            self.request = stack.rollback(version, self.request).await?;
        }
        if context.args.lock_timeout.is_some() && !self.consent.preview_only {
            for holder in stack.lock_holders().await? {
                output::note(format_args!("Waiting for the lock of {holder}"));
            }
        }
        let control = Control::default();
        // Whoever attaches may pause it or hold its steps, and then leave.
        control.detach(HOLD_TIMEOUT);
        self.request.control = Some(control.clone());
        // Before signals are caught, since to open a named pipe waits for its reader.
        let printer =
            Printer::new(stack.identity(), self.request.operation, self.view.clone(), &control)?;
        let listener = Listener::start(control)?;
        let outcome = self.print_runs(context, stack, printer, &listener).await;
        listener.stop(outcome.as_ref().err())?;
        outcome
    }

    /// For a command that has several runs, and its own listener for each.
    pub async fn run_under(
        mut self,
        context: &Context,
        stack: &Stack,
        control: Control,
        listener: &Listener,
    ) -> Result<Outcome> {
        control.detach(HOLD_TIMEOUT);
        let printer =
            Printer::new(stack.identity(), self.request.operation, self.view.clone(), &control)?;
        self.request.control = Some(control);
        self.print_runs(context, stack, printer, listener).await
    }

    /// The lock is released before anything waits for a reader of the output.
    async fn print_runs(
        self,
        context: &Context,
        stack: &Stack,
        mut printer: Printer,
        listener: &Listener,
    ) -> Result<Outcome> {
        if self.consent.preview_only {
            let outcome = printer.watch(stack.start(self.request.previewed())).await;
            return printer.finish(outcome).await;
        }
        if self.consent.yes || self.request.approval.is_some() {
            listener.outlive_terminal();
        }
        if self.consent.skip_preview {
            let is_endangered = self.may_endanger(stack).await?;
            self.confirm(context, &[stack], "without a preview", is_endangered).await?;
            listener.outlive_terminal();
            let outcome = printer.watch(stack.start(self.request)).await;
            return printer.finish(outcome).await;
        }
        let job = stack.job(self.request.clone()).await?;
        let outcome = self.preview_and_apply(context, &job, &mut printer, listener).await;
        let mut warnings = Vec::new();
        let released = job.finish(outcome.as_ref().err(), |warning| warnings.push(warning)).await;
        let outcome = printer.finish(outcome).await;
        for warning in warnings {
            output::warn(warning);
        }
        match (outcome, released) {
            (outcome, Ok(())) => outcome,
            (Ok(_), Err(locked)) => Err(locked),
            (Err(error), Err(locked)) => {
                output::report(&locked);
                Err(error)
            }
        }
    }

    async fn preview_and_apply(
        &self,
        context: &Context,
        job: &Job,
        printer: &mut Printer,
        listener: &Listener,
    ) -> Result<Outcome> {
        let preview = printer.watch(job.preview()).await?;
        let has_reviewers = self.request.approval.is_some();
        let is_asked_here = !self.consent.yes && !has_reviewers;
        if is_asked_here && context.is_interactive() {
            printer.catch_up().await?;
        } else if let Ok(written) = tokio::time::timeout(PATIENCE, printer.catch_up()).await {
            // Output that fails stops the update. Output that is only slow does not.
            written?;
        }
        if has_reviewers
            && self.request.operation == Operation::Update
            && !preview.plan.has_changes()
        {
            output::note("Nothing would change, so there is nothing to approve.");
            return Ok(preview);
        }

        let is_endangered = preview.plan.endangers_production();
        let approval = Approval::new(preview.plan, &BTreeSet::new());
        let review = match &self.request.review {
            Review::Strict(_) if has_reviewers => Review::Strict(approval),
            saved @ Review::Strict(_) => saved.clone(),
            // Someone who read the preview and said yes agreed to nothing else.
            _ if self.strict || is_asked_here => Review::Strict(approval),
            _ if has_reviewers => Review::Hold(approval),
            _ => Review::Lenient(approval),
        };
        self.request.reviewed(review.clone()).check_readers()?;
        if !has_reviewers {
            self.confirm_preview(context, job, is_endangered).await?;
            listener.outlive_terminal();
        }
        printer.watch(job.apply(review)).await
    }

    /// A question that is left open gives the lock back. The run takes it again.
    async fn confirm_preview(
        &self,
        context: &Context,
        job: &Job,
        is_endangered: bool,
    ) -> Result<()> {
        let stacks = [job.session().stack()];
        let asking = self.confirm(context, &stacks, "as shown", is_endangered);
        tokio::pin!(asking);
        if let Ok(answered) = tokio::time::timeout(IDLE_REVIEW, &mut asking).await {
            return answered;
        }
        job.session().release().await?;
        asking.await
    }

    /// For a run that has no preview to tell.
    pub async fn may_endanger(&self, stack: &Stack) -> Result<bool> {
        Ok(!self.consent.yes && stack.is_production().await?)
    }

    /// The stacks have one name. A signal ends the question, so that the lock is released.
    pub async fn confirm(
        &self,
        context: &Context,
        stacks: &[&Stack],
        how: &str,
        is_endangered: bool,
    ) -> Result<()> {
        let name = stacks.first().map_or("", |stack| stack.name());
        let which = match stacks.len() {
            1 => name.to_owned(),
            count => format!("{name} ({})", report::counted(count, "stack")),
        };
        let question = format!("Run the {} of {which} {how}?", self.request.operation.noun());
        let question = Confirmation::about(stacks.iter().copied(), &question)
            .by_name_if_production(is_endangered, name);
        let control = self.request.control.clone().unwrap_or_default();
        let cancelled = Error::new(ErrorKind::Cancelled, "cancelled");
        tokio::select! {
            biased;
            answered = context.confirm(self.consent.yes, question) => answered,
            () = control.reaches(Cancel::Finishing) => Err(cancelled),
        }
    }
}

pub(super) fn unexpected_changes() -> Error {
    Error::new(ErrorKind::UnexpectedChanges, "no changes were expected, but there are some")
}

impl Done {
    pub fn summary(&self) -> Option<&Summary> {
        match self {
            Self::Plain(_, outcome) => Some(&outcome.summary),
            Self::Console(summary) => summary.as_ref(),
        }
    }
}

/// Leaves the result of the last applied run on the screen that the console returns to.
pub(super) async fn open_console(
    context: &Context,
    request: Request,
    saved_plan: Option<PathBuf>,
) -> Result<Option<Summary>> {
    show_console(launch(context, request, saved_plan, None).await?).await
}

async fn launch(
    context: &Context,
    request: Request,
    saved_plan: Option<PathBuf>,
    rollback: Option<u64>,
) -> Result<Launch> {
    if !context.has_screen() {
        return Err(Error::new(ErrorKind::Usage, "the console needs a terminal")
            .with_hint("`plumb preview` prints the plan, and `plumb --help` lists the commands"));
    }
    let workspace = context.silent_workspace().await?;
    let opening = Opening::Stack { name: context.args.stack.clone(), saved_plan, rollback };
    Ok(Launch::new(workspace, request, opening))
}

pub(in crate::cli) async fn show_console(launch: Launch) -> Result<Option<Summary>> {
    let operation = match &launch.opening {
        Opening::Run(attachment) => attachment.info().operation,
        _ => launch.request.operation,
    };
    let summary = console::run(launch).await?;
    if let Some(summary) = &summary {
        output::line(report::tally(operation, summary))?;
        if summary.result != RunResult::Succeeded {
            return Err(report::failure(operation, summary));
        }
    }
    Ok(summary)
}
