//! Logs in as the application that `AZURE_TENANT_ID` and `AZURE_CLIENT_ID` name.

use std::path::Path;

use url::Url;

use super::certificate::Certificate;
use super::identity::{Found, Token};
use crate::input::{self, Limit};
use crate::model::{Context, Result};
use crate::secrets::{Variables, request};

/// With a client secret, a certificate, or a user's password.
pub(super) async fn from_environment(scope: &str, variables: &Variables) -> Result<Found> {
    let Some(application) = Application::named_in(variables)? else { return Ok(Found::NotSetUp) };
    if let Some(secret) = variables.get("AZURE_CLIENT_SECRET") {
        return application
            .log_in("client_credentials", scope, &[("client_secret", &secret)])
            .await;
    }
    if let Some(path) = variables.get("AZURE_CLIENT_CERTIFICATE_PATH") {
        let certificate = Certificate::read(Path::new(&path))
            .with_context(|| format!("cannot use AZURE_CLIENT_CERTIFICATE_PATH, {path}"))?;
        let sends_chain = (variables.get("AZURE_CLIENT_SEND_CERTIFICATE_CHAIN"))
            .is_some_and(|text| text == "1" || text.eq_ignore_ascii_case("true"));
        let assertion = certificate.assert(&application.id, &application.endpoint, sends_chain)?;
        return application.log_in_with_assertion(scope, &assertion).await;
    }
    let (Some(user), Some(password)) =
        (variables.get("AZURE_USERNAME"), variables.get("AZURE_PASSWORD"))
    else {
        return Ok(Found::NotSetUp);
    };
    application.log_in("password", scope, &[("username", &user), ("password", &password)]).await
}

/// With the token that Kubernetes or a CI system keeps in a file.
pub(super) async fn from_workload(scope: &str, variables: &Variables) -> Result<Found> {
    let (Some(application), Some(path)) =
        (Application::named_in(variables)?, variables.get("AZURE_FEDERATED_TOKEN_FILE"))
    else {
        return Ok(Found::NotSetUp);
    };
    let assertion = input::read_text(Path::new(&path), Limit::WRITTEN)?;
    application.log_in_with_assertion(scope, assertion.trim()).await
}

struct Application {
    id: String,
    endpoint: Url,
}

impl Application {
    fn named_in(variables: &Variables) -> Result<Option<Self>> {
        let (Some(tenant), Some(id)) =
            (variables.get("AZURE_TENANT_ID"), variables.get("AZURE_CLIENT_ID"))
        else {
            return Ok(None);
        };
        let authority = variables.get("AZURE_AUTHORITY_HOST");
        let authority = authority.as_deref().unwrap_or("https://login.microsoftonline.com");
        let endpoint = request::url_below(authority, &format!("{tenant}/oauth2/v2.0/token"))?;
        Ok(Some(Self { id, endpoint }))
    }

    async fn log_in_with_assertion(&self, scope: &str, assertion: &str) -> Result<Found> {
        let proof = [
            ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
            ("client_assertion", assertion),
        ];
        self.log_in("client_credentials", scope, &proof).await
    }

    async fn log_in(&self, grant: &str, scope: &str, proof: &[(&str, &str)]) -> Result<Found> {
        let mut form = vec![("grant_type", grant), ("client_id", &self.id), ("scope", scope)];
        form.extend(proof);
        let request = crate::http::client()?.post(self.endpoint.clone()).form(&form);
        let answer = request::send("Microsoft Entra ID", "an identity", request).await?;
        Token::read(&answer, "/access_token").map(Found::Token)
    }
}
