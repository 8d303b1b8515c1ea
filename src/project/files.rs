//! Changes files so that a crash, a full disk or a second writer loses nothing.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use serde::Serialize;
use serde_json::Value as Json;
use serde_json::ser::{PrettyFormatter, Serializer};
use tempfile::NamedTempFile;

use crate::model::{Context, Result};
use crate::yaml::{self, Document};

pub const SHARED: u32 = 0o666;
pub const PRIVATE: u32 = 0o600;
/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Replaces a file whole, and makes its folder. A symbolic link stays one. A new file gets `mode`,
/// less the umask, and an existing one keeps its permissions unless `mode` is [`PRIVATE`].
pub fn write_atomically(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    let write = || -> io::Result<()> {
        fs::create_dir_all(folder_of(path))?;
        let mut replacement = Replacement::of(path, mode)?;
        replacement.file.as_file_mut().write_all(content)?;
        replacement.file.as_file().sync_all()?;
        replacement.finish()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// [`write_atomically`] without the wait for the disk, for many files that can be made again.
pub fn write_generated(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        fs::create_dir_all(folder_of(path))?;
        let mut replacement = Replacement::of(path, SHARED)?;
        replacement.file.as_file_mut().write_all(content)?;
        replacement.finish()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Fails if [`write_atomically`] is bound to, and changes nothing.
pub fn check_replaceable(path: &Path) -> Result<()> {
    if folder_of(path).exists() {
        Replacement::of(path, PRIVATE)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// A temporary file that is to take the place of `target`. It is removed if it is dropped.
struct Replacement {
    file: NamedTempFile,
    target: PathBuf,
}

impl Replacement {
    fn of(path: &Path, mode: u32) -> io::Result<Self> {
        let target = links_from(path)?.pop().unwrap_or_default();
        let existing = fs::metadata(path).ok();
        if let Some(existing) = &existing {
            if !existing.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            if existing.permissions().readonly() {
                return Err(io::Error::other("the file is read-only"));
            }
        }
        // Nobody may open it who could not open the file that it replaces.
        let first_mode = if existing.is_some() { PRIVATE } else { mode };
        let create =
            |path: &Path| File::options().write(true).create_new(true).mode(first_mode).open(path);
        let file = tempfile::Builder::new().make_in(folder_of(&target), create)?;
        if let Some(existing) = existing
            && mode != PRIVATE
        {
            // Only root may give a file away, and only a member may give it to a group.
            fchown(file.as_file(), None, Some(existing.gid())).ok();
            fchown(file.as_file(), Some(existing.uid()), None).ok();
            file.as_file().set_permissions(existing.permissions())?;
        }
        Ok(Self { file, target })
    }

    fn finish(self) -> io::Result<()> {
        self.file.persist(&self.target).map(drop).map_err(|failure| failure.error)
    }
}

/// `path`, and each name that its symbolic links lead on to. The last need not exist.
pub(super) fn links_from(path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    let mut name = path.to_owned();
    while let Ok(target) = fs::read_link(&name) {
        if names.len() == MOST_LINKS {
            return Err(Errno::ELOOP.into());
        }
        let next = folder_of(&name).join(target);
        names.push(name);
        name = next;
    }
    names.push(name);
    Ok(names)
}

/// Keeps other plumb processes from changing the files beside `path` until it is dropped.
/// Where the file system has no locks, or the folder is yet to be made, the change goes ahead.
pub fn lock_folder_of(path: &Path) -> Option<File> {
    File::open(folder_of(path)).ok().filter(|folder| folder.lock().is_ok())
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The document, changed to hold `data` in its own format and style.
pub fn revise(document: &Document, path: &Path, data: &Json) -> Result<Document> {
    let text = if path.extension().is_some_and(|extension| extension == "json") {
        let second_line = document.text.lines().nth(1).unwrap_or_default();
        let indent = &second_line[..second_line.len() - second_line.trim_start().len()];
        let newline = if document.text.contains("\r\n") { "\r\n" } else { "\n" };
        indented_json(data, if indent.is_empty() { "    " } else { indent })?.replace('\n', newline)
    } else {
        yaml::patch(&document.text, data).context(format_args!("cannot edit {}", document.name))?
    };
    Document::parse(&document.name, &text)
}

pub(super) fn indented_json(data: &impl Serialize, indent: &str) -> Result<String> {
    let mut bytes = Vec::new();
    let formatter = PrettyFormatter::with_indent(indent.as_bytes());
    data.serialize(&mut Serializer::with_formatter(&mut bytes, formatter))
        .context("cannot encode")?;
    Ok(format!("{}\n", String::from_utf8_lossy(&bytes)))
}

/// An absolute path without `.` and `..`, in which symbolic links stay as they are named.
pub(super) fn cleaned(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => {
                clean.pop();
            }
            Component::CurDir => {}
            _ => clean.push(part),
        }
    }
    clean
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_link_and_its_target_s_permissions_survive() {
        let folder = tempfile::tempdir().unwrap();
        let real = folder.path().join("real");
        let link = folder.path().join("link");
        write_atomically(&real, b"old", PRIVATE).unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        write_atomically(&link, b"new", SHARED).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&real).unwrap(), b"new");
        assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, PRIVATE);
    }
}
