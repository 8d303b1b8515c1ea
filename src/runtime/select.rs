//! Picks the way to run a project, from its runtime.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::child::ChildProgram;
use super::hosted::{HostedProgram, LanguageHost};
use super::{Program, Server};
use crate::model::{Error, PackageSpec, Result};
use crate::plugin::{Launcher, Sources};

fn sources(launcher: &Launcher) -> Result<Sources> {
    Sources::of_project(launcher.project().ok_or_else(|| Error::other("there is no project"))?)
}

/// `client` is the address of an Automation API client that holds an inline program.
pub(crate) fn program(
    launcher: &Launcher,
    server: &Server,
    client: Option<&str>,
) -> Result<Arc<dyn Program>> {
    let (sources, attendance) = (sources(launcher)?, server.attendance.clone());
    let (launcher, client) = (launcher.clone(), client.map(str::to_owned));
    Ok(if client.is_none() && sources.language().is_some() {
        Arc::new(ChildProgram { launcher, sources, attendance })
    } else {
        Arc::new(HostedProgram { launcher, sources, attendance, client })
    })
}

/// The newest version of each provider that the program's libraries ask for.
pub(crate) async fn required_packages(launcher: &Launcher) -> Result<Vec<PackageSpec>> {
    let mut packages = all_required_packages(launcher).await?;
    packages.sort_by_cached_key(|it| semver::Version::parse(it.package_version()?).ok());
    let newest: BTreeMap<_, _> =
        packages.into_iter().map(|package| (package.package().to_owned(), package)).collect();
    Ok(newest.into_values().collect())
}

pub(crate) async fn all_required_packages(launcher: &Launcher) -> Result<Vec<PackageSpec>> {
    let sources = sources(launcher)?;
    if sources.language().is_some() {
        return sources.packages(launcher).await;
    }
    LanguageHost::alone(launcher, &sources, async |host| host.packages().await).await
}

/// Installs the program's libraries.
pub(crate) async fn install_dependencies(launcher: &Launcher) -> Result<()> {
    let sources = sources(launcher)?;
    if sources.language().is_some() {
        return sources.install(launcher).await;
    }
    LanguageHost::alone(launcher, &sources, async |host| host.install(launcher).await).await
}
