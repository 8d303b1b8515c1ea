//! Puts a plugin into the cache, whole or not at all.

mod download;
mod libraries;
mod receipt;
mod verify;

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use semver::Version;

use self::download::download;
pub(crate) use self::download::save_download;
use self::receipt::Receipt;
use super::cache::{is_whole, partial_marker};
use super::origin::{Origin, get};
use super::unpack::unpack;
use super::{Cache, Launcher, POLICY_MANIFEST, Plugin, Sources, Wanted};
use crate::asset::sha256;
use crate::blocking;
use crate::model::{Context, Error, ErrorKind, Result};

pub(super) const NO_DOWNLOADS: &str = "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION";

/// Where a plugin's `.tar.gz` comes from.
#[derive(Clone, Copy)]
pub(crate) enum Archive<'a> {
    Download,
    /// A download that the user has not asked for, and may have forbidden.
    Automatic,
    File(&'a Path),
}

#[derive(Clone, Copy)]
pub(crate) struct Installer<'a> {
    launcher: &'a Launcher,
    cache: &'a Cache,
}

impl<'a> Installer<'a> {
    pub(super) fn new(launcher: &'a Launcher) -> Self {
        Self { launcher, cache: launcher.cache() }
    }

    /// Returns the plugin's folder. One that is there already is verified, unless it is to be
    /// reinstalled.
    pub async fn install(
        &self,
        wanted: &Wanted,
        archive: Archive<'_>,
        reinstall: bool,
    ) -> Result<PathBuf> {
        let version = match (&wanted.version, archive) {
            (Some(version), _) => version.clone(),
            (None, Archive::Download | Archive::Automatic) => self.latest(wanted).await?,
            (None, Archive::File(_)) => {
                let message = "a plugin that is installed from a file needs a version";
                return Err(Error::new(ErrorKind::Usage, message));
            }
        };
        let wanted = Wanted { version: Some(version.clone()), ..wanted.clone() };
        let folder = self.cache.folder_for(&wanted, &version);
        let installed = async {
            // Its lock would never come free.
            self.launcher.refuse_cycle(&wanted.within(&folder))?;
            let lock = lock(&folder).await?;
            if !reinstall && is_whole(&folder) {
                drop(lock);
                return self.verify(&wanted, &folder, archive).await;
            }
            let file = self.fetch(&wanted, &version, &folder, archive).await?;
            let open = |at: &Path| Plugin::at(&wanted.within(at), &wanted);
            self.place(file, wanted.checksum(), &folder, open).await
        };
        installed.await.with_context(|| format!("cannot install the {wanted}"))?;
        Ok(wanted.within(&folder))
    }

    async fn fetch(
        &self,
        wanted: &Wanted,
        version: &Version,
        folder: &Path,
        archive: Archive<'_>,
    ) -> Result<File> {
        match archive {
            Archive::File(path) => File::open(path).with_context(|| path.display()),
            Archive::Automatic if self.launcher.is_enabled(NO_DOWNLOADS) => Err(Error::other(
                format!("that takes its archive, and {NO_DOWNLOADS} is set"),
            )
            .with_hint(
                "run `plumb install`, or `plumb plugin install KIND NAME VERSION --file FILE`",
            )),
            Archive::Download | Archive::Automatic => {
                download(self.launcher, wanted, version, folder).await
            }
        }
    }

    /// Fetches a pack that an organization demands, unless it is there already. `label` tells it
    /// from every other pack and version.
    pub async fn install_policy_pack(&self, label: &str, url: &str) -> Result<Sources> {
        let folder = self.cache.folder_for_policy_pack(label);
        let open = |at: &Path| Sources::of_manifest(&at.join("package").join(POLICY_MANIFEST));
        let _lock = lock(&folder).await?;
        if !is_whole(&folder) {
            let (what, ask) = (format!("policy pack {label}"), || get(url, "*/*", None));
            let file = save_download(self.launcher, &what, ask, &folder).await?;
            self.place(file, None, &folder, |at| open(at).map(Plugin::Source)).await?;
        }
        open(&folder)
    }

    pub async fn latest(&self, wanted: &Wanted) -> Result<Version> {
        let (origin, _) = Origin::of(self.launcher, wanted)?;
        origin.latest(self.launcher).await.map_err(|error| {
            let folder = self.cache.folder_for(wanted, "<version>");
            error.during(format!("cannot find the latest version of the {wanted}")).with_hint(
                format!("name a version, or unpack the plugin into {}", folder.display()),
            )
        })
    }

    /// Unpacks an archive, unless it has another checksum than is expected.
    async fn stage(
        &self,
        mut file: File,
        expected: Option<String>,
        into: &Path,
    ) -> Result<Receipt> {
        remove(into).await?;
        let into = into.to_owned();
        let cache = self.cache.clone();
        blocking::run(move || {
            let checksum = hash(&mut file, expected.as_deref())?;
            file.rewind().context("cannot read its archive")?;
            unpack(file, &into)?;
            Receipt::of(checksum, &into, &cache)
        })
        .await
    }

    /// The caller holds the lock. `open` says what an unpacked folder holds.
    async fn place(
        &self,
        file: File,
        checksum: Option<String>,
        folder: &Path,
        open: impl Fn(&Path) -> Result<Plugin>,
    ) -> Result<()> {
        let staging = folder.with_added_extension("tmp0");
        let staged = self.stage(file, checksum, &staging).await;
        let mut receipt = match staged.and_then(|receipt| open(&staging).map(|_| receipt)) {
            Ok(receipt) => receipt,
            Err(error) => {
                remove(&staging).await?;
                return Err(error);
            }
        };

        // Dependencies are installed in place, since a virtual environment cannot be moved.
        let marker = partial_marker(folder);
        fs::write(&marker, "").with_context(|| marker.display())?;
        remove(folder).await?;
        fs::rename(&staging, folder).with_context(|| folder.display())?;
        if let Plugin::Source(sources) = open(folder)? {
            self.launcher.install_plugin(&sources).await?;
            receipt = receipt.refreshed(folder, self.cache).await;
        }
        receipt.write(folder).await?;
        fs::remove_file(&marker).with_context(|| marker.display())
    }
}

/// Waits for the lock that Pulumi takes too. It is released when the file is closed.
async fn lock(folder: &Path) -> Result<File> {
    let path = folder.with_added_extension("lock");
    let activity = format!("cannot lock {}", path.display());
    let locked = blocking::run(move || {
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        let file = File::options().create(true).append(true).open(&path)?;
        file.lock().map(|()| file)
    });
    locked.await.context(activity)
}

async fn remove(folder: &Path) -> Result<()> {
    let path = folder.to_owned();
    match blocking::run(|| fs::remove_dir_all(path)).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other.with_context(|| format!("cannot remove {}", folder.display())),
    }
}

/// The archive's SHA-256, unless another is expected.
fn hash(file: &mut File, expected: Option<&str>) -> Result<String> {
    let found = file.rewind().and_then(|()| sha256(file)).context("cannot read its archive")?;
    match expected {
        Some(expected) if found != expected => {
            Err(Error::other(format!("its archive has the checksum {found}, not {expected}")))
        }
        _ => Ok(found),
    }
}
