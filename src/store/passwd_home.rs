//! Pulumi takes the home folder from the user's passwd entry, and plumb from `HOME`. Where the two
//! differ, as in many CI containers, a login or a stack that Pulumi has seems not to exist.

use std::path::PathBuf;

use nix::unistd::{Uid, User};

use super::{Settings, open};
use crate::model::{Error, StackIdentity};
use crate::project::Home;

pub struct PasswdHome {
    folder: PathBuf,
    /// The Pulumi home below `HOME`, unless `PULUMI_HOME` gives both tools one.
    ours: Option<PathBuf>,
}

impl PasswdHome {
    /// `None` where it is the folder that `HOME` names.
    pub fn find() -> Option<Self> {
        let folder = User::from_uid(Uid::current()).ok()??.dir;
        let home = std::env::home_dir()?;
        if folder.canonicalize().ok() == home.canonicalize().ok() {
            return None;
        }
        let is_shared = std::env::var_os("PULUMI_HOME").is_some_and(|path| !path.is_empty());
        let ours = if is_shared { None } else { Some(home.join(".pulumi")) };
        Some(Self { folder, ours })
    }

    /// A hint, if `url` starts from the home folder and has `stack` when that is this one.
    pub async fn stack_hint(&self, url: &str, stack: &StackIdentity) -> Option<String> {
        // Without the parameters, one of which would create the folder.
        let url = url.split_once('?').map_or(url, |(path, _)| path);
        if url != "file://~" && !url.starts_with("file://~/") {
            return None;
        }
        let folder = self.folder.display().to_string();
        let variables = [("HOME".to_owned(), folder.clone())].into();
        let settings = Settings { url: url.into(), variables, ..Settings::default() };
        let exists = open(&settings).await.ok()?.exists(stack).await.ok()?;
        if !exists {
            return None;
        }
        Some(format!(
            "{folder}, where Pulumi looks, has the stack {stack}, and HOME names another \
                 folder: set HOME to that one, or write the backend's path without `~`"
        ))
    }

    /// A hint, if Pulumi is logged in to another backend than `url`.
    pub fn backend_hint(&self, home: &Home, url: &str) -> Option<String> {
        let current = self.pulumi_home(home)?.credentials().ok()?.current?;
        if current == url { None } else { Some(self.login_hint()) }
    }

    /// Points to a login to `url` that only this folder has.
    pub fn explain_login(&self, home: &Home, url: &str, error: Error) -> Error {
        let has_login = |home: &Home| home.credentials().is_ok_and(|it| it.account(url).is_some());
        match self.pulumi_home(home) {
            Some(theirs) if has_login(&theirs) && !has_login(home) => {
                error.with_hint(self.login_hint())
            }
            _ => error,
        }
    }

    fn login_hint(&self) -> String {
        format!(
            "{}, where Pulumi looks, has a login, and HOME names another folder: set PULUMI_HOME \
             to that one, or choose a backend with `plumb login URL`",
            self.folder.join(".pulumi").display()
        )
    }

    /// The one that Pulumi uses in place of `home`.
    fn pulumi_home(&self, home: &Home) -> Option<Home> {
        let follows_home = self.ours.as_deref() == Some(home.dir());
        if follows_home { Some(Home::at(self.folder.join(".pulumi"))) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;
    use crate::project::Account;

    fn stack(name: &str) -> StackIdentity {
        let [organization, project, stack] = ["organization", "shop", name].map(String::from);
        StackIdentity { organization, project, stack }
    }

    fn homes(root: &Path) -> (PasswdHome, Home) {
        let ours = root.join("home/.pulumi");
        let passwd = PasswdHome { folder: root.join("passwd"), ours: Some(ours.clone()) };
        fs::create_dir_all(passwd.folder.join(".pulumi/stacks/shop")).unwrap();
        (passwd, Home::at(ours))
    }

    #[tokio::test]
    async fn a_stack_below_the_other_home_is_named() {
        let root = tempfile::tempdir().unwrap();
        let (passwd, _) = homes(root.path());
        fs::write(passwd.folder.join(".pulumi/stacks/shop/dev.json"), "{}").unwrap();
        let hint = passwd.stack_hint("file://~", &stack("dev")).await.unwrap();
        assert!(hint.starts_with(passwd.folder.to_str().unwrap()), "{hint}");
        assert_eq!(passwd.stack_hint("file://~", &stack("prod")).await, None);
        assert_eq!(passwd.stack_hint("file:///srv", &stack("dev")).await, None);
    }

    #[test]
    fn a_login_below_the_other_home_is_named() {
        let root = tempfile::tempdir().unwrap();
        let (passwd, home) = homes(root.path());
        assert_eq!(passwd.backend_hint(&home, "file://~"), None);
        let account = Account { access_token: "pul-1".into(), ..Account::default() };
        Home::at(passwd.folder.join(".pulumi")).log_in("https://a", account).unwrap();
        let hint = passwd.backend_hint(&home, "file://~").unwrap();
        assert!(hint.contains("has a login"), "{hint}");
        assert_eq!(passwd.backend_hint(&Home::at(root.path()), "file://~"), None);

        let explained = |url| passwd.explain_login(&home, url, Error::other("not logged in"));
        assert_eq!(explained("https://a").hint(), Some(hint.as_str()));
        assert_eq!(explained("https://b").hint(), None);
    }
}
