//! What a run as a whole must satisfy: its flags name real resources, and its plan is followed.

use super::gate::OnDeviation;
use super::run::Run;
use crate::model::{Action, Error, Operation, Result, Urn};

impl Run {
    pub fn check_before_start(&self, has_program: bool) -> Result<()> {
        let books = self.books();
        let in_state = |urn: &_| books.ledger.instances(urn).next().is_some();
        self.selection.check_replaced(in_state)?;
        if self.operation == Operation::Destroy && !has_program {
            self.check_no_delete_hooks(books.ledger.graph())?;
        }
        match self.operation {
            Operation::Update if !has_program => Err(Error::other("an update needs a program")),
            Operation::Refresh | Operation::Destroy
                if books.ledger.graph().iter().next().is_some() =>
            {
                let adopted = &self.options.pending_creates.import;
                let known = |urn: &Urn| in_state(urn) || adopted.iter().any(|(it, _)| it == urn);
                self.selection.check_named(known)
            }
            _ => Ok(()),
        }
    }

    pub fn check_targets_were_found(&self) -> Result<()> {
        let books = self.books();
        let found = self.selection.check_named(|urn| {
            books.roster.get(urn).is_some()
                || books.roster.was_in_state(urn)
                || books.ledger.instances(urn).next().is_some()
        });
        match found {
            Err(error) if self.selection.is_excluding() => {
                self.reporter.warn(None, error.message())
            }
            _ if self.operation == Operation::Update => found?,
            _ => {}
        }
        Ok(())
    }

    /// A saved plan promises each of its changes, unless what it would delete is gone already.
    pub fn check_plan_was_followed(&self) {
        if self.gate.on_deviation != OnDeviation::Fail || self.reporter.has_failed() {
            return;
        }
        let is_owed =
            |action| !matches!(action, Action::Delete | Action::Discard | Action::Refresh(_));
        for step in self.gate.approved_changes().filter(|step| is_owed(step.action)) {
            if self.books().roster.get(step.urn()).is_none() {
                let error = Error::other(
                    "the plan changes this resource, but the program no longer declares it",
                );
                self.reporter.error(Some(step.urn()), &error);
            }
        }
    }
}
