//! A commit, checked out in a temporary folder.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::automation::git;
use crate::model::{Context, Result};
use crate::project::holds_packages;

/// Dropping it removes it.
pub struct Worktree {
    repository: PathBuf,
    pub path: PathBuf,
    /// Has `path`, and room beside that.
    pub scratch: TempDir,
}

impl Worktree {
    /// The repository's hooks do not run.
    pub async fn add(repository: &Path, commit: &str) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("plumb-rollback-").tempdir();
        let scratch = scratch.context("cannot make a temporary folder")?;
        let folder = scratch.path().canonicalize().context("cannot find the temporary folder")?;
        let path = folder.join(repository.file_name().unwrap_or(OsStr::new("repository")));
        let worktree = Self { repository: repository.to_owned(), path, scratch };
        let start = ["-c", "core.hooksPath=/dev/null", "worktree", "add", "--quiet", "--detach"]
            .map(OsStr::new);
        let arguments = [&start[..], &[worktree.path.as_os_str(), OsStr::new(commit)]].concat();
        git::output(repository, &arguments).await.context("cannot check the commit out")?;
        Ok(worktree)
    }

    /// Links the packages and the generated SDKs that are installed in `folder` or above it, and that
    /// the commit lacks. Nothing else that is ignored comes along, since it was built from today's code.
    pub fn link_packages(&self, folder: &Path) -> Result<()> {
        for folder in folder.ancestors() {
            let Ok(below) = folder.strip_prefix(&self.repository) else { break };
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let link = self.path.join(below).join(entry.file_name());
                let is_installed = holds_packages(&entry.path()) || entry.file_name() == "sdks";
                if is_installed
                    && self.path.join(below).is_dir()
                    && link.symlink_metadata().is_err()
                {
                    symlink(entry.path(), &link)
                        .with_context(|| format!("cannot link {}", link.display()))?;
                }
            }
        }
        Ok(())
    }
}

impl Drop for Worktree {
    fn drop(&mut self) {
        let mut git = Command::new("git");
        git.args(["worktree", "remove", "--force"]).arg(&self.path).current_dir(&self.repository);
        git.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().ok();
    }
}
