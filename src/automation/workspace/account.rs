//! Which backend is in use, and as whom. Logins are shared with the Pulumi CLI.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::blocking;
use crate::cloud::{Grant, OidcLogin, Renewal};
use crate::model::{Context, Error, ErrorKind, Result};
use crate::project::{Account, Home, Project};
use crate::store::{self, Backend, Settings};

/// The folder `.pulumi` in the user's home, as after `pulumi login --local`.
pub const LOCAL_BACKEND: &str = "file://~";
const PULUMI_CLOUD: &str = "https://api.pulumi.com";

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct User {
    pub name: String,
    pub organizations: Vec<String>,
    /// Without any password that it holds.
    pub backend_url: String,
}

impl User {
    pub(super) async fn of(backend: &dyn Backend) -> Result<Self> {
        let store::User { name, organizations } = backend.user().await?;
        Ok(Self { name, organizations, backend_url: backend.url().to_owned() })
    }
}

/// Checks that the backend answers, and makes it the current one. Only Pulumi Cloud needs a token.
/// Without a URL, logs in to the backend that is named already, or else to Pulumi Cloud.
pub async fn log_in(url: Option<&str>, token: Option<String>) -> Result<User> {
    let home = Home::from_env()?;
    let directory = current_directory()?;
    let url = login_url(&home, url)?;
    let token = if is_service(&url) { token.or_else(environment_token) } else { None };
    let backend = connect(&home, &url, &directory, token.clone()).await?;
    let user = User::of(backend.as_ref()).await?;
    let mut account = home.credentials()?.account(&url).unwrap_or_default();
    if let Some(token) = token.as_deref().map(str::trim)
        && token != account.access_token
    {
        // The old token's expiry and refresh token would bring its owner back.
        account = Account {
            access_token: token.to_owned(),
            insecure: account.insecure,
            ..Account::default()
        };
    }
    if is_service(&url) {
        account.username.clone_from(&user.name);
        account.organizations.clone_from(&user.organizations);
    }
    blocking::run(move || home.log_in(&url, account)).await?;
    Ok(user)
}

/// Logs in to Pulumi Cloud with the access token that it gives for an OIDC token.
pub async fn log_in_with_oidc(url: Option<&str>, login: &OidcLogin) -> Result<User> {
    let home = Home::from_env()?;
    let url = login_url(&home, url)?;
    if !is_service(&url) {
        return Err(Error::new(ErrorKind::Usage, "only Pulumi Cloud takes an OIDC token")
            .with_hint("a bucket takes its cloud's own federation; see the manual's Backends"));
    } else if environment_token().is_some() {
        let message = "PULUMI_ACCESS_TOKEN is set, and would go before this login";
        return Err(Error::new(ErrorKind::Usage, message).with_hint("unset it"));
    }
    let grant = login.exchange(&url).await?;
    let user = log_in(Some(&url), Some(grant.access_token.clone())).await?;
    blocking::run(move || save_grant(&home, &url, &grant)).await?;
    Ok(user)
}

/// The local fallback is never stored: it would send Pulumi there too.
fn login_url(home: &Home, given: Option<&str>) -> Result<String> {
    if let Some(url) = given {
        return Ok(api_url(url));
    }
    let project = Project::find_optional(&current_directory()?)?;
    Ok(named_backend(home, project.as_ref())?.unwrap_or_else(|| PULUMI_CLOUD.to_owned()))
}

fn save_grant(home: &Home, url: &str, grant: &Grant) -> Result<()> {
    let life = grant.expires_in.map(SignedDuration::from_secs);
    let expires = life.and_then(|life| Timestamp::now().checked_add(life).ok());
    home.renew_login(url, |account| {
        account.access_token.clone_from(&grant.access_token);
        if let Some(token) = grant.refresh_token.as_ref().filter(|token| !token.is_empty()) {
            account.refresh_token.clone_from(token);
        }
        let about = account.other.entry("tokenInformation").or_insert_with(|| json!({}));
        if let Some(about) = about.as_object_mut() {
            about.insert("expiresAt".into(), json!(expires));
        }
    })
}

/// Forgets the login to a backend, or else to the current one.
pub fn log_out(url: Option<&str>) -> Result<()> {
    let home = Home::from_env()?;
    let url = match url {
        Some(url) => api_url(url),
        None => current_backend(&home, Project::find_optional(&current_directory()?)?.as_ref())?,
    };
    home.log_out(&url)
}

pub fn log_out_everywhere() -> Result<()> {
    Home::from_env()?.log_out_all()
}

/// With nothing configured: Pulumi Cloud if there is a token for it, as in Pulumi, and else local.
pub(super) fn current_backend(home: &Home, project: Option<&Project>) -> Result<String> {
    let fallback = if environment_token().is_some() { PULUMI_CLOUD } else { LOCAL_BACKEND };
    Ok(named_backend(home, project)?.unwrap_or_else(|| fallback.to_owned()))
}

/// `PULUMI_BACKEND_URL`, else the project's, else the last login's, else `PULUMI_API`.
fn named_backend(home: &Home, project: Option<&Project>) -> Result<Option<String>> {
    let configured = home.backend_url(project)?.map(|url| api_url(&url));
    let Some(api) = variable("PULUMI_API") else { return Ok(configured) };
    if let Some(url) = configured {
        let is_last_login = variable("PULUMI_BACKEND_URL").is_none()
            && project.is_none_or(|project| project.backend_url.is_none());
        // A token that is given beside PULUMI_API is not for the service of an earlier login.
        let would_get_token = is_service(&url) && environment_token().is_some();
        if !(is_last_login && would_get_token) {
            return Ok(Some(url));
        }
    }
    if !is_service(&api) {
        return Err(Error::other("PULUMI_API is not the URL of a service")
            .with_hint("start it with https://, or unset it"));
    }
    Ok(Some(api_url(&api)))
}

pub(super) async fn connect(
    home: &Home,
    url: &str,
    directory: &Path,
    token: Option<String>,
) -> Result<Arc<dyn Backend>> {
    let mut access_token = token.or_else(environment_token).filter(|_| is_service(url));
    let mut renewal = None;
    if is_service(url) && access_token.is_none() {
        let account = home.credentials()?.account(url).unwrap_or_default();
        access_token = Some(account.access_token).filter(|token| !token.is_empty());
        let (home, url) = (home.clone(), url.to_owned());
        let save = Arc::new(move |grant: &Grant| save_grant(&home, &url, grant));
        renewal = Some(Renewal { refresh_token: account.refresh_token, save })
            .filter(|renewal| !renewal.refresh_token.is_empty());
    }
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    store::open(&Settings {
        url: url.to_owned(),
        directory: directory.to_owned(),
        variables: variables.collect(),
        rescue_directory: home.dir().join("plumb").join("rescue"),
        access_token,
        renewal,
        default_organization: default_organization(home, url),
    })
    .await
}

/// For a service that a state names. The token in the environment is only for the backend in use.
pub(super) fn token_for_state(home: &Home, url: &str) -> Option<String> {
    let is_in_use = current_backend(home, None).is_ok_and(|current| current == url);
    let saved = || Some(home.credentials().ok()?.account(url)?.access_token);
    environment_token().filter(|_| is_in_use).or_else(saved).filter(|token| !token.is_empty())
}

/// What `pulumi org set-default` chose.
fn default_organization(home: &Home, url: &str) -> Option<String> {
    let config = std::fs::read(home.dir().join("config.json")).ok()?;
    let config: serde_json::Value = serde_json::from_slice(&config).ok()?;
    Some(config["backends"][url]["defaultOrg"].as_str()?.to_owned())
}

pub fn is_service(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

/// People know Pulumi Cloud by the address of its website.
fn api_url(url: &str) -> String {
    match url.trim_end_matches('/') {
        "https://app.pulumi.com" => PULUMI_CLOUD.to_owned(),
        trimmed if is_service(url) => trimmed.to_owned(),
        _ => url.to_owned(),
    }
}

fn environment_token() -> Option<String> {
    variable("PULUMI_ACCESS_TOKEN")
}

/// One that is empty counts as not set.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn current_directory() -> Result<PathBuf> {
    std::env::current_dir().context("cannot find the current folder")
}
