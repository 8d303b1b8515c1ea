//! Puts resources before the run's policy packs. No approval lets a mandatory violation through.

use std::sync::Arc;

use super::goal::Goal;
use super::handler::Handler;
use super::run::Run;
use crate::model::{Enforcement, Error, Operation, PropertyMap, Resource, Result, Urn, Violation};
use crate::policy::Subject;

impl Run {
    /// The inputs after remediation, and what the packs found.
    pub async fn apply_policies(
        &self,
        goal: &Goal,
        handler: &Handler,
        inputs: PropertyMap,
    ) -> Result<(PropertyMap, Vec<Violation>)> {
        let Some(policies) = self.policies.as_ref().filter(|_| self.operation == Operation::Update)
        else {
            return Ok((inputs, Vec::new()));
        };
        let subject = Subject {
            resource: Arc::new(Resource { inputs: inputs.clone(), ..goal.record.clone() }),
            provider: handler.session().map(|session| session.record.clone()),
            delete_before_replace: goal.delete_before_replace,
        };
        let (remediated, violations) = self.scheduler.query(policies.review(&subject)).await?;
        Ok((remediated.unwrap_or(inputs), violations))
    }

    pub fn report_violations(&self, urn: &Urn, violations: Vec<Violation>) -> Result<()> {
        self.blocking(violations).map_or(Ok(()), |error| self.raise_objection(urn, error))
    }

    pub async fn review_stack(&self) -> Result<()> {
        let Some(policies) = &self.policies else { return Ok(()) };
        if self.operation != Operation::Update || self.reporter.has_failed() && !self.info.preview {
            return Ok(());
        }
        let subjects: Vec<_> = {
            let ledger = &self.books().ledger;
            let live =
                ledger.graph().iter().map(|(_, instance)| &instance.record).filter(|r| !r.delete);
            live.map(|record| Subject {
                resource: record.clone(),
                provider: ledger.provider_of(record).and_then(|id| ledger.record(id)).cloned(),
                delete_before_replace: None,
            })
            .collect()
        };
        let violations = self.scheduler.query(policies.review_stack(&subjects)).await?;
        self.blocking(violations).map_or(Ok(()), Err)
    }

    /// Reports each violation, and gives the error that the mandatory ones amount to.
    fn blocking(&self, violations: Vec<Violation>) -> Option<Error> {
        let mandatory =
            violations.iter().filter(|found| found.enforcement == Enforcement::Mandatory);
        let names: Vec<_> = mandatory.map(|found| found.policy.clone()).collect();
        violations.into_iter().for_each(|found| self.reporter.violation(found));
        (!names.is_empty())
            .then(|| Error::other(format!("blocked by mandatory policy: {}", names.join(", "))))
    }
}
