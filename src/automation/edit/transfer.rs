//! A whole state out to a file, and back in.

use super::EditPreview;
use crate::automation::Stack;
use crate::model::{Error, ErrorKind, HoldsSecrets, Result, Snapshot};
use crate::store;

const MEND_OR_FORCE: &str = "mend the file, or pass --force to import it as it is";

impl Stack {
    /// A state of this stack as `pulumi stack export` writes it.
    pub async fn export(&self, mut state: Snapshot, show_secrets: bool) -> Result<String> {
        if show_secrets {
            state = self.decrypt(state).await?;
            state.reveal_for_export();
        }
        store::export(&state)
    }

    /// Replaces the state with an exported one, and returns what the operator should know.
    ///
    /// A state that is invalid or another stack's is refused without `force`. With it, another
    /// stack's URNs become this one's. As in Pulumi, pending operations are dropped.
    pub async fn import(&self, exported: &[u8], force: bool) -> Result<Vec<String>> {
        let mut after = store::import(exported)?;
        if !force && let Some(origin) = self.foreign_origin(&after) {
            return Err(Error::other(origin).with_hint(
                "if it was renamed or is moving here, pass --force to have the URNs rewritten",
            ));
        }
        let mut warnings = self.adopt(&mut after);
        if let Some(fault) = after.faults().first() {
            let invalid = format!("the state is invalid: {fault}");
            if !force {
                return Err(Error::other(invalid).with_hint(MEND_OR_FORCE));
            }
            warnings.push(invalid);
        }
        for operation in std::mem::take(&mut after.pending_operations) {
            let (kind, urn) = (operation.kind.as_str(), &operation.resource.urn);
            warnings.push(format!("dropped the pending operation '{kind}' on {urn}"));
        }

        let edit = self.start_replacement("Import a state".into()).await?;
        let before = &edit.before;
        let (mut has_plain, mut has_sealed) = (false, false);
        after.for_each_secret(&mut |secret| match secret.reveal() {
            Some(_) => has_plain = true,
            None => has_sealed = true,
        });
        // Pulumi Cloud's key belongs to the stack that the state came from.
        let is_tied = after.secrets_providers.as_ref().is_some_and(|key| key.kind == "service");
        if has_plain || is_tied || has_sealed && after.secrets_providers.is_none() {
            let known = if before.secrets_providers.is_some() || is_tied { before } else { &after };
            let cipher = self.key_for(known).await?;
            after = self.reseal(after, cipher.as_ref()).await?;
        } else if let Some(key) = after.secrets_providers.as_ref().filter(|_| has_sealed && !force)
        {
            self.workspace().keyring().cipher(key).map_err(|error| {
                error.during("nobody could open this state's secrets").with_hint(MEND_OR_FORCE)
            })?;
        }
        match self.under_current_key(after.clone(), before).await {
            Ok(moved) => after = moved,
            // No state that opens is lost by it.
            Err(error) if force && before.resources.is_empty() => warnings.push(error.to_string()),
            Err(error) => return Err(error),
        }
        let edit = EditPreview { after, ..edit };
        warnings.extend(edit.warnings());
        match self.apply(edit).await {
            Err(error) if error.kind() == ErrorKind::Applied => {
                warnings.push(error.message_and_hint())
            }
            applied => applied?,
        }
        Ok(warnings)
    }
}
