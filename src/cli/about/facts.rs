//! What plumb finds around it, and what it misses.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::automation::{Workspace, log_directory};
use crate::model::{Context, ErrorKind, PULUMI_VERSION, Result, Scrubber};
use crate::plugin::{Kind, Launcher, Wanted};
use crate::project::{Home, Project};
use crate::provider::needs_plugin;
use crate::runtime;

/// Each runtime's main tool, and the argument that makes it print its version.
const RUNTIME_TOOLS: [(&str, &str, &str); 5] = [
    ("python", "python3", "--version"),
    ("nodejs", "node", "--version"),
    ("go", "go", "version"),
    ("java", "java", "--version"),
    ("dotnet", "dotnet", "--version"),
];
const TOOL_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct About {
    pub version: &'static str,
    pub pulumi_version: &'static str,
    pub os: &'static str,
    pub arch: &'static str,
    pub log_directory: Option<PathBuf>,
    pub project: Option<ProjectFacts>,
    pub backend: Option<BackendFacts>,
    pub stack: Option<StackFacts>,
    pub runtimes: Vec<Tool>,
    /// The providers that the project's program asks for.
    pub plugins: Vec<Tool>,
    /// What could not be found out, and why.
    pub errors: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct ProjectFacts {
    pub name: String,
    pub runtime: Option<String>,
    pub path: PathBuf,
}

#[derive(Serialize)]
pub(super) struct BackendFacts {
    pub url: String,
    pub user: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StackFacts {
    pub name: String,
    pub resources: usize,
    pub pending_operations: usize,
    pub locked: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tool {
    pub name: String,
    pub version: Option<String>,
    pub built_in: bool,
    /// Absent if it is built in or missing.
    pub path: Option<PathBuf>,
}

impl About {
    /// Whatever fails is noted, and the rest is still looked at.
    pub async fn gather(workspace: Result<Workspace>, stack: Option<&str>) -> Self {
        let mut about = Self {
            version: env!("CARGO_PKG_VERSION"),
            pulumi_version: PULUMI_VERSION,
            os: std::env::consts::OS,
            arch: std::env::consts::ARCH,
            log_directory: log_directory(),
            ..Self::default()
        };
        let outcomes =
            [about.look_at_project().await, about.look_at_backend(workspace, stack).await];
        for error in outcomes.into_iter().filter_map(Result::err) {
            about.errors.push(match error.hint() {
                Some(hint) => format!("{error}; {hint}"),
                None => error.to_string(),
            });
        }
        about.errors.dedup();
        about
    }

    async fn look_at_backend(
        &mut self,
        opened: Result<Workspace>,
        name: Option<&str>,
    ) -> Result<()> {
        let workspace = opened?;
        let user = workspace.user().await?;
        self.backend = Some(BackendFacts { url: user.backend_url, user: user.name });
        if name.is_none() && workspace.project_name().is_none() {
            return Ok(());
        }
        let stack = match workspace.stack(name).await {
            Err(error) if name.is_none() && error.kind() == ErrorKind::StackMissing => {
                return Ok(());
            }
            stack => stack?,
        };
        let state = stack.state().await?;
        self.stack = Some(StackFacts {
            name: stack.identity().to_string(),
            resources: state.resources.len(),
            pending_operations: state.pending_operations.len(),
            locked: !stack.lock_holders().await?.is_empty(),
        });
        Ok(())
    }

    async fn look_at_project(&mut self) -> Result<()> {
        let directory = std::env::current_dir().context("cannot find the current folder")?;
        let found = Project::find_optional(&directory).map(|project| project.map(Arc::new));
        let project = found.clone().unwrap_or_default();
        let launcher =
            Launcher::new(&Home::from_env()?, project, Arc::new(drop), Scrubber::default());
        self.runtimes.push(Tool { name: "yaml".into(), version: None, built_in: true, path: None });
        let tools = RUNTIME_TOOLS.map(|tool| find_tool(&launcher, tool));
        self.runtimes.extend(futures::future::join_all(tools).await);

        let Some(project) = found? else { return Ok(()) };
        let runtime = project.runtime.as_ref().map(|runtime| runtime.name.clone());
        if let Some(name) = runtime.clone()
            && !self.runtimes.iter().any(|known| known.name == name)
        {
            let plugin = launcher.locate(&Wanted::new(Kind::Language, &name, None)?)?;
            let path = plugin.map(|plugin| plugin.folder().to_owned());
            self.runtimes.push(Tool { name, version: None, built_in: false, path });
        }
        self.project =
            Some(ProjectFacts { name: project.name.clone(), runtime, path: project.path.clone() });
        let mut packages = runtime::all_required_packages(&launcher).await?;
        packages.sort();
        packages.dedup();
        for package in packages {
            let built_in = !needs_plugin(&package, &launcher);
            let plugin = if built_in {
                None
            } else {
                launcher.locate(&Wanted::provider(&launcher.as_declared(&package)?)?)?
            };
            self.plugins.push(Tool {
                name: package.package().to_owned(),
                version: package.package_version().map(str::to_owned),
                built_in,
                path: plugin.map(|plugin| plugin.folder().to_owned()),
            });
        }
        Ok(())
    }
}

async fn find_tool(
    launcher: &Launcher,
    (runtime, executable, argument): (&str, &str, &str),
) -> Tool {
    let path = launcher.which(executable);
    let mut version = None;
    if let Some(path) = &path {
        let mut command = launcher.command(path);
        command.arg(argument);
        let captured =
            tokio::time::timeout(TOOL_TIMEOUT, launcher.capture(executable, command)).await;
        let printed = captured.ok().and_then(Result::ok).unwrap_or_default();
        let mut words =
            printed.split_whitespace().map(|it| it.trim_start_matches(char::is_alphabetic));
        version = words.find(|it| it.starts_with(|c: char| c.is_ascii_digit())).map(str::to_owned);
    }
    Tool { name: runtime.to_owned(), version, built_in: false, path }
}
