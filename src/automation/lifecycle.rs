//! Creating, renaming and removing stacks.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use super::unfinished::{Change, Ending};
use super::{Stack, Workspace};
use crate::model::{Context, Error, ErrorKind, Manifest, Result, Snapshot, StackIdentity};
use crate::project::check_replaceable;
use crate::secrets::Cipher;
use crate::store::{self, StackChange, Unfinished, reference_to};

pub(super) const FINISH_UPGRADE: &str =
    "it is still in the legacy layout, and `plumb state upgrade` moves it";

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

/// What [`Workspace::upgrade_backend`] did.
#[derive(Default)]
pub(crate) struct Upgraded {
    pub moved: Vec<StackIdentity>,
    /// Each stack that stays in the legacy layout, and why.
    pub skipped: Vec<(String, Error)>,
    /// What failed after a stack had moved.
    pub warnings: Vec<Error>,
}

impl Workspace {
    /// A stack file that is there already keeps its key, so that its secrets stay readable.
    pub async fn create_stack(&self, name: &str, options: NewStack) -> Result<Stack> {
        self.create_stack_from(name, options, None).await
    }

    /// [`Self::create_stack`], with a copy of the config and the environments of `model`.
    pub async fn create_stack_from(
        &self,
        name: &str,
        options: NewStack,
        model: Option<&Stack>,
    ) -> Result<Stack> {
        self.check_writable()?;
        let stack = self.stack_of(self.identity_of(Some(name)).await?);
        if self.project_name().is_some() {
            stack.project()?;
        }
        stack.require_unused_name(name).await?;
        let cipher = stack.first_key(options.secrets_provider).await?;
        let is_backends_key = cipher.provider().kind == "service";
        if is_backends_key {
            stack.create_before_its_file(cipher.as_ref(), model).await?;
        } else {
            // A stack file without its stack is what any fresh checkout has, and keeps its key.
            stack.write_first_file(cipher.as_ref(), model).await.map_err(not_created)?;
            stack.create(cipher.as_ref()).await?;
        }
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

    /// Moves stacks out of the layout that has no projects.
    pub(crate) async fn upgrade_backend(&self) -> Result<Upgraded> {
        self.check_writable()?;
        let begun = self.backend().begin_upgrade(self.project_name()).await;
        let upgrade = begun.map_err(|error| error.during("no stack was moved"))?;
        let mut upgraded = Upgraded { skipped: upgrade.skipped, ..Upgraded::default() };
        for (old, new) in upgrade.renames {
            let name = old.stack.clone();
            match self.stack_of(old).rename_to(&self.stack_of(new.clone())).await {
                Ok(()) => upgraded.moved.push(new),
                Err(error) if error.kind() == ErrorKind::Applied => {
                    upgraded.moved.push(new);
                    upgraded.warnings.push(error);
                }
                Err(error) => upgraded.skipped.push((name, error)),
            }
        }
        Ok(upgraded)
    }
}

fn not_created(error: Error) -> Error {
    error.during("the stack was not created")
}

impl Stack {
    async fn require_unused_name(&self, name: &str) -> Result<()> {
        if self.exists().await? {
            return Err(store::already_exists(self.identity())
                .with_hint(format_args!("`plumb stack select {name}` switches to it")));
        }
        if self.backend().awaits_upgrade(self.identity()).await? {
            return Err(store::already_exists(self.identity()).with_hint(FINISH_UPGRADE));
        }
        if let Some(hint) = self.workspace().may_be_in_passwd_home(self.identity()).await {
            let message = format!("the stack {name} may exist already, below another home folder");
            return Err(Error::other(message).with_hint(hint));
        }
        self.refuse_if_unfinished().await
    }

    async fn first_key(&self, provider: Option<String>) -> Result<Arc<dyn Cipher>> {
        let wanted = provider.filter(|name| name != "default");
        let Some(declared) = self.declared_key()? else {
            return self.new_cipher(wanted.as_deref()).await;
        };
        let url = declared.state["url"].as_str().unwrap_or(&declared.kind);
        if wanted.as_ref().is_some_and(|wanted| wanted != url) {
            let path = self.config_path()?;
            return Err(Error::other(format!("{} names another key", path.display()))
                .with_hint("create the stack as it is, then change its secrets provider"));
        }
        self.workspace().keyring().cipher(&declared)
    }

    async fn write_first_file(&self, cipher: &dyn Cipher, model: Option<&Self>) -> Result<()> {
        // A new key would take the place of the one that comes back with the stack.
        if self.backend().has_unsaved_run(self.identity()).await? {
            let message = "the stack is currently locked by an interrupted run";
            let hint = store::how_to_restore(&reference_to(self.identity()));
            return Err(Error::new(ErrorKind::Locked, message).with_hint(hint));
        }
        let config = match model {
            Some(model) => Some(self.read_config_of(model, None).await?),
            None => None,
        };
        self.declare_key(cipher)?;
        match config {
            Some(config) => self.store_copied_config(config).await,
            None => Ok(()),
        }
    }

    /// Pulumi Cloud encrypts only for a stack that it has.
    async fn create_before_its_file(
        &self,
        cipher: &dyn Cipher,
        model: Option<&Self>,
    ) -> Result<()> {
        let Some(model) = model else { return self.create(cipher).await };
        let config = self.read_config_of(model, None).await.map_err(not_created)?;
        check_replaceable(&self.config_path()?).map_err(not_created)?;
        self.create(cipher).await?;
        self.store_copied_config(config).await.map_err(|error| {
            let (from, to) = (reference_to(model.identity()), reference_to(self.identity()));
            let message = format!("the stack is created, and has no config yet: {error}");
            Error::new(ErrorKind::Unfinished, message)
                .with_hint(format!("`plumb config cp --stack {from} --dest {to}` copies it"))
        })
    }

    async fn create(&self, cipher: &dyn Cipher) -> Result<()> {
        let state = Snapshot {
            manifest: Manifest::at(jiff::Timestamp::now()),
            secrets_providers: Some(cipher.provider()),
            ..Snapshot::default()
        };
        self.workspace().note_opened(self.identity());
        let Err(error) = self.backend().create(self.identity(), Some(&state)).await else {
            return Ok(());
        };
        match self.state().await {
            Ok(stored) if stored.manifest == state.manifest => {
                Err(error.after_applying(format_args!("the stack {} is created", self.name())))
            }
            _ if error.kind() == ErrorKind::StackExists => Err(error),
            _ => Err(not_created(error)),
        }
    }

    /// Rewrites every URN, and takes the history, the stack file and the selection along.
    pub async fn rename(&self, name: &str) -> Result<Self> {
        let workspace = self.workspace();
        workspace.check_writable()?;
        let project = Some(self.identity().project.as_str()).filter(|name| !name.is_empty());
        let identity = self.backend().parse_reference(name, project).await?;
        let renamed = Self::new(workspace.clone(), identity);
        self.rename_to(&renamed).await?;
        workspace.note_renamed(self.identity(), renamed.identity());
        Ok(renamed)
    }

    async fn rename_to(&self, renamed: &Self) -> Result<()> {
        let is_this_rename = |note: &Unfinished| {
            note.change == StackChange::Rename
                && note.is_between(self.identity(), renamed.identity())
        };
        if self.resume_interrupted(is_this_rename).await? == Some(Ending::Done) {
            return Ok(());
        }
        if renamed.exists().await? {
            return Err(store::already_exists(renamed.identity()));
        }
        if let Some((_, new)) = self.stack_files_for(renamed) {
            if new.exists() {
                return Err(Error::other(format!("{} exists already", new.display()))
                    .with_hint("move it away; this stack's file is going to take its name"));
            }
            check_replaceable(&new).map_err(Error::with_nothing_changed)?;
        }
        let change = Change::begin(self, renamed, StackChange::Rename).await?;
        let written = self.backend().rename(self.identity(), renamed.identity()).await;
        change.end(written.and_then(|()| self.pass_stack_file_to(renamed))).await
    }

    /// The stack file, and the name that it is to get. `None` if there is nothing to rename.
    fn stack_files_for(&self, renamed: &Self) -> Option<(PathBuf, PathBuf)> {
        let project = self.project().ok()?;
        let old = project.stack_file_path(self.name());
        let new = project.stack_file_path(renamed.name());
        (old != new && old.exists()).then_some((old, new))
    }

    pub(super) fn pass_stack_file_to(&self, renamed: &Self) -> Result<()> {
        match self.stack_files_for(renamed) {
            Some((old, new)) if !new.exists() => {
                fs::rename(&old, new).with_context(|| format!("cannot rename {}", old.display()))
            }
            _ => Ok(()),
        }
    }

    /// Removes the stack, its history and its stack file.
    pub async fn remove(&self, removal: Removal) -> Result<()> {
        self.workspace().check_writable()?;
        let is_removal = |note: &Unfinished| matches!(note.change, StackChange::Removal { .. });
        if self.resume_interrupted(is_removal).await? == Some(Ending::Done) {
            return Ok(());
        }
        if !self.exists().await? {
            return Err(store::missing(self.name()));
        }
        let Removal { force, keep_config, remove_backups } = removal;
        let change = StackChange::Removal { keep_config, remove_backups };
        let change = Change::begin(self, self, change).await?;
        let how = store::Removal { force, backups: remove_backups };
        change.end(self.backend().remove(self.identity(), how).await).await
    }

    pub(super) async fn is_selected(&self) -> bool {
        self.workspace().identity_of(None).await.is_ok_and(|selected| selected == *self.identity())
    }
}
