//! Which of the places that hold AWS credentials is used. The order is that of Pulumi's client,
//! and a place that was named never gives way to the machine's role.

use aws_config::credential_process::CredentialProcessProvider;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileSet};
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::{StaticConfiguration, WebIdentityTokenCredentialsProvider};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_types::os_shim_internal::{Env, Fs};

use crate::model::{Context, Error, ErrorKind, Result, shell_word};
use crate::secrets::Variables;

/// A profile with none of these has only settings, such as a region.
const CREDENTIAL_KEYS: [&str; 9] = [
    "aws_access_key_id",
    "credential_process",
    "credential_source",
    "login_session",
    "role_arn",
    "source_profile",
    "sso_session",
    "sso_start_url",
    "web_identity_token_file",
];

pub(super) struct Profile {
    pub name: String,
    pub ca_bundle: Option<String>,
    is_from_url: bool,
    has_credentials: bool,
    /// `aws login` has made it.
    is_login: bool,
}

impl Profile {
    /// Fails if a profile is named that the AWS config files do not have.
    pub async fn select(from_url: Option<&str>, variables: &Variables) -> Result<Self> {
        let from_variable = |name| Some((variables.get(name)?, name));
        let named = from_url
            .map(|name| (name.to_owned(), "the URL"))
            .or_else(|| from_variable("AWS_PROFILE"))
            .or_else(|| from_variable("AWS_DEFAULT_PROFILE"));
        let name = named.as_ref().map_or("default", |(name, _)| name);

        let loaded =
            aws_config::profile::load(&Fs::real(), &Env::real(), &Default::default(), None).await;
        let profiles = loaded.context("cannot read the AWS config files")?;
        let found = profiles.get_profile(name);
        if found.is_none()
            && let Some((name, source)) = &named
        {
            return Err(no_such_profile(name, source, &profiles));
        }
        let has_credentials =
            found.is_some_and(|it| CREDENTIAL_KEYS.iter().any(|key| it.get(key).is_some()));
        let is_login = found.is_some_and(|profile| profile.get("login_session").is_some());
        let ca_bundle = found.and_then(|profile| profile.get("ca_bundle")).map(String::from);
        Ok(Self {
            name: name.to_owned(),
            ca_bundle,
            is_from_url: from_url.is_some(),
            has_credentials,
            is_login,
        })
    }

    /// `None` leaves it to the role of the container or the machine.
    pub fn credentials(
        &self,
        variables: &Variables,
        settings: &ProviderConfig,
    ) -> Result<Option<SharedCredentialsProvider>> {
        if !self.is_from_url {
            if let Some(keys) = keys_in(variables) {
                return Ok(Some(SharedCredentialsProvider::new(keys)));
            }
            if let Some(identity) = web_identity_in(variables)? {
                let builder = WebIdentityTokenCredentialsProvider::builder().configure(settings);
                let provider = builder.static_configuration(identity).build();
                return Ok(Some(SharedCredentialsProvider::new(provider)));
            }
            if !self.has_credentials {
                return Ok(None);
            }
        }
        if self.is_login {
            // The command that made the session is there to renew it.
            let profile = shell_word(&self.name);
            let command =
                format!("aws configure export-credentials --format process --profile={profile}");
            return Ok(Some(SharedCredentialsProvider::new(CredentialProcessProvider::new(
                command,
            ))));
        }
        let builder = ProfileFileCredentialsProvider::builder().configure(settings);
        Ok(Some(SharedCredentialsProvider::new(builder.profile_name(&self.name).build())))
    }
}

fn no_such_profile(name: &str, source: &str, profiles: &ProfileSet) -> Error {
    let mut known: Vec<_> = profiles.profiles().collect();
    known.sort_unstable();
    let hint = if known.is_empty() {
        "add it to ~/.aws/config, which has no profiles, or name none".to_owned()
    } else {
        format!("the profiles are {}", known.join(", "))
    };
    let message = format!("{source} names the AWS profile {name:?}, which does not exist");
    Error::new(ErrorKind::Authentication, message).with_hint(hint)
}

fn keys_in(variables: &Variables) -> Option<Credentials> {
    let id = variables.first_of(&["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"])?;
    let key = variables.first_of(&["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"])?;
    Some(Credentials::new(id, key, variables.get("AWS_SESSION_TOKEN"), None, "environment"))
}

fn web_identity_in(variables: &Variables) -> Result<Option<StaticConfiguration>> {
    let Some(file) = variables.get("AWS_WEB_IDENTITY_TOKEN_FILE") else { return Ok(None) };
    let role_arn = variables.get("AWS_ROLE_ARN").ok_or_else(|| {
        let message = "AWS_WEB_IDENTITY_TOKEN_FILE is set, but AWS_ROLE_ARN is not";
        Error::new(ErrorKind::Authentication, message).with_hint("set both, or neither")
    })?;
    Ok(Some(StaticConfiguration {
        web_identity_token_file: file.into(),
        role_arn,
        session_name: variables.get("AWS_ROLE_SESSION_NAME").unwrap_or_else(|| "plumb".into()),
    }))
}
