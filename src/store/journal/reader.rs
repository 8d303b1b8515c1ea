//! Reads a journal back, and folds it into the checkpoint that it extends.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use super::record::{self, Entry, Record, Start};
use crate::model::{
    Change, Context, Instances, PendingKind, PendingOperation, Resource, Result, Snapshot,
};
use crate::store::blob::{Blobs, file_name};
use crate::store::offload;

const PARALLEL_READS: usize = 32;

#[derive(Debug, Default)]
pub struct Journal {
    segments: Vec<String>,
    /// Those that are intact.
    records: Vec<Record>,
    /// The first place where something is unreadable or missing, other than a torn end.
    damage: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Fold {
    /// The run changed nothing, or its last checkpoint is the stored one.
    NothingToAdd,
    /// The checkpoint with the journal's work, as far as there is no gap in that.
    Extended(Box<Snapshot>),
    /// The journal does not know the stored checkpoint.
    Unrelated,
}

impl Journal {
    pub async fn read(blobs: &dyn Blobs, keys: Vec<String>) -> Result<Self> {
        let reads = stream::iter(keys).map(|key| async move {
            blobs.get(&key).await.map(|blob| blob.map(|blob| (key, blob.bytes)))
        });
        let segments: Vec<_> = reads.buffered(PARALLEL_READS).try_collect().await?;
        offload(move || Self::parse(segments.into_iter().flatten())).await
    }

    pub fn parse(segments: impl IntoIterator<Item = (String, Bytes)>) -> Result<Self> {
        let mut journal = Self::default();
        for (key, bytes) in segments {
            let name = file_name(&key);
            for (index, line) in bytes.split_inclusive(|byte| *byte == b'\n').enumerate() {
                let place = || format!("line {} of {name}", index + 1);
                let expected = journal.last_number() + 1;
                match record::decode(line).with_context(|| format!("cannot read {}", place()))? {
                    Some(record) => {
                        if record.number != expected {
                            journal.note_damage(format!(
                                "record {expected} is missing before {}",
                                place()
                            ));
                        }
                        journal.records.push(record);
                    }
                    // The writer died in this write, so it never acted on it.
                    None if !line.ends_with(b"\n") => {}
                    None => journal.note_damage(format!("{} is damaged", place())),
                }
            }
            journal.segments.push(key);
        }
        Ok(journal)
    }

    fn note_damage(&mut self, finding: String) {
        if self.damage.is_none() {
            self.damage = Some(finding);
        }
    }

    pub fn segments(&self) -> &[String] {
        &self.segments
    }

    pub fn last_number(&self) -> u64 {
        self.records.last().map_or(0, |record| record.number)
    }

    /// The number of the last record that holds steps.
    pub fn last_step(&self) -> u64 {
        let last = self.records.iter().rfind(|record| matches!(record.entry, Entry::Steps(_)));
        last.map_or(0, |record| record.number)
    }

    /// Whether the run wrote, or meant to write, the checkpoint with this hash.
    pub fn mentions(&self, stored: &str) -> bool {
        self.records.iter().any(|record| match &record.entry {
            Entry::Checkpoint { hash, .. } | Entry::End { hash } => hash == stored,
            Entry::Start(_) | Entry::Steps(_) => false,
        })
    }

    /// The hash of the last checkpoint that the run wrote, or meant to write.
    pub fn last_mention(&self) -> Option<&str> {
        self.records.iter().rev().find_map(|record| match &record.entry {
            Entry::Checkpoint { hash, .. } | Entry::End { hash } => Some(hash.as_str()),
            Entry::Start(_) | Entry::Steps(_) => None,
        })
    }

    pub fn damage(&self) -> Option<&str> {
        self.damage.as_deref()
    }

    pub fn start(&self) -> Option<&Start> {
        match &self.records.first()?.entry {
            Entry::Start(start) => Some(start),
            _ => None,
        }
    }

    /// Whether the run, or a recovery of it, got as far as writing the checkpoint with this hash.
    pub fn ended_with(&self, stored: &str) -> bool {
        let is_end =
            |record: &Record| matches!(&record.entry, Entry::End { hash } if hash == stored);
        self.records.iter().any(is_end)
    }

    /// [`Self::fold`], off the async runtime.
    pub async fn fold_offloaded(
        self: Arc<Self>,
        stored: &str,
        checkpoint: &Snapshot,
    ) -> Result<Fold> {
        let stored = stored.to_owned();
        let checkpoint = checkpoint.clone();
        offload(move || self.fold(&stored, &checkpoint)).await
    }

    /// `stored` is the hash of the bytes that `checkpoint` was read from.
    pub fn fold(&self, stored: &str, checkpoint: &Snapshot) -> Result<Fold> {
        if self.ended_with(stored) || self.records.is_empty() {
            return Ok(Fold::NothingToAdd);
        }
        let mention =
            self.records.iter().enumerate().rev().find_map(|(index, record)| match &record.entry {
                Entry::Checkpoint { hash, layout } if hash == stored => Some((index, layout)),
                _ => None,
            });
        let Some((index, layout)) = mention else {
            // No provider is called before the first checkpoint is in place. So if steps follow
            // its mention, someone has put the old checkpoint back.
            let steps = self.records.iter().filter(|r| matches!(r.entry, Entry::Steps(_))).count();
            let unstarted = steps <= 1 && self.start().is_some_and(|start| start.extends == stored);
            return Ok(if unstarted { Fold::NothingToAdd } else { Fold::Unrelated });
        };
        let mut state = Instances::from_checkpoint(checkpoint.clone(), layout.clone())?;
        let unbroken = self.records[index..].windows(2).map_while(|pair| match pair {
            [previous, next] if next.number == previous.number + 1 => Some(next),
            _ => None,
        });
        apply(unbroken, &mut state);
        Ok(Fold::Extended(Box::new(state.to_snapshot())))
    }

    /// The run's whole state, for when its checkpoints are gone. `None` unless the journal is
    /// intact and bears out that the run began with `first`.
    pub fn replay(&self, mut first: Snapshot) -> Option<Snapshot> {
        if self.damage.is_some() {
            return None;
        }
        let start = self.start()?;
        if start.key.is_some() && start.key != first.secrets_providers {
            if first.records().any(|record| record.contains_secret()) {
                return None;
            }
            first.secrets_providers.clone_from(&start.key);
        }
        // As the run did, before it numbered them.
        first.pending_operations.retain(|operation| operation.kind == PendingKind::Creating);
        let mut state = Instances::from_snapshot(first);
        let (index, layout) =
            self.records.iter().enumerate().find_map(|(index, record)| match &record.entry {
                Entry::Checkpoint { layout, .. } => Some((index, layout)),
                _ => None,
            })?;
        let (before, after) = self.records.split_at(index);
        apply(before, &mut state);
        let uses_what_it_lacks = state
            .iter()
            .any(|(_, instance)| instance.uses.iter().any(|used| state.get(*used).is_none()));
        if uses_what_it_lacks || state.to_checkpoint().1 != *layout {
            return None;
        }
        apply(after, &mut state);
        let snapshot = state.to_snapshot();
        let lacks_key = snapshot.secrets_providers.is_none()
            && snapshot.records().any(|record| record.contains_secret());
        if lacks_key { None } else { Some(snapshot) }
    }

    /// Only what the journal itself names, which need not make a valid state.
    pub fn records(&self) -> Snapshot {
        Snapshot {
            secrets_providers: self.start().and_then(|start| start.key.clone()),
            resources: self.written().cloned().collect(),
            pending_operations: self.in_flight(),
            ..Snapshot::default()
        }
    }

    fn written(&self) -> impl Iterator<Item = &Arc<Resource>> {
        let mut records = BTreeMap::new();
        for change in changes_in(&self.records) {
            match change {
                Change::Put(id, instance) => records.insert(id, &instance.record),
                Change::Remove(id) => records.remove(id),
                Change::Begin(..) | Change::End(_) => continue,
            };
        }
        records.into_values()
    }

    /// The records of what the run created and did not delete again.
    pub fn created(&self) -> Vec<Arc<Resource>> {
        let mut creating = HashSet::new();
        for change in changes_in(&self.records) {
            if let Change::Begin(_, intent) = change
                && intent.kind == PendingKind::Creating
            {
                creating.insert(&intent.resource.urn);
            }
        }
        // The intent may have been in the part that is lost.
        let is_new = |record: &Resource| self.damage.is_some() || creating.contains(&record.urn);
        self.written().filter(|record| is_new(record)).cloned().collect()
    }

    /// The intents that no outcome follows.
    pub fn in_flight(&self) -> Vec<PendingOperation> {
        let mut open = BTreeMap::new();
        for change in changes_in(&self.records) {
            match change {
                Change::Begin(id, intent) => open.insert(id, intent),
                Change::End(id) => open.remove(id),
                Change::Put(..) | Change::Remove(_) => continue,
            };
        }
        open.into_values().cloned().collect()
    }
}

fn apply<'a>(records: impl IntoIterator<Item = &'a Record>, state: &mut Instances) {
    for change in changes_in(records) {
        state.apply(change.clone());
    }
}

fn changes_in<'a>(
    records: impl IntoIterator<Item = &'a Record>,
) -> impl Iterator<Item = &'a Change> {
    let steps = records.into_iter().filter_map(|record| match &record.entry {
        Entry::Steps(transactions) => Some(transactions.iter().flatten()),
        _ => None,
    });
    steps.flatten()
}
