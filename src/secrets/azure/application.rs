//! Logs in as the application that `AZURE_TENANT_ID` and `AZURE_CLIENT_ID` name.

use std::path::Path;

use async_trait::async_trait;
use azure_core::credentials::Secret;
use azure_core::http::ClientMethodOptions;
use azure_identity::{
    ClientAssertion, ClientAssertionCredential, ClientAssertionCredentialOptions,
    ClientSecretCredential, ClientSecretCredentialOptions,
};

use super::certificate::Certificate;
use super::identity::{Found, Token};
use super::library::{TokenEndpoint, root_cause, token_from};
use crate::input::{self, Limit};
use crate::model::{Context, Result};
use crate::secrets::{Variables, request};

/// With a client secret, a certificate, or a user's password.
pub(super) async fn from_environment(scope: &str, variables: &Variables) -> Result<Found> {
    let Some(application) = Application::named_in(variables)? else { return Ok(Found::NotSetUp) };
    let login = if let Some(secret) = variables.get("AZURE_CLIENT_SECRET") {
        application.with_secret(scope, secret).await
    } else if let Some(path) = variables.get("AZURE_CLIENT_CERTIFICATE_PATH") {
        // The library's credential for certificates needs OpenSSL.
        let certificate = Certificate::read(Path::new(&path))
            .with_context(|| format!("cannot use AZURE_CLIENT_CERTIFICATE_PATH, {path}"))?;
        let chain_setting =
            variables.get("AZURE_CLIENT_SEND_CERTIFICATE_CHAIN").unwrap_or_default();
        let sends_chain = chain_setting == "1" || chain_setting.eq_ignore_ascii_case("true");
        let assertion =
            certificate.assert(&application.id, &application.endpoint.0, sends_chain)?;
        application.with_assertion(scope, assertion).await
    } else if let Some(user) = variables.get("AZURE_USERNAME")
        && let Some(password) = variables.get("AZURE_PASSWORD")
    {
        return application.with_password(scope, &user, &password).await.map(Found::Token);
    } else {
        return Ok(Found::NotSetUp);
    };
    login.map(Found::Token).map_err(|error| root_cause(&error))
}

/// With the token that Kubernetes or a CI system keeps in a file.
pub(super) async fn from_workload(scope: &str, variables: &Variables) -> Result<Found> {
    let Some(application) = Application::named_in(variables)? else { return Ok(Found::NotSetUp) };
    let Some(path) = variables.get("AZURE_FEDERATED_TOKEN_FILE") else {
        return Ok(Found::NotSetUp);
    };
    // The library's credential for workloads would send the file's last newline too.
    let assertion = input::read_text(Path::new(&path), Limit::WRITTEN)?;
    let login = application.with_assertion(scope, assertion.trim().to_owned()).await;
    login.map(Found::Token).map_err(|error| root_cause(&error))
}

struct Application {
    tenant: String,
    id: String,
    endpoint: TokenEndpoint,
}

impl Application {
    fn named_in(variables: &Variables) -> Result<Option<Self>> {
        let Some(tenant) = variables.get("AZURE_TENANT_ID") else { return Ok(None) };
        let Some(id) = variables.get("AZURE_CLIENT_ID") else { return Ok(None) };
        let named = variables.get("AZURE_AUTHORITY_HOST");
        let authority = named.as_deref().unwrap_or("https://login.microsoftonline.com");
        let url = request::url_below(authority, &format!("{tenant}/oauth2/v2.0/token"))?;
        Ok(Some(Self { tenant, id, endpoint: TokenEndpoint(url) }))
    }

    async fn with_secret(self, scope: &str, secret: String) -> azure_core::Result<Token> {
        let options =
            ClientSecretCredentialOptions { client_options: self.endpoint.client_options() };
        let credential =
            ClientSecretCredential::new(&self.tenant, self.id, secret.into(), Some(options))?;
        token_from(&*credential, scope).await
    }

    async fn with_assertion(self, scope: &str, assertion: String) -> azure_core::Result<Token> {
        let options =
            ClientAssertionCredentialOptions { client_options: self.endpoint.client_options() };
        let assertion = Assertion(assertion.into());
        let credential =
            ClientAssertionCredential::new(self.tenant, self.id, assertion, Some(options))?;
        token_from(&*credential, scope).await
    }

    /// The library has no such credential.
    async fn with_password(self, scope: &str, user: &str, password: &str) -> Result<Token> {
        let form = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("grant_type", "password"), ("client_id", &self.id), ("scope", scope)])
            .extend_pairs([("username", user), ("password", password)])
            .finish();
        Token::read(&self.endpoint.post(form.into()).await?)
    }
}

#[derive(Debug)]
struct Assertion(Secret);

#[async_trait]
impl ClientAssertion for Assertion {
    async fn secret(&self, _: Option<ClientMethodOptions<'_>>) -> azure_core::Result<String> {
        Ok(self.0.secret().to_owned())
    }
}
