//! Opens workspaces. Those of one opener share their keys, and a connection to each backend.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::config_override::ConfigOverride;
use super::folder::ProjectFolder;
use super::{Inner, Workspace, WorkspaceOptions, account};
use crate::model::{ErrorKind, Result};
use crate::project::Home;
use crate::secrets::Keyring;
use crate::store::{Backend, PasswdHome, service_cipher};

pub struct Opener {
    options: WorkspaceOptions,
    home: Home,
    keyring: Keyring,
    backends: HashMap<Address, Result<Arc<dyn Backend>>>,
}

/// A URL, and for a relative one the folder that it starts from.
type Address = (String, Option<PathBuf>);

impl Opener {
    pub fn new(options: WorkspaceOptions) -> Result<Self> {
        let home = match &options.home {
            Some(path) => Home::at(path.clone()),
            None => Home::from_env()?,
        };
        let keyring = Keyring::from_env();
        if let Some(passphrase) = &options.passphrase {
            keyring.offer(passphrase);
        }
        let logins = home.clone();
        keyring.reach_services_with(Box::new(move |provider| {
            service_cipher(provider, |url| account::token_for_state(&logins, url))
        }));
        Ok(Self { options, home, keyring, backends: HashMap::new() })
    }

    pub async fn open(&mut self, folder: ProjectFolder) -> Result<Workspace> {
        let url = match &self.options.backend_url {
            Some(url) => url.clone(),
            None => account::current_backend(&self.home, folder.project.as_deref())?,
        };
        Ok(Workspace(Arc::new(Inner {
            backend: self.backend(&url, &folder.directory).await?,
            config_override: ConfigOverride::new(self.options.config_file.clone())?,
            read_only: self.options.read_only,
            lock_timeout: self.options.lock_timeout,
            home: self.home.clone(),
            keyring: self.keyring.with_own_prompt(),
            folder,
            url,
        })))
    }

    async fn backend(&mut self, url: &str, directory: &Path) -> Result<Arc<dyn Backend>> {
        let is_relative = url.strip_prefix("file://").is_some_and(|it| !it.starts_with(['/', '~']));
        let key = (url.to_owned(), if is_relative { Some(directory.to_owned()) } else { None });
        if let Some(known) = self.backends.get(&key) {
            return known.clone();
        }
        let connected = account::connect(&self.home, url, directory, None).await;
        let backend = connected.map_err(|error| match PasswdHome::find() {
            Some(other) if error.kind() == ErrorKind::Authentication => {
                other.explain_login(&self.home, url, error)
            }
            _ => error,
        });
        self.backends.insert(key, backend.clone());
        backend
    }
}
