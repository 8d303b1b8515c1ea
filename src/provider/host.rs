//! Decides what serves a package, starts it, and stops it again.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::builtin::{self, Builtin};
use super::remote::Starter;
use super::{PluginInterpreter, Provider, ProviderHost, terraform};
use crate::model::{Config, Error, PackageSpec, Result};
use crate::plugin::{Archive, Launcher, Plugin, Wanted};
use crate::rpc::Listener;

pub(crate) struct Host {
    starter: Arc<Starter>,
    running: Mutex<Running>,
}

#[derive(Default)]
struct Running {
    handed_out: Vec<Weak<dyn Provider>>,
    early: HashMap<PackageSpec, EarlyStart>,
}

/// A plugin that nobody has asked for yet, unless it could not be started on a guess. Dropping it
/// ends the process.
struct EarlyStart(JoinHandle<Option<Result<Arc<dyn Provider>>>>);

impl Drop for EarlyStart {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Host {
    pub async fn start(
        launcher: Launcher,
        config: &Config,
        interpreter: Arc<dyn PluginInterpreter>,
    ) -> Result<Arc<Self>> {
        let listener = match launcher.supply() {
            Some(supply) => supply.engine_listener().await?,
            None => Listener::bind().await?,
        };
        Ok(Arc::new_cyclic(|host: &Weak<Self>| {
            let host = host.clone();
            let load = move |package| {
                let host = host.upgrade().ok_or_else(|| Error::other("the run has ended"));
                async move { host?.schema(&package, &[]).await }.boxed()
            };
            let starter = Starter::new(launcher, config, interpreter, listener, Box::new(load));
            Self { starter: Arc::new(starter), running: Mutex::default() }
        }))
    }

    /// Where plugins send their messages, and ask for schemas.
    pub fn address(&self) -> &str {
        &self.starter.address
    }

    /// From a provider that is started for this alone. `arguments` are its parameters, if any.
    pub async fn schema(&self, package: &PackageSpec, arguments: &[String]) -> Result<Arc<str>> {
        let provider = self.launch(package, &BTreeMap::new()).await?;
        let schema = match arguments {
            [] => provider.schema().await,
            given => provider.schema_for(given).await,
        };
        provider.close().await;
        schema
    }

    /// Lets a plugin that is likely to be needed come up while the program does. Nothing is
    /// downloaded or built on a guess, and a failure shows only if the plugin is asked for.
    pub fn start_early(&self, package: PackageSpec) {
        let launcher = &self.starter.launcher;
        if terraform::serves(&package, launcher) {
            let (wanted, launcher) =
                (package.clone(), self.launcher_for(&package, &BTreeMap::new()));
            let task = tokio::spawn(async move {
                let bridge = terraform::launch_early(&wanted, &launcher).await.ok()??;
                Some(Ok(Arc::new(bridge) as _))
            });
            self.running.lock().early.insert(package, EarlyStart(task));
            return;
        }
        let Ok(declared) = launcher.as_declared(&package) else { return };
        let found = || Wanted::provider(&declared).and_then(|wanted| launcher.locate(&wanted));
        // Checking a checksum may take a download.
        if needs_plugin(&package, launcher)
            && declared.checksums.is_empty()
            && matches!(found(), Ok(Some(Plugin::Executable(_))))
        {
            let starter = self.starter.clone();
            let task =
                tokio::spawn(async move { Some(starter.start(&declared, &BTreeMap::new()).await) });
            self.running.lock().early.insert(package, EarlyStart(task));
        }
    }

    /// Stops every plugin that is still running.
    pub async fn close(&self) {
        let Running { handed_out, .. } = std::mem::take(&mut *self.running.lock());
        let providers: Vec<_> = handed_out.iter().filter_map(Weak::upgrade).collect();
        join_all(providers.iter().map(|provider| provider.close())).await;
    }

    fn launcher_for(
        &self,
        package: &PackageSpec,
        environment: &BTreeMap<String, String>,
    ) -> Launcher {
        let renamed = self.starter.renamed_variables(environment).into_iter().collect();
        let launcher = self.starter.launcher.clone().with_environment(renamed);
        let name = package.parameterization.as_ref().map_or(&package.plugin, |it| &it.name);
        if name == builtin::PACKAGE || name == "local" { launcher.among_files() } else { launcher }
    }

    async fn take_early(&self, package: &PackageSpec) -> Option<Result<Arc<dyn Provider>>> {
        let mut early = self.running.lock().early.remove(package)?;
        (&mut early.0).await.unwrap_or_else(|crash| Some(Err(Error::other(crash))))
    }

    async fn start_plugin(
        &self,
        package: &PackageSpec,
        renamed: &BTreeMap<String, String>,
    ) -> Result<Arc<dyn Provider>> {
        let launcher = &self.starter.launcher;
        let package = launcher.as_declared(package)?;
        launcher
            .installer()
            .verify_located(&Wanted::provider(&package)?, Archive::Automatic)
            .await?;
        self.starter.start(&package, renamed).await
    }
}

#[async_trait]
impl ProviderHost for Host {
    async fn launch(
        &self,
        package: &PackageSpec,
        environment: &BTreeMap<String, String>,
    ) -> Result<Arc<dyn Provider>> {
        let launcher = self.launcher_for(package, environment);
        if package.plugin == builtin::PACKAGE {
            let directory = launcher.project().map(|_| launcher.directory().to_owned());
            let builtin = Builtin::new(directory, launcher.environment().clone());
            return Ok(Arc::new(builtin.with_scrubber(launcher.scrubber().clone())));
        }
        let early = if environment.is_empty() { self.take_early(package).await } else { None };
        let provider: Arc<dyn Provider> = match early {
            Some(started) => started?,
            None => match terraform::launch(package, &launcher).await? {
                Some(bridge) => Arc::new(bridge),
                None => self.start_plugin(package, environment).await?,
            },
        };
        self.running.lock().handed_out.push(Arc::downgrade(&provider));
        Ok(provider)
    }
}

/// Whether a Pulumi plugin serves the package, rather than plumb itself.
pub(crate) fn needs_plugin(package: &PackageSpec, launcher: &Launcher) -> bool {
    !["pulumi", builtin::PACKAGE].contains(&package.plugin.as_str())
        && !terraform::serves(package, launcher)
}
