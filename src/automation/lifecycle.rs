//! Creating, renaming and removing stacks.

use std::fs;
use std::io::ErrorKind::NotFound;

use super::{Stack, Workspace};
use crate::model::{Context, Error, ErrorKind, Manifest, Result, Snapshot};
use crate::store;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewStack {
    /// `passphrase`, or the URL of a key service.
    pub secrets_provider: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Removal {
    /// Removes a stack that still has resources or pending creates, which stay in the cloud.
    pub force: bool,
    pub keep_config: bool,
    pub remove_backups: bool,
}

impl Workspace {
    /// A stack file that is there already keeps its key, so that its secrets stay readable.
    pub async fn create_stack(&self, name: &str, options: NewStack) -> Result<Stack> {
        self.check_writable()?;
        let stack = self.stack_of(self.identity_of(Some(name)).await?);
        if self.project_name().is_some() {
            stack.project()?;
        }
        if self.backend().exists(stack.identity()).await? {
            return Err(store::already_exists(stack.identity())
                .with_hint(format_args!("`plumb stack select {name}` switches to it")));
        }
        if let Some(hint) = self.may_be_in_passwd_home(stack.identity()).await {
            let message = format!("the stack {name} may exist already, below another home folder");
            return Err(Error::other(message).with_hint(hint));
        }
        let wanted = options.secrets_provider.filter(|name| name != "default");
        let cipher = match stack.declared_key()? {
            Some(declared) => {
                let url = declared.state["url"].as_str().unwrap_or(&declared.kind);
                if wanted.as_ref().is_some_and(|wanted| wanted != url) {
                    let path = stack.config_path()?;
                    return Err(Error::other(format!("{} names another key", path.display()))
                        .with_hint("create the stack as it is, then change its secrets provider"));
                }
                self.keyring().cipher(&declared)?
            }
            None => stack.new_cipher(wanted.as_deref()).await?,
        };
        let state = Snapshot {
            manifest: Manifest::at(jiff::Timestamp::now()),
            secrets_providers: Some(cipher.provider()),
            ..Snapshot::default()
        };
        self.backend().create(stack.identity(), Some(&state)).await?;
        self.note_opened(stack.identity());
        stack.declare_key(cipher.as_ref())?;
        stack.apply_first_tags().await;
        Ok(stack)
    }

    /// The named stack, which is created if it does not exist.
    pub async fn ensure_stack(&self, name: &str, options: NewStack) -> Result<Stack> {
        match self.stack(Some(name)).await {
            Err(error) if error.kind() == ErrorKind::StackMissing => {
                self.create_stack(name, options).await
            }
            found => found,
        }
    }
}

impl Stack {
    /// Rewrites every URN, and takes the history, the stack file and the selection along.
    pub async fn rename(&self, name: &str) -> Result<Self> {
        let workspace = self.workspace();
        workspace.check_writable()?;
        let project = Some(self.identity().project.as_str()).filter(|name| !name.is_empty());
        let identity = self.backend().parse_reference(name, project).await?;
        let renamed = Self::new(workspace.clone(), identity);
        let files = self.project().ok().map(|project| {
            (project.stack_file_path(self.name()), project.stack_file_path(renamed.name()))
        });
        let files = files.filter(|(old, new)| old != new && old.exists());
        if let Some((_, new)) = files.as_ref().filter(|(_, new)| new.exists())
            && !self.backend().exists(renamed.identity()).await?
        {
            return Err(Error::other(format!("{} exists already", new.display()))
                .with_hint("move it away; this stack's file is going to take its name"));
        }

        let was_selected = self.is_selected().await;
        self.backend().rename(self.identity(), renamed.identity()).await?;
        workspace.note_renamed(self.identity(), renamed.identity());
        if let Some((old, new)) = files {
            fs::rename(&old, new).with_context(|| format!("cannot rename {}", old.display()))?;
        }
        if was_selected {
            renamed.select()?;
        }
        Ok(renamed)
    }

    /// Removes the stack, its history and its stack file.
    pub async fn remove(&self, removal: Removal) -> Result<()> {
        self.workspace().check_writable()?;
        let how = store::Removal { force: removal.force, backups: removal.remove_backups };
        self.backend().remove(self.identity(), how).await?;
        if self.is_selected().await {
            self.workspace().unselect()?;
        }
        let Some(project) = self.project().ok().filter(|_| !removal.keep_config) else {
            return Ok(());
        };
        let path = project.stack_file_path(self.name());
        match fs::remove_file(&path) {
            Err(error) if error.kind() == NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot delete {}", path.display())),
        }
    }

    async fn is_selected(&self) -> bool {
        self.workspace().identity_of(None).await.is_ok_and(|selected| selected == *self.identity())
    }
}
