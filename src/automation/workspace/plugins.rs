//! The plugin cache, and installing what a project needs. None of it touches a backend.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;

use jiff::Timestamp;
use walkdir::WalkDir;

use super::packages::{Packages, generate_sdks};
use crate::model::{Config, Context, Error, ErrorKind, Event, PackageSpec, Result, Scrubber};
use crate::plugin::open_files::restore_limit;
use crate::plugin::{
    Archive, Installed, Kind, Launcher, PLUGIN_MANIFEST, POLICY_MANIFEST, Plugin, Sources, Wanted,
    platform,
};
use crate::project::{Home, Project, is_in_range};
use crate::provider::terraform::PinSource;
use crate::provider::{Host, needs_plugin};
use crate::runtime;
use crate::runtime::yaml::YamlPlugins;
use crate::yaml::Document;

/// The plugins on this machine, as seen from one folder.
pub struct Plugins {
    directory: PathBuf,
    launcher: Launcher,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CachedPlugin {
    /// `resource` for a provider.
    pub kind: String,
    pub name: String,
    pub version: String,
    pub folder: PathBuf,
    pub installed: Timestamp,
    /// As far as the file system keeps track.
    pub last_used: Timestamp,
    entry: Installed,
}

/// What to install, and from where.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PluginRequest {
    pub kind: String,
    pub name: String,
    /// Absent means the latest release, unless some version is installed.
    pub version: Option<String>,
    /// An `https://`, `github://` or `gitlab://` URL.
    pub server: Option<String>,
    /// A `.tar.gz` to use instead of downloading one.
    pub file: Option<PathBuf>,
    /// The archive's SHA-256, in hex.
    pub checksum: Option<String>,
    pub reinstall: bool,
}

/// Narrows a list of plugins. An absent part matches all.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PluginFilter {
    pub kind: Option<String>,
    pub name: Option<String>,
    /// A version, or a range such as `>=6.0.0 <7.0.0`.
    pub versions: Option<String>,
}

impl Plugins {
    /// `events` hears of downloads and of what package managers print.
    pub fn open(
        directory: impl AsRef<Path>,
        events: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Self> {
        let directory = directory.as_ref().to_owned();
        let home = Home::from_env()?;
        let project = Project::find_optional(&directory)?.map(Arc::new);
        let launcher = Launcher::new(&home, project, Arc::new(events), Scrubber::default());
        Ok(Self { directory, launcher: launcher.with_sdks(generate_sdks) })
    }

    pub fn list(&self, filter: &PluginFilter) -> Result<Vec<CachedPlugin>> {
        let kind: Option<Kind> = filter.kind.as_deref().map(str::parse).transpose()?;
        let mut plugins = Vec::new();
        for plugin in self.launcher.cache().list()? {
            if kind.is_some_and(|kind| kind != plugin.kind)
                || filter.name.as_ref().is_some_and(|name| *name != plugin.name)
            {
                continue;
            }
            if let Some(range) = &filter.versions
                && !is_in_range(range, &plugin.version)?
            {
                continue;
            }
            plugins.push(CachedPlugin::of(plugin));
        }
        Ok(plugins)
    }

    /// Those in the cache that the project's program asks for.
    pub async fn list_for_project(&self) -> Result<Vec<CachedPlugin>> {
        let mut plugins = Vec::new();
        for wanted in self.required().await? {
            plugins.extend(self.launcher.cache().find(&wanted)?);
        }
        plugins.sort();
        plugins.dedup();
        Ok(plugins.into_iter().map(CachedPlugin::of).collect())
    }

    /// Returns the plugin's folder.
    pub async fn install(&self, request: &PluginRequest) -> Result<PathBuf> {
        let kind = request.kind.parse()?;
        let mut package = PackageSpec::named(&request.name);
        package.version.clone_from(&request.version);
        package.download_url.clone_from(&request.server);
        if let Some(checksum) = &request.checksum {
            let (os, arch) = platform();
            let checksum = hex::decode(checksum).context("the checksum is not in hex")?;
            package.checksums.insert(format!("{os}-{arch}"), checksum);
        }
        if kind == Kind::Resource {
            package = self.launcher.as_declared(&package)?;
        }
        let mut wanted = Wanted::new(kind, &package.plugin, package.version.as_deref())?;
        wanted.server = package.download_url;
        wanted.checksums = package.checksums;
        match (self.launcher.cache().find(&wanted)?, &request.file) {
            (Some(present), None) if !request.reinstall => {
                self.launcher
                    .installer()
                    .verify(&wanted, &present.folder, Archive::Download)
                    .await?;
                Ok(present.folder)
            }
            (_, file) => {
                let archive = file.as_deref().map_or(Archive::Download, Archive::File);
                self.launcher.installer().install(&wanted, archive, request.reinstall).await
            }
        }
    }

    /// Downloads each provider that the project asks for and that is nowhere to be found, verifies
    /// those that have checksums, and pins the Terraform providers that are not pinned.
    pub async fn install_required(&self, reinstall: bool) -> Result<()> {
        if self.own_sources()?.is_some() {
            return Ok(());
        }
        for wanted in self.required().await? {
            let is_cached = self.launcher.cache().find(&wanted)?.is_some();
            if (reinstall && is_cached) || self.launcher.locate(&wanted)?.is_none() {
                self.launcher.installer().install(&wanted, Archive::Download, reinstall).await?;
            }
            self.launcher.installer().verify_located(&wanted, Archive::Download).await?;
        }
        Packages::using(self.launcher.clone()).pin(PinSource::Installed).await.map(drop)
    }

    /// Generates the SDKs of the project's packages, and runs its package manager and those of the
    /// source plugins that it names. In the folder of a policy pack or a plugin, it runs theirs.
    pub async fn install_dependencies(&self) -> Result<()> {
        if let Some(sources) = self.own_sources()? {
            return self.launcher.install_plugin(&sources).await;
        }
        for plugin in &self.project()?.plugins.providers {
            self.launcher.install_local(&Wanted::new(Kind::Resource, &plugin.name, None)?).await?;
        }
        Packages::using(self.launcher.clone()).regenerate().await?;
        runtime::install_dependencies(&self.launcher).await
    }

    /// Runs a plugin on this process's own streams, and gives its status. `source` is a path, or
    /// `NAME[@VERSION]`, which is downloaded if need be.
    pub async fn run(
        &self,
        kind: &str,
        source: &str,
        arguments: &[OsString],
    ) -> Result<ExitStatus> {
        let kind = kind.parse()?;
        let plugin = if source.starts_with(['.', '/']) {
            let path = self.directory.join(source).canonicalize().context(source)?;
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            Plugin::at(
                &path,
                &Wanted::new(kind, &name, None).or(Wanted::new(kind, "plugin", None))?,
            )?
        } else {
            let (name, version) =
                source.split_once('@').map_or((source, None), |(a, b)| (a, Some(b)));
            self.launcher.obtain(&Wanted::new(kind, name, version)?).await?
        };
        let interpreter = Arc::new(YamlPlugins::default());
        let host = Host::start(self.launcher.clone(), &Config::default(), interpreter).await?;
        let mut launch = plugin.command(&self.launcher).await?;
        launch.command.args(arguments).env("PULUMI_RPC_TARGET", host.address());
        restore_limit(&mut launch.command);
        let status = launch.command.current_dir(&self.directory).kill_on_drop(true).status().await;
        status.with_context(|| format!("cannot run {source}"))
    }

    fn own_sources(&self) -> Result<Option<Sources>> {
        let [pack, plugin] = [POLICY_MANIFEST, PLUGIN_MANIFEST].map(|it| self.directory.join(it));
        if pack.is_file() {
            return Sources::of_document(&pack, &Document::read(&pack)?).map(Some);
        }
        if plugin.is_file() { Sources::of_manifest(&plugin).map(Some) } else { Ok(None) }
    }

    fn project(&self) -> Result<&Arc<Project>> {
        self.launcher.project().ok_or_else(|| {
            Error::new(ErrorKind::Usage, "there is no Pulumi.yaml in this folder or above it")
        })
    }

    async fn required(&self) -> Result<Vec<Wanted>> {
        self.project()?;
        let packages = runtime::all_required_packages(&self.launcher).await?;
        let external = |package: &&PackageSpec| needs_plugin(package, &self.launcher);
        let wanted = |package| Wanted::provider(&self.launcher.as_declared(package)?);
        packages.iter().filter(external).map(wanted).collect()
    }
}

impl CachedPlugin {
    fn of(entry: Installed) -> Self {
        let executable = entry.folder.join(format!("pulumi-{}-{}", entry.kind, entry.name));
        let time = |time: std::io::Result<_>| Timestamp::try_from(time.ok()?).ok();
        let installed = time(fs::metadata(&entry.folder).and_then(|folder| folder.modified()));
        let used = time(fs::metadata(executable).and_then(|file| file.accessed()));
        Self {
            kind: entry.kind.to_string(),
            name: entry.name.clone(),
            version: entry.version.to_string(),
            folder: entry.folder.clone(),
            installed: installed.unwrap_or_default(),
            last_used: used.max(installed).unwrap_or_default(),
            entry,
        }
    }

    /// Adds up its files, in bytes.
    pub fn size(&self) -> u64 {
        let entries = WalkDir::new(&self.folder).min_depth(1).into_iter().flatten();
        let found = entries.filter_map(|entry| entry.metadata().ok());
        found.filter(|file| !file.is_dir()).map(|file| file.len()).sum()
    }

    pub fn remove(&self) -> Result<()> {
        self.entry.remove()
    }
}
