//! `login`, `logout` and `whoami`.

use clap::Args;
use serde_json::json;

use super::context::{Context, JsonFlag};
use super::output;
use super::prompt::{self, Echo};
use crate::automation::{self, LOCAL_BACKEND};
use crate::model::{ErrorKind, Result};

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
}

impl LoginArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let url = self.backend.url();
        let user = match automation::log_in(url, None).await {
            Err(error) if error.kind() == ErrorKind::Authentication && context.is_interactive() => {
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
