//! What was done to a stack, by plumb or by Pulumi.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::Stack;
use crate::model::{Config, ErrorKind, Result, Snapshot, StackIdentity};
use crate::project::{Setting, Settings};
use crate::store::{self, Page};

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
            ended: (stored.result != "in-progress").then(|| time(stored.end_time)),
            message: stored.message,
            result: stored.result,
            changes: stored.resource_changes,
            environment: stored.environment,
            config: stored.config,
        }
    }
}

impl Stack {
    /// Up to `count` updates, newest first, after leaving out the newest `skip`.
    pub async fn history(&self, skip: usize, count: usize) -> Result<Vec<Update>> {
        let (page, skip) = match skip.checked_add(count) {
            _ if count == 0 => return Ok(Vec::new()),
            None | Some(usize::MAX) => (None, skip),
            Some(_) if skip.is_multiple_of(count) => {
                (Some(Page { size: count, number: skip / count + 1 }), 0)
            }
            Some(size) => (Some(Page { size, number: 1 }), skip),
        };
        let updates = self.backend().history(self.identity(), page).await?;
        Ok(updates.into_iter().skip(skip).map(Update::from).collect())
    }

    /// The state as an update left it, with its secrets encrypted. URNs are those of today, even if
    /// the stack has been renamed since.
    pub async fn state_at(&self, version: u64) -> Result<Snapshot> {
        let mut state = self.backend().snapshot_at(self.identity(), version).await?;
        let first = state.records().next().map(|first| first.urn.clone());
        if let Some(urn) = first {
            let (stack, project) = (urn.stack().to_owned(), urn.project().to_owned());
            let then = StackIdentity { stack, project, ..self.identity().clone() };
            if then != *self.identity() {
                store::rename(&mut state, &then, self.identity());
            }
        }
        Ok(state)
    }

    /// The config that an update ran with. With `decrypt`, secure values are opened, unless they
    /// are under a former key that is out of reach.
    pub async fn config_at(&self, update: &Update, decrypt: bool) -> Result<Config> {
        let stored = update.config.iter();
        let stored = stored.map(|(key, json)| (key.clone(), Setting::from_stored(json)));
        let mut settings = Settings(stored.collect());
        if decrypt && settings.has_encrypted_values() {
            let cipher = self.key_for(&self.state().await?).await?;
            cipher.prove().await?;
            if settings.decrypt(cipher.as_ref()).await.is_err()
                && let Err(error) =
                    self.decrypt_recorded_config(update.version, &mut settings).await
                && error.kind() == ErrorKind::Cancelled
            {
                return Err(error);
            }
        }
        Ok(settings.to_config())
    }
}
