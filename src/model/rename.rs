//! A delete and a create that are probably one resource.

use serde::{Deserialize, Serialize};

use super::{Finding, PropertyPath, Urn, shell_word};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rename {
    pub from: Urn,
    pub to: Urn,
    /// The new URN of its outermost parent that is renamed too, or else `to`.
    pub head: Urn,
    /// The option that keeps it, in the project's language. `None` if it inherits its parent's.
    pub alias: Option<String>,
}

impl Rename {
    pub(crate) fn finding(&self) -> Option<Finding> {
        let alias = self.alias.as_ref()?;
        let was = if self.from.name() == self.to.name() {
            "the same resource under another parent".to_owned()
        } else {
            format!("{} under a new name", self.from.name())
        };
        let message = format!(
            "this is probably {was}, which would be deleted. To keep it, add {alias}, or run \
             `plumb state rename --likely {}`",
            shell_word(self.to.name())
        );
        let rule = "likely-rename".to_owned();
        Some(Finding { urn: self.to.clone(), rule, path: PropertyPath::default(), message })
    }
}
