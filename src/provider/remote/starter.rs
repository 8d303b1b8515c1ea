//! Starts provider plugins, and listens to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{RemoteProvider, Views};
use crate::model::{Config, Context, Error, PackageSpec, Result};
use crate::plugin::{Launch, Launcher, Role, Server, Sources, Wanted};
use crate::project::Runtime;
use crate::rpc::{self, Listener, Serving};

/// Linux refuses to start a process that has a longer variable.
const LONGEST_VARIABLE: usize = 120 << 10;

pub(in crate::provider) struct Starter {
    pub launcher: Launcher,
    /// What every plugin finds in its environment.
    variables: BTreeMap<String, String>,
    /// Where plugins send their messages and their views.
    address: String,
    views: Arc<Views>,
    _serving: Serving,
}

impl Starter {
    pub async fn new(launcher: Launcher, config: &Config) -> Result<Self> {
        let listener = Listener::bind().await?;
        let address = listener.address().to_owned();
        let views = Arc::new(Views::new(address.clone()));
        let logger = launcher.clone();
        let routes = rpc::engine_routes(Arc::new(move |diagnostic| logger.log(diagnostic)));
        Ok(Self {
            variables: variables(&launcher, config)?,
            _serving: listener.serve(views.clone().add_to(routes)),
            launcher,
            address,
            views,
        })
    }

    pub async fn start(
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

    pub fn renamed_variables(&self, names: &BTreeMap<String, String>) -> Vec<(String, String)> {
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
