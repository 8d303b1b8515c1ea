//! `login`, `logout` and `whoami`.

use std::path::Path;
use std::time::Duration;

use clap::Args;
use serde_json::json;

use super::context::{Context, JsonFlag};
use super::output;
use super::prompt::{self, Echo};
use crate::automation::{self, LOCAL_BACKEND, OidcLogin, User};
use crate::input::{self, Limit};
use crate::model::{ErrorKind, Result, Timeouts};

#[derive(Args)]
struct BackendArgs {
    /// Such as file://./state, s3://bucket/prefix or https://api.pulumi.com
    url: Option<String>,
    /// The folder .pulumi in your home
    #[arg(short, long, conflicts_with_all = ["url", "cloud_url"])]
    local: bool,
    #[arg(short, long, hide = true, conflicts_with = "url")]
    cloud_url: Option<String>,
}

impl BackendArgs {
    fn url(&self) -> Option<&str> {
        if self.local {
            return Some(LOCAL_BACKEND);
        }
        self.url.as_deref().or(self.cloud_url.as_deref())
    }
}

#[derive(Args)]
pub(super) struct LoginArgs {
    #[command(flatten)]
    backend: BackendArgs,
    /// For Pulumi Cloud: a JWT to exchange for an access token, or file:// and the path of one
    #[arg(long, value_name = "TOKEN")]
    oidc_token: Option<String>,
    /// The organization, unless the token's audience names it
    #[arg(long, value_name = "NAME", requires = "oidc_token")]
    oidc_org: Option<String>,
    /// Ask for this team's token
    #[arg(long, value_name = "NAME", requires = "oidc_token", conflicts_with = "oidc_user")]
    oidc_team: Option<String>,
    /// Ask for this user's token
    #[arg(long, value_name = "NAME", requires = "oidc_token")]
    oidc_user: Option<String>,
    /// How long the access token is to last [default: 2h]
    #[arg(long, value_name = "TIME", requires = "oidc_token", value_parser = Timeouts::duration)]
    oidc_expiration: Option<Duration>,
}

impl LoginArgs {
    async fn log_in(&self) -> Result<User> {
        let Some(given) = &self.oidc_token else {
            return automation::log_in(self.backend.url(), None).await;
        };
        let login = OidcLogin {
            token: match given.strip_prefix("file://") {
                Some(path) => input::read_text(Path::new(path), Limit::WRITTEN)?,
                None => given.clone(),
            },
            organization: self.oidc_org.clone(),
            team: self.oidc_team.clone(),
            user: self.oidc_user.clone(),
            expiration: self.oidc_expiration,
        };
        automation::log_in_with_oidc(self.backend.url(), &login).await
    }

    pub async fn run(self, context: &Context) -> Result<()> {
        let url = self.backend.url();
        let may_ask = context.is_interactive() && self.oidc_token.is_none();
        let user = match self.log_in().await {
            Err(error) if error.kind() == ErrorKind::Authentication && may_ask => {
                output::note(error);
                let token = prompt::ask("Access token:".into(), Echo::Hidden).await?;
                automation::log_in(url, Some(token.trim().to_owned())).await?
            }
            outcome => outcome?,
        };
        output::note(format_args!("Logged in to {} as {}.", user.backend_url, user.name));
        if let Some(url) = url
            && std::env::var("PULUMI_BACKEND_URL").is_ok_and(|set| set != url)
        {
            output::warn("PULUMI_BACKEND_URL is set, and goes before this login");
        }
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct LogoutArgs {
    #[command(flatten)]
    backend: BackendArgs,
    /// Log out of every backend
    #[arg(long, conflicts_with_all = ["url", "local", "cloud_url"])]
    all: bool,
}

impl LogoutArgs {
    pub fn run(self) -> Result<()> {
        if self.all {
            automation::log_out_everywhere()?;
        } else {
            automation::log_out(self.backend.url())?;
        }
        output::note("Logged out.");
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct WhoamiArgs {
    #[command(flatten)]
    json: JsonFlag,
}

impl WhoamiArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let user = context.workspace().await?.user().await?;
        if self.json.is_set() {
            let mut answer = json!({ "user": user.name, "url": user.backend_url });
            if !user.organizations.is_empty() {
                answer["organizations"] = user.organizations.into();
            }
            return output::json(&answer);
        }
        if context.args.verbose.is_none() {
            return output::line(user.name);
        }
        output::line(format_args!("User: {}", user.name))?;
        output::line(format_args!("Organizations: {}", user.organizations.join(", ")))?;
        output::line(format_args!("Backend URL: {}", user.backend_url))
    }
}
