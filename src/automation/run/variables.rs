//! The variables that a stack's environments export: what a run had, and what has changed since.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::automation::{Stack, Update};
use crate::model::{Context, Error, Result, SecretsProvider};
use crate::secrets::Cipher;
use crate::store::Lease;

/// The record's key among the details of an update.
const KEY: &str = "plumb.variables";
const VERSION: u32 = 1;

/// By each variable's name.
type Digests = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
struct Record {
    version: u32,
    names: BTreeSet<String>,
    /// Under the stack's key, so that they can be neither guessed from nor forged.
    digests: String,
}

/// Notes in the run's history entry which variables it has.
pub(super) async fn record(lease: &dyn Lease, cipher: &dyn Cipher, now: &Digests) -> Result<()> {
    if now.is_empty() {
        return Ok(());
    }
    let digests = serde_json::to_string(now).context(KEY)?;
    let digests = cipher.encrypt(vec![digests]).await?.concat();
    let record = Record { version: VERSION, names: now.keys().cloned().collect(), digests };
    lease.add_detail(KEY, serde_json::to_string(&record).context(KEY)?).await;
    Ok(())
}

/// A warning, unless these are the variables of the last update that succeeded. `key` is the
/// state's.
pub(super) async fn warning(
    stack: &Stack,
    now: &Digests,
    key: Option<&SecretsProvider>,
) -> Option<String> {
    let record = match last_record(stack).await {
        Ok(record) => record,
        Err(_) if now.is_empty() => return None,
        Err(error) => {
            return Some(format!("the environment variables may have changed: {error}"));
        }
    };
    let (kept, added): (Vec<_>, Vec<_>) = now.keys().partition(|it| record.names.contains(*it));
    let removed = record.names.iter().filter(|name| !now.contains_key(*name));
    let mut changes = vec![("added", added), ("removed", removed.collect())];
    if !kept.is_empty() {
        changes.push(match open_digests(stack, &record, key).await {
            Some(before) => {
                let differs = |name: &&String| before.get(*name) != now.get(*name);
                ("changed", kept.into_iter().filter(differs).collect())
            }
            None => ("cannot be compared without that update's key:", kept),
        });
    }
    describe(changes)
}

/// A refresh or a failure in between does not count, so a change is shown until it is deployed.
async fn last_record(stack: &Stack) -> Result<Record> {
    let is_success = |update: &Update| update.kind == "update" && update.result == "succeeded";
    let (mut seen, mut count) = (0, 1);
    let update = loop {
        let updates = stack.history(seen, count).await?;
        let is_last_page = updates.len() < count;
        match updates.into_iter().find(is_success) {
            Some(update) => break update,
            None if is_last_page => return Ok(Record::default()),
            None => seen += count,
        }
        count = seen;
    };
    let Some(text) = update.environment.get(KEY) else { return Ok(Record::default()) };
    match serde_json::from_str::<Record>(text) {
        Ok(record) if record.version == VERSION => Ok(record),
        _ => Err(Error::other("this plumb cannot read the last update's record of them")),
    }
}

async fn open_digests(
    stack: &Stack,
    record: &Record,
    key: Option<&SecretsProvider>,
) -> Option<Digests> {
    let cipher = stack.workspace().keyring().cipher(key?).ok()?;
    let opened = cipher.decrypt(vec![record.digests.clone()]).await.ok()?;
    serde_json::from_str(opened.first()?).ok()
}

fn describe(changes: Vec<(&str, Vec<&String>)>) -> Option<String> {
    let mut parts = Vec::new();
    for (change, names) in changes {
        let names: Vec<_> = names.into_iter().map(String::as_str).collect();
        if !names.is_empty() {
            parts.push(format!("{change} {}", names.join(", ")));
        }
    }
    if parts.is_empty() {
        return None;
    }
    Some(format!("environment variables since the last update: {}", parts.join("; ")))
}
