//! Blobs as files, which survive a crash or a power cut either whole or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use nix::sys::statvfs::statvfs;

use super::{Blob, BlobInfo, Blobs, Expect, Files, Version};
use crate::input::Limit;
use crate::model::{Context, Result};

/// Pulumi keeps a file with this suffix beside each blob, and leaves all such files out of its
/// listings. It writes them unsafely, so plumb never reads one.
const SIDECAR: &str = ".attrs";
/// Named like a sidecar, or Pulumi would take a half-written file among the locks for a lock.
const TEMPORARY: &str = ".draft.attrs";
/// A temporary file as old as this has no writer any more.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

pub struct Disk {
    root: PathBuf,
}

impl Disk {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    async fn run<T: Send + 'static>(
        &self,
        verb: &str,
        key: &str,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let path = self.root.join(key);
        let outcome = crate::blocking::run(move || work(&path)).await;
        outcome.with_context(|| format!("cannot {verb} {}", self.locate(key)))
    }
}

#[async_trait]
impl Blobs for Disk {
    fn locate(&self, key: &str) -> String {
        self.root.join(key).display().to_string()
    }

    async fn get(&self, key: &str) -> Result<Option<Blob>> {
        self.run("read", key, |path| {
            let Some(mut file) = if_present(File::open(path))? else { return Ok(None) };
            let metadata = file.metadata()?;
            Limit::GENERATED.check(metadata.len()).map_err(io::Error::other)?;
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            Ok(Some(Blob { bytes: bytes.into(), version: version_of(&metadata) }))
        })
        .await
    }

    async fn head(&self, key: &str) -> Result<Option<BlobInfo>> {
        self.run("read", key, |path| {
            let Some(metadata) = if_present(fs::metadata(path))? else { return Ok(None) };
            let modified = Timestamp::try_from(metadata.modified()?).unwrap_or_default();
            Ok(Some(BlobInfo {
                version: version_of(&metadata),
                modified,
                size: Some(metadata.len()),
            }))
        })
        .await
    }

    async fn put_if(&self, key: &str, bytes: Bytes, expect: Expect) -> Result<Option<Version>> {
        self.run("write", key, move |path| replace(path, &expect, |file| file.write_all(&bytes)))
            .await
    }

    async fn copy(&self, from: &str, to: &str) -> Result<()> {
        let mut source = self.run("read", from, |path| File::open(path)).await?;
        let original = self.root.join(from);
        self.run("write", to, move |path| {
            // What is too large to read may not fit the disk twice. Not every disk has links.
            if !Limit::GENERATED.allows(source.metadata()?.len()) && link(&original, path).is_ok() {
                return Ok(());
            }
            replace(path, &Expect::Anything, |file| io::copy(&mut source, file).map(drop)).map(drop)
        })
        .await
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        for key in keys {
            self.run("remove", key, |path| {
                if_present(fs::remove_file(with_suffix(path, SIDECAR)))?;
                match if_present(fs::remove_file(path))? {
                    Some(()) => File::open(parent_of(path))?.sync_all(),
                    None => Ok(()),
                }
            })
            .await?;
        }
        Ok(())
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        let prefix = folder.to_owned();
        self.run("list", folder, move |path| {
            let mut keys = Vec::new();
            let mut folders = vec![(path.to_owned(), prefix)];
            while let Some((path, prefix)) = folders.pop() {
                for entry in if_present(fs::read_dir(path))?.into_iter().flatten() {
                    let entry = entry?;
                    let key = format!("{prefix}/{}", entry.file_name().to_string_lossy());
                    if entry.file_type()?.is_dir() {
                        folders.push((entry.path(), key));
                    } else if !key.ends_with(SIDECAR) {
                        keys.push(key);
                    }
                }
            }
            keys.sort();
            Ok(keys)
        })
        .await
    }

    fn as_files(&self) -> Option<&dyn Files> {
        Some(self)
    }
}

#[async_trait]
impl Files for Disk {
    async fn append(
        &self,
        key: &str,
        offset: u64,
        bytes: Bytes,
        lock: Option<&str>,
    ) -> Result<bool> {
        let lock = lock.map(|lock| self.root.join(lock));
        self.run("write", key, move |path| {
            let file = File::options().write(true).open(path)?;
            if file.metadata()?.len() > offset {
                file.set_len(offset)?;
            }
            file.write_all_at(&bytes, offset)?;
            file.sync_data()?;
            Ok(lock.is_some_and(|lock| lock.exists()))
        })
        .await
    }

    async fn open(&self, key: &str) -> Result<Option<(Box<dyn Read + Send>, Version)>> {
        self.run("read", key, |path| {
            let Some(file) = if_present(File::open(path))? else { return Ok(None) };
            let version = version_of(&file.metadata()?);
            Ok(Some((Box::new(file) as _, version)))
        })
        .await
    }

    async fn free_space(&self) -> Option<u64> {
        let root = self.root.clone();
        let disk = crate::blocking::run(move || statvfs(&root)).await.ok()?;
        let blocks = u128::from(disk.blocks_available());
        let bytes = u64::try_from(blocks * u128::from(disk.fragment_size())).ok();
        // Some network file systems report no blocks at all.
        if disk.blocks() == 0 { None } else { bytes }
    }

    async fn remove_temporary(&self, folder: &str) {
        let removal = self.run("tidy", folder, |path| {
            for entry in if_present(fs::read_dir(path))?.into_iter().flatten() {
                let entry = entry?;
                if entry.file_name().to_string_lossy().ends_with(TEMPORARY)
                    && entry.metadata()?.modified()?.elapsed().unwrap_or_default() > ABANDONED_AFTER
                {
                    fs::remove_file(entry.path())?;
                }
            }
            Ok(())
        });
        if let Err(error) = removal.await {
            tracing::warn!("{error}");
        }
    }
}

fn replace(
    path: &Path,
    expect: &Expect,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<Option<Version>> {
    let folder = open_folder(parent_of(path))?;
    // Made with the usual permissions, since a team may share the folder.
    let mut temporary = tempfile::Builder::new()
        .suffix(TEMPORARY)
        .make_in(parent_of(path), |path| File::create_new(path))?;
    fill(temporary.as_file_mut())?;
    temporary.as_file().sync_all()?;
    let version = version_of(&temporary.as_file().metadata()?);

    if *expect != Expect::Anything {
        // Makes the comparison and the rename one step. Some network file systems cannot lock a
        // folder, and there the comparison alone has to do.
        if let Err(error) = folder.lock() {
            tracing::debug!("cannot lock a folder: {error}");
        }
        let current = if_present(fs::metadata(path))?.as_ref().map(version_of);
        if !expect.allows(current.as_ref()) {
            return Ok(None);
        }
    }
    if_present(fs::remove_file(with_suffix(path, SIDECAR)))?;
    temporary.persist(path)?;
    folder.unlock().ok();
    folder.sync_all()?;
    Ok(Some(version))
}

/// As good as a copy for a blob that is only ever replaced as a whole.
fn link(original: &Path, path: &Path) -> io::Result<()> {
    let folder = open_folder(parent_of(path))?;
    let temporary = tempfile::Builder::new()
        .suffix(TEMPORARY)
        .make_in(parent_of(path), |name| fs::hard_link(original, name))?;
    if_present(fs::remove_file(with_suffix(path, SIDECAR)))?;
    temporary.persist(path)?;
    folder.sync_all()
}

/// Creates what is missing of `path`, durably.
fn open_folder(path: &Path) -> io::Result<File> {
    if let Some(folder) = if_present(File::open(path))? {
        return Ok(folder);
    }
    let parent = open_folder(parent_of(path))?;
    match fs::create_dir(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        _ => parent.sync_all()?,
    }
    File::open(path)
}

fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn version_of(file: &Metadata) -> Version {
    Version(format!("{}-{}-{}.{}", file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}

fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_sidecar_is_neither_listed_nor_left_beside_new_content() {
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk::new(folder.path().into());
        disk.put("a/dev.json", "old".into()).await.unwrap();
        let sidecar = folder.path().join("a/dev.json.attrs");
        fs::write(&sidecar, "").unwrap();
        assert_eq!(disk.list("a").await.unwrap(), ["a/dev.json"]);
        disk.put("a/dev.json", "new".into()).await.unwrap();
        assert!(!sidecar.exists());
    }

    #[tokio::test]
    async fn a_refused_write_leaves_nothing_behind() {
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk::new(folder.path().into());
        disk.put("key", "first".into()).await.unwrap();
        assert_eq!(disk.put_if("key", "second".into(), Expect::Absent).await.unwrap(), None);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[tokio::test]
    async fn an_append_overwrites_what_a_failed_one_left_and_looks_for_the_lock() {
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk::new(folder.path().into());
        disk.put("key", "one, half of a long t".into()).await.unwrap();
        assert!(!disk.append("key", 5, "two".into(), Some("lock")).await.unwrap());
        assert_eq!(disk.get("key").await.unwrap().unwrap().bytes, "one, two");
        disk.put("lock", "".into()).await.unwrap();
        assert!(disk.append("key", 8, ".".into(), Some("lock")).await.unwrap());
    }

    #[tokio::test]
    async fn a_huge_file_is_refused_unread() {
        let folder = tempfile::tempdir().unwrap();
        File::create(folder.path().join("key")).unwrap().set_len(1 << 40).unwrap();
        let error = Disk::new(folder.path().into()).get("key").await.unwrap_err();
        assert!(error.message().contains("larger than 1024 MiB"), "{error}");
    }
}
