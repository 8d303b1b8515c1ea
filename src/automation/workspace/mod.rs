//! A folder, the project in it if there is one, and the backend that holds its stacks.

pub(super) mod account;
pub(super) mod config_override;
pub(super) mod environments;
mod finder;
pub(super) mod folder;
pub(super) mod opener;
pub(super) mod packages;
pub(super) mod plugins;
pub(super) mod terraform_import;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use self::config_override::ConfigOverride;
use self::finder::StackFinder;
use self::folder::ProjectFolder;
use self::opener::Opener;
use super::stack::create::Creation;
use super::stack::lifecycle::{self, Upgraded};
use super::stack::store::StackStore;
use super::{Environment, NewStack, Runs, Search, Stack, User, search};
use crate::model::{Error, ErrorKind, Result, StackIdentity};
use crate::project::{Home, Project};
use crate::secrets::{Keyring, Question};
use crate::store::Backend;

/// What is not set here comes from the environment and the Pulumi home, as it does for the command.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct WorkspaceOptions {
    /// Takes the place of `PULUMI_BACKEND_URL`, the project's backend and the current login.
    pub backend_url: Option<String>,
    /// Takes the place of `PULUMI_CONFIG_PASSPHRASE`.
    pub passphrase: Option<String>,
    /// Takes the place of `PULUMI_HOME`, which holds logins, plugins and the selected stack.
    pub home: Option<PathBuf>,
    /// Takes the place of `Pulumi.<stack>.yaml` for one stack: the first that is opened or created.
    pub config_file: Option<PathBuf>,
    /// Refuses everything that would write to the backend or change the cloud.
    pub read_only: bool,
    /// How long to wait for someone else's lock.
    pub lock_timeout: Duration,
}

/// A project and its backend. Cloning one is cheap, and clones share their keys.
#[derive(Clone)]
pub struct Workspace(Arc<Inner>);

#[derive(Clone)]
struct Inner {
    folder: ProjectFolder,
    home: Home,
    /// As the user wrote it, which is what Pulumi keeps the selected stack under.
    url: String,
    backend: Arc<dyn Backend>,
    keyring: Keyring,
    config_override: ConfigOverride,
    read_only: bool,
    lock_timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StackSummary {
    /// The shortest name that [`Workspace::stack`] finds it by.
    pub name: String,
    pub identity: StackIdentity,
    pub current: bool,
    pub last_update: Option<Timestamp>,
    pub resource_count: Option<usize>,
    pub update_in_progress: bool,
}

impl WorkspaceOptions {
    pub(crate) fn check_writable(&self) -> Result<()> {
        check_writable(self.read_only)
    }
}

/// The folder, the backend and the keys.
impl Workspace {
    /// Looks for a project in `directory` and above it, and connects to the backend.
    pub async fn open(directory: impl AsRef<Path>, options: WorkspaceOptions) -> Result<Self> {
        let folder = ProjectFolder::find(directory.as_ref())?;
        Opener::new(options)?.open(folder).await
    }

    /// The project's folder, or the one that was opened if there is no project.
    pub fn directory(&self) -> &Path {
        &self.0.folder.directory
    }

    pub fn project_name(&self) -> Option<&str> {
        self.0.folder.project_name()
    }

    /// Without any password that it holds.
    pub fn backend_url(&self) -> &str {
        self.0.backend.url()
    }

    pub fn is_read_only(&self) -> bool {
        self.0.read_only
    }

    /// After an error of kind `PassphraseMissing` or `PassphraseWrong`, call this and try again.
    pub fn supply_passphrase(&self, passphrase: String) {
        self.0.keyring.offer(passphrase);
    }

    /// Sets a way to ask for a passphrase that nothing else gives. It may block.
    pub fn ask_with(&self, prompt: impl Fn(Question) -> Result<String> + Send + Sync + 'static) {
        self.0.keyring.ask_with(prompt);
    }

    /// Who the backend takes the user for.
    pub async fn user(&self) -> Result<User> {
        User::of(self.backend().as_ref()).await
    }

    /// `name` is `<project>/<name>`.
    pub fn environment(&self, name: &str) -> Environment {
        Environment::new(self, name)
    }

    /// The names of the backend's environments.
    pub async fn environments(&self) -> Result<Vec<String>> {
        environments::definitions(self.backend().as_ref())?.list().await
    }
}

/// Finding and creating stacks.
impl Workspace {
    /// The project's stacks, or with `all` the whole backend's.
    pub async fn stacks(&self, all: bool) -> Result<Vec<StackSummary>> {
        let project = if all { None } else { Some(self.0.folder.project()?.name.as_str()) };
        self.finder().list(project).await
    }

    /// The named stack, or else the selected one. Fails with [`ErrorKind::StackMissing`].
    pub async fn stack(&self, name: Option<&str>) -> Result<Stack> {
        let identity = self.finder().existing(name).await?;
        self.config_override().claim(&identity);
        Ok(self.stack_of(identity))
    }

    /// A stack that the config file is not for, although it may be the first to be opened.
    pub async fn other_stack(&self, name: &str) -> Result<Stack> {
        let identity = self.finder().existing(Some(name)).await?;
        Ok(Stack::new(self.with_config_override(self.config_override().disabled()), identity))
    }

    /// As [`Self::stack`], and also a stack that is gone and that [`Stack::recover`] has work on.
    pub async fn stack_to_recover(&self, name: Option<&str>) -> Result<Stack> {
        let missing = match self.stack(name).await {
            Err(error) if error.kind() == ErrorKind::StackMissing => error,
            found => return found,
        };
        let stack = self.stack_of(self.finder().identity_of(name).await?);
        if !stack.needs_recovery().await? && stack.lock_holders().await?.is_empty() {
            return Err(missing);
        }
        self.config_override().claim(stack.identity());
        Ok(stack)
    }

    /// The runs of the named stack, or else of the selected one, or else of all in sight. Outside a
    /// project, a short name stands for every stack that has it.
    pub async fn runs(&self, stack: Option<&str>) -> Result<Runs> {
        let project = self.project_name();
        let is_one = match stack {
            Some(name) => project.is_some() || name.contains('/'),
            None => self.finder().identity_of(None).await.is_ok(),
        };
        if is_one {
            return Ok(self.stack_to_recover(stack).await?.runs());
        }
        let mut found = self.backend().identities(project).await?;
        if let Some(name) = stack {
            found.retain(|identity| identity.stack == name);
            if found.is_empty() {
                return Err(crate::store::missing(name));
            }
        }
        Ok(Runs { stacks: found.into_iter().map(|identity| self.stack_of(identity)).collect() })
    }

    /// Finds a part of a name, type, ID or value in every stack of the backend, but in no secret.
    pub async fn search(&self, text: &str) -> Result<Search> {
        search::search(self, text).await
    }

    /// Forgets which stack is selected.
    pub fn unselect(&self) -> Result<()> {
        self.finder().select(None)
    }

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
        let stack = self.stack_of(self.finder().identity_of(Some(name)).await?);
        if self.project_name().is_some() {
            stack.project()?;
        }
        self.finder().require_unused(stack.identity(), name).await?;
        let creation = Creation {
            store: stack.store(),
            keys: stack.keys(),
            config: stack.config_writer(),
            config_source: model.map(Stack::keys),
            config_override: self.config_override(),
        };
        creation.run(options).await?;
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
        Ok(lifecycle::upgrade(upgrade, |identity| self.stack_of(identity)).await)
    }
}

/// The parts.
impl Workspace {
    /// The same workspace with its project file as it is now.
    pub(super) fn reread(&self) -> Result<Self> {
        Ok(Self(Arc::new(Inner { folder: self.0.folder.reread()?, ..Inner::clone(&self.0) })))
    }

    /// The same backend and keys, for the project in another folder.
    pub(super) fn in_folder(&self, directory: &Path, config_file: Option<PathBuf>) -> Result<Self> {
        if Project::file_in(directory).is_none() {
            return Err(Error::other("there is no project"));
        }
        let folder = ProjectFolder::find(directory)?;
        let config_override = ConfigOverride::new(config_file)?;
        Ok(Self(Arc::new(Inner { folder, config_override, ..Inner::clone(&self.0) })))
    }

    /// The stack need not exist.
    pub(super) fn stack_of(&self, identity: StackIdentity) -> Stack {
        let config_override = self.config_override().for_stack(&identity);
        Stack::new(self.with_config_override(config_override), identity)
    }

    fn with_config_override(&self, config_override: ConfigOverride) -> Self {
        Self(Arc::new(Inner { config_override, ..Inner::clone(&self.0) }))
    }

    pub(super) fn finder(&self) -> StackFinder<'_> {
        let Inner { folder, home, url, backend, .. } = &*self.0;
        StackFinder { folder, home, url, backend }
    }

    pub(super) fn store_of<'a>(&'a self, identity: &'a StackIdentity) -> StackStore<'a> {
        let Inner { backend, read_only, lock_timeout, .. } = &*self.0;
        StackStore { backend, identity, read_only: *read_only, lock_timeout: *lock_timeout }
    }

    pub(super) fn folder(&self) -> &ProjectFolder {
        &self.0.folder
    }

    pub(super) fn backend(&self) -> &Arc<dyn Backend> {
        &self.0.backend
    }

    /// The same for all workspaces on one backend, however they spell its URL.
    pub(super) fn backend_location(&self) -> String {
        let name = String::from("-");
        self.backend().locate(&StackIdentity {
            organization: name.clone(),
            project: name.clone(),
            stack: name,
        })
    }

    pub(super) fn home(&self) -> &Home {
        &self.0.home
    }

    pub(super) fn keyring(&self) -> &Keyring {
        &self.0.keyring
    }

    pub(super) fn config_override(&self) -> &ConfigOverride {
        &self.0.config_override
    }

    /// Ask it of a stack's own workspace.
    pub(crate) fn config_file(&self) -> Option<&Path> {
        self.config_override().path()
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        check_writable(self.is_read_only())
    }

    pub(crate) fn is_on_pulumi_cloud(&self) -> bool {
        account::is_service(&self.0.url)
    }
}

pub(super) fn check_writable(read_only: bool) -> Result<()> {
    if read_only {
        return Err(Error::new(ErrorKind::Usage, "nothing can be changed in read-only mode")
            .with_hint("run plumb without --read-only"));
    }
    Ok(())
}

/// Where the command line keeps its logs.
pub fn log_directory() -> Option<PathBuf> {
    let folders = directories::ProjectDirs::from("", "", "plumb")?;
    Some(folders.state_dir().unwrap_or(folders.data_local_dir()).join("logs"))
}
