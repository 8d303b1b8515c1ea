//! `preview --watch` and `watch`: a new preview, or an update, whenever a file is saved.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use jiff::Timestamp;

use super::args::{ConfigArgs, Consent, UpdateArgs};
use super::estate::EstateFlow;
use super::flow::Flow;
use super::signals::Listener;
use crate::automation::{Cancel, Control, Estate, Request, Spares, Stack, Staleness, Watcher};
use crate::cli::context::Context;
use crate::cli::estate::EstateArgs;
use crate::cli::output;
use crate::cli::report::{EstatePrinter, Printer, View, ViewArgs};
use crate::diff::News;
use crate::model::{Error, ErrorKind, Operation, Plan, Result, StepKey};
use crate::signals::Signals;

/// How many steps a line names.
const MOST_NAMED: usize = 8;

enum Watched {
    Stack(Stack),
    Estate(Estate),
}

#[derive(Args)]
pub(in crate::cli) struct WatchArgs {
    /// Also watch this file or folder
    #[arg(long)]
    path: Vec<PathBuf>,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    update: UpdateArgs,
    #[command(flatten)]
    view: ViewArgs,
}

impl WatchArgs {
    /// Each update is that of `up --yes`, and the stack is unlocked between two.
    pub async fn run(self, context: &Context) -> Result<()> {
        let stack = context.stack().await?;
        self.config.save(context, &EstateArgs::default()).await?;
        let (mut request, view) = (self.update.request()?, self.view.view(context));
        request.spares = Some(Spares::new());
        let mut watcher = stack.watch_also(self.path).await?;
        let mut staleness = Staleness::default();
        loop {
            if stack.is_production().await? {
                let message = format!(
                    "{} is a production stack, and nobody reviews what `watch` applies",
                    stack.name()
                );
                return Err(Error::new(ErrorKind::Usage, message)
                    .with_hint("`plumb preview --watch` shows the plan at each save"));
            }
            // A save during the update is one that it has missed.
            staleness.begin_run(Timestamp::now(), true);
            let flow = Flow::new(
                request.clone(),
                Consent { yes: true, ..Consent::default() },
                view.clone(),
            );
            let control = Control::default();
            let listener = Listener::start(control.clone())?;
            let outcome = flow.run_under(context, &stack, control.clone(), &listener).await;
            if control.cancellation() > Cancel::No {
                listener.stop(outcome.as_ref().err())?;
                return outcome.map(drop);
            }
            staleness.end_run(Timestamp::now());
            outcome.inspect_err(output::report).ok();
            let mut signals = Signals::catch()?;
            listener.leave();
            tokio::select! {
                changed = next_save(&mut watcher, &mut staleness) => changed?,
                _ = signals.next() => return Ok(()),
            }
        }
    }
}

async fn next_save(watcher: &mut Watcher, staleness: &mut Staleness) -> Result<()> {
    output::note("Waiting for a file to change. Ctrl-C stops.");
    while !staleness.calls_for_preview() {
        staleness.note(&watcher.changes().await?);
    }
    output::note(format_args!("\n{} changed.\n", staleness.files().join(", ")));
    Ok(())
}

/// It goes on until a signal comes. A preview holds nothing, so that may end it anywhere.
pub(super) async fn watch(context: &Context, estate: &EstateArgs, flow: Flow) -> Result<()> {
    let (mut request, view) = (flow.request.previewed(), flow.view.clone());
    request.spares = Some(Spares::new());
    let watched = if estate.is_set() {
        Watched::Estate(EstateFlow::open(context, estate, flow).await?.estate().clone())
    } else {
        Watched::Stack(context.stack().await?)
    };
    let mut signals = Signals::catch()?;
    tokio::select! {
        failed = preview_on_changes(&watched, &request, &view) => failed,
        _ = signals.next() => Ok(()),
    }
}

async fn preview_on_changes(watched: &Watched, request: &Request, view: &View) -> Result<()> {
    let mut watcher = match watched {
        Watched::Stack(stack) => stack.watch().await?,
        Watched::Estate(estate) => estate.watch().await?,
    };
    let mut staleness = Staleness::default();
    let mut last_plans = HashMap::new();
    loop {
        staleness.begin_run(Timestamp::now(), true);
        let plans = watched.preview(request, view).await;
        staleness.end_run(Timestamp::now());
        for (prefix, plan) in plans.inspect_err(output::report).unwrap_or_default() {
            if let Some(earlier) = last_plans.insert(prefix.clone(), plan.clone()) {
                tell_news(&prefix, &earlier, &plan);
            }
        }
        next_save(&mut watcher, &mut staleness).await?;
    }
}

impl Watched {
    /// Each plan comes with what a line about it starts with.
    async fn preview(&self, request: &Request, view: &View) -> Result<Vec<(String, Arc<Plan>)>> {
        let control = Control::default();
        match self {
            Self::Stack(stack) => {
                let mut printer =
                    Printer::new(stack.identity(), Operation::Update, view.clone(), &control)?;
                let outcome = printer.watch(stack.start(request.clone())).await;
                Ok(vec![(String::new(), printer.finish(outcome).await?.plan)])
            }
            Self::Estate(estate) => {
                let mut printer = EstatePrinter::new(estate, view.clone(), &control);
                let report = printer.previews(estate.start(request).await, |_, _| {}).await;
                printer.catch_up().await?;
                let members = report?.members.into_iter();
                Ok(members.filter_map(|it| Some((format!("{}: ", it.name), it.plan?))).collect())
            }
        }
    }
}

fn tell_news(prefix: &str, earlier: &Plan, plan: &Plan) {
    let News { new, gone } = News::between(earlier, plan);
    let names = |keys: Vec<&StepKey>| {
        let mut names: Vec<_> =
            keys.iter().take(MOST_NAMED).map(|key| key.urn.name().to_owned()).collect();
        if keys.len() > MOST_NAMED {
            names.push(format!("{} more", keys.len() - MOST_NAMED));
        }
        names.join(", ")
    };
    if !new.is_empty() {
        let in_order = plan.steps().map(|step| &step.key).filter(|key| new.contains(key));
        output::note(format_args!(
            "{prefix}New since the last preview: {}",
            names(in_order.collect())
        ));
    }
    if !gone.is_empty() {
        output::note(format_args!("{prefix}No longer changing: {}", names(gone.iter().collect())));
    }
    if new.is_empty() && gone.is_empty() {
        output::note(format_args!("{prefix}The plan is as it was."));
    }
}
