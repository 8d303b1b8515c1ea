//! Picks the way to run a project, from its runtime.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::child::ChildProgram;
use super::hosted::{HostedProgram, LanguageHost};
use super::{Program, Server, yaml};
use crate::blocking;
use crate::model::{Error, PackageSpec, Result};
use crate::plugin::{Language, Launcher, Sources};
use crate::project::Project;

enum Runner<'a> {
    Interpreter(&'a Arc<Project>),
    Toolchain(Sources),
    LanguagePlugin(Sources),
}

fn project(launcher: &Launcher) -> Result<&Arc<Project>> {
    launcher.project().ok_or_else(|| Error::other("there is no project to run"))
}

fn runner(launcher: &Launcher) -> Result<Runner<'_>> {
    let project = project(launcher)?;
    if project.runtime.as_ref().is_some_and(|runtime| runtime.name == "yaml") {
        return Ok(Runner::Interpreter(project));
    }
    let sources = Sources::of_project(project)?;
    Ok(match sources.language() {
        Some(_) => Runner::Toolchain(sources),
        None => Runner::LanguagePlugin(sources),
    })
}

/// `client` is the address of an Automation API client that holds an inline program.
pub(crate) fn program(
    launcher: &Launcher,
    server: &Server,
    client: Option<&str>,
) -> Result<Arc<dyn Program>> {
    let runner = match client {
        Some(_) => Runner::LanguagePlugin(Sources::of_project(project(launcher)?)?),
        None => runner(launcher)?,
    };
    let launcher = launcher.clone();
    let tracker = server.tracker.clone();
    Ok(match runner {
        Runner::Interpreter(project) => {
            Arc::new(yaml::YamlProgram { launcher, project: project.clone() })
        }
        Runner::Toolchain(sources) => Arc::new(ChildProgram { launcher, sources, tracker }),
        Runner::LanguagePlugin(sources) => {
            let client = client.map(str::to_owned);
            Arc::new(HostedProgram { launcher, sources, tracker, client })
        }
    })
}

/// What a run needs to know: the newest version of each provider that the program asks for.
/// `recorded` are the plugins of the stack's state.
pub(crate) async fn required_packages(
    launcher: &Launcher,
    recorded: Vec<PackageSpec>,
) -> Result<Vec<PackageSpec>> {
    let mut packages = BTreeMap::new();
    if let Runner::Toolchain(sources) = runner(launcher)? {
        // Java's SDKs name a version with every resource, and asking would cost a second build.
        if sources.language() == Some(Language::Java) {
            return Ok(Vec::new());
        }
        // Where nothing tells a binary's version of a provider, the stack keeps the one it has.
        if let Some(linked) = sources.linked_packages(launcher).await? {
            packages.extend(newest(recorded));
            packages.extend(newest(linked));
        }
    }
    packages.extend(newest(all_required_packages(launcher).await?));
    Ok(packages.into_values().collect())
}

fn newest(mut packages: Vec<PackageSpec>) -> BTreeMap<String, PackageSpec> {
    packages.sort_by_cached_key(|it| semver::Version::parse(it.package_version()?).ok());
    packages.into_iter().map(|package| (package.package().to_owned(), package)).collect()
}

pub(crate) async fn all_required_packages(launcher: &Launcher) -> Result<Vec<PackageSpec>> {
    match runner(launcher)? {
        Runner::Interpreter(project) => {
            let project = project.clone();
            blocking::run(move || yaml::required_packages(&project)).await
        }
        Runner::Toolchain(sources) => sources.packages(launcher).await,
        Runner::LanguagePlugin(sources) => {
            let (host, _serving) = LanguageHost::start_alone(launcher, &sources).await?;
            host.packages().await
        }
    }
}

/// Installs the program's libraries.
pub(crate) async fn install_dependencies(launcher: &Launcher) -> Result<()> {
    match runner(launcher)? {
        Runner::Interpreter(_) => Ok(()),
        Runner::Toolchain(sources) => sources.install(launcher).await,
        Runner::LanguagePlugin(sources) => {
            let (host, _serving) = LanguageHost::start_alone(launcher, &sources).await?;
            host.install(launcher).await
        }
    }
}
