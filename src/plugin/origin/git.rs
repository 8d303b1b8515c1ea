//! Plugins whose source is in a git repository, named and versioned as Pulumi does.

use std::fs::{self, File};
use std::path::Path;

use semver::Version;
use url::Url;

use crate::http::shown;
use crate::model::{Context, Error, Result};
use crate::plugin::Launcher;

#[derive(Debug, PartialEq)]
pub struct Repository {
    /// Ends in `.git`, and may hold a password.
    pub url: String,
    /// The plugin's folder in it, or empty.
    pub folder: String,
}

impl Repository {
    /// Reads `git://host/owner/name/folder` or `git://host/any/path.git/folder`.
    pub fn parse(server: &str) -> Result<Self> {
        let invalid = || {
            Error::other(format!("{} is not the address of a repository", shown(server)))
                .with_hint("write HOST/OWNER/NAME[/FOLDER], or HOST/PATH.git[/FOLDER]")
        };
        let address = server.strip_prefix("git://").ok_or_else(invalid)?;
        // Parsing also resolves each `..`, so the folder is inside the repository.
        let mut url = Url::parse(&format!("https://{address}")).map_err(|_| invalid())?;
        let path = url.path().to_owned();
        let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
        let length = parts.iter().rposition(|part| part.ends_with(".git")).map_or(2, |at| at + 1);
        let (name, folder) = parts.split_at_checked(length).ok_or_else(invalid)?;
        url.set_path(&format!("{}.git", name.join("/").trim_end_matches(".git")));
        Ok(Self { url: url.into(), folder: folder.join("/") })
    }

    /// Stands for the plugin's name in the cache.
    pub fn cache_name(&self) -> String {
        let place = format!("{}/{}", shown(&self.url), self.folder);
        place.trim_start_matches("https://").trim_end_matches('/').replace('/', "_")
    }

    /// The newest tag, preferring releases. Without tags, the commit of the default branch.
    pub async fn latest(&self, launcher: &Launcher) -> Result<Version> {
        let mut command = git(launcher);
        command.args(["ls-remote", "--", &self.url, "HEAD", "refs/tags/v*"]);
        let listing = launcher.capture("git", command).await?;
        let references = || listing.lines().filter_map(|line| line.split_once('\t'));
        let tags = references()
            .filter_map(|(_, name)| Version::parse(name.strip_prefix("refs/tags/v")?).ok());
        if let Some(newest) = tags.max_by_key(|tag| (tag.pre.is_empty(), tag.clone())) {
            return Ok(newest);
        }
        let head = references().find(|(_, name)| *name == "HEAD");
        let (commit, _) = head.ok_or_else(|| Error::other("the repository is empty"))?;
        Version::parse(&format!("0.0.0-x{commit}")).context("git gave an invalid commit")
    }

    /// The repository at a version, as a `.tar.gz` that is made beside `near`.
    pub async fn archive(
        &self,
        launcher: &Launcher,
        version: &Version,
        near: &Path,
    ) -> Result<File> {
        let scratch = tempfile::tempdir_in(near.parent().unwrap_or(near))
            .context("cannot make a folder for the repository")?;
        let run = async |arguments: &[&str]| {
            let mut command = git(launcher);
            command.arg("--git-dir=.").args(arguments).current_dir(scratch.path());
            launcher.run_quietly("git", command).await
        };
        run(&["init", "--bare", "--template="]).await?;
        let is_untagged = (version.major, version.minor, version.patch) == (0, 0, 0);
        let revision = match version.pre.strip_prefix('x') {
            // A server gives no commit by an abbreviated name.
            Some(commit) if is_untagged => {
                let all =
                    ["+refs/heads/*:refs/commits/heads/*", "+refs/tags/*:refs/commits/tags/*"];
                run(&["fetch", "--no-tags", "--", &self.url, all[0], all[1]]).await?;
                format!("{commit}^{{commit}}")
            }
            _ => {
                let is_head = is_untagged && version.pre.is_empty();
                let name =
                    if is_head { "HEAD".to_owned() } else { format!("refs/tags/v{version}") };
                run(&["fetch", "--depth=1", "--no-tags", "--", &self.url, &name]).await?;
                "FETCH_HEAD".to_owned()
            }
        };
        // The plugin is what a checkout would hold.
        let info = scratch.path().join("info");
        fs::create_dir_all(&info)
            .and_then(|()| fs::write(info.join("attributes"), "* -export-ignore -export-subst\n"))
            .with_context(|| info.display())?;
        run(&["archive", "--output=plugin.tar.gz", "--end-of-options", &revision]).await?;
        File::open(scratch.path().join("plugin.tar.gz")).context("git made no archive")
    }
}

fn git(launcher: &Launcher) -> tokio::process::Command {
    let mut command = launcher.command("git");
    command.env("GIT_TERMINAL_PROMPT", "0");
    // A hook of the project's own repository may have set these.
    for variable in ["GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
        command.env_remove(variable);
    }
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_has_the_name_in_the_cache_that_pulumi_gives_it() {
        for (server, name, folder) in [
            ("git://git.example/acme/vpc", "git.example_acme_vpc.git", ""),
            ("git://me:hush@git.example/acme/all/a/b/", "git.example_acme_all.git_a_b", "a/b"),
            ("git://git.example/acme/team/vpc.git/a", "git.example_acme_team_vpc.git_a", "a"),
            ("git://git.example/acme/vpc/../all/a", "git.example_acme_all.git_a", "a"),
        ] {
            let repository = Repository::parse(server).unwrap();
            assert_eq!((repository.cache_name().as_str(), &*repository.folder), (name, folder));
        }
        assert!(Repository::parse("git://git.example/acme").is_err());
    }
}
