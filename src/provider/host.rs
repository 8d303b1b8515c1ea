//! Decides what serves a package, starts it, and stops it again.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use async_trait::async_trait;
use futures::future::join_all;

use super::builtin::{self, Builtin};
use super::remote::{RemoteProvider, Views};
use super::{Provider, ProviderHost, terraform};
use crate::model::{Config, Context, Error, PackageSpec, Result};
use crate::plugin::{Launch, Launcher, Role, Server, Sources, Wanted};
use crate::project::Runtime;
use crate::rpc::{self, Listener, Serving};

/// Linux refuses to start a process that has a longer variable.
const LONGEST_VARIABLE: usize = 120 << 10;

pub(crate) struct Host {
    launcher: Launcher,
    /// What every plugin finds in its environment.
    variables: BTreeMap<String, String>,
    /// Where plugins send their messages and their views.
    address: String,
    views: Arc<Views>,
    started: Mutex<Vec<Weak<dyn Provider>>>,
    _serving: Serving,
}

impl Host {
    pub async fn start(launcher: Launcher, config: &Config) -> Result<Arc<Self>> {
        let listener = Listener::bind().await?;
        let address = listener.address().to_owned();
        let views = Arc::new(Views::new(address.clone()));
        let logger = launcher.clone();
        let routes = rpc::engine_routes(Arc::new(move |diagnostic| logger.log(diagnostic)));
        Ok(Arc::new(Self {
            variables: variables(&launcher, config)?,
            _serving: listener.serve(views.clone().add_to(routes)),
            started: Mutex::default(),
            launcher,
            address,
            views,
        }))
    }

    /// Stops every plugin that is still running.
    pub async fn close(&self) {
        let started: Vec<_> = (self.started.lock().unwrap_or_else(PoisonError::into_inner))
            .drain(..)
            .filter_map(|provider| provider.upgrade())
            .collect();
        join_all(started.iter().map(|provider| provider.close())).await;
    }

    async fn start_plugin(
        &self,
        package: &PackageSpec,
        renamed: &BTreeMap<String, String>,
    ) -> Result<Arc<RemoteProvider>> {
        let name = format!("the {} provider", package.package());
        let debugged = self.launcher.debug_port("PULUMI_DEBUG_PROVIDERS", &package.plugin)?;
        let (server, folder) = if let Some(port) = debugged {
            (Server::attach(name, &format!("127.0.0.1:{port}"))?, None)
        } else {
            let (mut launch, folder) = self.prepare(package).await?;
            launch.command.envs(&self.variables).envs(self.renamed_variables(renamed));
            (Server::start(&self.launcher, name, launch).await?, Some(folder))
        };
        let provider = RemoteProvider::greet(server, package, folder, self.views.clone()).await?;
        Ok(Arc::new(provider))
    }

    fn renamed_variables(&self, names: &BTreeMap<String, String>) -> Vec<(String, String)> {
        let renamed = |(ours, theirs): (&String, &String)| {
            Some((theirs.clone(), self.launcher.variable(ours)?))
        };
        names.iter().filter_map(renamed).collect()
    }

    /// The plugin's command, and its folder.
    async fn prepare(&self, package: &PackageSpec) -> Result<(Launch, String)> {
        let launcher = &self.launcher;
        if let "pulumi-python" | "pulumi-nodejs" = package.plugin.as_str() {
            let sources = self.dynamic_sources(package.plugin.trim_start_matches("pulumi-"))?;
            let mut launch = sources.launch(launcher, Role::DynamicProvider).await?;
            launch.command.arg(&self.address);
            return Ok((launch, sources.directory.display().to_string()));
        }
        let plugin = launcher.obtain(&Wanted::provider(package)?).await?;
        Ok((plugin.launch(launcher, &self.address).await?, plugin.folder().display().to_string()))
    }

    /// A dynamic provider is part of the SDK that the program uses.
    fn dynamic_sources(&self, runtime: &str) -> Result<Sources> {
        let project = self.launcher.project().ok_or_else(|| {
            Error::other("dynamic resources can be managed only from their project's folder")
        })?;
        let mut sources = Sources::of_project(project)?;
        if sources.runtime.name != runtime {
            sources.runtime = Runtime { name: runtime.to_owned(), options: Default::default() };
        }
        Ok(sources)
    }
}

#[async_trait]
impl ProviderHost for Host {
    async fn launch(
        &self,
        package: &PackageSpec,
        environment: &BTreeMap<String, String>,
    ) -> Result<Arc<dyn Provider>> {
        if package.plugin == builtin::PACKAGE {
            let mut variables = self.launcher.environment().clone();
            variables.extend(self.renamed_variables(environment));
            let directory = self.launcher.project().map(|_| self.launcher.directory().to_owned());
            return Ok(Arc::new(Builtin::new(directory, variables)));
        }
        let renamed = self.renamed_variables(environment).into_iter().collect();
        let launcher = self.launcher.clone().with_environment(renamed);
        let provider: Arc<dyn Provider> = match terraform::launch(package, &launcher).await? {
            Some(bridge) => Arc::new(bridge),
            None => self.start_plugin(package, environment).await?,
        };
        self.started.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::downgrade(&provider));
        Ok(provider)
    }
}

/// Whether a Pulumi plugin serves the package, rather than plumb itself.
pub(crate) fn needs_plugin(package: &PackageSpec, launcher: &Launcher) -> bool {
    !["pulumi", builtin::PACKAGE, terraform::PLUGIN].contains(&package.plugin.as_str())
        && !terraform::Mapping::path(launcher.root(), &package.plugin).exists()
}

fn variables(launcher: &Launcher, config: &Config) -> Result<BTreeMap<String, String>> {
    let mut variables = BTreeMap::new();
    let config = serde_json::to_string(&rpc::config_texts(config).0).context("config")?;
    if config.len() < LONGEST_VARIABLE {
        variables.insert("PULUMI_CONFIG".to_owned(), config);
    }
    if let Some(project) = launcher.project() {
        for name in ["PULUMI_PROJECT", "PULUMI_NODEJS_PROJECT"] {
            variables.insert(name.to_owned(), project.name.clone());
        }
        for (option, value) in project.runtime.iter().flat_map(|runtime| &runtime.options) {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            variables.insert(format!("PULUMI_RUNTIME_{}", option.to_uppercase()), text);
        }
    }
    Ok(variables)
}
