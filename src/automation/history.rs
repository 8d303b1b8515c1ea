//! What was done to a stack, by plumb or by Pulumi.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::Stack;
use crate::model::{Result, Snapshot};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Update {
    /// Counts from 1, oldest first.
    pub version: u64,
    /// `update`, `refresh`, `destroy`, `resource-import`, `import` (a state edit) or `rename`.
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
}

impl Stack {
    /// Up to `count` updates, newest first, after leaving out the newest `skip`.
    pub async fn history(&self, _skip: usize, _count: usize) -> Result<Vec<Update>> {
        todo!()
    }

    /// The state as an update left it, with its secrets encrypted.
    pub async fn state_at(&self, _version: u64) -> Result<Snapshot> {
        todo!()
    }
}
