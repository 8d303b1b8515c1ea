//! The commands that run the engine.

mod approval;
mod args;
mod drift;
mod estate;
mod flow;
mod import;
mod import_file;
mod keep;
mod signals;
mod watch;

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use self::args::{ChangeArgs, ConfigArgs, Consent, ConsentArgs, RunArgs, TargetArgs, UpdateArgs};
pub(super) use self::drift::DriftArgs;
pub(super) use self::estate::open_estate_console;
use self::estate::{EstateFlow, refuse_with_all};
pub(super) use self::flow::show_console;
use self::flow::{Done, Flow, open_console};
pub(super) use self::import::ImportArgs;
pub(super) use self::watch::WatchArgs;
use super::context::Context;
use super::estate::EstateArgs;
use super::output;
use super::report::{Format, ViewArgs};
use crate::automation::{Outcome, Removal, Request, SavedEstatePlan, SavedPlan, Stack};
use crate::blocking;
use crate::model::{Context as _, Error, ErrorKind, Operation, Result};

/// `plumb` without a command.
pub(super) async fn console(context: &Context) -> Result<()> {
    if !context.has_screen() || !context.is_above_projects() {
        return open_console(context, bare_request()?, None).await.map(drop);
    }
    let name = match &context.args.stack {
        Some(name) => name.clone(),
        None => super::estate::choose_name(context).await?,
    };
    let estate = context.estate_named(&name, false).await?;
    open_estate_console(estate, bare_request()?, None).await.map(drop)
}

/// The update of a console that was opened without flags.
pub(super) fn bare_request() -> Result<Request> {
    let mut request = UpdateArgs::default().request()?;
    request.hook = std::env::var(approval::HOOK_VARIABLE).ok();
    Ok(request)
}

/// For a command that needs to know what the program declares.
pub(super) async fn quiet_preview(stack: &Stack) -> Result<Outcome> {
    let mut request = Request::new(Operation::Update).previewed();
    request.never_refresh = true;
    request.options.ignore_protect = true;
    let previewed = stack.run(request).await;
    previewed.map_err(|error| {
        error.during("cannot tell what the program declares").with_hint("`plumb preview` says more")
    })
}

async fn run_flow(context: &Context, estate: &EstateArgs, flow: Flow) -> Result<()> {
    if estate.is_set() {
        return EstateFlow::open(context, estate, flow).await?.run(context, None).await;
    }
    if let Done::Plain(_, outcome) = flow.run(context).await? {
        // The process is about to end, and to free a large plan piece by piece takes a while.
        std::mem::forget(outcome);
    }
    Ok(())
}

#[derive(Args)]
pub(super) struct PreviewArgs {
    /// Exit with code 7 if anything would change
    #[arg(long)]
    expect_no_changes: bool,
    /// Write the plan to a file, for `up --plan` and `review`
    #[arg(long, value_name = "FILE")]
    save_plan: Option<PathBuf>,
    /// Write the resources that would be created to a file for `import --file`
    #[arg(long, value_name = "FILE")]
    import_file: Option<PathBuf>,
    /// Preview again whenever a file is saved, and say what is new
    #[arg(long, conflicts_with_all = ["expect_no_changes", "save_plan", "import_file"])]
    watch: bool,
    /// `markdown` is a comment for a pull request
    #[arg(long, value_enum, conflicts_with = "json")]
    format: Option<PreviewFormat>,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    update: UpdateArgs,
    #[command(flatten)]
    estate: EstateArgs,
    #[command(flatten)]
    view: ViewArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum PreviewFormat {
    Text,
    Json,
    Markdown,
}

impl PreviewArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        self.config.save(context, &self.estate).await?;
        let mut view = self.view.view(context);
        match self.format {
            Some(PreviewFormat::Json) => view.format = Format::Json,
            Some(PreviewFormat::Markdown) => view.format = Format::Markdown,
            Some(PreviewFormat::Text) | None => {}
        }
        let request = self.update.request()?;
        let consent = Consent { preview_only: true, ..Consent::default() };
        let mut flow = Flow::new(request.clone(), consent, view);
        if self.watch {
            return watch::watch(context, &self.estate, flow).await;
        }
        flow.expect_no_changes = self.expect_no_changes;
        if self.estate.is_set() {
            refuse_with_all("--import-file", self.import_file.is_some())?;
            return EstateFlow::open(context, &self.estate, flow)
                .await?
                .run(context, self.save_plan)
                .await;
        }
        let Done::Plain(stack, outcome) = flow.run(context).await? else { return Ok(()) };
        if let Some(path) = &self.save_plan {
            stack.save_plan(&request, &outcome, path).await?;
            let path = output::shell_word(path.display());
            output::note(format_args!("Saved the plan. `plumb up --plan {path}` applies it."));
        }
        if let Some(path) = &self.import_file {
            import_file::write(&outcome.plan, path)?;
        }
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct UpArgs {
    #[command(flatten)]
    pub consent: ConsentArgs,
    /// Apply a plan that `preview --save-plan` wrote, and nothing else
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Fail a step that the preview did not show, before its provider is called
    #[arg(long, conflicts_with = "skip_preview")]
    strict: bool,
    /// Exit with code 7 if anything changed
    #[arg(long)]
    expect_no_changes: bool,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    update: UpdateArgs,
    #[command(flatten)]
    estate: EstateArgs,
    #[command(flatten)]
    view: ViewArgs,
}

impl UpArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        self.consent.check(context)?;
        self.config.save(context, &self.estate).await?;
        let flow = self.consent.flow(self.update.request()?, self.view.view(context))?;
        let (strict, plan, expect_no_changes) = (self.strict, self.plan, self.expect_no_changes);
        run_flow(context, &self.estate, Flow { strict, plan, expect_no_changes, ..flow }).await
    }
}

#[derive(Args)]
pub(super) struct RollbackArgs {
    /// A number from `stack history`
    version: u64,
    #[command(flatten)]
    pub consent: ConsentArgs,
    /// Fail a step that the preview did not show, before its provider is called
    #[arg(long, conflicts_with = "skip_preview")]
    strict: bool,
    #[command(flatten)]
    update: UpdateArgs,
    #[command(flatten)]
    view: ViewArgs,
}

impl RollbackArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        self.consent.check(context)?;
        let flow = self.consent.flow(self.update.request()?, self.view.view(context))?;
        let flow = Flow { strict: self.strict, rollback: Some(self.version), ..flow };
        flow.run(context).await.map(drop)
    }
}

#[derive(Args)]
pub(super) struct ReviewArgs {
    /// A file that `preview --save-plan` wrote
    plan: PathBuf,
}

impl ReviewArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let path = self.plan.clone();
        if context.has_screen()
            && let Some(name) = blocking::run(move || SavedEstatePlan::stack_name(&path)).await?
        {
            let name = context.args.stack.as_ref().unwrap_or(&name);
            let saved = context.estate_named(name, true).await?.open_plan(&self.plan).await?;
            return open_estate_console(saved.estate.clone(), bare_request()?, Some(saved))
                .await
                .map(drop);
        }
        let path = self.plan.clone();
        let operation = blocking::run(move || SavedPlan::read(&path)).await?.request.operation;
        let mut request = bare_request()?;
        request.operation = operation;
        open_console(context, request, Some(self.plan)).await.map(drop)
    }
}

#[derive(Args)]
pub(super) struct RefreshArgs {
    #[command(flatten)]
    pub consent: ConsentArgs,
    /// Exit with code 7 if anything has drifted
    #[arg(long)]
    expect_no_changes: bool,
    /// Go on although most of the stack is gone
    #[arg(long)]
    expect_gone: bool,
    /// Forget every create whose outcome nobody saw
    #[arg(long, conflicts_with = "skip_pending_creates")]
    clear_pending_creates: bool,
    /// Adopt what such a create made: give the flag twice, with the URN and then with the ID
    #[arg(long, value_name = "URN|ID")]
    import_pending_creates: Vec<String>,
    /// Pending creates are kept unless a flag says otherwise.
    #[arg(long, hide = true)]
    skip_pending_creates: bool,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    targets: TargetArgs,
    #[command(flatten)]
    estate: EstateArgs,
    #[command(flatten)]
    view: ViewArgs,
}

impl RefreshArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        self.consent.check(context)?;
        self.config.save(context, &self.estate).await?;
        let mut request = self.run.request(Operation::Refresh);
        self.targets.apply(&mut request);
        request.options.expect_gone = self.expect_gone;
        let (pairs, []) = self.import_pending_creates.as_chunks() else {
            let message = "--import-pending-creates needs an ID after each URN";
            return Err(Error::new(ErrorKind::Usage, message)
                .with_hint("write --import-pending-creates URN --import-pending-creates ID"));
        };
        let pending = &mut request.options.pending_creates;
        pending.clear_all = self.clear_pending_creates;
        for [urn, id] in pairs {
            pending.import.push((urn.parse()?, id.clone()));
        }
        let mut flow = self.consent.flow(request, self.view.view(context))?;
        flow.expect_no_changes = self.expect_no_changes;
        run_flow(context, &self.estate, flow).await
    }
}

#[derive(Args)]
pub(super) struct DestroyArgs {
    #[command(flatten)]
    pub consent: ConsentArgs,
    /// Keep protected resources and what they need
    #[arg(long, conflicts_with = "target")]
    exclude_protected: bool,
    /// Afterwards remove the stack and its config file
    #[arg(long, conflicts_with = "wait_for_approval")]
    remove: bool,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    targets: TargetArgs,
    #[command(flatten)]
    estate: EstateArgs,
    #[command(flatten)]
    view: ViewArgs,
}

impl DestroyArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        self.consent.check(context)?;
        self.config.save(context, &self.estate).await?;
        let mut request = self.run.request(Operation::Destroy);
        self.change.apply(&mut request);
        self.targets.apply(&mut request);
        request.options.exclude_protected = self.exclude_protected;
        let flow = self.consent.flow(request, self.view.view(context))?;
        if self.estate.is_set() {
            refuse_with_all("--remove", self.remove)?;
            return run_flow(context, &self.estate, flow).await;
        }
        let is_text = flow.view.format == Format::Text;
        let done = flow.run(context).await?;
        if let Some(summary) = done.summary().filter(|it| self.exclude_protected && !it.preview) {
            let kept = context.stack().await?.state().await?.resources;
            // These are Pulumi's words, which scripts look for.
            let what = if summary.has_changes() {
                "All unprotected resources were destroyed"
            } else {
                "There were no unprotected resources to destroy"
            };
            if is_text && kept.iter().any(|record| record.protect) {
                let count = kept.len();
                output::line(format_args!(
                    "{what}. There are still {count} protected resources associated with this stack."
                ))?;
            }
        }
        if self.remove && done.summary().is_some_and(|summary| !summary.preview) {
            let stack = context.stack().await?;
            let removed = stack.remove(Removal::default()).await;
            let removed = output::warn_if_applied(removed);
            removed.context("the destroy was applied, but the stack is not removed")?;
            output::note(format_args!("Removed the stack {}.", stack.name()));
        }
        Ok(())
    }
}
