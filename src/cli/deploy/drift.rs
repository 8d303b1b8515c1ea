//! `drift`: what the cloud has that the state does not say, for a scheduled job.

use clap::Args;
use serde_json::json;

use super::args::{Consent, RunArgs, TargetArgs};
use super::flow::Flow;
use crate::automation::{Outcome, Stack};
use crate::cli::context::Context;
use crate::cli::output;
use crate::cli::report::{self, Format, ViewArgs};
use crate::diff;
use crate::model::{Action, Drift, Error, ErrorKind, Operation, Result, Scrubber, Step};

#[derive(Args)]
pub(in crate::cli) struct DriftArgs {
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    targets: TargetArgs,
    #[command(flatten)]
    view: ViewArgs,
}

impl DriftArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let stack = context.stack().await?;
        let mut request = self.run.request(Operation::Refresh).previewed();
        self.targets.apply(&mut request);
        // This command has a warning of its own, and no use for the flag.
        request.options.expect_gone = true;

        let mut view = self.view.view(context);
        let as_json = view.format == Format::Json;
        view.diff = true;
        if as_json {
            view.format = Format::Messages;
        }
        let scrubber = request.scrubber.clone();
        let consent = Consent { yes: false, skip_preview: false, preview_only: true };
        let outcome = Flow::new(request, consent, view).run_plainly(context, &stack).await?;
        let found = DriftReport::of(&outcome);
        if as_json {
            output::json(&found.to_json(&stack, &scrubber))?;
        }
        if let Some(vanished) = outcome.plan.vanished {
            output::warn(format_args!("{vanished}. Check them before running `plumb refresh`."));
        }
        if found.drifted.is_empty() {
            return Ok(());
        }
        let count = report::counted(found.drifted.len(), "resource");
        Err(Error::new(ErrorKind::UnexpectedChanges, format!("found drift in {count}"))
            .with_hint("`plumb refresh` adopts it, and `plumb up --refresh` reverts it"))
    }
}

struct DriftReport<'a> {
    checked: usize,
    /// Those that are gone come first.
    drifted: Vec<&'a Step>,
}

const GONE: Action = Action::Refresh(Drift::Gone);

impl<'a> DriftReport<'a> {
    fn of(outcome: &'a Outcome) -> Self {
        let read = outcome.plan.steps().map(AsRef::as_ref).filter(|step: &&Step| {
            let in_cloud = step.record().is_some_and(|one| one.is_cloud_object());
            in_cloud && step.not_applied.is_none() && matches!(step.action, Action::Refresh(_))
        });
        let mut drifted: Vec<_> = read.clone().filter(|step| step.is_change()).collect();
        drifted.sort_by_key(|step| (step.action != GONE, step.urn()));
        Self { checked: read.count(), drifted }
    }

    /// Names properties and leaves out their values, so that the result can be posted anywhere.
    fn to_json(&self, stack: &Stack, scrubber: &Scrubber) -> serde_json::Value {
        let entry = |step: &&Step| {
            let paths = if step.action == GONE { Vec::new() } else { diff::changed_paths(step) };
            json!({
                "urn": step.urn(),
                "type": step.urn().type_token(),
                "id": step.old.as_ref().map(|old| diff::conceal(&old.id, scrubber)),
                "drift": if step.action == GONE { "gone" } else { "changed" },
                "properties": paths.iter().map(ToString::to_string).collect::<Vec<_>>(),
            })
        };
        json!({
            "version": 1,
            "stack": stack.identity().to_string(),
            "checked": self.checked,
            "drifted": self.drifted.iter().map(entry).collect::<Vec<_>>(),
        })
    }
}
