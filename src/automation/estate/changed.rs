//! The members whose files Git says have changed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Estate, Member};
use crate::automation::git;
use crate::model::{Context, Error, Result};
use crate::project::is_stack_file;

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
            let is_own = innermost == Some(&sources.folder) && !is_stack_file(file);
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

async fn changed_files(directory: &Path, revision: &str) -> Result<Vec<PathBuf>> {
    let top = &git::top(directory).await?;
    let base = git::text(top, &["merge-base", "--end-of-options", revision, "HEAD"]).await;
    let base = base.map_err(|error| {
        let error = if error.message().is_empty() {
            Error::other("they have no commit in common")
        } else {
            error
        };
        error.with_hint("fetch it, with enough history to reach this branch")
    })?;
    let tracked =
        git::output(top, &["diff", "--name-only", "--no-renames", "-z", &base, "--"]).await?;
    let new = git::output(top, &["ls-files", "--others", "--exclude-standard", "-z"]).await?;
    let names = tracked.split(|byte| *byte == 0).chain(new.split(|byte| *byte == 0));
    Ok(names
        .filter(|name| !name.is_empty())
        .map(|name| top.join(OsStr::from_bytes(name)))
        .collect())
}
