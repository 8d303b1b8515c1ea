//! Pulumi's lock protocol, with a heartbeat beside it.
//!
//! A lock file never changes, and only its holder creates it. So once a holder has written
//! something and then seen its lock, whoever breaks that lock later will see the write.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout};

use super::paths::Paths;
use crate::model::{Context, Result};
use crate::retry::{Deadline, GRACE};
use crate::store::blob::{Blobs, file_name};
use crate::store::lease::{Background, SILENT_AFTER, pause_between_tries, still_locked};
use crate::store::{Holder, Liveness, process};

pub const HEARTBEAT: &str = ".heartbeat";
/// How often a lock is tried again at once, when all who had it have let go meanwhile.
const IMMEDIATE_RETRIES: usize = 5;
/// How long the winner of a race waits for the others to withdraw.
const WITHDRAWAL: Duration = Duration::from_secs(3);

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct LockFile {
    pid: u32,
    username: String,
    hostname: String,
    timestamp: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    plumb: Option<Details>,
}

/// Pulumi passes over these.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details {
    version: u32,
    operation: String,
    pid_namespace: String,
}

#[derive(Serialize, Deserialize)]
struct Heartbeat {
    version: u32,
    timestamp: Timestamp,
}

impl LockFile {
    fn ours(operation: &str) -> Self {
        let pid_namespace = process::pid_namespace();
        Self {
            pid: std::process::id(),
            username: whoami::username().unwrap_or_default(),
            hostname: whoami::hostname().unwrap_or_default(),
            timestamp: Some(Timestamp::now()),
            plumb: Some(Details { version: 1, operation: operation.into(), pid_namespace }),
        }
    }

    fn liveness(&self, last_beat: Option<Timestamp>, now: Timestamp) -> Liveness {
        let (Some(details), Some(seen)) = (&self.plumb, last_beat.or(self.timestamp)) else {
            return Liveness::Unknown;
        };
        if process::is_running(&self.hostname, Some(&details.pid_namespace), self.pid)
            == Some(false)
        {
            return Liveness::Gone;
        }
        match Duration::try_from(now.duration_since(seen)) {
            Ok(silence) if silence > SILENT_AFTER => Liveness::Silent(silence),
            _ => Liveness::Alive,
        }
    }
}

pub struct Lock {
    blobs: Arc<dyn Blobs>,
    key: String,
    heartbeat_key: String,
    heartbeat: Option<Background>,
    /// Until [`Self::release`] or [`Self::abandon`].
    is_removed_on_drop: AtomicBool,
}

/// A lock that is dropped, as by a cancelled future, is removed if the runtime lives on.
impl Drop for Lock {
    fn drop(&mut self) {
        if *self.is_removed_on_drop.get_mut()
            && let Ok(runtime) = Handle::try_current()
        {
            let blobs = self.blobs.clone();
            let keys = [self.heartbeat_key.clone(), self.key.clone()];
            runtime.spawn(async move { blobs.delete(&keys).await });
        }
    }
}

impl Lock {
    pub fn key(&self) -> &str {
        &self.key
    }

    pub async fn is_held(&self) -> Result<bool> {
        Ok(self.blobs.head(&self.key).await?.is_some())
    }

    /// Leaves the lock in place, and lets others see that nobody is at work behind it.
    pub fn abandon(&self) {
        self.is_removed_on_drop.store(false, Ordering::Relaxed);
        if let Some(heartbeat) = &self.heartbeat {
            heartbeat.stop();
        }
    }

    pub async fn release(&self) -> Result<()> {
        self.release_within(&Deadline::default()).await
    }

    pub async fn release_within(&self, deadline: &Deadline) -> Result<()> {
        self.abandon();
        let keys = [self.heartbeat_key.clone(), self.key.clone()];
        deadline.limit(self.blobs.delete(&keys)).await.map_err(still_locked)
    }

    /// Releases, and passes `outcome` on.
    pub async fn release_after<T>(&self, outcome: Result<T>) -> Result<T> {
        match (outcome, self.release().await) {
            (outcome, Ok(())) => outcome,
            (Ok(_), Err(error)) => Err(error),
            (Err(error), Err(_)) => {
                let unlock = "the stack is still locked: `plumb cancel` unlocks it";
                let hint = error.hint().map(|hint| format!(". Then: {hint}")).unwrap_or_default();
                Err(error.with_hint(format_args!("{unlock}{hint}")))
            }
        }
    }

    async fn beat(blobs: Arc<dyn Blobs>, lock: String, key: String, interval: Duration) {
        loop {
            sleep(interval).await;
            if blobs.head(&lock).await.is_ok_and(|info| info.is_none()) {
                return;
            }
            let beat = serde_json::to_vec(&Heartbeat { version: 1, timestamp: Timestamp::now() });
            if let Err(error) = blobs.put(&key, beat.unwrap_or_default().into()).await {
                tracing::warn!("missed a heartbeat: {error}");
            }
        }
    }
}

pub enum Attempt {
    Acquired(Lock),
    HeldBy(Vec<Holder>),
}

/// The locks on one stack.
pub struct Locks {
    pub blobs: Arc<dyn Blobs>,
    pub paths: Arc<Paths>,
    pub heartbeat: Option<Duration>,
}

impl Locks {
    pub async fn acquire(&self, operation: &str, timeout: Duration) -> Result<Attempt> {
        let began = Instant::now();
        let mut immediate_retries = 0;
        loop {
            let mut others = self.keys().await?;
            if others.is_empty() {
                let lock = self.add(operation).await?;
                match self.rivals_of(&lock).await {
                    Ok(rivals) if rivals.is_empty() => return Ok(Attempt::Acquired(lock)),
                    outcome => others = lock.release_after(outcome).await?,
                }
            }
            let holders = self.holders_of(&others).await?;
            if holders.is_empty() && immediate_retries < IMMEDIATE_RETRIES {
                immediate_retries += 1;
                continue;
            }
            let left = timeout.saturating_sub(began.elapsed());
            if left.is_zero() {
                return Ok(Attempt::HeldBy(holders));
            }
            pause_between_tries(left).await;
        }
    }

    /// Adds a lock of ours, whatever others there are.
    pub async fn add(&self, operation: &str) -> Result<Lock> {
        let key = format!("{}/{}.json", self.paths.locks(), uuid::Uuid::new_v4());
        let heartbeat_key = self.heartbeat_key(&key);
        let body =
            serde_json::to_vec(&LockFile::ours(operation)).context("cannot encode a lock")?;
        if let Err(error) = self.blobs.put(&key, body.into()).await {
            // The write may have landed all the same.
            timeout(GRACE, self.blobs.delete_one(&key)).await.ok();
            return Err(error.during("cannot lock the stack"));
        }
        let heartbeat = self.heartbeat.map(|interval| {
            let beat = Lock::beat(self.blobs.clone(), key.clone(), heartbeat_key.clone(), interval);
            Background::start(beat)
        });
        let blobs = self.blobs.clone();
        Ok(Lock { blobs, key, heartbeat_key, heartbeat, is_removed_on_drop: true.into() })
    }

    /// The keys of all locks but `ours`.
    pub async fn other_than(&self, ours: &Lock) -> Result<Vec<String>> {
        let mut keys = self.keys().await?;
        keys.retain(|key| *key != ours.key);
        Ok(keys)
    }

    pub async fn remove(&self, keys: &[String]) -> Result<()> {
        self.blobs.delete(keys).await
    }

    /// The other locks that keep `lock` from counting. Of those who raced, all but the first in
    /// order give up at once, so that one of them wins.
    async fn rivals_of(&self, lock: &Lock) -> Result<Vec<String>> {
        let began = Instant::now();
        loop {
            let mut keys = self.keys().await?;
            let is_first = keys.first() == Some(&lock.key);
            keys.retain(|key| *key != lock.key);
            if keys.is_empty() || !is_first || began.elapsed() > WITHDRAWAL {
                return Ok(keys);
            }
            sleep(Duration::from_millis(50)).await;
        }
    }

    pub async fn keys(&self) -> Result<Vec<String>> {
        self.blobs.list_flat(&self.paths.locks()).await
    }

    fn heartbeat_key(&self, lock: &str) -> String {
        format!("{}/{}{HEARTBEAT}", self.paths.runs(), file_name(lock).trim_end_matches(".json"))
    }

    pub async fn holders(&self) -> Result<Vec<Holder>> {
        self.holders_of(&self.keys().await?).await
    }

    /// Leaves out locks that are no longer there. One that does not parse still counts.
    pub async fn holders_of(&self, locks: &[String]) -> Result<Vec<Holder>> {
        let mut holders = Vec::new();
        for key in locks {
            let Some(blob) = self.blobs.get(key).await? else { continue };
            let Ok(file) = serde_json::from_slice::<LockFile>(&blob.bytes) else {
                let user = format!("the unreadable lock {}", self.blobs.locate(key));
                holders.push(Holder { user, ..Holder::default() });
                continue;
            };
            let heartbeat = self.blobs.get(&self.heartbeat_key(key)).await?;
            let beat =
                heartbeat.and_then(|blob| serde_json::from_slice::<Heartbeat>(&blob.bytes).ok());
            holders.push(Holder {
                liveness: file.liveness(beat.map(|beat| beat.timestamp), Timestamp::now()),
                user: file.username,
                host: file.hostname,
                pid: Some(file.pid),
                since: file.timestamp,
                operation: file.plumb.map(|details| details.operation),
            });
        }
        Ok(holders)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOLDEN: &str = include_str!("../../../tests/fixtures/store/lock-v1.json");

    fn at(time: &str) -> Timestamp {
        format!("2026-03-01T{time}Z").parse().unwrap()
    }

    #[test]
    fn the_format_is_pinned() {
        let file: LockFile = serde_json::from_str(GOLDEN).unwrap();
        assert_eq!(serde_json::to_string(&file).unwrap(), GOLDEN.trim_end());
    }

    #[test]
    fn a_heartbeat_tells_a_live_holder_from_a_dead_one() {
        let file: LockFile = serde_json::from_str(GOLDEN).unwrap();
        assert_eq!(file.liveness(None, at("12:00:05")), Liveness::Alive);
        assert_eq!(file.liveness(Some(at("12:09:55")), at("12:10:00")), Liveness::Alive);
        assert_eq!(
            file.liveness(Some(at("12:05:00")), at("12:10:00")),
            Liveness::Silent(Duration::from_secs(300))
        );
        let pulumis = LockFile { plumb: None, ..file };
        assert_eq!(pulumis.liveness(None, at("23:00:00")), Liveness::Unknown);
    }

    #[test]
    fn a_holder_on_this_machine_is_known_to_be_gone_at_once() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        let ours = LockFile::ours("update");
        assert_eq!(ours.liveness(None, Timestamp::now()), Liveness::Alive);
        let ended = LockFile { pid: child.id(), ..ours };
        assert_eq!(ended.liveness(None, Timestamp::now()), Liveness::Gone);
    }
}
