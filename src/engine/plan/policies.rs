//! Puts resources before the run's policy packs. No approval lets a mandatory violation through.

use std::sync::Arc;

use crate::engine::context::RunContext;
use crate::engine::program::Goal;
use crate::engine::providers::Handler;
use crate::engine::state::SharedState;
use crate::engine::stop::Stop;
use crate::model::{Enforcement, Error, PropertyMap, Resource, Result, Urn, Violation};
use crate::policy::{Policies, Subject};

pub struct PolicyCheck<'a> {
    pub run: &'a RunContext,
    pub packs: Option<&'a dyn Policies>,
}

impl PolicyCheck<'_> {
    /// The inputs after remediation, and what the packs found.
    pub async fn review(
        &self,
        goal: &Goal,
        handler: &Handler,
        inputs: PropertyMap,
    ) -> Result<(PropertyMap, Vec<Violation>), Stop> {
        let Some(policies) = self.packs else {
            return Ok((inputs, Vec::new()));
        };
        let subject = Subject {
            resource: Arc::new(Resource { inputs: inputs.clone(), ..goal.record.clone() }),
            provider: handler.configured().map(|configured| configured.record.clone()),
            delete_before_replace: goal.delete_before_replace,
        };
        let (remediated, violations) = self.run.scheduler.query(policies.review(&subject)).await?;
        Ok((remediated.unwrap_or(inputs), violations))
    }

    pub fn report_violations(&self, urn: &Urn, violations: Vec<Violation>) -> Result<()> {
        self.blocking(violations).map_or(Ok(()), |error| self.run.fail_or_report(urn, error))
    }

    pub async fn review_stack(&self, state: &SharedState) -> Result<(), Stop> {
        let Some(policies) = self.packs else { return Ok(()) };
        if self.run.reporter.has_failed() && !self.run.info.preview {
            return Ok(());
        }
        let subjects: Vec<_> = {
            let ledger = &state.read().ledger;
            let live =
                ledger.graph().iter().map(|(_, instance)| &instance.record).filter(|r| !r.delete);
            live.map(|record| Subject {
                resource: record.clone(),
                provider: ledger.provider_of(record).and_then(|id| ledger.record(id)).cloned(),
                delete_before_replace: None,
            })
            .collect()
        };
        let violations = self.run.scheduler.query(policies.review_stack(&subjects)).await?;
        self.blocking(violations).map_or(Ok(()), |error| Err(error.into()))
    }

    /// Reports each violation, and gives the error that the mandatory ones amount to.
    fn blocking(&self, violations: Vec<Violation>) -> Option<Error> {
        let mandatory =
            violations.iter().filter(|found| found.enforcement == Enforcement::Mandatory);
        let names: Vec<_> = mandatory.map(|found| found.policy.clone()).collect();
        for violation in violations {
            self.run.reporter.violation(violation);
        }
        if names.is_empty() {
            return None;
        }
        Some(Error::other(format!("blocked by mandatory policy: {}", names.join(", "))))
    }
}
