//! Work that cannot be saved into the state: it is kept in the backend, and reported.

use std::collections::HashSet;

use super::case::Case;
use crate::model::{Context, PendingKind, PendingOperation, Result, Snapshot};
use crate::store::Recovery;
use crate::store::blob::file_name;
use crate::store::managed::Site;
use crate::store::rescue::{self, Note, Rescue, absent_from};
use crate::store::vanished::Fate;

/// As a rescue file, but with only the records that a journal names: no state to import.
const RECORDS: &str = ".records.json";

/// What a run knew.
pub struct Knowledge {
    pub rescue: Rescue,
    /// Whether that is its whole state.
    pub is_whole: bool,
}

impl Site {
    pub(super) async fn knowledge_of(&self, case: &Case) -> Result<Knowledge> {
        if let Some(rescue) = &case.rescue {
            return Ok(Knowledge { rescue: rescue.clone(), is_whole: true });
        }
        let journal = &case.journal;
        let whole = journal.replay(self.first_state(journal).await?);
        let is_whole = whole.is_some();
        let mut snapshot = whole.unwrap_or_else(|| journal.records());
        if snapshot.secrets_providers.is_none() {
            snapshot.secrets_providers = case.current().secrets_providers;
        }
        let creates = journal.created().iter().map(|record| record.urn.clone()).collect();
        let note = Note { record: journal.last_step(), creates, ..Note::default() };
        Ok(Knowledge { rescue: Rescue { note, snapshot }, is_whole })
    }

    /// Reports a run's work, and adds none of it to the state.
    pub(super) async fn set_aside(
        &self,
        case: &Case,
        fate: &Fate,
        recovery: &mut Recovery,
    ) -> Result<()> {
        let mut knowledge = self.knowledge_of(case).await?;
        if *fate != Fate::Changed {
            knowledge.rescue.count_all_as_created();
        }
        let kept = self.keep(case, knowledge).await?;
        let mut warning = fate.explain(&self.blobs.locate(&self.keys.kept()));
        if let (None, Some(damage)) = (&case.rescue, case.journal.damage()) {
            warning += &format!(" Its journal is also damaged: {damage}.");
        }
        recovery.warnings.push(warning);
        recovery.in_flight.extend(kept.snapshot.pending_operations.clone());
        recovery.add_unrecorded(&kept, &case.current());
        Ok(())
    }

    /// What is known to have been created past the damage becomes a pending create, so that the
    /// state goes on saying so.
    pub(super) async fn report_damage(
        &self,
        case: &Case,
        mut state: Snapshot,
        recovery: &mut Recovery,
    ) -> Result<Snapshot> {
        let kept = self.keep(case, self.knowledge_of(case).await?).await?;
        recovery.warnings.push(format!(
            "the journal is damaged ({}), so the state has only the work before that point; the \
             journal is kept in {}. Compare the stack with the cloud, and run `plumb refresh`",
            case.journal.damage().unwrap_or_default(),
            self.blobs.locate(&self.keys.kept())
        ));
        recovery.add_unrecorded(&kept, &state);
        let created = absent_from(&state, case.journal.created());
        let intents = case.journal.in_flight().into_iter();
        let intents = intents.filter(|intent| intent.kind == PendingKind::Creating);
        let mut later: Vec<_> = created.into_iter().chain(intents.map(|i| i.resource)).collect();
        let mut urns = HashSet::new();
        later.retain(|resource| urns.insert(resource.urn.clone()));
        (state.pending_operations)
            .retain(|op| op.kind != PendingKind::Creating || !urns.contains(&op.resource.urn));
        let pending = |resource| PendingOperation { resource, kind: PendingKind::Creating };
        state.pending_operations.extend(later.into_iter().map(pending));
        Ok(state)
    }

    /// For a run that is saved as far as it could be, by a recovery that was then stopped.
    pub(super) async fn repeat_report(&self, case: &Case, recovery: &mut Recovery) -> Result<()> {
        let Some(kept) = self.kept_of(&case.run).await? else { return Ok(()) };
        let listed = recovery.unrecorded.len();
        recovery.add_unrecorded(&kept, &case.current());
        if recovery.unrecorded.len() > listed {
            let place = self.blobs.locate(&self.keys.kept());
            recovery.warnings.push(format!("what could not be saved of a run is kept in {place}"));
        }
        Ok(())
    }

    /// Copies a run's files to where nothing removes them. Returns the most that is kept of it,
    /// which is more than `knowledge` if an earlier recovery had begun to remove those files.
    pub(super) async fn keep(&self, case: &Case, knowledge: Knowledge) -> Result<Rescue> {
        for key in &case.files.segments {
            self.blobs.copy(key, &self.kept_key(file_name(key), "")).await?;
        }
        let Knowledge { rescue, is_whole } = knowledge;
        if let Some(kept) = self.kept_of(&case.run).await?
            && kept.note.record >= rescue.note.record
        {
            return Ok(kept);
        }
        let key = self.kept_key(&case.run, if is_whole { rescue::SUFFIX } else { RECORDS });
        self.blobs.put(&key, rescue.encode()?).await?;
        Ok(rescue)
    }

    async fn kept_of(&self, run: &str) -> Result<Option<Rescue>> {
        let mut found = Vec::new();
        for suffix in [RECORDS, rescue::SUFFIX] {
            found.extend(self.read_kept(&self.kept_key(run, suffix)).await?);
        }
        Ok(found.into_iter().max_by_key(|kept| kept.note.record))
    }

    /// Newest first. A file that cannot be read is passed over.
    pub async fn kept_runs(&self) -> Result<Vec<Snapshot>> {
        let mut keys = self.blobs.list_flat(&self.keys.kept()).await?;
        keys.retain(|key| key.ends_with(rescue::SUFFIX) || key.ends_with(RECORDS));
        let mut states = Vec::new();
        for key in keys.iter().rev() {
            if let Ok(Some(kept)) = self.read_kept(key).await {
                states.push(kept.snapshot);
            }
        }
        Ok(states)
    }

    async fn read_kept(&self, key: &str) -> Result<Option<Rescue>> {
        let Some(blob) = self.blobs.get(key).await? else { return Ok(None) };
        let kept = Rescue::decode(&blob.bytes);
        kept.map(Some).with_context(|| format!("cannot read {}", self.blobs.locate(key)))
    }

    fn kept_key(&self, name: &str, suffix: &str) -> String {
        format!("{}/{name}{suffix}", self.keys.kept())
    }
}
