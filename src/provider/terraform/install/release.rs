//! Finds or fetches one release of a provider, and holds it to the project's pin.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use semver::Version;

use super::folders::{self, Folders, LocalCopy};
use super::hashes::{self, Hashes};
use super::registry::Registry;
use super::{lock, platform_name, warn};
use crate::blocking;
use crate::model::{Context, Error, Result};
use crate::plugin::Launcher;
use crate::project::write_atomically;
use crate::provider::terraform::source::Address;

const TO_PIN_ANEW: &str = "if the change is expected, remove this version from the file and run \
                           `plumb package lock`";

pub struct Release<'a> {
    pub address: &'a Address,
    pub version: Version,
    /// `None` if the project has not pinned it.
    pub pinned: Option<Hashes>,
    pub folders: &'a Folders,
    pub launcher: &'a Launcher,
}

impl Release<'_> {
    /// The folder with the binary: the first copy that matches the pin, or else a download.
    pub async fn install(&self) -> Result<PathBuf> {
        match self.find().await? {
            Some(folder) => Ok(folder),
            None => self.download().await,
        }
    }

    /// The same from what is on this machine.
    pub async fn find(&self) -> Result<Option<PathBuf>> {
        let platform = platform_name();
        if self.pinned.as_ref().is_some_and(|pinned| !pinned.covers(&platform)) {
            return Err(Error::other(format!("{} has no hash for {platform}", lock::NAME))
                .with_hint(
                    "run `plumb package lock`, with --from-mirrors if the registry is out of reach",
                ));
        }
        let mut copies = self.copies();
        copies.retain(|copy| copy.platform == platform);
        copies.sort_by_key(|copy| copy.is_archive);
        for copy in copies {
            if self.pinned.is_none() && !copy.is_archive {
                return Ok(Some(copy.path));
            }
            let mut found = self.hashes_of(&copy).await?;
            if copy.is_archive && !self.is_contradicted_by(&found) {
                let archive = File::open(&copy.path).with_context(|| copy.path.display())?;
                return self.unpack(archive, found).await.map(Some);
            }
            self.add_remembered(&mut found);
            if self.is_confirmed_by(&found) {
                return Ok(Some(copy.path));
            } else if !self.is_contradicted_by(&found) {
                // Only the archive's hash is pinned, so it takes the archive to tell.
                continue;
            }
            let mismatch = format!("{} does not match {}", copy.path.display(), lock::NAME);
            if copy.path == self.cached() {
                return Err(Error::other(mismatch).with_hint("delete that folder to fetch it anew"));
            }
            warn(self.launcher, format!("{mismatch}, and is not used"));
        }
        Ok(None)
    }

    /// Installs the registry's build, whatever is on this machine.
    pub async fn download(&self) -> Result<PathBuf> {
        let registry = Registry::discover(self.address, self.launcher).await?;
        let offer = registry.offer(&self.version).await?;
        let listed = Hashes { archives: offer.archives.clone(), ..Hashes::default() };
        self.refuse_if_contradicted_by(&listed, "the registry's archive")?;
        let cache = &self.folders.cache;
        fs::create_dir_all(cache).with_context(|| format!("cannot make {}", cache.display()))?;
        let archive = registry.download(&offer, &cache.join(&self.address.registry)).await?;
        self.unpack(archive, listed).await
    }

    /// All that is known of the release that is installed in `folder`.
    pub async fn hashes_at(&self, folder: &Path) -> Result<Hashes> {
        let mut hashes = Hashes::default();
        let contents = hashes::of_contents(folder, self.launcher.cache()).await?;
        hashes.contents.insert(platform_name(), contents);
        self.add_remembered(&mut hashes);
        Ok(hashes)
    }

    /// Adds the first copy on this machine of each platform that `hashes` lacks.
    pub async fn add_other_platforms(&self, hashes: &mut Hashes) -> Result<()> {
        for copy in self.copies() {
            if !hashes.covers(&copy.platform) {
                hashes.extend(self.hashes_of(&copy).await?);
            }
        }
        Ok(())
    }

    fn copies(&self) -> Vec<LocalCopy> {
        let mut copies = self.folders.releases(self.address);
        copies.retain(|copy| copy.version == self.version);
        copies
    }

    async fn hashes_of(&self, copy: &LocalCopy) -> Result<Hashes> {
        let mut hashes = Hashes::default();
        let cache = self.launcher.cache();
        let platform = copy.platform.clone();
        if copy.is_archive {
            hashes.archives.insert(platform, hashes::of_archive(&copy.path, cache).await?);
        } else {
            hashes.contents.insert(platform, hashes::of_contents(&copy.path, cache).await?);
        }
        Ok(hashes)
    }

    /// Into the cache. `known` has the archive's hash.
    async fn unpack(&self, archive: File, mut known: Hashes) -> Result<PathBuf> {
        let folder = self.cached();
        let cache = self.launcher.cache();
        let parent = folder.parent().unwrap_or(&folder).to_owned();
        let staging = blocking::run(move || folders::unpack(archive, &parent)).await?;
        let contents = hashes::of_contents(staging.path(), cache).await?;
        known.contents.insert(platform_name(), contents.clone());
        self.refuse_if_contradicted_by(&known, "the archive")?;

        // The folder may be there already, or another run may have just filled it.
        if let Err(error) = fs::rename(staging.path(), &folder)
            && hashes::of_contents(&folder, cache).await.ok() != Some(contents)
        {
            if !folder.exists() {
                return Err(Error::other(format!("cannot fill {}: {error}", folder.display())));
            }
            return Err(Error::other(format!("{} differs from the archive", folder.display()))
                .with_hint("delete that folder to fetch it anew"));
        }
        let text = serde_json::to_vec(&known).context("cannot encode the hashes")?;
        let path = self.hashes_file();
        blocking::run(move || write_atomically(&path, &text, 0o644)).await?;
        Ok(folder)
    }

    /// Adds the hashes of the archive that these same contents were once unpacked from.
    fn add_remembered(&self, found: &mut Hashes) {
        let text = fs::read(self.hashes_file()).unwrap_or_default();
        let remembered: Hashes = serde_json::from_slice(&text).unwrap_or_default();
        if remembered.confirms(found, &platform_name()) {
            found.extend(remembered);
        }
    }

    fn is_confirmed_by(&self, found: &Hashes) -> bool {
        self.pinned.as_ref().is_some_and(|pinned| pinned.confirms(found, &platform_name()))
    }

    fn is_contradicted_by(&self, found: &Hashes) -> bool {
        self.pinned.as_ref().is_some_and(|pinned| pinned.conflict(found).is_some())
    }

    fn refuse_if_contradicted_by(&self, found: &Hashes, what: &str) -> Result<()> {
        match self.pinned.as_ref().and_then(|pinned| pinned.conflict(found)) {
            Some(platform) => {
                Err(Error::other(format!("{what} for {platform} does not match {}", lock::NAME))
                    .with_hint(TO_PIN_ANEW))
            }
            None => Ok(()),
        }
    }

    fn cached(&self) -> PathBuf {
        self.folders.cache.join(format!("{}/{}/{}", self.address, self.version, platform_name()))
    }

    /// Holds the hashes of what was last unpacked for this release.
    fn hashes_file(&self) -> PathBuf {
        let name = format!("terraform-releases-1/{}/{}.json", self.address, self.version);
        self.launcher.cache().own_folder().join(name)
    }
}
