//! Changes small files so that a crash or a second writer loses nothing.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value as Json;
use serde_json::ser::{PrettyFormatter, Serializer};

use crate::model::{Context, Result};
use crate::yaml::{self, Document};

pub(super) const SHARED: u32 = 0o666;
pub(super) const PRIVATE: u32 = 0o600;

/// Replaces a file whole. An existing file keeps its permissions, and a symbolic link stays one.
/// A new file gets `mode`, less the umask.
pub fn write_atomically(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    let write = || -> io::Result<()> {
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let folder = folder_of(&path);
        fs::create_dir_all(folder)?;
        let mut builder = tempfile::Builder::new();
        let mut file = builder.permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
        if let Ok(existing) = fs::metadata(&path) {
            if existing.permissions().readonly() {
                return Err(io::Error::other("the file is read-only"));
            }
            if !existing.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            file.as_file().set_permissions(existing.permissions())?;
        }
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Keeps other plumb processes from changing the files beside `path` until it is dropped.
/// Where the file system has no locks, or the folder is yet to be made, the change goes ahead.
pub fn lock_folder_of(path: &Path) -> Option<File> {
    File::open(folder_of(path)).ok().filter(|folder| folder.lock().is_ok())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The document, changed to hold `data` in its own format and style.
pub(super) fn revise(document: &Document, path: &Path, data: &Json) -> Result<Document> {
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
    path.components().fold(PathBuf::new(), |mut clean, part| {
        match part {
            std::path::Component::ParentDir => _ = clean.pop(),
            std::path::Component::CurDir => {}
            _ => clean.push(part),
        }
        clean
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_and_its_target_s_permissions_survive() {
        let folder = tempfile::tempdir().unwrap();
        let (real, link) = (folder.path().join("real"), folder.path().join("link"));
        write_atomically(&real, b"old", PRIVATE).unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        write_atomically(&link, b"new", SHARED).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&real).unwrap(), b"new");
        assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, PRIVATE);
    }
}
