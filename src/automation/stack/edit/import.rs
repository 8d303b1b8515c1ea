//! Replaces a stack's state with an exported one.

use super::{EditPreview, EditWriter, start_replacement};
use crate::automation::stack::keys::Keys;
use crate::automation::stack::ownership;
use crate::model::{Error, ErrorKind, HoldsSecrets, Result, Snapshot, StackIdentity};
use crate::{blocking, store};

const MEND_OR_FORCE: &str = "mend the file, or pass --force to import it as it is";

/// Returns what the operator should know.
pub async fn import(
    exported: Vec<u8>,
    force: bool,
    keys: Keys<'_>,
    writer: EditWriter<'_>,
) -> Result<Vec<String>> {
    let stack = keys.file.urn_identity();
    let (after, mut warnings) = blocking::run(move || read(&exported, &stack, force)).await?;
    let edit = start_replacement("Import a state".into(), keys.store).await?;
    let mut after = seal(after, &edit.before, keys, force).await?;
    match keys.under_current_key(after.clone(), &edit.before).await {
        Ok(moved) => after = moved,
        // No state that opens is lost by it.
        Err(error) if force && edit.before.resources.is_empty() => warnings.push(error.to_string()),
        Err(error) => return Err(error),
    }
    let edit = EditPreview { after, ..edit };
    let (losses, edit) = blocking::run(|| (edit.warnings(), edit)).await;
    warnings.extend(losses);
    match writer.apply(edit).await {
        Err(error) if error.kind() == ErrorKind::Applied => warnings.push(error.message_and_hint()),
        applied => applied?,
    }
    Ok(warnings)
}

pub async fn preview_edited(
    exported: &Snapshot,
    edited: Vec<u8>,
    keys: Keys<'_>,
) -> Result<EditPreview> {
    let edit = EditPreview::of("Edit the state by hand".into(), keys.store.load().await?);
    if edit.before != *exported {
        return Err(Error::other("the state has changed while it was being edited"));
    }
    let after = blocking::run(move || store::import(&edited)).await?;
    if let Some(origin) = ownership::foreign_origin(&after, &keys.file.urn_identity()) {
        return Err(Error::other(origin));
    }
    let after = seal(after, &edit.before, keys, false).await?;
    let after = keys.under_current_key(after, &edit.before).await?;
    edit.leading_to(after)
}

/// The state under the URNs of `stack`, with warnings.
fn read(exported: &[u8], stack: &StackIdentity, force: bool) -> Result<(Snapshot, Vec<String>)> {
    let mut after = store::import(exported)?;
    if !force && let Some(origin) = ownership::foreign_origin(&after, stack) {
        return Err(Error::other(origin).with_hint(
            "if it was renamed or is moving here, pass --force to have the URNs rewritten",
        ));
    }
    let mut warnings = ownership::rewrite_foreign_urns(&mut after, stack);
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
    Ok((after, warnings))
}

/// Leaves no secret in plain text, or under a key that this stack cannot name.
async fn seal(
    mut state: Snapshot,
    before: &Snapshot,
    keys: Keys<'_>,
    force: bool,
) -> Result<Snapshot> {
    let mut has_plain = false;
    let mut has_sealed = false;
    state.for_each_secret(&mut |secret| match secret.reveal() {
        Some(_) => has_plain = true,
        None => has_sealed = true,
    });
    let key = state.secrets_providers.as_ref();
    // Pulumi Cloud's key belongs to the stack that the state came from.
    let has_cloud_key = key.is_some_and(|key| key.kind == "service");
    if has_plain || has_cloud_key || (has_sealed && key.is_none()) {
        let keeps_own_key = before.secrets_providers.is_some() || has_cloud_key;
        let cipher = keys.for_writing(if keeps_own_key { before } else { &state }).await?;
        return keys.reseal(state, cipher.as_ref()).await;
    }
    if has_sealed
        && !force
        && let Some(key) = key
    {
        keys.keyring.cipher(key).map_err(|error| {
            error.during("nobody could open this state's secrets").with_hint(MEND_OR_FORCE)
        })?;
    }
    Ok(state)
}
