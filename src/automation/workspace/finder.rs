//! From a name to a stack: the selection, the list, and why a stack is not there.

use std::sync::Arc;

use super::StackSummary;
use super::account::LOCAL_BACKEND;
use super::folder::ProjectFolder;
use crate::model::{Error, ErrorKind, Result, StackIdentity};
use crate::project::Home;
use crate::store::{self, Backend, PasswdHome, reference_to};

const FINISH_UPGRADE: &str = "it is still in the legacy layout, and `plumb state upgrade` moves it";

#[derive(Clone, Copy)]
pub struct StackFinder<'a> {
    pub folder: &'a ProjectFolder,
    pub home: &'a Home,
    /// The backend's, as the selection is kept under it.
    pub url: &'a str,
    pub backend: &'a Arc<dyn Backend>,
}

impl StackFinder<'_> {
    /// Of the named stack, or else of the selected one. It need not exist.
    pub async fn identity_of(self, name: Option<&str>) -> Result<StackIdentity> {
        let name = match name {
            Some(name) => name.to_owned(),
            None => self.selected_name()?,
        };
        self.backend.parse_reference(&name, self.folder.project_name()).await
    }

    fn selected_name(self) -> Result<String> {
        self.home.selected_stack(self.folder.project()?, self.url)?.ok_or_else(|| {
            Error::new(ErrorKind::StackMissing, "no stack selected").with_hint(
                "pass --stack, or run `plumb stack select NAME`; `plumb stack init NAME` creates one",
            )
        })
    }

    pub async fn is_selected(self, stack: &StackIdentity) -> bool {
        self.identity_of(None).await.is_ok_and(|selected| selected == *stack)
    }

    pub fn select(self, stack: Option<&StackIdentity>) -> Result<()> {
        self.home.select_stack(self.folder.project()?, self.url, stack.map(reference_to).as_deref())
    }

    pub async fn list(self, project: Option<&str>) -> Result<Vec<StackSummary>> {
        // A selection that cannot be read is no reason not to list.
        let current = self.identity_of(None).await.ok();
        let mut summaries = Vec::new();
        for found in self.backend.list(project).await? {
            summaries.push(StackSummary {
                name: self.backend.short_name(&found.stack, self.folder.project_name()).await?,
                current: current.as_ref() == Some(&found.stack),
                identity: found.stack,
                last_update: found.last_update,
                resource_count: found.resource_count,
                update_in_progress: found.locked,
            });
        }
        Ok(summaries)
    }

    pub async fn existing(self, name: Option<&str>) -> Result<StackIdentity> {
        let identity = self.identity_of(name).await?;
        self.require_existing(&identity, name.unwrap_or(&identity.stack)).await?;
        Ok(identity)
    }

    /// `name` is what the user called it.
    pub async fn require_existing(self, stack: &StackIdentity, name: &str) -> Result<()> {
        if self.backend.exists(stack).await? {
            return Ok(());
        }
        match self.why_missing(stack).await? {
            Some(hint) => Err(store::missing(name).with_hint(hint)),
            None => Err(store::missing(name)),
        }
    }

    async fn why_missing(self, stack: &StackIdentity) -> Result<Option<String>> {
        if let Some(file) = self.backend.note_file(stack)
            && let Some(note) = file.read().await?
        {
            return Ok(Some(format!("{note} is unfinished; {} settles it", note.cancel_command())));
        }
        if self.backend.has_unsaved_run(stack).await? {
            return Ok(Some(store::how_to_restore(&reference_to(stack))));
        }
        if self.backend.awaits_upgrade(stack).await? {
            return Ok(Some(FINISH_UPGRADE.into()));
        }
        Ok(self.passwd_home_hint(stack).await)
    }

    pub async fn require_unused(self, stack: &StackIdentity, name: &str) -> Result<()> {
        if self.backend.exists(stack).await? {
            return Err(store::already_exists(stack)
                .with_hint(format_args!("`plumb stack select {name}` switches to it")));
        }
        if self.backend.awaits_upgrade(stack).await? {
            return Err(store::already_exists(stack).with_hint(FINISH_UPGRADE));
        }
        if let Some(hint) = self.passwd_home_hint(stack).await {
            let message = format!("the stack {name} may exist already, below another home folder");
            return Err(Error::other(message).with_hint(hint));
        }
        Ok(())
    }

    /// Why Pulumi may find a stack that this backend lacks.
    async fn passwd_home_hint(self, stack: &StackIdentity) -> Option<String> {
        let other = PasswdHome::find()?;
        if let Some(hint) = other.stack_hint(self.url, stack).await {
            return Some(hint);
        }
        let chosen = self.home.backend_url(self.folder.project.as_deref()).ok()?;
        if chosen.is_some() || self.url != LOCAL_BACKEND {
            return None;
        }
        other.backend_hint(self.home, self.url)
    }
}
