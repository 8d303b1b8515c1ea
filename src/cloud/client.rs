//! A connection to the service: who the token belongs to, and what the service can do.

use std::sync::Arc;

use reqwest::Method;
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::login::{Login, Renewal};
use super::request::Request;
use crate::model::{Result, or_default};
use crate::retry::Retry;

/// No `Debug`: it holds the access token.
#[derive(Clone)]
pub struct Client {
    url: Arc<str>,
    login: Arc<Login>,
    retry: Retry,
    capabilities: Arc<OnceCell<Capabilities>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Member {
    #[serde(alias = "GitHubLogin", alias = "gitHubLogin")]
    pub github_login: String,
    #[serde(deserialize_with = "or_default")]
    pub organizations: Vec<Member>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Capabilities {
    #[serde(deserialize_with = "or_default")]
    capabilities: Vec<Capability>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Capability {
    capability: String,
    configuration: serde_json::Value,
}

impl Client {
    pub fn new(url: &str, token: &str, renewal: Option<Renewal>, retry: Retry) -> Self {
        Self {
            url: url.trim_end_matches('/').into(),
            login: Arc::new(Login::new(url, token, renewal)),
            retry,
            capabilities: Arc::default(),
        }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The page of the service's web site at this path, if its address can be told.
    pub fn page(&self, path: &str) -> Option<String> {
        let (scheme, host) = self.url.split_once("://")?;
        let host = match host.strip_prefix("api.") {
            Some(domain) => format!("app.{domain}"),
            None => std::env::var("PULUMI_CONSOLE_DOMAIN").ok().filter(|it| !it.is_empty())?,
        };
        Some(format!("{scheme}://{host}/{path}"))
    }

    pub fn retry(&self) -> &Retry {
        &self.retry
    }

    pub(super) fn request(&self, method: Method, path: impl AsRef<str>) -> Request {
        let url = format!("{}/api/{}", self.url, path.as_ref());
        Request::new(method, url, Some(self.login.clone()), self.retry.clone())
    }

    pub(super) fn get(&self, path: impl AsRef<str>) -> Request {
        self.request(Method::GET, path)
    }

    pub(super) fn post(&self, path: impl AsRef<str>) -> Request {
        self.request(Method::POST, path)
    }

    pub async fn user(&self) -> Result<Member> {
        self.get("user").fetch().await
    }

    /// The organization that the service suggests, or else the user's own.
    pub async fn default_organization(&self) -> Result<String> {
        let suggested = self.get("user/organizations/default").find::<Member>().await?;
        match suggested.filter(|organization| !organization.github_login.is_empty()) {
            Some(organization) => Ok(organization.github_login),
            None => Ok(self.user().await?.github_login),
        }
    }

    /// The configuration of the capability, if the service has it.
    pub(super) async fn capability(&self, name: &str) -> Result<Option<&serde_json::Value>> {
        let ask = || async { self.get("capabilities").find().await.map(Option::unwrap_or_default) };
        let known: &Capabilities = self.capabilities.get_or_try_init(ask).await?;
        Ok(known.capabilities.iter().find(|it| it.capability == name).map(|it| &it.configuration))
    }

    /// Whether the service takes states of version 4, which list their features.
    pub async fn knows_features(&self) -> Result<bool> {
        let configuration = self.capability("deployment-schema-version").await?;
        Ok(configuration.and_then(|it| it["version"].as_u64()).is_some_and(|version| version >= 4))
    }
}
