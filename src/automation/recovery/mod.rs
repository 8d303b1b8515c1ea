//! What a recovery comes to, and the way back for objects that it could not save.

mod adoption;

use std::collections::HashMap;
use std::sync::Arc;

pub use self::adoption::Adoption;
use self::adoption::{Adoptions, RENAMED};
use super::{ImportSpec, LockHolder, Stack, Workspace};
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

impl Workspace {
    /// As [`Self::stack`], and also a stack that is gone and that [`Stack::recover`] has work on.
    pub async fn stack_to_recover(&self, name: Option<&str>) -> Result<Stack> {
        match self.stack_or_unfinished(name).await {
            Err(error) if error.kind() == ErrorKind::StackMissing => {
                let stack = self.stack_of(self.identity_of(name).await?);
                if stack.needs_recovery().await? || !stack.lock_holders().await?.is_empty() {
                    self.note_opened(stack.identity());
                    return Ok(stack);
                }
                Err(error)
            }
            found => found,
        }
    }
}

impl Stack {
    /// Whether a run or a change of several writes is unfinished. It may still be under way.
    pub(crate) async fn needs_recovery(&self) -> Result<bool> {
        let has_unsaved_run = self.backend().has_unsaved_run(self.identity()).await?;
        Ok(has_unsaved_run || self.unfinished().await?.is_some())
    }

    /// It cannot fail, since what was found has to reach the operator.
    pub(super) async fn account_for(&self, found: Recovery) -> Recovered {
        let (mut remarks, mut adoptions) = (found.remarks, Vec::new());
        if found.restored {
            match self.declare_restored_key().await {
                Ok(remark) => remarks.extend(remark),
                Err(error) => remarks.push(format!("the stack file lacks the key: {error}")),
            }
        }
        if !found.unrecorded.is_empty() {
            let state = self.state().await.unwrap_or_default();
            let (stack, name) = (self.urn_identity(), reference_to(self.identity()));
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
    async fn declare_restored_key(&self) -> Result<Option<String>> {
        if self.project().is_err() || self.config_path()?.exists() {
            return Ok(None);
        }
        if let Some(key) = self.state().await?.secrets_providers {
            self.declare_key(self.workspace().keyring().cipher(&key)?.as_ref())?;
        }
        Ok(Some(format!(
            "{} was gone too. If it had config, put that back before the next update",
            self.config_path()?.display()
        )))
    }

    /// Gives each import of something that a recovery could not save the record that its run had.
    /// That has what a provider cannot read back, and a provider's own settings.
    pub(super) async fn with_kept_records(&self, specs: &[ImportSpec]) -> Result<Vec<ImportSpec>> {
        let runs = self.backend().kept_runs(self.identity()).await?;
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
                    match self.open(&mut record, key).await {
                        Ok(()) => spec_with_record.kept = Some(record),
                        Err(error) if is_provider => return Err(error),
                        // Its key may have gone with a stack, and the object can still be read.
                        Err(error) => tracing::warn!("cannot open a kept record: {error}"),
                    }
                }
                _ if is_provider => {
                    return Err(Error::other(format!(
                        "the provider {} has no settings",
                        spec.name
                    ))
                    .with_hint("declare it in the program, and run `plumb up`"));
                }
                _ => {}
            }
            completed.push(spec_with_record);
        }
        Ok(completed)
    }
}
