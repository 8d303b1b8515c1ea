//! Work that does not simply extend the stored checkpoint: its stack has vanished or moved on, or
//! its journal is damaged. What cannot be saved is kept in the backend, and reported.

use std::collections::HashSet;

use super::Recoverer;
use super::interrupted::InterruptedRun;
use crate::model::{PendingKind, PendingOperation, Result, Snapshot};
use crate::store::format::Extras;
use crate::store::rescue::{Rescue, absent_from};
use crate::store::self_managed::kept_runs::KnownState;
use crate::store::vanished::{StackStatus, status_of};

impl Recoverer<'_> {
    /// For a run that knows nothing of the stored checkpoint, if there is one.
    pub(super) async fn recover_unrelated(&mut self, run: &mut InterruptedRun) -> Result<()> {
        let was_put_back = run.journal.start().is_some_and(|it| it.extends == run.stored_hash());
        if run.is_checkpoint_unreadable() || was_put_back {
            return self.set_aside(run, &StackStatus::Changed).await;
        }
        let name = &self.stack.paths.stack;
        let known = run.known_state(&self.stack.history).await?;
        let current = if run.stored.is_some() { Some(run.stored_state()) } else { None };
        let mut status =
            status_of(self.backend, name, &known.rescue.snapshot, current.as_ref()).await?;
        // A part of a state does not say which stack it began as.
        if status == StackStatus::Reused && !known.is_whole {
            status = StackStatus::Changed;
        }
        match &status {
            StackStatus::Vanished if known.is_whole => {
                self.backend.layout.ensure_meta().await?;
                self.save(run, known.rescue.snapshot).await?;
                self.report.restored = true;
                Ok(())
            }
            StackStatus::Vanished if run.stored.is_none() => {
                self.backend.layout.ensure_meta().await?;
                let secrets_providers = known.rescue.snapshot.secrets_providers;
                let empty = Snapshot { secrets_providers, ..Snapshot::default() };
                self.stack.checkpoints.write_first(Some(empty), Extras::default()).await?;
                self.set_aside(run, &status).await
            }
            StackStatus::Renamed(new_name) => {
                // The run becomes one that the other stack has to recover.
                let rescue = self.keep(run, known).await?.renamed(name, new_name);
                let other = self.backend.stack(new_name);
                other.runs.put_rescue(&run.files.name, rescue.encode().await?).await?;
                self.report.warnings.push(status.explain(""));
                Ok(())
            }
            _ => self.set_aside(run, &status).await,
        }
    }

    /// Reports a run's work, and adds none of it to the state.
    pub(super) async fn set_aside(
        &mut self,
        run: &InterruptedRun,
        status: &StackStatus,
    ) -> Result<()> {
        let mut known = run.known_state(&self.stack.history).await?;
        if *status != StackStatus::Changed {
            known.rescue.count_all_as_created();
        }
        let kept = self.keep(run, known).await?;
        let mut warning = status.explain(&self.stack.kept.location());
        if run.rescue.is_none()
            && let Some(damage) = run.journal.damage()
        {
            warning += &format!(" Its journal is also damaged: {damage}.");
        }
        self.report.warnings.push(warning);
        self.report.in_flight.extend(kept.snapshot.pending_operations.clone());
        self.report.add_unrecorded(&kept, &run.stored_state());
        Ok(())
    }

    /// What is known to have been created past the damage becomes a pending create, so that the
    /// state goes on saying so.
    pub(super) async fn report_damage(
        &mut self,
        run: &InterruptedRun,
        mut state: Snapshot,
    ) -> Result<Snapshot> {
        let kept = self.keep(run, run.known_state(&self.stack.history).await?).await?;
        self.report.warnings.push(format!(
            "the journal is damaged ({}), so the state has only the work before that point; the \
             journal is kept in {}. Compare the stack with the cloud, and run `plumb refresh`",
            run.journal.damage().unwrap_or_default(),
            self.stack.kept.location()
        ));
        self.report.add_unrecorded(&kept, &state);

        let mut creates = absent_from(&state, run.journal.created());
        for intent in run.journal.in_flight() {
            if intent.kind == PendingKind::Creating {
                creates.push(intent.resource);
            }
        }
        let mut urns = HashSet::new();
        creates.retain(|resource| urns.insert(resource.urn.clone()));
        let pending = &mut state.pending_operations;
        pending.retain(|it| it.kind != PendingKind::Creating || !urns.contains(&it.resource.urn));
        for resource in creates {
            pending.push(PendingOperation { resource, kind: PendingKind::Creating });
        }
        Ok(state)
    }

    /// For a run that is saved as far as it could be, by a recovery that was then stopped.
    pub(super) async fn repeat_report(&mut self, run: &InterruptedRun) -> Result<()> {
        let Some(kept) = self.stack.kept.find(&run.files.name).await? else { return Ok(()) };
        let listed_before = self.report.unrecorded.len();
        self.report.add_unrecorded(&kept, &run.stored_state());
        if self.report.unrecorded.len() > listed_before {
            let place = self.stack.kept.location();
            self.report
                .warnings
                .push(format!("what could not be saved of a run is kept in {place}"));
        }
        Ok(())
    }

    async fn keep(&self, run: &InterruptedRun, known: KnownState) -> Result<Rescue> {
        self.stack.kept.keep(&run.files.name, &run.files.segments, known).await
    }
}
