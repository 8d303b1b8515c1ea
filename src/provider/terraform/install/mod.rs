//! Chooses a provider's version, installs it, and pins both in the project.

mod constraint;
mod folders;
mod hashes;
mod lock;
mod registry;
mod release;
mod signature;

use std::fs;
use std::path::PathBuf;

use semver::Version;

use self::constraint::Constraint;
use self::folders::{Folders, binary_in};
use self::hashes::Hashes;
use self::lock::{Lock, Pins};
use self::registry::Registry;
use self::release::Release;
use super::source::{Address, Location};
use crate::blocking;
use crate::model::{Context, Diagnostic, Error, Result, Severity};
use crate::plugin::{Launcher, platform};

/// Where the hashes that are pinned come from. One that is pinned already is never changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PinSource {
    /// Whatever a run would use: the cache, a mirror or else the registry. A release that is
    /// pinned gains no platform.
    Installed,
    /// The signed checksums of every platform.
    Registry,
    /// Each platform that the cache and the mirrors have.
    Mirrors,
}

pub struct Installer<'a> {
    folders: Folders,
    launcher: &'a Launcher,
}

fn platform_name() -> String {
    let (os, arch) = platform();
    format!("{os}_{arch}")
}

fn warn(launcher: &Launcher, message: String) {
    launcher.log(Diagnostic::new(Severity::Warning, None, message));
}

impl<'a> Installer<'a> {
    pub fn new(launcher: &'a Launcher) -> Self {
        Self { folders: Folders::new(launcher), launcher }
    }

    /// Turns a constraint into one version. One that is on this machine beats a newer download.
    pub async fn choose(&self, location: &Location) -> Result<Location> {
        let Location::Remote { url, version: wanted } = location else {
            return Ok(location.clone());
        };
        let constraint = Constraint::parse(wanted)?;
        let newest =
            |versions: Vec<Version>| versions.into_iter().filter(|v| constraint.admits(v)).max();
        let here = || {
            let releases = self.folders.releases(url).into_iter();
            let runnable = releases.filter(|found| found.platform == platform_name());
            newest(runnable.map(|found| found.version).collect())
        };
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

    /// The version that the project has pinned for a constraint, else the one `in_use` if it fits.
    pub async fn recall(&self, location: &Location, in_use: Option<String>) -> Result<Location> {
        if let Location::Remote { url, version: wanted } = location {
            let constraint = Constraint::parse(wanted)?;
            let fits = |text: &String| text.parse().is_ok_and(|it| constraint.admits(&it));
            let pinned = self.pins(url)?.constraints.remove(wanted);
            if let Some(version) = pinned.into_iter().chain(in_use).find(fits) {
                return Ok(Location::Remote { url: url.clone(), version });
            }
        }
        self.choose(location).await
    }

    /// The absolute path of the binary, for a location with one version.
    pub async fn install(&self, location: &Location) -> Result<PathBuf> {
        let binary = match location {
            Location::Local { path } => self.launcher.root().join(path),
            Location::Remote { url, version } => {
                let installed = self.release(url, version)?.install().await;
                installed.with_context(|| format!("cannot install {url} {version}"))?
            }
        };
        Self::runnable(binary)
    }

    /// The same, unless it would have to be downloaded.
    pub async fn find(&self, location: &Location) -> Result<Option<PathBuf>> {
        match location {
            Location::Local { .. } => self.install(location).await.map(Some),
            Location::Remote { url, version } => {
                self.release(url, version)?.find().await?.map(Self::runnable).transpose()
            }
        }
    }

    fn runnable(binary: PathBuf) -> Result<PathBuf> {
        // Pulumi also takes the folder that holds the binary.
        let binary = binary_in(&binary).unwrap_or(binary);
        let shown = PathBuf::from_iter(binary.components());
        let found = fs::canonicalize(&binary)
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

    pub fn warn_unless_pinned(&self, location: &Location) -> Result<()> {
        if let Location::Remote { url, version } = location
            && self.launcher.project().is_some()
            && !self.pins(url)?.releases.contains_key(version)
        {
            let advice = "`plumb install` pins the providers that the project declares";
            warn(self.launcher, format!("{url} {version} is not in {}; {advice}", lock::NAME));
        }
        Ok(())
    }

    /// Writes a release into the lock file. `declared` is how the project asks for it.
    pub async fn pin(&self, location: &Location, declared: &str, source: PinSource) -> Result<()> {
        let Location::Remote { url, version } = location else { return Ok(()) };
        let release = self.release(url, version)?;
        let was_pinned = release.pinned.is_some();
        let hashes = hashes_to_pin(release, source).await;
        let hashes = hashes.with_context(|| format!("cannot pin {url} {version}"))?;
        if !was_pinned && hashes.archives.is_empty() {
            let platforms = Vec::from_iter(hashes.contents.keys().cloned()).join(", ");
            let pinned =
                format!("{url} {version} is pinned as this machine has it, for {platforms}");
            let advice =
                "`plumb package lock` checks it against the registry and adds all platforms";
            warn(self.launcher, format!("{pinned}; {advice}"));
        }
        let is_constraint = Constraint::parse(declared)?.exact().is_none();
        let declared = declared.to_owned();
        let version = version.clone();
        let change = move |pins: &mut Pins| {
            pins.releases.entry(version.clone()).or_default().extend(hashes);
            if is_constraint {
                pins.constraints.insert(declared, version);
            }
        };
        let root = self.launcher.root().to_owned();
        let url = url.clone();
        blocking::run(move || Lock::edit(&root, &url, change)).await
    }

    fn release<'r>(&'r self, address: &'r Address, version: &str) -> Result<Release<'r>> {
        Ok(Release {
            address,
            version: version.parse().with_context(|| format!("the version of {address}"))?,
            pinned: self.pins(address)?.releases.remove(version),
            folders: &self.folders,
            launcher: self.launcher,
        })
    }

    fn pins(&self, address: &Address) -> Result<Pins> {
        match self.launcher.project() {
            Some(project) => Lock::pins(project.root(), address),
            None => Ok(Pins::default()),
        }
    }
}

async fn hashes_to_pin(mut release: Release<'_>, source: PinSource) -> Result<Hashes> {
    if source == PinSource::Mirrors
        && let Some(mut pinned) = release.pinned.take()
    {
        release.add_other_platforms(&mut pinned).await?;
        release.pinned = Some(pinned);
    }
    let folder = match source {
        PinSource::Registry => release.download().await?,
        PinSource::Installed | PinSource::Mirrors => release.install().await?,
    };
    let mut found = release.hashes_at(&folder).await?;
    match release.pinned.take() {
        None => release.add_other_platforms(&mut found).await?,
        Some(pinned) => {
            if source != PinSource::Registry {
                found.archives.retain(|platform, _| *platform == platform_name());
            }
            found.extend(pinned);
        }
    }
    Ok(found)
}
