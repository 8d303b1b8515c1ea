//! What a recovery comes to, and the way back for objects that it could not save.

mod adoption;

use std::collections::HashMap;
use std::sync::Arc;

pub use self::adoption::Adoption;
use self::adoption::{Adoptions, RENAMED};
use super::keys::Keys;
use super::{Stack, unfinished};
use crate::automation::{ImportSpec, LockHolder};
use crate::model::{Error, ErrorKind, PROVIDER_TYPE_PREFIX, PendingOperation, Resource, Result};
use crate::store::{Recovery, reference_to};

/// What [`Stack::recover`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Recovered {
    /// Whose locks were removed.
    pub holders: Vec<LockHolder>,
    /// Whether an interrupted run's work was saved into the state.
    pub folded: bool,
    /// Whether that brought back a stack that had vanished.
    pub restored: bool,
    /// What became of an interrupted move, rename, removal or change of key.
    pub settled: Option<String>,
    /// Provider calls whose outcome nobody saw.
    pub pending: Vec<PendingOperation>,
    /// What a run created and the state does not have. These need importing.
    pub unrecorded: Vec<Arc<Resource>>,
    /// The commands that import them, in an order that works.
    pub adoptions: Vec<Adoption>,
    /// What the operator has to look into.
    pub notes: Vec<String>,
    /// What is good to know, and lost nothing.
    pub remarks: Vec<String>,
}

pub async fn recover(stack: &Stack) -> Result<Recovered> {
    let store = stack.store();
    store.check_writable()?;
    let found = match store.backend.recover(store.identity).await {
        Err(error)
            if error.kind() == ErrorKind::StackMissing && store.unfinished().await?.is_some() =>
        {
            Recovery::default()
        }
        found => found?,
    };
    let mut recovered = describe(found, stack.keys()).await;
    match unfinished::settle_interrupted(stack).await {
        Ok(settled) => recovered.settled = settled,
        Err(error) if recovered.notes.is_empty() => return Err(error),
        // What is left to import would not be listed a second time.
        Err(error) => recovered.notes.push(error.message_and_hint()),
    }
    Ok(recovered)
}

/// It cannot fail, since what was found has to reach the operator.
async fn describe(found: Recovery, keys: Keys<'_>) -> Recovered {
    let mut remarks = found.remarks;
    let mut adoptions = Vec::new();
    if found.restored {
        match declare_restored_key(keys).await {
            Ok(remark) => remarks.extend(remark),
            Err(error) => remarks.push(format!("the stack file lacks the key: {error}")),
        }
    }
    if !found.unrecorded.is_empty() {
        let state = keys.store.state().await.unwrap_or_default();
        let stack = keys.file.urn_identity();
        let name = reference_to(keys.store.identity);
        let plan = Adoptions::plan(stack, name, &found.unrecorded, &found.known, &state);
        adoptions = plan.commands;
        remarks.extend(plan.remarks);
    }
    Recovered {
        holders: found.holders,
        folded: found.folded,
        restored: found.restored,
        settled: None,
        pending: found.in_flight,
        unrecorded: found.unrecorded,
        adoptions,
        notes: found.warnings,
        remarks,
    }
}

/// A stack that is removed takes its file along.
async fn declare_restored_key(keys: Keys<'_>) -> Result<Option<String>> {
    if keys.file.project().is_err() || keys.file.path()?.exists() {
        return Ok(None);
    }
    if let Some(key) = keys.store.state().await?.secrets_providers {
        keys.declare(keys.keyring.cipher(&key)?.provider()).await?;
    }
    Ok(Some(format!(
        "{} was gone too. If it had config, put that back before the next update",
        keys.file.path()?.display()
    )))
}

/// Gives each import of something that a recovery could not save the record that its run had.
/// That has what a provider cannot read back, and a provider's own settings.
pub async fn with_kept_records(specs: &[ImportSpec], keys: Keys<'_>) -> Result<Vec<ImportSpec>> {
    let runs = keys.store.backend.kept_runs(keys.store.identity).await?;
    let mut kept = HashMap::new();
    for run in &runs {
        for record in run.resources.iter().filter(|it| it.custom && !it.external) {
            let name = record.urn.name().trim_start_matches(RENAMED);
            let key = run.secrets_providers.as_ref();
            kept.entry((&*record.type_token, name, &*record.id)).or_insert((record, key));
        }
    }
    let mut completed = Vec::new();
    for spec in specs {
        let is_provider = spec.type_token.starts_with(PROVIDER_TYPE_PREFIX);
        let name = spec.name.trim_start_matches(RENAMED);
        let mut spec_with_record = spec.clone();
        match kept.get(&(&*spec.type_token, name, &*spec.id)).copied() {
            Some((record, key)) if spec.properties.is_empty() => {
                let mut record = Arc::clone(record);
                match keys.decrypt(&mut record, key).await {
                    Ok(()) => spec_with_record.kept = Some(record),
                    Err(error) if is_provider => return Err(error),
                    // Its key may have gone with a stack, and the object can still be read.
                    Err(error) => tracing::warn!("cannot open a kept record: {error}"),
                }
            }
            _ if is_provider => {
                return Err(Error::other(format!("the provider {} has no settings", spec.name))
                    .with_hint("declare it in the program, and run `plumb up`"));
            }
            _ => {}
        }
        completed.push(spec_with_record);
    }
    Ok(completed)
}
