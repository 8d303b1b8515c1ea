//! Pulumi's plugin cache: `<home>/plugins/<kind>-<name>-v<version>/`.

mod hashes;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, fs, io};

use semver::Version;

use super::origin::{Repository, platform};
use crate::model::{Context, Error, ErrorKind, PackageSpec, Result};
use crate::project::Home;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Analyzer,
    Converter,
    Language,
    Resource,
    Tool,
}

impl Kind {
    const ALL: [Self; 5] =
        [Self::Analyzer, Self::Converter, Self::Language, Self::Resource, Self::Tool];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Analyzer => "analyzer",
            Self::Converter => "converter",
            Self::Language => "language",
            Self::Resource => "resource",
            Self::Tool => "tool",
        }
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|kind| kind.as_str() == text).ok_or_else(|| {
            Error::new(ErrorKind::Usage, format!("{text:?} is not a kind of plugin"))
                .with_hint(format!("the kinds are {}", Self::ALL.map(Self::as_str).join(", ")))
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A plugin that someone asks for. Its name is safe to use in a path and a URL.
#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    pub(super) kind: Kind,
    pub(super) name: String,
    /// Absent means the newest.
    pub(super) version: Option<Version>,
    pub server: Option<String>,
    /// SHA-256 of the archive, by `<os>-<arch>`.
    pub checksums: BTreeMap<String, Vec<u8>>,
}

impl Wanted {
    pub fn new(kind: Kind, name: &str, version: Option<&str>) -> Result<Self> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        if name.is_empty() || !name.chars().all(allowed) {
            return Err(Error::other(format!("{name:?} is not the name of a plugin")));
        }
        let parse = |text: &str| {
            Version::parse(text.trim_start_matches('v')).map_err(|_| {
                Error::other(format!("{text:?} is not a version of the {name} plugin"))
                    .with_hint("a version has three parts, like 6.0.1")
            })
        };
        let version = version.map(parse).transpose()?;
        Ok(Self { kind, name: name.to_owned(), version, server: None, checksums: BTreeMap::new() })
    }

    pub fn provider(package: &PackageSpec) -> Result<Self> {
        let plugin = Self::new(Kind::Resource, &package.plugin, package.version.as_deref())?;
        Ok(Self {
            server: package.download_url.clone(),
            checksums: package.checksums.clone(),
            ..plugin
        })
    }

    /// That of this platform's archive, in hex.
    pub(super) fn checksum(&self) -> Option<String> {
        let (os, arch) = platform();
        self.checksums.get(&format!("{os}-{arch}")).map(hex::encode)
    }

    fn is_in_git(&self) -> bool {
        self.server.as_deref().is_some_and(|server| server.starts_with("git://"))
    }

    /// A plugin from git is known by its repository, so that it is never taken for its namesake.
    fn cache_name(&self) -> String {
        match &self.server {
            Some(server) if self.is_in_git() => {
                Repository::parse(server).map_or_else(|_| "git".into(), |it| it.cache_name())
            }
            _ => self.name.clone(),
        }
    }

    /// Where the plugin is in its folder of the cache, which may hold a whole repository.
    pub(super) fn within(&self, folder: &Path) -> PathBuf {
        match self.server.as_deref().map(Repository::parse) {
            Some(Ok(repository)) if !repository.folder.is_empty() => folder.join(repository.folder),
            _ => folder.to_owned(),
        }
    }

    pub(super) fn executable(&self) -> String {
        format!("pulumi-{}-{}", self.kind, self.name)
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} plugin {}", self.kind, self.name)?;
        if let Some(version) = &self.version {
            write!(f, " {version}")?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Installed {
    pub kind: Kind,
    pub name: String,
    pub version: Version,
    pub folder: PathBuf,
}

impl Installed {
    pub(super) fn at(folder: PathBuf) -> Option<Self> {
        let label = folder.file_name()?.to_str()?;
        // Pulumi and plumb both unpack into `<folder>.tmp<digits>`.
        let staging = label.rsplit_once(".tmp").is_some_and(|(_, n)| n.parse::<u64>().is_ok());
        if staging || !is_whole(&folder) {
            return None;
        }
        let (kind, rest) = label.split_once('-')?;
        let (name, version) = rest
            .match_indices("-v")
            .find_map(|(at, _)| Some((&rest[..at], Version::parse(&rest[at + 2..]).ok()?)))?;
        Some(Self { kind: kind.parse().ok()?, name: name.to_owned(), version, folder })
    }

    /// Marks the plugin as unfinished first, so that half of it is never taken for the whole.
    pub fn remove(&self) -> Result<()> {
        let marker = partial_marker(&self.folder);
        fs::write(&marker, "")
            .and_then(|()| fs::remove_dir_all(&self.folder))
            .and_then(|()| fs::remove_file(&marker))
            .with_context(|| format!("cannot remove {}", self.folder.display()))
    }
}

pub(super) fn is_whole(folder: &Path) -> bool {
    folder.is_dir() && !partial_marker(folder).exists()
}

/// The file that stands beside a folder for as long as that is being filled or emptied.
pub(super) fn partial_marker(folder: &Path) -> PathBuf {
    folder.with_added_extension("partial")
}

#[derive(Clone)]
pub(crate) struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn new(home: &Home) -> Self {
        Self::at(home.dir().join("plugins"))
    }

    fn at(folder: PathBuf) -> Self {
        // Plugins run in the program's folder, not in ours.
        Self { folder: std::path::absolute(&folder).unwrap_or(folder) }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// In order of kind, name and version.
    pub fn list(&self) -> Result<Vec<Installed>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            other => other.with_context(|| format!("cannot read {}", self.folder.display()))?,
        };
        let mut plugins: Vec<_> =
            entries.flatten().filter_map(|entry| Installed::at(entry.path())).collect();
        plugins.sort();
        Ok(plugins)
    }

    /// The version that is asked for, or else the newest, preferring releases.
    pub fn find(&self, wanted: &Wanted) -> Result<Option<Installed>> {
        let name = wanted.cache_name();
        let fits = |plugin: &Installed| {
            plugin.kind == wanted.kind
                && plugin.name == name
                && wanted.version.as_ref().is_none_or(|v| v.cmp_precedence(&plugin.version).is_eq())
        };
        let fitting = self.list()?.into_iter().filter(fits);
        Ok(fitting.max_by_key(|plugin| (plugin.version.pre.is_empty(), plugin.version.clone())))
    }

    /// Beside Pulumi's own copies, whose manifests it rewrites.
    pub(super) fn folder_for_policy_pack(&self, label: &str) -> PathBuf {
        self.folder.with_file_name("policies").join(format!("plumb-{}", label.replace('/', "%2F")))
    }

    /// Where the last build of each Go program is kept.
    pub(super) fn folder_for_builds(&self) -> PathBuf {
        self.own_folder().join("builds")
    }

    /// For what plumb keeps and Pulumi does not read. All of it can be made again.
    pub fn own_folder(&self) -> PathBuf {
        self.folder.with_file_name("plumb")
    }

    pub(super) fn folder_for(&self, wanted: &Wanted, version: impl fmt::Display) -> PathBuf {
        self.folder.join(format!("{}-{}-v{version}", wanted.kind, wanted.cache_name()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_finished_release_is_chosen_unless_a_version_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let versions = ["1.9.0", "1.10.0", "2.0.0-alpha", "3.0.0", "4.0.0-rc.tmp12"];
        for version in versions {
            fs::create_dir(folder.path().join(format!("resource-my-vpc-v{version}"))).unwrap();
        }
        fs::write(folder.path().join("resource-my-vpc-v3.0.0.partial"), "").unwrap();
        let cache = Cache { folder: folder.path().to_owned() };
        let found = |version| {
            let plugin = cache.find(&Wanted::new(Kind::Resource, "my-vpc", version).unwrap());
            plugin.unwrap().map(|plugin| plugin.version.to_string())
        };
        assert_eq!(found(None).as_deref(), Some("1.10.0"));
        assert_eq!(found(Some("v2.0.0-alpha")).as_deref(), Some("2.0.0-alpha"));
        assert_eq!(found(Some("3.0.0")), None);
        assert_eq!(cache.list().unwrap().len(), 3);
    }

    #[test]
    fn a_name_cannot_lead_out_of_the_cache() {
        assert!(Wanted::new(Kind::Resource, "../aws", None).is_err());
        assert!(Wanted::new(Kind::Resource, "aws", Some("1.0.0/../..")).is_err());
    }
}
