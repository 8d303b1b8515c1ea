//! Installs what a plugin's code needs: the SDKs of other packages, and its libraries.

use std::path::Path;

use crate::model::{Error, Result};
use crate::plugin::{Launcher, PLUGIN_MANIFEST, Plugin, Sources, Wanted};
use crate::project::Project;

impl Launcher {
    /// Does so for a plugin in a folder that the project names. One in the cache has had it done.
    pub async fn install_local(&self, wanted: &Wanted) -> Result<()> {
        match self.locate(wanted)? {
            Some(Plugin::Source(sources)) => self.install_plugin(&sources).await,
            _ => Ok(()),
        }
    }

    /// `sources` may also be a policy pack's.
    pub async fn install_plugin(&self, sources: &Sources) -> Result<()> {
        let manifest = sources.root.join(PLUGIN_MANIFEST);
        if let Some(generate_sdks) = self.generate_sdks.filter(|_| manifest.is_file()) {
            self.refuse_cycle(&sources.root)?;
            let mut inside = self.clone().with_project(Project::load(&manifest)?);
            inside.installing.extend(sources.root.canonicalize());
            generate_sdks(inside).await?;
        }
        if sources.is_yaml() { Ok(()) } else { sources.install(self).await }
    }

    pub(super) fn refuse_cycle(&self, folder: &Path) -> Result<()> {
        let Ok(folder) = folder.canonicalize() else { return Ok(()) };
        let Some(start) = self.installing.iter().position(|it| *it == folder) else {
            return Ok(());
        };
        let cycle = self.installing[start..].iter().chain([&folder]);
        let cycle: Vec<_> = cycle.map(|folder| folder.display().to_string()).collect();
        Err(Error::other(format!(
            "these plugins need one another in a cycle: {}",
            cycle.join(" -> ")
        ))
        .with_hint("take one out of the `packages` of the other's PulumiPlugin.yaml"))
    }
}
