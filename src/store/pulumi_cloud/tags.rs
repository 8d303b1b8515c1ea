//! Changes a stack's tags in Pulumi Cloud, one by one where it can: to replace them all, as Pulumi
//! does, loses what others set at the same time.

use super::stack::CloudStack;
use crate::model::Result;
use crate::store::TagChanges;
use crate::store::backend::with_changes;

/// The service takes these only among all the others.
const BUILT_IN: [&str; 3] = ["pulumi:", "vcs:", "gitHub:"];

pub async fn change(stack: &CloudStack, changes: &TagChanges) -> Result<()> {
    let tags = stack.details().await?.tags;
    for (name, value) in changes {
        let is_built_in = BUILT_IN.iter().any(|prefix| name.starts_with(prefix));
        // In a URL, `..` would name the stack itstack.
        if is_built_in || name.trim_matches('.').is_empty() {
            continue;
        }
        let changed = match (tags.get(name), value) {
            (None, Some(value)) => stack.api.add_tag(name, value).await,
            (Some(old), Some(value)) if old != value => stack.api.update_tag(name, value).await,
            (Some(_), None) => stack.api.delete_tag(name).await,
            _ => Ok(()),
        };
        match changed {
            // Someone else has just added or removed it, or its name is refused again below.
            Err(failure) if failure.is(400) || failure.is(404) => {}
            changed => changed.map_err(|failure| stack.explain(failure))?,
        }
    }
    let tags = stack.details().await?.tags;
    let wanted = with_changes(tags.clone(), changes);
    if wanted == tags {
        return Ok(());
    }
    stack.api.set_tags(&wanted).await.map_err(|failure| stack.explain(failure))
}
