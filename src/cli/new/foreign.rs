//! A template in Pulumi's form: a folder with a project file, on disk or in a repository.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use walkdir::WalkDir;

use super::templates::File;
use crate::http::shown;
use crate::input::{self, Limit};
use crate::model::{Context, Error, Result};
use crate::project::Project;

const MOST_FILES: usize = 10_000;
const LEFT_OUT: [&str; 2] = [".git", ".pulumi.template.yaml"];

pub(super) fn is_url(source: &str) -> bool {
    source.contains("://") || source.starts_with("git@")
}

pub(super) fn read_folder(folder: &Path) -> Result<Vec<File>> {
    if Project::file_in(folder).is_none() {
        let inside = fs::read_dir(folder).with_context(|| folder.display())?.flatten();
        let templates = inside.filter(|entry| Project::file_in(&entry.path()).is_some());
        let mut names: Vec<_> = templates.map(|it| it.file_name().display().to_string()).collect();
        names.sort();
        let hint = match names.is_empty() {
            true => "a template is a folder with a Pulumi.yaml".to_owned(),
            false => format!("add one of its folders to the path: {}", names.join(", ")),
        };
        return Err(Error::other("that is not a template").with_hint(hint));
    }
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    let mut size = 0;
    for entry in entries.filter_entry(|it| !LEFT_OUT.iter().any(|name| it.file_name() == *name)) {
        let entry = entry.context("cannot read the template")?;
        let path = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_owned();
        if entry.path_is_symlink() && entry.depth() > 0 {
            // It might lead to a file of this machine's, which the project would then publish.
            return Err(Error::other(format!(
                "the template has a symbolic link, {}",
                path.display()
            )));
        } else if entry.file_type().is_file() {
            let content = input::read(entry.path(), Limit::WRITTEN)?;
            size += content.len() as u64;
            Limit::WRITTEN.check(size).context("the template")?;
            let mode = entry.metadata().context("cannot read the template")?.permissions().mode();
            files.push(File { path, content, is_executable: mode & 0o100 != 0 });
        }
        if files.len() > MOST_FILES {
            return Err(Error::other(format!("the template has more than {MOST_FILES} files")));
        }
    }
    Ok(files)
}

/// `url` is a repository's, perhaps followed by `/tree/<branch, tag or commit>` and by a folder.
pub(super) fn read_repository(url: &str) -> Result<Vec<File>> {
    let (repository, rest) = split(url);
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command.args(arguments).current_dir(scratch.path()).env("GIT_TERMINAL_PROMPT", "0");
        let done = command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").output();
        let done = done.context("cannot run git")?;
        let said = String::from_utf8_lossy(&done.stderr).replace(repository, &shown(repository));
        if done.status.success() { Ok(()) } else { Err(Error::other(said.trim())) }
    };
    let fetch =
        |revision: &str| git(&["fetch", "--quiet", "--depth=1", "--", repository, revision]);
    git(&["init", "--quiet", "--template="])?;
    let parts: Vec<_> = rest.split('/').filter(|part| !part.is_empty()).collect();
    let folder = match &parts[..] {
        // A branch's name may have slashes, so only the repository can tell where it ends.
        ["tree", named @ ..] => (1..=named.len())
            .find_map(|end| fetch(&named[..end].join("/")).ok().map(|()| Ok(&named[end..])))
            .unwrap_or_else(|| Err(Error::other("it has no such branch, tag or commit"))),
        folder => fetch("HEAD").map(|()| folder),
    };
    let folder = folder.with_context(|| format!("cannot fetch {}", shown(repository)))?;
    git(&["checkout", "--quiet", "FETCH_HEAD"])?;
    let top = scratch.path().canonicalize().context("cannot find the temporary folder")?;
    let found = top.join(PathBuf::from_iter(folder)).canonicalize().ok();
    let missing = || Error::other(format!("the repository has no folder {}", folder.join("/")));
    read_folder(&found.filter(|found| found.starts_with(&top)).ok_or_else(missing)?)
}

/// The repository ends with `.git`, or else after its owner and its name.
fn split(url: &str) -> (&str, &str) {
    let slashes = if url.contains("://") { 4 } else { 1 };
    let after_name = url.match_indices('/').nth(slashes).filter(|_| !url.starts_with("file://"));
    let end = url.find(".git/").map(|at| at + ".git".len()).or(after_name.map(|(at, _)| at));
    url.split_at(end.unwrap_or(url.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_split_after_its_repository() {
        for (repository, rest) in [
            ("https://git.example/acme/all", "/tree/next/web"),
            ("https://git.example/acme/team/all.git", "/web"),
            ("git@git.example:acme/all", "/web"),
            ("file:///srv/git/acme/all", ""),
        ] {
            assert_eq!(split(&format!("{repository}{rest}")), (repository, rest));
        }
    }
}
