//! The note that a change of several writes keeps beside each stack that it touches, from before
//! its first write until after its last. It keeps runs out, and tells `plumb cancel` what to settle.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::blob::{Blobs, Expect};
use super::{Holder, StoredConfig, process};
use crate::model::{
    Context, Error, ErrorKind, Result, SecretsProvider, StackIdentity, Urn, check_name,
};

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unfinished {
    version: u32,
    id: String,
    pid: u32,
    hostname: String,
    #[serde(default, rename = "pidNamespace", skip_serializing_if = "Option::is_none")]
    pid_namespace: Option<String>,
    pub source: StackIdentity,
    /// The source again, if the change touches one stack.
    pub destination: StackIdentity,
    pub change: StackChange,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[expect(clippy::large_enum_variant, reason = "a command has one")]
pub enum StackChange {
    Move {
        /// What the source loses.
        departures: Vec<Urn>,
        /// What the destination gains, copies of providers included.
        arrivals: Vec<Urn>,
    },
    Rename,
    Removal {
        keep_config: bool,
        remove_backups: bool,
    },
    NewKey {
        key: SecretsProvider,
        /// The stack file's secrets, encrypted under `key`.
        secrets: StoredConfig,
        /// What the stack file had before.
        former_key: Option<SecretsProvider>,
        former_secrets: StoredConfig,
    },
}

impl Unfinished {
    pub fn new(source: StackIdentity, destination: StackIdentity, change: StackChange) -> Self {
        Self {
            version: VERSION,
            id: uuid::Uuid::new_v4().to_string(),
            pid: std::process::id(),
            hostname: whoami::hostname().unwrap_or_default(),
            pid_namespace: Some(process::pid_namespace()),
            source,
            destination,
            change,
        }
    }

    pub fn is_between(&self, source: &StackIdentity, destination: &StackIdentity) -> bool {
        self.source == *source && self.destination == *destination
    }

    /// Whether the process that began the change has this lock.
    pub fn is_begun_by(&self, holder: &Holder) -> bool {
        holder.pid == Some(self.pid) && holder.host == self.hostname
    }

    /// Whether another process that began the change is running on this machine. Elsewhere, only
    /// its locks can tell.
    pub fn may_be_at_work(&self) -> bool {
        let namespace = self.pid_namespace.as_deref();
        self.pid != std::process::id()
            && process::is_running(&self.hostname, namespace, self.pid) == Some(true)
    }

    /// Whether the source is in the legacy layout of a backend that has left it. No command can
    /// name such a stack.
    pub fn is_upgrade(&self) -> bool {
        self.source.project.is_empty() && !self.destination.project.is_empty()
    }

    /// The stack whose note is written first and removed last.
    pub fn main_stack(&self) -> &StackIdentity {
        if self.is_upgrade() { &self.destination } else { &self.source }
    }

    /// The command that settles the change.
    pub fn cancel_command(&self) -> String {
        format!("`plumb cancel {}`", reference_to(self.main_stack()))
    }

    /// The stock Automation API clients tell this error by its first words.
    pub fn refusal(&self) -> Error {
        Error::new(ErrorKind::Locked, format!("the stack is currently locked by {self}")).with_hint(
            format_args!(
                "if that was interrupted, {} finishes or undoes it",
                self.cancel_command()
            ),
        )
    }
}

/// A name that finds the stack from any folder.
pub fn reference_to(stack: &StackIdentity) -> String {
    if stack.project.is_empty() { stack.stack.clone() } else { stack.to_string() }
}

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = &self.source.stack;
        let destination = &self.destination.stack;
        match self.change {
            StackChange::Move { .. } => write!(f, "the move from {source} to {destination}"),
            StackChange::Rename if source != destination => {
                write!(f, "the rename of {source} to {destination}")
            }
            StackChange::Rename => write!(f, "the rename of {source} to {}", self.destination),
            StackChange::Removal { .. } => write!(f, "the removal of {source}"),
            StackChange::NewKey { .. } => write!(f, "the change of {source}'s key"),
        }
    }
}

/// Where one stack's note is kept.
pub struct NoteFile {
    pub(super) blobs: Arc<dyn Blobs>,
    pub(super) key: String,
}

impl NoteFile {
    pub async fn read(&self) -> Result<Option<Unfinished>> {
        let Some(blob) = self.blobs.get(&self.key).await? else { return Ok(None) };
        let place = self.blobs.locate(&self.key);
        decode(&blob.bytes).map(Some).with_context(|| format!("cannot read {place}"))
    }

    pub async fn require_absent(&self) -> Result<()> {
        match self.read().await? {
            Some(note) => Err(note.refusal()),
            None => Ok(()),
        }
    }

    /// Fails if the stack has the note of another change.
    pub async fn write(&self, note: &Unfinished) -> Result<()> {
        let json = crate::json::encode(note).context("cannot encode a note")?;
        if self.blobs.put_confirmed(&self.key, json.into(), Expect::Absent).await?.is_some() {
            return Ok(());
        }
        match self.read().await? {
            Some(other) => Err(other.refusal()),
            None => {
                Err(Error::other("someone else has just changed the stack").with_hint("try again"))
            }
        }
    }

    /// Leaves the note of any other change alone.
    pub async fn remove(&self, note: &Unfinished) -> Result<()> {
        if self.read().await?.is_none_or(|stored| stored.id != note.id) {
            return Ok(());
        }
        match self.blobs.delete_one(&self.key).await {
            // Only the answer got lost.
            Err(_) if self.read().await == Ok(None) => Ok(()),
            removed => removed,
        }
    }
}

fn decode(json: &[u8]) -> Result<Unfinished> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let damaged = |error| {
        Error::other(error)
            .with_hint("check that no other stack has these resources, then delete it")
    };
    let Header { version } = serde_json::from_slice(json).map_err(damaged)?;
    if version != VERSION {
        let error = Error::new(ErrorKind::NewerFormat, "a newer plumb wrote it");
        return Err(error.with_hint("upgrade plumb"));
    }
    let note: Unfinished = serde_json::from_slice(json).map_err(damaged)?;
    // These names become parts of paths.
    for stack in [&note.source, &note.destination] {
        check_name("stack", &stack.stack)?;
        if !stack.project.is_empty() {
            check_name("project", &stack.project)?;
        }
    }
    Ok(note)
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOLDEN: &str = include_str!("../../tests/fixtures/store/unfinished-v1.jsonl");

    #[test]
    fn the_format_is_pinned() {
        for line in GOLDEN.lines() {
            assert_eq!(serde_json::to_string(&decode(line.as_bytes()).unwrap()).unwrap(), line);
        }
    }

    #[test]
    fn a_process_id_says_nothing_in_another_container() {
        let golden = decode(GOLDEN.lines().next().unwrap().as_bytes()).unwrap();
        let ours = Unfinished::new(golden.source, golden.destination, golden.change);
        assert!(!ours.may_be_at_work());
        let running = Unfinished { pid: std::os::unix::process::parent_id(), ..ours };
        assert!(running.may_be_at_work());
        assert!(Unfinished { pid_namespace: None, ..running.clone() }.may_be_at_work());
        assert!(!Unfinished { pid_namespace: Some("pid:[1]".into()), ..running }.may_be_at_work());
    }

    #[test]
    fn a_newer_note_and_a_name_that_is_a_path_are_refused() {
        let error = decode(br#"{"version": 2, "source": 1}"#).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NewerFormat);
        let note = GOLDEN.lines().next().unwrap().replace("prod", "../prod");
        assert!(decode(note.as_bytes()).unwrap_err().message().contains("../prod"));
    }
}
