//! Changes a stack's tags in Pulumi Cloud, one by one where it can: to replace them all, as Pulumi
//! does, loses what others set at the same time.

use super::remote::Remote;
use crate::model::Result;
use crate::store::TagChanges;
use crate::store::backend::with_changes;

/// The service takes these only among all the others.
const BUILT_IN: [&str; 3] = ["pulumi:", "vcs:", "gitHub:"];

impl Remote {
    pub async fn change_tags(&self, changes: &TagChanges) -> Result<()> {
        let Self { client, stack, .. } = self;
        let tags = self.details().await?.tags;
        for (name, value) in changes {
            let is_built_in = BUILT_IN.iter().any(|prefix| name.starts_with(prefix));
            // In a URL, `..` would name the stack itself.
            if is_built_in || name.trim_matches('.').is_empty() {
                continue;
            }
            let changed = match (tags.get(name), value) {
                (None, Some(value)) => client.add_tag(stack, name, value).await,
                (Some(old), Some(value)) if old != value => {
                    client.update_tag(stack, name, value).await
                }
                (Some(_), None) => client.delete_tag(stack, name).await,
                _ => Ok(()),
            };
            match changed {
                // Someone else has just added or removed it, or its name is refused again below.
                Err(failure) if failure.is(400) || failure.is(404) => {}
                changed => changed.map_err(|failure| self.explain(failure))?,
            }
        }
        let tags = self.details().await?.tags;
        let wanted = with_changes(tags.clone(), changes);
        if wanted == tags {
            return Ok(());
        }
        client.set_tags(stack, &wanted).await.map_err(|failure| self.explain(failure))
    }
}
