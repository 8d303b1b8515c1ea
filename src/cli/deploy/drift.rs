//! `drift`: what the cloud has that the state does not say, for a scheduled job.

use std::collections::HashMap;

use clap::Args;
use serde_json::json;

use super::args::{Consent, RunArgs, TargetArgs};
use super::estate::{EstateFlow, refuse_with_all};
use super::flow::Flow;
use super::keep;
use crate::automation::{DriftReport, MemberReport};
use crate::cli::context::Context;
use crate::cli::estate::EstateArgs;
use crate::cli::output;
use crate::cli::report::{self, Format, ViewArgs};
use crate::diff;
use crate::model::{Action, Drift, Error, ErrorKind, Operation, Plan, Result, Scrubber, Step};

#[derive(Args)]
pub(in crate::cli) struct DriftArgs {
    /// Print a unified diff that makes the code keep the live values
    #[arg(long, conflicts_with = "json")]
    patch: bool,
    /// Apply that diff, and preview to see whether the drift is gone
    #[arg(long, conflicts_with = "json")]
    write: bool,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    targets: TargetArgs,
    #[command(flatten)]
    estate: EstateArgs,
    #[command(flatten)]
    view: ViewArgs,
}

impl DriftArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let mut request = self.run.request(Operation::Refresh).previewed();
        self.targets.apply(&mut request);
        // This command has a warning of its own, and no use for the flag.
        request.options.expect_gone = true;

        let mut view = self.view.view(context);
        let as_json = view.format == Format::Json;
        view.diff = true;
        let wants_patch = self.patch || self.write;
        if self.write {
            context.check_writable()?;
        }
        if as_json || wants_patch {
            view.format = Format::Messages;
        }
        let scrubber = request.scrubber.clone();
        let consent = Consent { yes: false, skip_preview: false, preview_only: true };
        let flow = Flow::new(request, consent, view);
        if self.estate.is_set() {
            refuse_with_all("--patch", wants_patch)?;
            return check_estate(
                context,
                EstateFlow::open(context, &self.estate, flow).await?,
                as_json,
            )
            .await;
        }
        let stack = context.stack().await?;
        let outcome = flow.run_plainly(context, &stack).await?;
        if let Some(vanished) = outcome.plan.vanished {
            output::warn(format_args!("{vanished}. Check them before running `plumb refresh`."));
        }
        let found = Drifted::of(&outcome.plan);
        let explained = stack.explain_drift(&outcome).await;
        if wants_patch {
            let patch = keep::print_patch(&stack, &explained?).await?;
            if self.write && !found.drifted.is_empty() {
                return keep::write_and_prove(&stack, patch, &outcome).await;
            }
        } else {
            // A scheduled job may have the cloud's credentials, and nothing to run the program with.
            let explained = explained.inspect_err(|error| output::warn(error.message())).ok();
            if as_json {
                let (checked, drifted) =
                    (found.checked, found.to_json(&scrubber, explained.as_ref()));
                let stack = stack.identity().to_string();
                output::json(
                    &json!({"version": 1, "stack": stack, "checked": checked, "drifted": drifted}),
                )?;
            } else if let Some(explained) = &explained {
                keep::print_three_ways(explained)?;
            }
        }
        refuse_drift(
            found.drifted.len(),
            "`plumb refresh` adopts it, and `plumb up --refresh` reverts it",
        )
    }
}

async fn check_estate(context: &Context, flow: EstateFlow, as_json: bool) -> Result<()> {
    let estate = flow.estate().clone();
    let mut findings: HashMap<usize, _> = HashMap::new();
    let mut warnings = Vec::new();
    let note = |member: usize, report: &mut MemberReport| {
        let Some(plan) = report.plan.take() else { return };
        let found = Drifted::of(&plan);
        findings.insert(member, (found.checked, found.to_json(&report.scrubber, None)));
        warnings
            .extend(plan.vanished.map(|it| format!("{}: {it}", estate.members()[member].name())));
    };
    let report = flow.run_plainly(context, note).await?;
    if as_json {
        let entry = |member| {
            let mut entry = report::member_json(&estate, &report, member);
            let (checked, drifted) = findings.get(&member).cloned().unwrap_or_default();
            entry["checked"] = checked.into();
            entry["drifted"] = drifted.into();
            entry
        };
        output::json(
            &json!({"version": 1, "stacks": report.order().into_iter().map(entry).collect::<Vec<_>>()}),
        )?;
    }
    for warning in warnings {
        output::warn(warning);
    }
    report.check()?;
    let count = findings.values().map(|(_, drifted)| drifted.len()).sum();
    refuse_drift(
        count,
        "`plumb refresh --all` adopts it, and `plumb up --all --refresh` reverts it",
    )
}

fn refuse_drift(count: usize, hint: &str) -> Result<()> {
    if count == 0 {
        return Ok(());
    }
    let count = report::counted(count, "resource");
    Err(Error::new(ErrorKind::UnexpectedChanges, format!("found drift in {count}")).with_hint(hint))
}

struct Drifted<'a> {
    checked: usize,
    /// Those that are gone come first.
    drifted: Vec<&'a Step>,
}

const GONE: Action = Action::Refresh(Drift::Gone);

impl<'a> Drifted<'a> {
    fn of(plan: &'a Plan) -> Self {
        let read = plan.steps().map(AsRef::as_ref).filter(|step: &&Step| {
            let in_cloud = step.record().is_some_and(|one| one.is_cloud_object());
            in_cloud && step.not_applied.is_none() && matches!(step.action, Action::Refresh(_))
        });
        let mut drifted: Vec<_> = read.clone().filter(|step| step.is_change()).collect();
        drifted.sort_by_key(|step| (step.action != GONE, step.urn()));
        Self { checked: read.count(), drifted }
    }

    /// Names properties and leaves out their values, so that the result can be posted anywhere.
    fn to_json(
        &self,
        scrubber: &Scrubber,
        explained: Option<&DriftReport>,
    ) -> Vec<serde_json::Value> {
        let resources = explained.iter().flat_map(|report| &report.resources);
        let undone: HashMap<_, _> = resources.map(|it| (&it.urn, it.is_undone)).collect();
        let entry = |step: &&Step| {
            let paths = if step.action == GONE { Vec::new() } else { diff::changed_paths(step) };
            let mut entry = json!({
                "urn": step.urn(),
                "type": step.urn().type_token(),
                "id": step.old.as_ref().map(|old| diff::conceal(&old.id, scrubber)),
                "drift": if step.action == GONE { "gone" } else { "changed" },
                "properties": paths.iter().map(ToString::to_string).collect::<Vec<_>>(),
            });
            if let Some(is_undone) = undone.get(step.urn()) {
                entry["undoneByUpdate"] = (*is_undone).into();
            }
            entry
        };
        self.drifted.iter().map(entry).collect()
    }
}
