//! Puts a plugin into the cache, whole or not at all.

mod declared;
mod receipt;
mod verify;

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use reqwest::Response;
use semver::Version;
use tokio::task::spawn_blocking;

use self::receipt::Receipt;
use super::cache::{is_whole, partial_marker};
use super::origin::{Origin, get, platform};
use super::unpack::{LARGEST, unpack};
use super::{Launcher, POLICY_MANIFEST, Plugin, Sources, Wanted};
use crate::asset::sha256;
use crate::http::shown;
use crate::model::{Context, Diagnostic, Error, ErrorKind, Progress, Result, Severity};

pub(super) const NO_DOWNLOADS: &str = "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION";
/// How many bytes pass between two reports of progress.
const REPORT_EVERY: u64 = 256 << 10;

/// Where a plugin's `.tar.gz` comes from.
#[derive(Clone, Copy)]
pub(crate) enum Archive<'a> {
    Download,
    /// A download that the user has not asked for, and may have forbidden.
    Automatic,
    File(&'a Path),
}

impl Launcher {
    /// Returns the plugin's folder. One that is there already is verified, unless `again` is set.
    pub async fn install(
        &self,
        wanted: &Wanted,
        archive: Archive<'_>,
        again: bool,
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
        let folder = self.cache().folder_for(&wanted, &version);
        let installed = async {
            let lock = lock(&folder).await?;
            if !again && is_whole(&folder) {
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
            Archive::Automatic if self.is_enabled(NO_DOWNLOADS) => Err(Error::other(format!(
                "that takes its archive, and {NO_DOWNLOADS} is set"
            ))
            .with_hint(
                "run `plumb install`, or `plumb plugin install KIND NAME VERSION --file FILE`",
            )),
            Archive::Download | Archive::Automatic => self.download(wanted, version, folder).await,
        }
    }

    /// Fetches a pack that an organization demands, unless it is there already. `label` tells it
    /// from every other pack and version.
    pub async fn install_policy_pack(&self, label: &str, url: &str) -> Result<Sources> {
        let folder = self.cache().folder_for_policy_pack(label);
        let open = |at: &Path| Sources::of_manifest(&at.join("package").join(POLICY_MANIFEST));
        let _lock = lock(&folder).await?;
        if !is_whole(&folder) {
            let response = get(url, "*/*", None).await?;
            let file = self.receive(&format!("policy pack {label}"), response, &folder).await?;
            self.place(file, None, &folder, |at| open(at).map(Plugin::Source)).await?;
        }
        open(&folder)
    }

    async fn latest(&self, wanted: &Wanted) -> Result<Version> {
        let (origin, _) = Origin::of(self, wanted)?;
        origin.latest(self).await.map_err(|error| {
            let folder = self.cache().folder_for(wanted, "<version>");
            error.during(format!("cannot find the latest version of the {wanted}")).with_hint(
                format!("name a version, or unpack the plugin into {}", folder.display()),
            )
        })
    }

    async fn download(&self, wanted: &Wanted, version: &Version, folder: &Path) -> Result<File> {
        let (origin, fallback) = Origin::of(self, wanted)?;
        if let Origin::Git(repository) = origin {
            if wanted.checksum().is_some() {
                return Err(Error::other("a repository has no archive to hold a checksum against")
                    .with_hint("remove the checksum, and give a commit as the version"));
            }
            return repository.archive(self, version, folder).await;
        }
        if wanted.checksum().is_none() && !wanted.checksums.is_empty() {
            let (os, arch) = platform();
            let message = format!("the {wanted} has checksums, but none for {os}-{arch}");
            self.log(Diagnostic::new(Severity::Warning, None, message));
        }
        let mut response = origin.download(self, wanted, version).await;
        if let (Err(_), Some(fallback)) = (&response, fallback) {
            response = fallback.download(self, wanted, version).await.or(response);
        }
        let response = response.map_err(|error| {
            let url = shown(&origin.archive_url(wanted, version));
            error.with_hint(format!("download {url} and unpack it into {}", folder.display()))
        })?;
        self.receive(&wanted.to_string(), response, folder).await
    }

    /// Saves the body in a file without a name, which no crash can leave behind.
    pub async fn receive(&self, what: &str, mut response: Response, near: &Path) -> Result<File> {
        let total = response.content_length();
        let label = format!("Downloading {what}");
        let report = |received, done| {
            self.progress(Progress { label: label.clone(), received, total, done });
        };
        let mut received = 0;
        let saved = async {
            let activity = "cannot save the download";
            let mut file =
                tempfile::tempfile_in(near.parent().unwrap_or(near)).context(activity)?;
            report(0, false);
            while let Some(chunk) = (response.chunk().await.map_err(reqwest::Error::without_url))
                .context("the download broke off")?
            {
                let before = received;
                received += chunk.len() as u64;
                if total.unwrap_or(0).max(received) > LARGEST {
                    return Err(Error::other(format!("its archive is over {} GiB", LARGEST >> 30)));
                }
                file.write_all(&chunk).context(activity)?;
                if before / REPORT_EVERY != received / REPORT_EVERY {
                    report(received, false);
                }
            }
            Ok(file)
        };
        let saved = saved.await;
        report(received, true);
        saved
    }

    /// Unpacks an archive, unless it has another checksum than is expected.
    async fn stage(
        &self,
        mut file: File,
        expected: Option<String>,
        into: &Path,
    ) -> Result<Receipt> {
        remove(into)?;
        let (into, cache) = (into.to_owned(), self.cache().clone());
        let unpacked = spawn_blocking(move || {
            let checksum = hash(&mut file, expected.as_deref())?;
            file.rewind().context("cannot read its archive")?;
            unpack(file, &into)?;
            Receipt::of(checksum, &into, &cache)
        });
        unpacked.await.map_err(Error::other)?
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
                remove(&staging)?;
                return Err(error);
            }
        };

        // Dependencies are installed in place, since a virtual environment cannot be moved.
        let marker = partial_marker(folder);
        fs::write(&marker, "").with_context(|| marker.display())?;
        remove(folder)?;
        fs::rename(&staging, folder).with_context(|| folder.display())?;
        if let Plugin::Source(sources) = open(folder)? {
            sources.install(self).await?;
            receipt.refresh(folder, self.cache());
        }
        receipt.write(folder)?;
        fs::remove_file(&marker).with_context(|| marker.display())
    }
}

/// Waits for the lock that Pulumi takes too. It is released when the file is closed.
async fn lock(folder: &Path) -> Result<File> {
    let path = folder.with_added_extension("lock");
    let activity = format!("cannot lock {}", path.display());
    let locked = spawn_blocking(move || {
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        let file = File::options().create(true).append(true).open(&path)?;
        file.lock().map(|()| file)
    });
    locked.await.map_err(Error::other)?.context(activity)
}

fn remove(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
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
