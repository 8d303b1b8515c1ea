//! A folder, the project in it if there is one, and the backend that holds its stacks.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::lifecycle::FINISH_UPGRADE;

use super::{Stack, account};
use crate::model::{Context, Error, ErrorKind, Result, StackIdentity};
use crate::project::{Home, Project};
use crate::secrets::{Keyring, Question};
use crate::store::{self, Backend, PasswdHome};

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
    directory: PathBuf,
    project: Option<Arc<Project>>,
    home: Home,
    /// As the user wrote it, which is what Pulumi keeps the selected stack under.
    url: String,
    backend: Arc<dyn Backend>,
    keyring: Keyring,
    config_file: Option<PathBuf>,
    /// The stack that `config_file` is for, once there is one.
    config_owner: Arc<Mutex<Option<StackIdentity>>>,
    /// Set in the workspace of every other stack.
    withholds_config_file: bool,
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
        if self.read_only { Err(read_only()) } else { Ok(()) }
    }
}

impl Workspace {
    /// Looks for a project in `directory` and above it, and connects to the backend.
    pub async fn open(directory: impl AsRef<Path>, options: WorkspaceOptions) -> Result<Self> {
        let directory = std::path::absolute(directory).context("cannot find the folder")?;
        let project = Project::find_optional(&directory)?.map(Arc::new);
        let directory = project.as_ref().map_or(directory, |project| project.root().to_owned());
        let home = options.home.map_or_else(Home::from_env, |folder| Ok(Home::at(folder)))?;
        let url = match options.backend_url {
            Some(url) => url,
            None => account::current_backend(&home, project.as_deref())?,
        };
        let connected = account::connect(&home, &url, &directory, None).await;
        let backend = connected.map_err(|error| match PasswdHome::find() {
            Some(other) if error.kind() == ErrorKind::Authentication => {
                other.explain_login(&home, &url, error)
            }
            _ => error,
        })?;
        let keyring = Keyring::from_env();
        options.passphrase.into_iter().for_each(|passphrase| keyring.offer(passphrase));
        let config_file = options.config_file.map(std::path::absolute).transpose();
        Ok(Self(Arc::new(Inner {
            config_file: config_file.context("cannot find the config file")?,
            config_owner: Arc::default(),
            withholds_config_file: false,
            read_only: options.read_only,
            lock_timeout: options.lock_timeout,
            directory,
            project,
            home,
            url,
            backend,
            keyring,
        })))
    }

    /// The same workspace with its project file as it is now.
    pub(super) fn reread(&self) -> Result<Self> {
        let Some(project) = &self.0.project else { return Ok(self.clone()) };
        let project = Some(project.reread()?);
        Ok(Self(Arc::new(Inner { project, ..Inner::clone(&self.0) })))
    }

    /// The project's folder, or the one that was opened if there is no project.
    pub fn directory(&self) -> &Path {
        &self.0.directory
    }

    pub fn project_name(&self) -> Option<&str> {
        self.0.project.as_ref().map(|project| project.name.as_str())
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

    /// The project's stacks, or with `all` the whole backend's.
    pub async fn stacks(&self, all: bool) -> Result<Vec<StackSummary>> {
        let project = if all { None } else { Some(self.project()?.name.as_str()) };
        // A selection that cannot be read is no reason not to list.
        let current = self.identity_of(None).await.ok();
        let mut summaries = Vec::new();
        for found in self.backend().list(project).await? {
            summaries.push(StackSummary {
                name: self.backend().short_name(&found.stack, self.project_name()).await?,
                current: current.as_ref() == Some(&found.stack),
                identity: found.stack,
                last_update: found.last_update,
                resource_count: found.resource_count,
                update_in_progress: found.locked,
            });
        }
        Ok(summaries)
    }

    /// The named stack, or else the selected one. Fails with [`ErrorKind::StackMissing`].
    pub async fn stack(&self, name: Option<&str>) -> Result<Stack> {
        let identity = self.existing(name).await?;
        self.note_opened(&identity);
        Ok(self.stack_of(identity))
    }

    /// A stack that the config file is not for, although it may be the first to be opened.
    pub async fn other_stack(&self, name: &str) -> Result<Stack> {
        let identity = self.existing(Some(name)).await?;
        Ok(Stack::new(self.withholding_config_file(true), identity))
    }

    pub(super) fn stack_of(&self, identity: StackIdentity) -> Stack {
        let is_other = self.0.config_owner.lock().as_ref().is_some_and(|owner| *owner != identity);
        Stack::new(self.withholding_config_file(is_other), identity)
    }

    fn withholding_config_file(&self, withholds_config_file: bool) -> Self {
        Self(Arc::new(Inner { withholds_config_file, ..Inner::clone(&self.0) }))
    }

    pub(super) fn note_opened(&self, stack: &StackIdentity) {
        self.0.config_owner.lock().get_or_insert_with(|| stack.clone());
    }

    pub(super) fn note_renamed(&self, stack: &StackIdentity, renamed: &StackIdentity) {
        let mut owner = self.0.config_owner.lock();
        if owner.as_ref() == Some(stack) {
            *owner = Some(renamed.clone());
        }
    }

    async fn existing(&self, name: Option<&str>) -> Result<StackIdentity> {
        let identity = self.identity_of(name).await?;
        if !self.backend().exists(&identity).await? {
            let missing = store::missing(name.unwrap_or(&identity.stack));
            if let Some(note) = self.stack_of(identity.clone()).unfinished().await? {
                let command = note.cancel_command();
                return Err(
                    missing.with_hint(format!("{note} is unfinished; {command} settles it"))
                );
            }
            if self.backend().has_unsaved_run(&identity).await? {
                let hint = store::how_to_restore(&store::reference_to(&identity));
                return Err(missing.with_hint(hint));
            }
            if self.backend().awaits_upgrade(&identity).await? {
                return Err(missing.with_hint(FINISH_UPGRADE));
            }
            return Err(match self.may_be_in_passwd_home(&identity).await {
                Some(hint) => missing.with_hint(hint),
                None => missing,
            });
        }
        Ok(identity)
    }

    /// Why Pulumi may find a stack that this workspace's backend lacks.
    pub(super) async fn may_be_in_passwd_home(&self, stack: &StackIdentity) -> Option<String> {
        let (other, url) = (PasswdHome::find()?, &self.0.url);
        if let Some(hint) = other.stack_hint(url, stack).await {
            return Some(hint);
        }
        let chosen = self.home().backend_url(self.0.project.as_deref()).ok()?;
        if chosen.is_some() || url != account::LOCAL_BACKEND {
            return None;
        }
        other.backend_hint(self.home(), url)
    }

    /// Forgets which stack is selected.
    pub fn unselect(&self) -> Result<()> {
        self.select(None)
    }

    pub(super) async fn identity_of(&self, name: Option<&str>) -> Result<StackIdentity> {
        let name = match name {
            Some(name) => name.to_owned(),
            None => self.home().selected_stack(self.project()?, &self.0.url)?.ok_or_else(|| {
                Error::new(ErrorKind::StackMissing, "no stack selected").with_hint(
                    "pass --stack, or run `plumb stack select NAME`; `plumb stack init NAME` creates one",
                )
            })?,
        };
        self.backend().parse_reference(&name, self.project_name()).await
    }

    pub(super) fn select(&self, stack: Option<&StackIdentity>) -> Result<()> {
        // Stacks of the legacy layout have no project, and go by their name alone.
        let name =
            stack.map(|id| if id.project.is_empty() { id.stack.clone() } else { id.to_string() });
        self.home().select_stack(self.project()?, &self.0.url, name.as_deref())
    }

    pub(super) fn project(&self) -> Result<&Arc<Project>> {
        self.0.project.as_ref().ok_or_else(|| Project::missing(self.directory()))
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        if self.is_read_only() { Err(read_only()) } else { Ok(()) }
    }

    pub(super) fn backend(&self) -> &Arc<dyn Backend> {
        &self.0.backend
    }

    pub(super) fn home(&self) -> &Home {
        &self.0.home
    }

    pub(super) fn keyring(&self) -> &Keyring {
        &self.0.keyring
    }

    /// Ask it of a stack's own workspace.
    pub(crate) fn config_file(&self) -> Option<&Path> {
        if self.0.withholds_config_file { None } else { self.0.config_file.as_deref() }
    }

    pub(super) fn lock_timeout(&self) -> Duration {
        self.0.lock_timeout
    }

    pub(crate) fn is_on_pulumi_cloud(&self) -> bool {
        account::is_service(&self.0.url)
    }
}

fn read_only() -> Error {
    Error::new(ErrorKind::Usage, "nothing can be changed in read-only mode")
        .with_hint("run plumb without --read-only")
}

/// Where the command line keeps its logs.
pub fn log_directory() -> Option<PathBuf> {
    let folders = directories::ProjectDirs::from("", "", "plumb")?;
    Some(folders.state_dir().unwrap_or(folders.data_local_dir()).join("logs"))
}
