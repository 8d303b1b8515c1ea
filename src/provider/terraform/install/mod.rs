//! Finds a provider's binary in a cache or a mirror, or downloads it.

mod constraint;
mod registry;

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use semver::Version;

use self::constraint::Constraint;
use self::registry::Registry;
use super::source::{Address, BINARY_PREFIX, DEFAULT_REGISTRY, Location};
use crate::model::{Context, Error, Result};
use crate::plugin::{Launcher, check_unpacked_size, platform};

/// The two public registries list the same providers, and a mirror may be filed under either.
const PUBLIC_REGISTRIES: [&str; 2] = [DEFAULT_REGISTRY, "registry.terraform.io"];

pub struct Installer<'a> {
    /// Shared with Pulumi. Downloads go here.
    cache: PathBuf,
    mirrors: Vec<PathBuf>,
    launcher: &'a Launcher,
}

/// A release that is on this machine.
enum Found {
    Binary(PathBuf),
    Archive(PathBuf),
}

fn platform_name() -> String {
    let (os, arch) = platform();
    format!("{os}_{arch}")
}

impl<'a> Installer<'a> {
    pub fn new(launcher: &'a Launcher) -> Self {
        let path = |variable| launcher.variable(variable);
        let cache = path("PULUMI_DYNAMIC_TF_PLUGIN_CACHE_DIR").map_or_else(
            || launcher.cache().folder().with_file_name("dynamic_tf_plugins"),
            PathBuf::from,
        );
        let mut mirrors: Vec<_> =
            path("PLUMB_TERRAFORM_MIRROR").iter().flat_map(env::split_paths).collect();
        mirrors.extend(path("TF_PLUGIN_CACHE_DIR").map(PathBuf::from));
        mirrors.extend(env::home_dir().map(|home| home.join(".terraform.d/plugins")));
        Self { cache, mirrors, launcher }
    }

    /// Turns a constraint into one version. One that is on this machine beats a newer download.
    pub async fn pin(&self, location: &Location) -> Result<Location> {
        let Location::Remote { url, version: wanted } = location else {
            return Ok(location.clone());
        };
        let constraint = Constraint::parse(wanted)?;
        let newest =
            |versions: Vec<Version>| versions.into_iter().filter(|v| constraint.admits(v)).max();
        let here = || newest(self.releases(url).into_iter().map(|(version, _)| version).collect());
        let version = match constraint.exact().cloned().or_else(here) {
            Some(version) => version,
            None => {
                let offered = Registry::discover(url, self.launcher).await?.versions().await?;
                let none_fits = || format!("{url} has no version that fits {wanted:?}");
                newest(offered).ok_or_else(|| Error::other(none_fits()))?
            }
        };
        Ok(Location::Remote { url: url.clone(), version: version.to_string() })
    }

    /// The absolute path of the binary, for a pinned location.
    pub async fn install(&self, location: &Location) -> Result<PathBuf> {
        let binary = match location {
            Location::Local { path } => self.launcher.root().join(path),
            Location::Remote { url, version } => {
                let installed = self.install_release(url, version).await;
                installed.with_context(|| format!("cannot install {url} {version}"))?
            }
        };
        // Pulumi also takes the folder that holds the binary.
        let binary = binary_in(&binary).unwrap_or(binary);
        let shown = PathBuf::from_iter(binary.components());
        let found = (fs::canonicalize(&binary))
            .with_context(|| format!("cannot find the Terraform provider {}", shown.display()))
            .map_err(|error| {
                error.with_hint("a local provider's path is relative to the project")
            })?;
        if which::which(&found).is_err() {
            return Err(Error::other(format!(
                "the Terraform provider {} cannot be run",
                shown.display()
            ))
            .with_hint("it must be an executable file: see `chmod +x`"));
        }
        Ok(found)
    }

    async fn install_release(&self, address: &Address, version: &str) -> Result<PathBuf> {
        let version: Version = version.parse().context("invalid version")?;
        let mut packed = None;
        for (_, found) in self.releases(address).into_iter().filter(|(it, _)| *it == version) {
            match found {
                Found::Binary(binary) => return Ok(binary),
                Found::Archive(path) => packed = packed.or(Some(path)),
            }
        }
        let parent = self.cache.join(address.to_string()).join(version.to_string());
        fs::create_dir_all(&self.cache)
            .with_context(|| format!("cannot make {}", self.cache.display()))?;
        let archive = match packed {
            Some(path) => File::open(&path).with_context(|| path.display())?,
            None => {
                let registry = Registry::discover(address, self.launcher).await?;
                registry.download(&version, &self.cache.join(&address.registry)).await?
            }
        };
        tokio::task::spawn_blocking(move || unpack(archive, &parent)).await.map_err(Error::other)?
    }

    /// Both of Terraform's mirror layouts: `<version>/<platform>/<binary>`, and archives.
    fn releases(&self, address: &Address) -> Vec<(Version, Found)> {
        let own = [address.registry.as_str()];
        let registries =
            if PUBLIC_REGISTRIES.contains(&own[0]) { &PUBLIC_REGISTRIES[..] } else { &own };
        let (prefix, suffix) =
            (format!("{BINARY_PREFIX}{}_", address.name), format!("_{}.zip", platform_name()));
        let release = |path: PathBuf| {
            let name = path.file_name()?.to_str()?;
            match name.strip_prefix(&prefix).and_then(|rest| rest.strip_suffix(&suffix)) {
                Some(version) => Some((version.parse().ok()?, Found::Archive(path.clone()))),
                None => Some((
                    name.parse().ok()?,
                    Found::Binary(binary_in(&path.join(platform_name()))?),
                )),
            }
        };
        let roots = [&self.cache].into_iter().chain(&self.mirrors);
        (roots.flat_map(|root| registries.iter().map(|registry| root.join(registry))))
            .flat_map(|registry| entries(&registry.join(&address.namespace).join(&address.name)))
            .filter_map(release)
            .collect()
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn binary_in(folder: &Path) -> Option<PathBuf> {
    let is_binary = |path: &PathBuf| {
        path.is_file()
            && path
                .file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with(BINARY_PREFIX))
    };
    entries(folder).into_iter().filter(is_binary).min()
}

/// The release appears whole or not at all, also when two runs install it at once.
fn unpack(archive: File, parent: &Path) -> Result<PathBuf> {
    let failed = "cannot unpack the archive";
    let mut archive = zip::ZipArchive::new(archive).context(failed)?;
    let mut size = 0u64;
    for index in 0..archive.len() {
        size = size.saturating_add(archive.by_index_raw(index).context(failed)?.size());
    }
    check_unpacked_size(size, archive.len())?;
    fs::create_dir_all(parent).context(failed)?;
    let staging = tempfile::tempdir_in(parent).context(failed)?;
    archive.extract(staging.path()).context(failed)?;
    let binary = binary_in(staging.path())
        .ok_or_else(|| Error::other(format!("the archive holds no {BINARY_PREFIX}* file")))?;
    fs::set_permissions(binary, fs::Permissions::from_mode(0o755)).context(failed)?;
    let folder = parent.join(platform_name());
    let moved = fs::rename(staging.path(), &folder);
    binary_in(&folder).ok_or_else(|| match moved {
        Err(error) => Error::other(format!("cannot fill {}: {error}", folder.display())),
        Ok(()) => Error::other(failed),
    })
}
