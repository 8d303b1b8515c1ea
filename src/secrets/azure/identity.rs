//! Tokens from Microsoft Entra ID, for Key Vault and Blob Storage alike. The sources and their
//! order are those of Azure's default credential in Go, which Pulumi uses. The library has no such
//! chain.

use std::sync::Arc;

use azure_core::credentials::TokenCredential;
use azure_identity::{
    AzureCliCredential, AzureCliCredentialOptions, AzureDeveloperCliCredential,
    AzureDeveloperCliCredentialOptions,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value as Json;
use tokio::sync::Mutex;

use super::library::{Processes, is_unreadable_answer, root_cause, token_from};
use super::{application, managed};
use crate::model::{Error, ErrorKind, Result};
use crate::secrets::{Variables, request};

const SELECTION: &str = "AZURE_TOKEN_CREDENTIALS";
/// A token is renewed this long before it expires.
const MARGIN: SignedDuration = SignedDuration::from_mins(2);
/// For a token whose source does not say.
const ASSUMED_LIFE: SignedDuration = SignedDuration::from_mins(4);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Environment,
    Workload,
    Managed,
    Cli,
    DeveloperCli,
}

/// In order, with the names that [`SELECTION`] knows them by.
const SOURCES: [(Source, &str, &str); 5] = [
    (Source::Environment, "prod", "EnvironmentCredential"),
    (Source::Workload, "prod", "WorkloadIdentityCredential"),
    (Source::Managed, "prod", "ManagedIdentityCredential"),
    (Source::Cli, "dev", "AzureCLICredential"),
    (Source::DeveloperCli, "dev", "AzureDeveloperCLICredential"),
];

/// What a source gives. One that is set up and fails gives an error instead, which ends the
/// search: the next source would act as someone else.
pub(super) enum Found {
    Token(Token),
    NotSetUp,
    /// With the reason.
    Unavailable(String),
}

/// No `Debug`: it is a credential.
pub(super) struct Token {
    pub bearer: String,
    pub expires: Timestamp,
}

impl Token {
    /// For the sources that the library does not read.
    pub fn read(answer: &Json) -> Result<Self> {
        let seconds = |name: &str| {
            let field = &answer[name];
            field.as_i64().or_else(|| field.as_str()?.parse().ok())
        };
        let now = Timestamp::now();
        let expires = seconds("expires_on")
            .and_then(|end| Timestamp::from_second(end).ok())
            .or_else(|| now.checked_add(SignedDuration::from_secs(seconds("expires_in")?)).ok())
            .unwrap_or(now + ASSUMED_LIFE);
        Ok(Self { bearer: request::field(answer, "/access_token")?.to_owned(), expires })
    }
}

pub struct Identity {
    /// Whom the tokens are for, such as `https://storage.azure.com`.
    audience: String,
    variables: Variables,
    /// The tenant that `az` and `azd` are to ask, if not their default one.
    tenant: Option<String>,
    current: Mutex<Option<(Source, Token)>>,
}

impl Identity {
    pub fn new(audience: &str, variables: Variables) -> Self {
        Self { audience: audience.to_owned(), variables, tenant: None, current: Mutex::default() }
    }

    pub fn in_tenant(self, tenant: Option<String>) -> Self {
        Self { tenant, ..self }
    }

    /// Cheap to call for every request.
    pub async fn token(&self) -> Result<String> {
        let mut current = self.current.lock().await;
        let sources = match &*current {
            Some((_, token)) if token.expires > Timestamp::now() + MARGIN => {
                return Ok(token.bearer.clone());
            }
            // A run stays who it began as.
            Some((source, _)) => vec![*source],
            None => selected(self.variables.get(SELECTION).as_deref())?,
        };
        let found = self.search(&sources).await.map_err(|error| {
            let hint = error.hint().unwrap_or(
                "run `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET",
            );
            let message = format!("no Azure credentials: {}", error.message());
            Error::new(ErrorKind::Authentication, message).with_hint(hint)
        })?;
        let (_, token) = current.insert(found);
        Ok(token.bearer.clone())
    }

    async fn search(&self, sources: &[Source]) -> Result<(Source, Token)> {
        let Self { audience, variables, .. } = self;
        let scope = format!("{audience}/.default");
        let mut reasons = Vec::new();
        for &source in sources {
            let found = match source {
                Source::Environment => application::from_environment(&scope, variables).await?,
                Source::Workload => application::from_workload(&scope, variables).await?,
                Source::Managed => managed::token(audience, variables, sources.len() == 1).await?,
                Source::Cli => {
                    let options = AzureCliCredentialOptions {
                        executor: Some(Arc::new(Processes)),
                        tenant_id: self.tenant.clone(),
                        ..Default::default()
                    };
                    from_tool("az", AzureCliCredential::new(Some(options)), &scope).await?
                }
                Source::DeveloperCli => {
                    let options = AzureDeveloperCliCredentialOptions {
                        executor: Some(Arc::new(Processes)),
                        tenant_id: self.tenant.clone(),
                    };
                    from_tool("azd", AzureDeveloperCliCredential::new(Some(options)), &scope)
                        .await?
                }
            };
            match found {
                Found::Token(token) => return Ok((source, token)),
                Found::NotSetUp => {}
                Found::Unavailable(reason) => reasons.push(reason),
            }
        }
        if sources.len() < SOURCES.len()
            && let Some(selection) = variables.get(SELECTION)
        {
            reasons.push(format!("{SELECTION} allows only {selection}, which gave none"));
        }
        Err(Error::other(reasons.join("; ")))
    }
}

fn selected(selection: Option<&str>) -> Result<Vec<Source>> {
    let Some(wanted) = selection.map(str::trim) else {
        return Ok(SOURCES.map(|(source, ..)| source).into());
    };
    let mut sources = Vec::new();
    for (source, group, name) in SOURCES {
        if wanted.eq_ignore_ascii_case(group) || wanted.eq_ignore_ascii_case(name) {
            sources.push(source);
        }
    }
    if sources.is_empty() {
        let names = SOURCES.map(|(.., name)| name).join(", ");
        return Err(Error::other(format!("{SELECTION} is {wanted:?}, which plumb does not know"))
            .with_hint(format!("use prod, dev, or one of {names}")));
    }
    Ok(sources)
}

/// A tool that is installed says nothing about who the user means to be, so its failure is passed over.
async fn from_tool(
    tool: &str,
    credential: azure_core::Result<Arc<impl TokenCredential>>,
    scope: &str,
) -> Result<Found> {
    if which::which(tool).is_err() {
        return Ok(Found::NotSetUp);
    }
    let credential = credential.map_err(|error| root_cause(&error))?;
    match token_from(&*credential, scope).await {
        Ok(token) => Ok(Found::Token(token)),
        // It is logged in. The parser's own message could quote the token.
        Err(error) if is_unreadable_answer(&error) => {
            Err(Error::other(format!("the answer of {tool} cannot be read"))
                .with_hint("upgrade it; az has to be 2.54 or newer"))
        }
        Err(error) => Ok(Found::Unavailable(format!("{tool} failed: {}", root_cause(&error)))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_selection_narrows_the_sources_and_a_mistyped_one_is_refused() {
        assert_eq!(selected(Some("dev")), Ok(vec![Source::Cli, Source::DeveloperCli]));
        assert_eq!(selected(Some("managedidentitycredential")), Ok(vec![Source::Managed]));
        assert!(selected(Some("production")).is_err());
    }

    #[test]
    fn each_source_tells_the_expiry_in_its_own_way() {
        let expiry = |mut answer: Json| {
            answer["access_token"] = "hush".into();
            Token::read(&answer).unwrap().expires
        };
        let end: Timestamp = "2033-05-18T03:33:20Z".parse().unwrap();
        assert_eq!(expiry(json!({"expires_on": "2000000000", "expires_in": "1"})), end);
        assert_eq!(expiry(json!({"expires_on": 2_000_000_000})), end);
        let in_an_hour = expiry(json!({"expires_in": 3600}));
        assert!(in_an_hour > Timestamp::now() + SignedDuration::from_mins(50));
    }
}
