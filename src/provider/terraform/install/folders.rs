//! The releases on this machine: in the cache that Pulumi shares, and in filesystem mirrors.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use semver::Version;
use tempfile::TempDir;

use crate::model::{Context, Error, Result};
use crate::plugin::{Launcher, check_unpacked_size};
use crate::provider::terraform::source::{Address, BINARY_PREFIX, DEFAULT_REGISTRY};

/// The two public registries list the same providers, and a mirror may be filed under either.
const PUBLIC_REGISTRIES: [&str; 2] = [DEFAULT_REGISTRY, "registry.terraform.io"];

pub struct Folders {
    /// Downloads go here.
    pub cache: PathBuf,
    mirrors: Vec<PathBuf>,
}

/// One platform's build of a release.
pub struct LocalCopy {
    pub version: Version,
    pub platform: String,
    /// An archive, or the folder that it was unpacked into.
    pub path: PathBuf,
    pub is_archive: bool,
}

impl Folders {
    pub fn new(launcher: &Launcher) -> Self {
        let path = |variable| launcher.variable(variable);
        let cache = path("PULUMI_DYNAMIC_TF_PLUGIN_CACHE_DIR").map_or_else(
            || launcher.cache().folder().with_file_name("dynamic_tf_plugins"),
            PathBuf::from,
        );
        let mut mirrors: Vec<_> =
            path("PLUMB_TERRAFORM_MIRROR").iter().flat_map(env::split_paths).collect();
        mirrors.extend(path("TF_PLUGIN_CACHE_DIR").map(PathBuf::from));
        mirrors.extend(env::home_dir().map(|home| home.join(".terraform.d/plugins")));
        Self { cache, mirrors }
    }

    /// The cache comes first, and in each folder the provider's own registry.
    pub fn releases(&self, address: &Address) -> Vec<LocalCopy> {
        let mut registries = vec![address.registry.as_str()];
        if PUBLIC_REGISTRIES.contains(&registries[0]) {
            registries.extend(PUBLIC_REGISTRIES.into_iter().filter(|it| *it != address.registry));
        }
        let mut found = Vec::new();
        for root in [&self.cache].into_iter().chain(&self.mirrors) {
            for registry in &registries {
                let folder = root.join(registry).join(&address.namespace).join(&address.name);
                for path in entries(&folder) {
                    found.extend(packed(&path, address));
                    found.extend(entries(&path).into_iter().filter_map(unpacked));
                }
            }
        }
        found
    }
}

/// `terraform-provider-<name>_<version>_<platform>.zip`
fn packed(path: &Path, address: &Address) -> Option<LocalCopy> {
    let name = path.file_name()?.to_str()?.strip_suffix(".zip")?;
    let rest = name.strip_prefix(&format!("{BINARY_PREFIX}{}_", address.name))?;
    let (version, platform) = rest.split_once('_')?;
    let version = version.parse().ok()?;
    Some(LocalCopy {
        version,
        platform: platform.to_owned(),
        path: path.to_owned(),
        is_archive: true,
    })
}

/// `<version>/<platform>/<binary>`
fn unpacked(path: PathBuf) -> Option<LocalCopy> {
    let version = path.parent()?.file_name()?.to_str()?.parse().ok()?;
    let platform = path.file_name()?.to_str()?.to_owned();
    // An archive is unpacked into a hidden folder first.
    if platform.starts_with('.') || binary_in(&path).is_none() {
        return None;
    }
    Some(LocalCopy { version, platform, path, is_archive: false })
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

pub fn binary_in(folder: &Path) -> Option<PathBuf> {
    let is_binary = |path: &PathBuf| {
        path.is_file()
            && path
                .file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with(BINARY_PREFIX))
    };
    entries(folder).into_iter().filter(is_binary).min()
}

/// Into a temporary folder in `parent`, so that a release appears whole or not at all.
pub fn unpack(archive: File, parent: &Path) -> Result<TempDir> {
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
    Ok(staging)
}
