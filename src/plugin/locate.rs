//! Which file or folder a plugin is.

use std::path::{Path, PathBuf};

use super::debugging::{Debugger, Tool};
use super::install::NO_DOWNLOADS;
use super::{Archive, Kind, Launch, Launcher, PLUGIN_MANIFEST as MANIFEST, Role, Sources, Wanted};
use crate::model::{Context, Error, PackageSpec, Result, shell_word};
use crate::project::Project;

const NO_AMBIENT: &str = "PULUMI_IGNORE_AMBIENT_PLUGINS";

pub(crate) enum Plugin {
    Executable(PathBuf),
    /// A folder of code with a `PulumiPlugin.yaml`.
    Source(Sources),
}

impl Plugin {
    /// `path` is the plugin's folder or the executable itself.
    pub fn at(path: &Path, wanted: &Wanted) -> Result<Self> {
        let executable = wanted.executable();
        if path.is_file() {
            Ok(Self::Executable(path.to_owned()))
        } else if path.join(&executable).is_file() {
            Ok(Self::Executable(path.join(executable)))
        } else if path.join(MANIFEST).is_file() {
            Sources::of_manifest(&path.join(MANIFEST)).map(Self::Source)
        } else {
            let path = path.display();
            Err(Error::other(format!("{path} holds neither {executable} nor {MANIFEST}")))
        }
    }

    pub fn folder(&self) -> &Path {
        match self {
            Self::Executable(path) => path.parent().unwrap_or(path),
            Self::Source(sources) => &sources.root,
        }
    }

    /// Every plugin takes the engine's address as its argument.
    pub async fn launch(&self, launcher: &Launcher, engine: &str) -> Result<Launch> {
        let mut launch = self.command(launcher).await?;
        launch.command.arg(engine);
        Ok(launch)
    }

    /// Without arguments.
    pub async fn command(&self, launcher: &Launcher) -> Result<Launch> {
        let mut launch = match self {
            Self::Executable(path) => {
                match Debugger::wanted(launcher, Role::Provider, Tool::Delve)? {
                    Some(debugger) => debugger.around(launcher, path)?.into(),
                    None => launcher.command(path).into(),
                }
            }
            Self::Source(sources) => sources.launch(launcher, Role::Provider).await?,
        };
        launch.command.current_dir(launcher.directory());
        Ok(launch)
    }
}

/// The path that the project gives for a provider, or that a plugin at one of its paths does.
fn local_package(project: &Project, wanted: &Wanted, seen: &mut Vec<PathBuf>) -> Option<PathBuf> {
    if let Some(entry) = project.packages.get(&wanted.name) {
        return entry.is_path().then(|| project.root().join(&entry.source));
    }
    for entry in project.packages.values().filter(|entry| entry.is_path()) {
        let Ok(folder) = project.root().join(&entry.source).canonicalize() else { continue };
        // A package that parameters make is not called as its plugin is.
        let is_named = folder.ends_with(&wanted.name) || folder.join(wanted.executable()).exists();
        if is_named && !entry.parameters.is_empty() {
            return Some(folder);
        } else if !seen.contains(&folder) {
            let plugin = Project::load(&folder.join(MANIFEST));
            seen.push(folder);
            if let Some(found) = plugin.ok().and_then(|it| local_package(&it, wanted, seen)) {
                return Some(found);
            }
        }
    }
    None
}

impl Launcher {
    /// The package, with the source, version and checksums that the project gives for its plugin.
    pub fn as_declared(&self, package: &PackageSpec) -> Result<PackageSpec> {
        let mut package = package.clone();
        let entry = self.project().and_then(|project| {
            let by_source = project.packages.iter().find(|(_, it)| it.source == package.plugin);
            project.packages.get_key_value(&package.plugin).or(by_source)
        });
        let Some((name, entry)) = entry.filter(|(_, entry)| !entry.is_path()) else {
            return Ok(package);
        };
        let PackageSpec { plugin, version, download_url, .. } = entry.plugin(name);

        // An SDK that does not know of the repository has the schema's version, which is no tag.
        if package.version.is_none() || package.download_url.is_none() && entry.is_in_git() {
            package.version.clone_from(&version);
        }
        package.plugin = plugin;
        package.download_url = package.download_url.or(download_url).or(entry.registry_url());
        let asked = package.version.as_deref().map(|it| it.trim_start_matches('v'));
        if version.is_some() && version.as_deref() != asked {
            return Ok(package);
        }
        let place = format!("the package {name} in the project file");
        for (platform, sum) in entry.decoded_checksums().context(&place)? {
            if package.checksums.get(&platform).is_some_and(|other| *other != sum) {
                let problem = format!("it has another checksum for {platform} than is asked for");
                return Err(Error::other(problem).during(place));
            }
            package.checksums.insert(platform, sum);
        }
        Ok(package)
    }

    /// Looks in the project file, on the `PATH` and in the cache, in that order.
    pub fn locate(&self, wanted: &Wanted) -> Result<Option<Plugin>> {
        let path = match self.named_by_project(wanted).or_else(|| self.ambient(wanted)) {
            Some(path) => Some(path),
            None => self.cache().find(wanted)?.map(|installed| wanted.within(&installed.folder)),
        };
        path.map(|path| Plugin::at(&path, wanted)).transpose()
    }

    /// The executable on the `PATH`, if that is what [`Self::locate`] takes, whatever its version.
    pub fn ambient(&self, wanted: &Wanted) -> Option<PathBuf> {
        if self.is_enabled(NO_AMBIENT) || self.named_by_project(wanted).is_some() {
            return None;
        }
        self.which(&wanted.executable())
    }

    /// Locates a plugin, downloading it if need be.
    pub async fn obtain(&self, wanted: &Wanted) -> Result<Plugin> {
        if let Some(plugin) = self.locate(wanted)? {
            return Ok(plugin);
        }
        if self.is_enabled(NO_DOWNLOADS) {
            let kind = &wanted.kind;
            let arguments = install_arguments(wanted);
            return Err(Error::other(format!("the {wanted} is not installed")).with_hint(format!(
                "run `plumb plugin install {kind} {arguments}`, or unset {NO_DOWNLOADS}"
            )));
        }
        let reinstall = false;
        let folder = self.installer().install(wanted, Archive::Download, reinstall).await?;
        Plugin::at(&folder, wanted)
    }

    fn named_by_project(&self, wanted: &Wanted) -> Option<PathBuf> {
        let project = self.project()?;
        let listed = match wanted.kind {
            Kind::Resource => &project.plugins.providers,
            Kind::Language => &project.plugins.languages,
            Kind::Analyzer => &project.plugins.analyzers,
            Kind::Converter | Kind::Tool => return None,
        };
        let fits = |version: Option<&str>| match (version, &wanted.version) {
            (Some(theirs), Some(ours)) => theirs.trim_start_matches('v') == ours.to_string(),
            _ => true,
        };
        let plugin = listed.iter().find(|it| it.name == wanted.name && fits(it.version.as_deref()));
        if let Some(plugin) = plugin {
            return Some(plugin.path.clone());
        }
        local_package(project, wanted, &mut Vec::new()).filter(|_| wanted.kind == Kind::Resource)
    }

    /// The port of a plugin that is already running under a debugger. `variable` holds a list of
    /// `<name>:<port>`.
    pub fn debug_port(&self, variable: &str, name: &str) -> Result<Option<u16>> {
        let list = self.variable(variable).unwrap_or_default();
        let port =
            list.split(',').find_map(|item| item.trim().strip_prefix(name)?.strip_prefix(':'));
        let invalid = |port| Error::other(format!("{variable}: {port:?} is not a port"));
        port.map(|port| port.parse().map_err(|_| invalid(port))).transpose()
    }
}

/// What `plugin install KIND` needs in order to fetch the same archive as a run would.
fn install_arguments(wanted: &Wanted) -> String {
    let mut words = vec![wanted.name.clone()];
    words.extend(wanted.version.as_ref().map(ToString::to_string));
    if let Some(server) = &wanted.server {
        let may_hold_credentials = server.contains(['@', '?']);
        let shown = if may_hold_credentials { "URL".into() } else { shell_word(server) };
        words.extend(["--server".into(), shown]);
    }
    if let Some(checksum) = wanted.checksum() {
        words.extend(["--checksum".into(), checksum]);
    }
    words.join(" ")
}
