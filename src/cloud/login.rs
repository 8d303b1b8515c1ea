//! The access token, and the two ways to get one: from an OIDC token, and from a refresh token.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::*;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value as Json;

use super::request::Request;
use crate::model::{Error, ErrorKind, Result};
use crate::retry::Retry;

const AUDIENCE: &str = "urn:pulumi:org:";
const USUAL_LIFE: Duration = Duration::from_secs(2 * 3600);

/// What the service grants. No `Debug`: it holds tokens.
#[derive(Clone, Deserialize)]
pub struct Grant {
    pub access_token: String,
    /// Seconds.
    pub expires_in: Option<i64>,
    pub refresh_token: Option<String>,
}

/// A saved login's refresh token, and where to keep what it is exchanged for.
#[derive(Clone)]
pub struct Renewal {
    pub refresh_token: String,
    pub save: Arc<SaveGrant>,
}

type SaveGrant = dyn Fn(&Grant) -> Result<()> + Send + Sync;

pub(super) struct Login {
    url: String,
    token: Mutex<String>,
    /// Held while the token is being renewed, so that many calls that fail at once renew it once.
    renewal: tokio::sync::Mutex<Option<Renewal>>,
}

impl Login {
    pub fn new(url: &str, token: &str, renewal: Option<Renewal>) -> Self {
        Self { url: url.into(), token: Mutex::new(token.trim().into()), renewal: renewal.into() }
    }

    pub fn token(&self) -> String {
        self.token.lock().clone()
    }

    /// Whether there is now another token than the one that was `refused`.
    pub async fn renew(&self, refused: &str) -> bool {
        let mut renewal = self.renewal.lock().await;
        if self.token() != refused {
            return true;
        }
        let Some(Renewal { refresh_token, save }) = renewal.take() else { return false };
        let form = [("grant_type", "refresh_token"), ("refresh_token", &refresh_token)];
        let Ok(grant) = ask_for_grant(&self.url, &form).await else { return false };
        self.token.lock().clone_from(&grant.access_token);
        let next = grant.refresh_token.clone().filter(|token| !token.is_empty());
        *renewal =
            Some(Renewal { refresh_token: next.unwrap_or(refresh_token), save: save.clone() });
        if let Err(error) = crate::blocking::run(move || save(&grant)).await {
            tracing::warn!("cannot save the renewed login: {error}");
        }
        true
    }
}

/// A login by a token that a CI system has issued. No `Debug`: it holds that token.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct OidcLogin {
    pub token: String,
    /// Each of these three may be left to the token's own claims.
    pub organization: Option<String>,
    pub team: Option<String>,
    pub user: Option<String>,
    /// How long the access token is to last. The default is two hours.
    pub expiration: Option<Duration>,
}

impl OidcLogin {
    pub(crate) async fn exchange(&self, url: &str) -> Result<Grant> {
        let claims = self.claims()?;
        let scopes = match &claims["scope"] {
            Json::Array(scopes) => scopes.iter().filter_map(Json::as_str).collect(),
            other => Vec::from_iter(other.as_str().unwrap_or_default().split(' ')),
        };
        let scoped = |prefix: &str| scopes.iter().find_map(|scope| scope.strip_prefix(prefix));
        let audience = claims["aud"].as_str().and_then(|audience| audience.strip_prefix(AUDIENCE));
        let organization = agreed("organization", self.organization.as_deref(), audience)?;
        let organization = organization.ok_or_else(|| {
            Error::new(ErrorKind::Usage, "the OIDC token names no organization")
                .with_hint("give one with --oidc-org")
        })?;
        let team = agreed("team", self.team.as_deref(), scoped("team:"))?;
        let user = agreed("user", self.user.as_deref(), scoped("user:"))?;
        let (kind, scope) = match (team, user) {
            (None, None) => ("organization", String::new()),
            (Some(team), None) => ("team", format!("team:{team}")),
            (None, Some(user)) => ("personal", format!("user:{user}")),
            (Some(_), Some(_)) => {
                return Err(Error::new(
                    ErrorKind::Usage,
                    "a token is for a team or a user, not both",
                ));
            }
        };
        let form = [
            ("audience", &*format!("{AUDIENCE}{organization}")),
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("requested_token_type", &format!("urn:pulumi:token-type:access_token:{kind}")),
            ("scope", &scope),
            ("subject_token_type", "urn:ietf:params:oauth:token-type:id_token"),
            ("subject_token", self.token.trim()),
            ("expiration", &self.expiration.unwrap_or(USUAL_LIFE).as_secs().to_string()),
        ];
        let granted = ask_for_grant(url, &form).await;
        granted.map_err(|error| {
            Error::new(ErrorKind::Authentication, error.message())
                .during("the OIDC token was refused")
        })
    }

    /// They are not verified here: the service does that.
    fn claims(&self) -> Result<Json> {
        let read = || {
            let [_, payload, _] = self.token.trim().split('.').collect::<Vec<_>>()[..] else {
                return None;
            };
            serde_json::from_slice(
                &BASE64_URL_SAFE_NO_PAD.decode(payload.trim_end_matches('=')).ok()?,
            )
            .ok()
        };
        read().ok_or_else(|| {
            Error::new(ErrorKind::Usage, "the OIDC token is not a JWT")
                .with_hint("give the token itself, or file:// and the path of a file that holds it")
        })
    }
}

fn agreed<'a>(
    what: &str,
    given: Option<&'a str>,
    claimed: Option<&'a str>,
) -> Result<Option<&'a str>> {
    match (given, claimed) {
        (Some(given), Some(claimed)) if given != claimed => {
            let message = format!("the OIDC token is for the {what} {claimed}, not {given}");
            Err(Error::new(ErrorKind::Usage, message))
        }
        _ => Ok(given.or(claimed)),
    }
}

/// Boxed, since a request may renew its token through this.
fn ask_for_grant(url: &str, form: &[(&str, &str)]) -> BoxFuture<'static, Result<Grant>> {
    let url = format!("{}/api/oauth/token", url.trim_end_matches('/'));
    let request = Request::new(Method::POST, url, None, Retry::default()).form(form);
    Box::pin(request.repeatable().fetch())
}
