//! Where the user sends a command's result: a file, which is replaced whole, or a stream.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use nix::unistd::{AccessFlags, access};

use super::files::{PRIVATE, check_replaceable, folder_of, links_from, write_atomically};
use crate::model::{Context, Result};

/// As [`write_atomically`], but the folder must exist, and `path` may be a pipe or a device.
pub fn write_output(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    check_output(path)?;
    if !is_stream(path) {
        return write_atomically(path, content, mode);
    }
    let write = || -> io::Result<()> {
        // A shell has emptied the file behind /dev/stdout already, unless it was told not to.
        let mut stream = File::options().append(true).open(path)?;
        if mode == PRIVATE && stream.metadata()?.is_file() {
            stream.set_permissions(Permissions::from_mode(PRIVATE))?;
        }
        stream.write_all(content)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Fails if [`write_output`] is bound to. A pipe is not opened, which would end its reader.
pub fn check_output(path: &Path) -> Result<()> {
    let check = || -> io::Result<()> {
        fs::metadata(folder_of(path))?;
        // A rename would not ask whose file it replaces.
        if path.exists() {
            access(path, AccessFlags::W_OK)?;
        }
        Ok(())
    };
    if !is_stream(path) {
        check_replaceable(path)?;
    }
    check().with_context(|| format!("cannot write {}", path.display()))
}

/// Whether `path` is a pipe, a device, or a name for an open descriptor, as /dev/stdout is.
fn is_stream(path: &Path) -> bool {
    let is_descriptor = |name: &Path| {
        let folder = fs::canonicalize(folder_of(name)).unwrap_or_default();
        folder == Path::new("/dev/fd") || folder.starts_with("/proc")
    };
    let is_special = fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir());
    is_special || links_from(path).unwrap_or_default().iter().any(|name| is_descriptor(name))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::project::SHARED;

    #[test]
    fn secrets_never_go_into_a_file_that_others_can_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_permissions(Permissions::from_mode(0o644)).unwrap();
        write_output(file.path(), b"hunter2", PRIVATE).unwrap();
        assert_eq!(file.path().metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(file.as_file().metadata().unwrap().len(), 0, "an earlier reader sees nothing");
    }

    #[test]
    fn a_dangling_link_gets_its_target_and_a_loop_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        symlink("real", path("link")).unwrap();
        write_output(&path("link"), b"new", SHARED).unwrap();
        assert!(path("link").is_symlink());
        assert_eq!(fs::read(path("real")).unwrap(), b"new");

        symlink("loop", path("loop")).unwrap();
        assert!(write_output(&path("loop"), b"new", SHARED).is_err());
        assert!(path("loop").is_symlink());
    }

    #[test]
    fn a_folder_is_neither_made_nor_replaced() {
        let folder = tempfile::tempdir().unwrap();
        assert!(write_output(&folder.path().join("missing/file"), b"new", SHARED).is_err());
        assert!(check_output(folder.path()).is_err());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
