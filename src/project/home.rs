//! The Pulumi home folder, shared with the Pulumi CLI: which backend, and which stack on it.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};

use super::{Account, Credentials, Project, files};
use crate::input::{self, Limit};
use crate::model::{Context, Error, Result};

#[derive(Clone, Debug)]
pub struct Home {
    dir: PathBuf,
    credentials: PathBuf,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Workspace {
    /// The selected stack by backend URL.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    stacks: Map<String, Json>,
    /// What older releases wrote, for whichever backend.
    #[serde(skip_serializing_if = "Option::is_none")]
    stack: Option<String>,
    #[serde(flatten)]
    other: Map<String, Json>,
}

impl Home {
    /// `PULUMI_HOME`, or `~/.pulumi`.
    pub fn from_env() -> Result<Self> {
        let folder = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let dir = folder("PULUMI_HOME").or_else(|| Some(env::home_dir()?.join(".pulumi")));
        let dir = dir.ok_or_else(|| {
            Error::other("cannot find the home folder").with_hint("set HOME or PULUMI_HOME")
        })?;
        let mut home = Self::at(std::path::absolute(dir).context("cannot find the Pulumi home")?);
        if let Some(folder) = folder("PULUMI_CREDENTIALS_PATH") {
            home.credentials = folder.join("credentials.json");
        }
        Ok(home)
    }

    pub fn at(dir: impl Into<PathBuf>) -> Self {
        let dir = dir.into();
        Self { credentials: dir.join("credentials.json"), dir }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// `PULUMI_BACKEND_URL`, else the project's, else the last login's.
    pub fn backend_url(&self, project: Option<&Project>) -> Result<Option<String>> {
        let from_env = env::var("PULUMI_BACKEND_URL").ok().filter(|url| !url.is_empty());
        match from_env.or_else(|| project?.backend_url.clone()) {
            Some(url) => Ok(Some(url)),
            None => Ok(self.credentials()?.current),
        }
    }

    pub fn credentials(&self) -> Result<Credentials> {
        // Pulumi writes the file in place, under this lock.
        let _lock =
            File::open(&self.credentials).and_then(|file| file.lock_shared().map(|()| file));
        self.read_credentials()
    }

    fn read_credentials(&self) -> Result<Credentials> {
        read::<Credentials>(&self.credentials)?.readable(&self.credentials)
    }

    /// Stores the account and makes its backend the current one.
    pub fn log_in(&self, url: &str, account: Account) -> Result<()> {
        self.change_credentials(|credentials| {
            credentials.add(url, account);
            credentials.current = Some(url.to_owned());
        })
    }

    /// Changes an account, unless it has been logged out of.
    pub fn renew_login(&self, url: &str, change: impl FnOnce(&mut Account)) -> Result<()> {
        self.change_credentials(|credentials| {
            if let Some(mut account) = credentials.account(url) {
                change(&mut account);
                credentials.add(url, account);
            }
        })
    }

    pub fn log_out(&self, url: &str) -> Result<()> {
        self.change_credentials(|credentials| credentials.remove(url))
    }

    pub fn log_out_all(&self) -> Result<()> {
        store(&self.credentials, None::<&Credentials>)
    }

    fn change_credentials(&self, change: impl FnOnce(&mut Credentials)) -> Result<()> {
        let path = &self.credentials;
        let _folder = files::lock_folder_of(path);
        let activity = || format!("cannot write {}", path.display());
        fs::create_dir_all(path.parent().unwrap_or(path)).with_context(activity)?;
        let mut options = File::options();
        let opened = options.read(true).write(true).create(true).mode(files::PRIVATE).open(path);
        let file = opened.and_then(|file| file.lock().map(|()| file)).with_context(activity)?;
        let mut credentials = self.read_credentials()?;
        change(&mut credentials);
        if credentials.is_empty() {
            return store(path, None::<&Credentials>);
        }
        overwrite(file, files::indented_json(&credentials, "    ")?).with_context(activity)
    }

    /// The stack's name as it was stored, which may be fully qualified.
    pub fn selected_stack(&self, project: &Project, backend_url: &str) -> Result<Option<String>> {
        let workspace: Workspace = read(&self.workspace_path(project))?;
        let selected = workspace.stacks.get(backend_url).and_then(Json::as_str).map(str::to_owned);
        Ok(selected.or(workspace.stack).filter(|name| !name.is_empty()))
    }

    pub fn select_stack(
        &self,
        project: &Project,
        backend_url: &str,
        stack: Option<&str>,
    ) -> Result<()> {
        let path = self.workspace_path(project);
        let _lock = files::lock_folder_of(&path);
        // Selecting a stack is how a damaged file gets mended.
        let mut workspace: Workspace = read(&path).unwrap_or_default();
        workspace.stack = None;
        match stack {
            Some(name) => workspace.stacks.insert(backend_url.to_owned(), name.into()),
            None => workspace.stacks.shift_remove(backend_url),
        };
        store(&path, Some(&workspace).filter(|it| !it.stacks.is_empty() || !it.other.is_empty()))
    }

    fn workspace_path(&self, project: &Project) -> PathBuf {
        let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, project.path.as_os_str().as_encoded_bytes());
        // A slash in the project's name must not lead out of the folder.
        let name =
            format!("{}-{}-workspace.json", project.name.replace('/', "-"), hex::encode(hash));
        self.dir.join("workspaces").join(name)
    }
}

/// A file that is missing or empty reads as the default.
fn read<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    let name = path.display().to_string();
    let text = input::read_optional_text(path, Limit::WRITTEN)?.unwrap_or_default();
    if text.trim().is_empty() {
        return Ok(T::default());
    }
    // The parser's own message could quote a token.
    serde_json::from_str(&text).map_err(|error| {
        Error::other(format!("{name}:{}:{}: this file is damaged", error.line(), error.column()))
            .with_hint("mend it or delete it")
    })
}

/// A new file would leave whoever waits for this one's lock with the old logins. Wherever this
/// stops, the file is whole: it first grows by spaces, and only then takes the text, in one write.
fn overwrite(mut file: File, text: String) -> io::Result<()> {
    let old_length = file.seek(SeekFrom::End(0))? as usize;
    file.write_all(" ".repeat(text.len().saturating_sub(old_length)).as_bytes())?;
    let padding = " ".repeat(old_length.saturating_sub(text.len()));
    file.write_all_at(format!("{text}{padding}").as_bytes(), 0)?;
    file.set_len(text.len() as u64)?;
    file.sync_all()
}

fn store(path: &Path, content: Option<&impl Serialize>) -> Result<()> {
    let Some(content) = content else {
        return match fs::remove_file(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome.with_context(|| format!("cannot delete {}", path.display())),
        };
    };
    files::write_atomically(path, files::indented_json(content, "    ")?.as_bytes(), files::PRIVATE)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_backend_has_its_own_selected_stack() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        let project = Project::from_text("name: shop").unwrap();
        home.select_stack(&project, "s3://a", Some("dev")).unwrap();
        assert_eq!(home.selected_stack(&project, "s3://a").unwrap().as_deref(), Some("dev"));
        assert_eq!(home.selected_stack(&project, "s3://b").unwrap(), None);

        let file = folder
            .path()
            .join("workspaces/shop-85015533eca2bce0ff7828591b409bcd95751289-workspace.json");
        assert!(file.exists());
        home.select_stack(&project, "s3://a", None).unwrap();
        assert!(!file.exists());
    }

    #[test]
    fn a_login_keeps_other_accounts_whole() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        let file = folder.path().join("credentials.json");
        let theirs = json!({
            "accessTokens": {"https://a": "pul-1"},
            "accounts": {"https://a": {"accessToken": "pul-1", "refreshToken": "r"}},
        });
        fs::write(&file, theirs.to_string()).unwrap();
        home.log_in("s3://b", Account::default()).unwrap();
        let credentials = home.credentials().unwrap();
        assert_eq!(credentials.current.as_deref(), Some("s3://b"));
        assert_eq!(credentials.account("https://a").unwrap().access_token, "pul-1");

        home.log_out("s3://b").unwrap();
        assert_eq!(read::<Json>(&file).unwrap(), theirs);
        home.log_out("https://a").unwrap();
        assert!(!file.exists());
    }

    #[test]
    fn credentials_in_the_keychain_are_never_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("credentials.json"), r#"{"$pulumiSecureStore": 1}"#).unwrap();
        let error = Home::at(folder.path()).log_in("s3://b", Account::default()).unwrap_err();
        assert!(error.message().contains("keychain"), "{error}");
    }
}
