//! Google's access tokens, for Cloud KMS and Cloud Storage alike.

use std::path::Path;

use google_cloud_auth::credentials::{
    AccessTokenCredentials, external_account, external_account_authorized_user, impersonated, mds,
    service_account, user_account,
};
use serde_json::Value as Json;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::input::{self, Limit};
use crate::model::{Context, Error, ErrorKind, Result};
use crate::retry::Retry;
use crate::secrets::Variables;

/// Below the home folder.
const GCLOUD_LOGIN: &str = ".config/gcloud/application_default_credentials.json";

/// No `Debug`: it is a credential.
enum Source {
    Token(String),
    File(Json),
    /// With the address of its metadata server, if that is not the usual one.
    Machine(Option<String>),
}

impl Source {
    /// In Pulumi's order. The library's own search knows neither of the first two variables, and
    /// reads only the process's.
    fn find(variables: &Variables) -> Result<Self> {
        let parse = |text: &str, name: &str| {
            let file = serde_json::from_str(text).context(format_args!("{name} is not JSON"))?;
            Ok(Self::File(file))
        };
        if let Some(text) = variables.get("GOOGLE_CREDENTIALS") {
            return parse(&text, "GOOGLE_CREDENTIALS");
        }
        if let Some(token) = variables.get("GOOGLE_OAUTH_ACCESS_TOKEN") {
            return Ok(Self::Token(token.trim().to_owned()));
        }
        if let Some(path) = variables.get("GOOGLE_APPLICATION_CREDENTIALS") {
            return parse(&input::read_text(Path::new(&path), Limit::WRITTEN)?, &path);
        }
        if let Some(home) = variables.get("HOME") {
            let path = format!("{home}/{GCLOUD_LOGIN}");
            if Path::new(&path).exists() {
                return parse(&input::read_text(Path::new(&path), Limit::WRITTEN)?, &path);
            }
        }
        let host = variables.first_of(&["GCE_METADATA_HOST", "GCE_METADATA_ROOT"]);
        Ok(Self::Machine(host.map(|host| format!("http://{host}"))))
    }
}

pub struct TokenSource {
    source: Source,
    retry: Retry,
    /// These renew their token by themselves.
    credentials: Mutex<Option<AccessTokenCredentials>>,
}

struct Failure {
    error: Error,
    is_transient: bool,
}

impl TokenSource {
    /// Nothing is asked of the network until [`Self::token`].
    pub fn new(variables: &Variables, retry: Retry) -> Result<Self> {
        let source = Source::find(variables).map_err(no_credentials)?;
        Ok(Self { source, retry, credentials: Mutex::default() })
    }

    /// Cheap to call for every request.
    pub async fn token(&self) -> Result<String> {
        let outcome = self.retry.run(|| self.attempt(), |failure| failure.is_transient).await;
        outcome.map_err(|failure| no_credentials(failure.error))
    }

    async fn attempt(&self) -> Result<String, Failure> {
        let mut slot = self.credentials.lock().await;
        // They remember a failure, so they are put back only after a success.
        let credentials = match (slot.take(), &self.source) {
            (Some(credentials), _) => Ok(credentials),
            (None, Source::Token(token)) => return Ok(token.clone()),
            (None, Source::File(file)) => from_file(file.clone()),
            (None, Source::Machine(address)) => from_machine(address.as_deref()),
        };
        let credentials = credentials.map_err(|error| Failure { error, is_transient: false })?;
        let Ok(answer) = timeout(self.retry.attempt_timeout(0), credentials.access_token()).await
        else {
            let error = Error::other("the token server does not answer");
            return Err(Failure { error, is_transient: true });
        };
        let is_transient = answer.as_ref().is_err_and(|error| error.is_transient());
        let token = answer
            .context("cannot get a token")
            .map_err(|error| Failure { error, is_transient })?;
        *slot = Some(credentials);
        Ok(token.token)
    }
}

/// The library picks the kind by itself only for a file that it has found by itself.
fn from_file(file: Json) -> Result<AccessTokenCredentials> {
    crate::http::install_crypto();
    for url in proxied_urls(&file) {
        crate::http::refuse_proxied_local(url)?;
    }
    let built = match file["type"].as_str().unwrap_or("service_account") {
        "service_account" => service_account::Builder::new(file).build_access_token_credentials(),
        "authorized_user" => user_account::Builder::new(file).build_access_token_credentials(),
        "external_account" => external_account::Builder::new(file).build_access_token_credentials(),
        "external_account_authorized_user" => {
            external_account_authorized_user::Builder::new(file).build_access_token_credentials()
        }
        "impersonated_service_account" => {
            impersonated::Builder::new(file).build_access_token_credentials()
        }
        other => return Err(Error::other(format!("plumb does not know the type {other:?}"))),
    };
    built.context("the file cannot be used")
}

/// Those that the library calls through the system's proxy. AWS's metadata service is not one.
fn proxied_urls(file: &Json) -> Vec<&str> {
    let names = ["token_url", "token_uri", "service_account_impersonation_url"];
    let mut urls: Vec<_> = names.iter().filter_map(|name| file[name].as_str()).collect();
    let source = &file["credential_source"];
    if source["environment_id"].is_null() {
        urls.extend(source["url"].as_str());
    }
    if let Some(inner) = file.get("source_credentials") {
        urls.extend(proxied_urls(inner));
    }
    urls
}

fn from_machine(address: Option<&str>) -> Result<AccessTokenCredentials> {
    crate::http::install_crypto();
    let mut builder = mds::Builder::default();
    if let Some(address) = address {
        builder = builder.with_endpoint(address);
    }
    builder.build_access_token_credentials().context("the machine's account cannot be used")
}

fn no_credentials(cause: Error) -> Error {
    let error = cause.during("no Google credentials").with_kind(ErrorKind::Authentication);
    if error.hint().is_some() {
        return error;
    }
    error.with_hint("run `gcloud auth application-default login`, or set GOOGLE_OAUTH_ACCESS_TOKEN")
}
