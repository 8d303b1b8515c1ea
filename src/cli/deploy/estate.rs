//! `--all`: preview, consent and apply for every stack of one name below the folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::flow::{Flow, show_console, unexpected_changes};
use super::signals::{Listener, exit_on_signals};
use crate::automation::{
    Cancel, Control, Estate, EstateReport, HOLD_TIMEOUT, MemberReport, Request, Review,
    SavedEstatePlan, Stack,
};
use crate::cli::context::Context;
use crate::cli::estate::EstateArgs;
use crate::cli::output;
use crate::cli::report::{EstatePrinter, Format, PATIENCE};
use crate::console::{Launch, Opening};
use crate::model::{Approval, Error, ErrorKind, Operation, Plan, Result, Summary};

pub(super) struct EstateFlow {
    flow: Flow,
    estate: Estate,
    saved: Option<SavedEstatePlan>,
}

impl EstateFlow {
    pub async fn open(context: &Context, args: &EstateArgs, mut flow: Flow) -> Result<Self> {
        refuse_what_names_one_stack(&flow)?;
        // The console asks for a passphrase itself, but a plan is decrypted before that opens.
        let may_ask = !flow.belongs_in_console(context) || flow.plan.is_some();
        let estate = context.estate(may_ask).await?;
        let Some(path) = flow.plan.take() else {
            let estate = args.select(&estate, &flow.request).await?;
            return Ok(Self { flow, estate, saved: None });
        };
        if args.has_filters() {
            return Err(Error::new(ErrorKind::Usage, "a saved plan has its own stacks")
                .with_hint("leave out the filters"));
        }
        let saved = args.limit(estate).open_plan(&path).await?;
        Ok(Self { flow, estate: saved.estate.clone(), saved: Some(saved) })
    }

    pub fn estate(&self) -> &Estate {
        &self.estate
    }

    /// `save_plan` is for a flow that only previews.
    pub async fn run(self, context: &Context, save_plan: Option<PathBuf>) -> Result<()> {
        if self.flow.belongs_in_console(context) && !self.estate.members().is_empty() {
            return self.open_console().await;
        }
        let (estate, expect_no_changes) = (self.estate.clone(), self.flow.expect_no_changes);
        let needs_plans = save_plan.is_some() || !self.flow.consent.preview_only;
        let drop_plan = |_, member: &mut MemberReport| {
            if !needs_plans {
                member.plan = None;
            }
        };
        let report = self.run_plainly(context, drop_plan).await?;
        report.check()?;
        if let Some(path) = save_plan {
            save(&estate, &report, &path).await?;
        }
        if expect_no_changes && report.has_changes() {
            return Err(unexpected_changes());
        }
        Ok(())
    }

    /// Gives the report of the last run, whether or not its members succeeded.
    pub async fn run_plainly(
        mut self,
        context: &Context,
        on_preview: impl FnMut(usize, &mut MemberReport),
    ) -> Result<EstateReport> {
        if self.estate.members().is_empty() {
            output::note("No stack's files have changed.");
        }
        let control = Control::default();
        // Whoever attaches may pause a run or hold its steps, and then leave.
        control.detach(HOLD_TIMEOUT);
        self.flow.request.control = Some(control.clone());
        let mut printer = EstatePrinter::new(&self.estate, self.flow.view.clone(), &control);
        let listener = Listener::start(control)?;
        let report = self.print_runs(context, &mut printer, &listener, on_preview).await;
        let written = printer.catch_up().await;
        let report = report.and_then(|report| written.map(|()| report));
        let failure = report.as_ref().map_err(Clone::clone).and_then(EstateReport::check);
        listener.stop(failure.as_ref().err())?;
        report
    }

    async fn print_runs(
        &self,
        context: &Context,
        printer: &mut EstatePrinter,
        listener: &Listener,
        on_preview: impl FnMut(usize, &mut MemberReport),
    ) -> Result<EstateReport> {
        let Flow { request, consent, strict, .. } = &self.flow;
        let has_reviewers = request.approval.is_some();
        if !consent.preview_only && (consent.yes || has_reviewers) {
            listener.outlive_terminal();
        }
        if consent.skip_preview && self.saved.is_none() {
            let stacks = self.stacks(|_| true);
            let mut is_endangered = false;
            for stack in &stacks {
                is_endangered |= self.flow.may_endanger(stack).await?;
            }
            self.flow.confirm(context, &stacks, "without a preview", is_endangered).await?;
            listener.outlive_terminal();
            return printer.runs(self.estate.start(request).await).await;
        }
        let previewing = match &self.saved {
            Some(saved) => saved.check(request).await?,
            None => self.estate.start(&request.previewed()).await,
        };
        let preview = printer.previews(previewing, on_preview).await?;
        let is_cancelled =
            request.control.as_ref().is_some_and(|it| it.cancellation() > Cancel::No);
        if consent.preview_only {
            return Ok(preview);
        }
        if is_cancelled {
            return Err(Error::new(ErrorKind::Cancelled, "cancelled before anything changed"));
        }
        // A saved plan was reviewed as a whole.
        let preview = match &self.saved {
            Some(saved) => {
                preview.check().map(|()| &saved.preview).map_err(Error::with_nothing_changed)?
            }
            None => &preview,
        };

        let is_asked_here = !consent.yes && !has_reviewers;
        if is_asked_here {
            printer.catch_up().await?;
        } else if let Ok(written) = tokio::time::timeout(PATIENCE, printer.catch_up()).await {
            // Output that fails stops the update. Output that is only slow does not.
            written?;
        }
        let mut plans = preview.members.iter().filter_map(|member| member.plan.as_ref());
        let changes = |plan: &Plan| plan.has_changes() || request.operation == Operation::Refresh;
        let changing =
            self.stacks(|member| preview.members[member].plan.as_deref().is_some_and(changes));
        if plans.clone().count() == 0 || (changing.is_empty() && (has_reviewers || is_asked_here)) {
            output::note("Nothing would change, so there is nothing to approve.");
            return Ok(preview.clone());
        }
        if !has_reviewers {
            let is_endangered = plans.any(|plan| plan.endangers_production());
            self.flow.confirm(context, &changing, "as shown", is_endangered).await?;
            listener.outlive_terminal();
        }
        let review = |_, plan: &Arc<Plan>| {
            let approval = Approval::new(plan.clone(), &BTreeSet::new());
            if *strict || is_asked_here || self.saved.is_some() {
                Review::Strict(approval)
            } else if has_reviewers {
                Review::Hold(approval)
            } else {
                Review::None
            }
        };
        printer.runs(self.estate.apply(request, preview, review)?).await
    }

    fn stacks(&self, is_chosen: impl Fn(usize) -> bool) -> Vec<&Stack> {
        let chosen =
            self.estate.members().iter().enumerate().filter(|(place, _)| is_chosen(*place));
        chosen.filter_map(|(_, member)| member.stack.as_ref().ok()).collect()
    }

    async fn open_console(self) -> Result<()> {
        let expect_no_changes = self.flow.expect_no_changes;
        let mut launch = launch(self.estate, self.flow.request, self.saved)?;
        launch.suppress_outputs = self.flow.view.suppresses_outputs();
        let summary = show_console(launch).await?;
        exit_on_signals()?;
        if expect_no_changes && summary.is_some_and(|it| it.has_changes()) {
            return Err(unexpected_changes());
        }
        Ok(())
    }
}

pub(in crate::cli) async fn open_estate_console(
    estate: Estate,
    request: Request,
    saved: Option<SavedEstatePlan>,
) -> Result<Option<Summary>> {
    show_console(launch(estate, request, saved)?).await
}

fn launch(estate: Estate, request: Request, saved: Option<SavedEstatePlan>) -> Result<Launch> {
    let stacks = estate.members().iter().map(|member| member.stack.clone());
    let first = stacks
        .reduce(Result::or)
        .unwrap_or_else(|| Err(Error::other("there is no stack to open")))?;
    let opening = Opening::Estate { estate, saved: saved.map(Box::new) };
    Ok(Launch::new(first.workspace().clone(), request, opening))
}

async fn save(estate: &Estate, preview: &EstateReport, path: &Path) -> Result<()> {
    estate.save_plan(preview, path).await?;
    let path = output::shell_word(path.display());
    output::note(format_args!("Saved the plan. `plumb up --all --plan {path}` applies it."));
    Ok(())
}

fn refuse_what_names_one_stack(flow: &Flow) -> Result<()> {
    let options = &flow.request.options;
    let flags = [
        ("--target", !options.targets.is_empty()),
        ("--exclude", !options.excludes.is_empty()),
        ("--replace", !options.replace.is_empty()),
        ("--adopt", !options.adopt.is_empty()),
        ("--assume-same", !options.assume_same.is_empty()),
        ("--assume-distinct", !options.assume_distinct.is_empty()),
        ("--import-pending-creates", !options.pending_creates.import.is_empty()),
        ("--client", flow.request.client.is_some()),
        ("--output", flow.view.format == Format::Summary),
        ("--event-log", flow.view.event_log.is_some()),
    ];
    flags.into_iter().try_for_each(|(flag, is_given)| refuse_with_all(flag, is_given))
}

pub(super) fn refuse_with_all(flag: &str, is_given: bool) -> Result<()> {
    if !is_given {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Usage, format!("{flag} is for one stack, and cannot go with --all"))
        .with_hint("run it in that stack's project, without --all"))
}
