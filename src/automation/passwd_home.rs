//! Pulumi takes the home folder from the user's passwd entry, and plumb from `HOME`. Where the two
//! differ, as in many CI containers, a login or a stack that Pulumi has seems not to exist.

use std::path::PathBuf;

use nix::unistd::{Uid, User};

use super::LOCAL_BACKEND;
use crate::model::{Error, StackIdentity};
use crate::project::{Home, Project};
use crate::store::{self, Settings};

pub(super) struct PasswdHome {
    folder: PathBuf,
    /// What `HOME` says.
    ours: PathBuf,
}

impl PasswdHome {
    /// `None` where it is the folder that `HOME` names.
    pub fn find() -> Option<Self> {
        let folder = User::from_uid(Uid::current()).ok()??.dir;
        let ours = std::env::home_dir()?;
        let is_same = folder.canonicalize().ok() == ours.canonicalize().ok();
        (!is_same).then_some(Self { folder, ours })
    }

    /// Why `stack` may exist although the backend at `url` lacks it.
    pub async fn may_have_stack(
        &self,
        home: &Home,
        project: Option<&Project>,
        url: &str,
        stack: &StackIdentity,
    ) -> Option<String> {
        let folder = self.folder.display();
        if self.has_stack(url, stack).await {
            return Some(format!(
                "{folder}, where Pulumi looks, has the stack {stack}, and HOME names another \
                 folder: set HOME to that one, or write the backend's path without `~`"
            ));
        }
        let is_by_default = url == LOCAL_BACKEND && home.backend_url(project).ok()?.is_none();
        let current = self.pulumi_home(home)?.credentials().ok()?.current?;
        (is_by_default && current != url).then(|| self.login_hint())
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

    /// The one that Pulumi uses in place of `home`. Both follow `PULUMI_HOME`.
    fn pulumi_home(&self, home: &Home) -> Option<Home> {
        let is_chosen = std::env::var_os("PULUMI_HOME").is_some_and(|path| !path.is_empty());
        let follows_home = !is_chosen && home.dir() == self.ours.join(".pulumi");
        follows_home.then(|| Home::at(self.folder.join(".pulumi")))
    }

    async fn has_stack(&self, url: &str, stack: &StackIdentity) -> bool {
        // Without the parameters, one of which would create the folder.
        let url = url.split_once('?').map_or(url, |(path, _)| path);
        if url != LOCAL_BACKEND && !url.starts_with("file://~/") {
            return false;
        }
        let variables = [("HOME".to_owned(), self.folder.display().to_string())].into();
        match store::open(&Settings { url: url.into(), variables, ..Settings::default() }).await {
            Ok(backend) => backend.exists(stack).await.unwrap_or(false),
            Err(_) => false,
        }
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
        let passwd = PasswdHome { folder: root.join("passwd"), ours: root.join("home") };
        fs::create_dir_all(passwd.folder.join(".pulumi/stacks/shop")).unwrap();
        (passwd, Home::at(root.join("home/.pulumi")))
    }

    #[tokio::test]
    async fn a_stack_below_the_other_home_is_named() {
        let root = tempfile::tempdir().unwrap();
        let (passwd, home) = homes(root.path());
        fs::write(passwd.folder.join(".pulumi/stacks/shop/dev.json"), "{}").unwrap();
        let hint = passwd.may_have_stack(&home, None, "file://~", &stack("dev")).await.unwrap();
        assert!(hint.starts_with(passwd.folder.to_str().unwrap()), "{hint}");
        assert_eq!(passwd.may_have_stack(&home, None, "file://~", &stack("prod")).await, None);
        assert_eq!(passwd.may_have_stack(&home, None, "file:///srv", &stack("dev")).await, None);
    }

    #[tokio::test]
    async fn a_login_below_the_other_home_is_named_until_a_backend_is_chosen() {
        let root = tempfile::tempdir().unwrap();
        let ((passwd, home), dev) = (homes(root.path()), stack("dev"));
        let account = Account { access_token: "pul-1".into(), ..Account::default() };
        Home::at(passwd.folder.join(".pulumi")).log_in("https://a", account).unwrap();
        let hint = passwd.may_have_stack(&home, None, "file://~", &dev).await.unwrap();
        assert!(hint.contains("has a login"), "{hint}");
        let explained = |url| passwd.explain_login(&home, url, Error::other("not logged in"));
        assert_eq!(explained("https://a").hint(), Some(hint.as_str()));
        assert_eq!(explained("https://b").hint(), None);

        home.log_in("file://~", Account::default()).unwrap();
        assert_eq!(passwd.may_have_stack(&home, None, "file://~", &dev).await, None);
    }
}
