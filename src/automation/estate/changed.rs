//! The members whose files Git says have changed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;

use super::{Estate, Member};
use crate::model::{Context, Error, Result};

/// Counts from where the branch left `revision`, and counts what is not committed too.
pub(super) async fn members(estate: &Estate, revision: &str) -> Result<BTreeSet<usize>> {
    let files = changed_files(&estate.root, revision).await;
    let files = files.map_err(|error| {
        error.during(format_args!("cannot tell what has changed since {revision}"))
    })?;
    let root = estate.root.canonicalize().context("cannot find the folder")?;
    let sources: Vec<_> = estate.members.iter().map(|member| Sources::of(member, &root)).collect();
    let mut changed = BTreeSet::new();
    for file in files.iter().filter(|file| !file.components().any(|it| it.as_os_str() == ".pulumi"))
    {
        // Of projects inside one another, the innermost has the file.
        let folders = sources.iter().map(|it| &it.folder).filter(|folder| file.starts_with(folder));
        let innermost = folders.max_by_key(|folder| folder.components().count());
        for (member, sources) in sources.iter().enumerate() {
            let is_own = innermost == Some(&sources.folder) && !is_config(file);
            if is_own || sources.elsewhere.iter().any(|path| file.starts_with(path)) {
                changed.insert(member);
            }
        }
    }
    Ok(changed)
}

struct Sources {
    folder: PathBuf,
    /// Its config file, and its program if that is outside the folder.
    elsewhere: Vec<PathBuf>,
}

impl Sources {
    fn of(member: &Member, root: &Path) -> Self {
        let folder: PathBuf = root.join(&member.path).components().collect();
        let mut elsewhere = Vec::new();
        if let Ok(stack) = &member.stack
            && let Ok(project) = stack.project()
        {
            let config = project.stack_file_path(stack.name());
            // The file itself may be what was deleted.
            let config_folder = config.parent().and_then(|parent| parent.canonicalize().ok());
            elsewhere.extend(
                config_folder.zip(config.file_name()).map(|(parent, name)| parent.join(name)),
            );
            let program = project.program_directory().canonicalize().ok();
            elsewhere.extend(program.filter(|program| !program.starts_with(&folder)));
        }
        Self { folder, elsewhere }
    }
}

/// Such as `Pulumi.prod.yaml`, which is for one stack only.
fn is_config(file: &Path) -> bool {
    let name = file.file_name().and_then(OsStr::to_str).unwrap_or_default();
    let stack = name.strip_prefix("Pulumi.").and_then(|rest| rest.rsplit_once('.'));
    matches!(stack, Some((_, "yaml" | "yml" | "json")))
}

async fn changed_files(directory: &Path, revision: &str) -> Result<Vec<PathBuf>> {
    let top = git(directory, &["rev-parse", "--show-toplevel"]).await?;
    let top = Path::new(OsStr::from_bytes(top.trim_ascii_end()));
    let base = git(top, &["merge-base", "--end-of-options", revision, "HEAD"]).await;
    let base = base
        .map_err(|error| error.with_hint("fetch it, with enough history to reach this branch"))?;
    let base = String::from_utf8_lossy(base.trim_ascii_end());
    let tracked = git(top, &["diff", "--name-only", "--no-renames", "-z", &base, "--"]).await?;
    let new = git(top, &["ls-files", "--others", "--exclude-standard", "-z"]).await?;
    let names = tracked.split(|byte| *byte == 0).chain(new.split(|byte| *byte == 0));
    Ok(names
        .filter(|name| !name.is_empty())
        .map(|name| top.join(OsStr::from_bytes(name)))
        .collect())
}

async fn git(directory: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    command.arg("--no-optional-locks").args(arguments).current_dir(directory).stdin(Stdio::null());
    let output = command.kill_on_drop(true).output().await.context("cannot run git")?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(match String::from_utf8_lossy(&output.stderr).trim() {
        "" => Error::other("they have no commit in common"),
        said => Error::other(said),
    })
}
