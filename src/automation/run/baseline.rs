//! For a plan that reads other stacks' plans: which of its changes are certain, and what an output
//! that is not known yet can account for.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Request;
use super::launch::Launch;
use super::references::GivenOutputs;
use crate::automation::Stack;
use crate::automation::estate::PlannedOutputs;
use crate::engine::{Control, Review, baseline};
use crate::model::{
    Approval, Baseline, Diagnostic, Event, EventSink, OutputCause, Plan, PropertyMap, Result,
    Severity, Snapshot, Value,
};

/// Previews that nobody is shown.
pub(super) struct QuietPreview<'a> {
    pub stack: &'a Stack,
    pub request: &'a Request,
    pub control: &'a Control,
    pub state: &'a Snapshot,
}

impl QuietPreview<'_> {
    /// Adds to `plan` what the `planned` outputs that it has read mean for it.
    pub async fn complete(
        &self,
        plan: &mut Plan,
        planned: &BTreeMap<String, Arc<PlannedOutputs>>,
        events: &EventSink,
    ) {
        for (name, outputs) in planned {
            let named = |cause: &OutputCause| OutputCause { stack: name.clone(), ..cause.clone() };
            plan.upstream_causes.extend(outputs.causes.iter().map(named));
        }
        let has_unknowns = planned.values().any(|it| it.has_unknown_with_old_value());
        let removing: Vec<_> = planned.iter().filter(|(_, it)| it.removes_some()).collect();
        if removing.is_empty() && !(has_unknowns && baseline::is_worth_making(plan)) {
            return;
        }
        let unchanged = planned.iter().map(|(name, it)| (name.clone(), it.if_unchanged().into()));
        let outputs: PropertyMap = unchanged.collect();
        let known = self.run(plan, outputs.clone()).await.ok();

        let is_exact = !planned.values().any(|it| it.new.values().any(Value::contains_unknown));
        let differs = |known: &Plan| baseline::declares_otherwise(plan, known, is_exact);
        if !removing.is_empty() && known.as_ref().is_none_or(differs) {
            plan.reads_removed_output = true;
            let names: Vec<_> = removing.iter().map(|(name, _)| name.as_str()).collect();
            let message = format!("it still reads an output that {} removes", names.join(" or "));
            events(Event::Diagnostic(Diagnostic::new(Severity::Warning, None, message)));
        }
        let Some(known) = known else { return };
        if !plan.reads_removed_output {
            for step in baseline::possible_steps(plan, &known) {
                plan.insert(step.clone());
                events(Event::Revised(step));
            }
        }
        let values = baseline::values(plan, &known);
        if let Some(settings) = plan.basis.as_mut().and_then(|basis| basis.settings.as_mut())
            && !values.is_empty()
        {
            settings.baseline = Some(Baseline { outputs, values });
        }
    }

    /// The request's approval, allowing no unknown value that has changed by itself since the review.
    /// `None` if there is nothing to check.
    pub async fn pinned(&self) -> Option<Approval> {
        let (Review::Hold(approval) | Review::Strict(approval)) = &self.request.review else {
            return None;
        };
        let reviewed = approval.plan().basis.as_ref()?.settings.as_ref()?.baseline.as_ref()?;
        // A preview that fails shows none of the values to be the same.
        let now = self.run(approval.plan(), reviewed.outputs.clone()).await.unwrap_or_default();
        let mut approval = approval.clone();
        baseline::pin(approval.plan_mut(), &reviewed.values, &now);
        Some(approval)
    }

    /// With the names that `plan` has generated, and with these `outputs` for stack references.
    pub async fn run(&self, plan: &Plan, outputs: PropertyMap) -> Result<Plan> {
        let Self { stack, control, .. } = *self;
        let mut seeds = plan.clone();
        seeds.basis = None;
        let mut request = self.request.previewed();
        request.review = Review::Lenient(Approval::new(seeds.into(), &Default::default()));
        let events: EventSink = Arc::new(|_| {});
        let stacks = Arc::new(GivenOutputs { stack: stack.clone(), outputs });
        let launch = Launch { stack, request: &request, control, events: &events, stacks };
        let report = launch.prepare(self.state.clone(), None).await?.run().await;
        report.error.map_or(Ok(report.plan), Err)
    }
}
