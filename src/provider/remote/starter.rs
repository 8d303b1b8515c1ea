//! Starts provider plugins, and listens to them.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{RemoteProvider, Views};
use crate::model::{Config, Diagnostic, Error, PackageSpec, Result, Severity};
use crate::plugin::{Launch, Launcher, Plugin, Role, Server, Sources, Wanted};
use crate::project::Runtime;
use crate::provider::{PluginInterpreter, Provider};
use crate::rpc::{self, Listener, Load, Serving};

/// Linux refuses to start a process that has a longer variable.
const LONGEST_VARIABLE: usize = 120 << 10;

pub(in crate::provider) struct Starter {
    pub launcher: Launcher,
    config: Config,
    /// The warnings that have been given, since one plugin may be started many times.
    warned: Mutex<HashSet<String>>,
    /// Where plugins send their messages and their views.
    pub address: String,
    views: Arc<Views>,
    interpreter: Arc<dyn PluginInterpreter>,
    _serving: Serving,
}

impl Starter {
    pub fn new(
        launcher: Launcher,
        config: &Config,
        interpreter: Arc<dyn PluginInterpreter>,
        listener: Listener,
        schemas: Load,
    ) -> Self {
        let address = listener.address().to_owned();
        let views = Arc::new(Views::new(address.clone()));
        let logger = launcher.clone();
        let routes = rpc::engine_routes(Arc::new(move |diagnostic| logger.log(diagnostic)));
        let routes = rpc::with_loader(routes, schemas);
        Self {
            config: config.clone(),
            warned: Mutex::default(),
            _serving: listener.serve(views.clone().add_to(routes)),
            launcher,
            address,
            views,
            interpreter,
        }
    }

    pub async fn start(
        &self,
        package: &PackageSpec,
        renamed: &BTreeMap<String, String>,
    ) -> Result<Arc<dyn Provider>> {
        let name = format!("the {} provider", package.package());
        let debugged = self.launcher.debug_port("PULUMI_DEBUG_PROVIDERS", &package.plugin)?;
        if let Some(port) = debugged {
            let server = Server::attach(&self.launcher, name, &format!("127.0.0.1:{port}"))?;
            let attached = RemoteProvider::connect(server, package, None, self.views.clone()).await;
            return Ok(Arc::new(attached?));
        }
        let mut is_installed = false;
        let (mut launch, folder) = if is_dynamic(package) {
            self.prepare_dynamic(package).await?
        } else {
            let plugin = self.launcher.obtain(&Wanted::provider(package)?).await?;
            if let Plugin::Source(sources) = &plugin
                && sources.is_yaml()
            {
                return self.interpreter.load(sources, &self.launcher).await;
            }
            // Any other may be the user's own code.
            is_installed = matches!(&plugin, Plugin::Executable(it) if it.starts_with(self.launcher.cache().folder()));
            let launcher = self.launcher.clone().for_plugin(&package.plugin);
            (plugin.launch(&launcher, &self.address).await?, plugin.folder().display().to_string())
        };
        launch.command.envs(self.variables(package)).envs(self.renamed_variables(renamed));
        if let Some(supply) = self.launcher.supply().filter(|_| is_installed) {
            supply.provide_plugin(&name, &mut launch);
        }
        let server = if is_dynamic(package) {
            Server::start(&self.launcher, name, launch).await?
        } else {
            Server::start_quietly(&self.launcher, name, launch).await?
        };
        let provider =
            RemoteProvider::connect(server, package, Some(folder), self.views.clone()).await?;
        if !is_dynamic(package)
            && let Some(path) = self.launcher.ambient(&Wanted::provider(package)?)
        {
            self.warn_of_ambient(package, &path, provider.version().await);
        }
        Ok(Arc::new(provider))
    }

    fn warn_of_ambient(&self, package: &PackageSpec, path: &Path, version: Option<String>) {
        let found = version.map_or("an unknown version".into(), |it| format!("version {it}"));
        let wanted = match &package.version {
            Some(version) => format!("version {version} is asked for"),
            None => "no version is asked for".into(),
        };
        let plugin = &package.plugin;
        let path = path.display();
        let warning = format!(
            "using pulumi-resource-{plugin} from $PATH at {path}: it is {found}, and {wanted}"
        );
        if self.warned.lock().insert(warning.clone()) {
            self.launcher.log(Diagnostic::new(Severity::Warning, None, warning));
        }
    }

    /// What a plugin finds in its environment. Of the config, that is only its own settings: a
    /// dynamic provider is sent the rest with Configure, and a component with Construct.
    fn variables(&self, package: &PackageSpec) -> BTreeMap<String, String> {
        let namespace = format!("{}:", package.plugin);
        let own = self
            .config
            .iter()
            .filter_map(|(key, value)| Some((key.strip_prefix(&namespace)?, value.reveal_text())));
        let mut settings = own.collect::<serde_json::Value>().to_string();
        if settings.len() >= LONGEST_VARIABLE {
            settings = "{}".into();
        }
        let mut variables = BTreeMap::from([("PULUMI_CONFIG".to_owned(), settings)]);
        if let Some(project) = self.launcher.project() {
            for name in ["PULUMI_PROJECT", "PULUMI_NODEJS_PROJECT"] {
                variables.insert(name.to_owned(), project.name.clone());
            }
            for (option, value) in project.runtime.iter().flat_map(|runtime| &runtime.options) {
                let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
                variables.insert(format!("PULUMI_RUNTIME_{}", option.to_uppercase()), text);
            }
        }
        variables
    }

    pub fn renamed_variables(&self, names: &BTreeMap<String, String>) -> Vec<(String, String)> {
        let renamed = |(ours, theirs): (&String, &String)| {
            Some((theirs.clone(), self.launcher.variable(ours)?))
        };
        names.iter().filter_map(renamed).collect()
    }

    /// The provider's command, and its folder.
    async fn prepare_dynamic(&self, package: &PackageSpec) -> Result<(Launch, String)> {
        let sources = self.dynamic_sources(package.plugin.trim_start_matches("pulumi-"))?;
        let mut launch = sources.launch(&self.launcher, Role::DynamicProvider).await?;
        launch.command.arg(&self.address);
        Ok((launch, sources.directory.display().to_string()))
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

/// Whether the provider runs the program's own code.
fn is_dynamic(package: &PackageSpec) -> bool {
    matches!(package.plugin.as_str(), "pulumi-python" | "pulumi-nodejs")
}
