//! Asks the `git` command.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;

use crate::model::{Error, Result};

/// What it prints. The error has what it complains of, which may be nothing.
pub async fn output(directory: &Path, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    command.arg("--no-optional-locks").args(arguments).current_dir(directory).stdin(Stdio::null());
    let output = command.kill_on_drop(true).output().await;
    let output = output.map_err(|error| Error::other(format!("cannot run git: {error}")))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(Error::other(String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("fatal: ")))
}

/// Without the last line's end.
pub async fn text(directory: &Path, arguments: &[impl AsRef<OsStr>]) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(directory, arguments).await?).trim_end().to_owned())
}

/// The top folder of the repository that `directory` is in.
pub async fn top(directory: &Path) -> Result<PathBuf> {
    if !directory.ancestors().any(|folder| folder.join(".git").exists()) {
        return Err(Error::other("the project is not in a Git repository"));
    }
    let top = output(directory, &["rev-parse", "--show-toplevel"]).await?;
    Ok(OsStr::from_bytes(top.trim_ascii_end()).into())
}

/// A history can say anything, so this also keeps `commit` from being taken for an option.
pub async fn require_commit(directory: &Path, commit: &str) -> Result<()> {
    let is_hash = commit.len() >= 7 && commit.bytes().all(|it| it.is_ascii_hexdigit());
    if is_hash
        && output(directory, &["cat-file", "-e", &format!("{commit}^{{commit}}")]).await.is_ok()
    {
        return Ok(());
    }
    Err(Error::other(format!("this repository lacks the commit {commit}"))
        .with_hint("fetch it first"))
}

pub fn short(commit: &str) -> &str {
    &commit[..commit.floor_char_boundary(8)]
}
