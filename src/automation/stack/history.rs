//! What was done to a stack, by plumb or by Pulumi.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use crate::automation::answers::{APPROVED_BY_KEY, RUN_KEY};
use crate::blocking;
use crate::model::{Result, Snapshot, StackIdentity, is_run_id};
use crate::store::{self, Backend, Page};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Update {
    /// Counts from 1, oldest first.
    pub version: u64,
    /// `update`, `refresh`, `destroy`, `resource-import`, `import` (a state edit) or `rename`. A
    /// record that cannot be read has `unreadable` here and as its result, and why as its message.
    pub kind: String,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub message: String,
    /// `succeeded`, `failed` or `in-progress`.
    pub result: String,
    /// Steps by the name of their operation.
    pub changes: BTreeMap<String, usize>,
    /// Details such as `git.head` and `ci.system`.
    pub environment: BTreeMap<String, String>,
    /// In the stack file's shape, with secrets encrypted.
    pub config: serde_json::Map<String, serde_json::Value>,
}

impl Update {
    /// Who ran it, or else who wrote the commit.
    pub fn author(&self) -> Option<&str> {
        let keys = ["exec.user", "git.committer", "git.author"];
        keys.iter().find_map(|key| self.environment.get(*key)).map(String::as_str)
    }

    pub fn commit(&self) -> Option<&str> {
        self.environment.get("git.head").map(String::as_str)
    }

    /// The ID of the run that made it. Its log may have been pruned.
    pub fn run(&self) -> Option<&str> {
        self.environment.get(RUN_KEY).map(String::as_str).filter(|id| is_run_id(id))
    }

    /// As the run says. [`Runs::verify`](crate::automation::Runs::verify) checks it.
    pub fn approved_by(&self) -> Option<&str> {
        self.environment.get(APPROVED_BY_KEY).map(String::as_str)
    }

    /// The steps that changed only the state. Pulumi and Pulumi Cloud do not record them.
    pub fn amended(&self) -> usize {
        let count = self.environment.get(store::Update::AMENDED);
        count.and_then(|count| count.parse().ok()).unwrap_or_default()
    }

    /// Whether the Git work tree had uncommitted changes, so that what ran is not just the commit.
    pub fn is_dirty(&self) -> bool {
        self.environment.get("git.dirty").is_some_and(|dirty| dirty == "true")
    }
}

impl From<store::Update> for Update {
    fn from(stored: store::Update) -> Self {
        let time = |seconds| Timestamp::from_second(seconds).unwrap_or_default();
        Self {
            version: stored.version,
            kind: stored.kind,
            started: time(stored.start_time),
            ended: if stored.result == "in-progress" { None } else { Some(time(stored.end_time)) },
            message: stored.message,
            result: stored.result,
            changes: stored.resource_changes,
            environment: stored.environment,
            config: stored.config,
        }
    }
}

#[derive(Clone, Copy)]
pub struct History<'a> {
    pub backend: &'a Arc<dyn Backend>,
    pub identity: &'a StackIdentity,
}

impl History<'_> {
    /// Newest first.
    pub async fn updates(self, skip: usize, count: usize) -> Result<Vec<Update>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let (page, skip_in_page) = match skip.saturating_add(count) {
            usize::MAX => (None, skip),
            _ if skip.is_multiple_of(count) => {
                (Some(Page { size: count, number: skip / count + 1 }), 0)
            }
            size => (Some(Page { size, number: 1 }), skip),
        };
        let updates = self.backend.history(self.identity, page).await?;
        Ok(updates.into_iter().skip(skip_in_page).map(Update::from).collect())
    }

    /// The newest update of the program that succeeded, unless that is long ago.
    pub async fn last_deployed(self) -> Result<Option<Update>> {
        for count in [1, 20] {
            let updates = self.updates(0, count).await?;
            if let Some(found) =
                updates.into_iter().find(|it| it.kind == "update" && it.result == "succeeded")
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// With the URNs of today.
    pub async fn state_at(self, version: u64) -> Result<Snapshot> {
        let mut state = self.backend.snapshot_at(self.identity, version).await?;
        let now = self.identity.clone();
        let mut then = now.clone();
        if let Some(first) = state.records().next() {
            then.project = first.urn.project().to_owned();
            then.stack = first.urn.stack().to_owned();
        }
        if then == now {
            return Ok(state);
        }
        blocking::run(move || {
            store::rename(&mut state, &then, &now);
            Ok(state)
        })
        .await
    }

    /// The newest version that left `state`, of the `count` after the newest `skip`.
    pub async fn version_with(
        self,
        state: &Snapshot,
        skip: usize,
        count: usize,
    ) -> Result<Option<u64>> {
        for update in self.updates(skip, count).await? {
            if let Ok(kept) = self.state_at(update.version).await
                && kept.resources == state.resources
                && kept.pending_operations == state.pending_operations
            {
                return Ok(Some(update.version));
            }
        }
        Ok(None)
    }

    /// The newest version whose state can be read, of the newest `count`.
    pub async fn newest_readable(self, count: usize) -> Result<Option<(u64, Snapshot)>> {
        for update in self.updates(0, count).await? {
            if let Ok(state) = self.state_at(update.version).await {
                return Ok(Some((update.version, state)));
            }
        }
        Ok(None)
    }
}
