//! AWS credentials from the usual places, and the calls to KMS and Secrets Manager.

mod chain;
mod http;

use std::time::{Duration, SystemTime};

use aws_config::default_provider::{use_dual_stack, use_fips};
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_types::service_config::ServiceConfigKey;
use base64::prelude::*;
use serde_json::{Value as Json, json};

use self::chain::Profile;
use self::http::Connector;
use super::key_service::{Direction, Parameters};
use super::{Variables, request};
use crate::model::{Context, Error, ErrorKind, Result, go_bool};

/// Credentials are renewed this long before they expire.
const MARGIN: Duration = Duration::from_secs(300);
/// Where STS is asked for credentials when no region is set.
const GLOBAL_REGION: &str = "us-east-1";

#[derive(Clone, Default)]
pub struct Options {
    /// Takes the place of keys in the environment.
    pub profile: Option<String>,
    pub region: Option<String>,
    /// The ARN of a role to assume.
    pub role: Option<String>,
    pub endpoint: Option<String>,
    pub fips: bool,
    pub dualstack: bool,
}

pub struct Aws {
    options: Options,
    config: SdkConfig,
    provider: SharedCredentialsProvider,
    authorities: Vec<reqwest::Certificate>,
    http: Connector,
    cached: tokio::sync::Mutex<Option<Credentials>>,
}

impl Aws {
    /// Reads the AWS config files. Nothing is asked of the network until [`Self::credentials`].
    pub async fn load(mut options: Options, variables: &Variables) -> Result<Self> {
        let profile = Profile::select(options.profile.as_deref(), variables).await?;
        let authorities =
            http::authorities(variables.get("AWS_CA_BUNDLE").or(profile.ca_bundle.clone()))?;
        let http = Connector::new(&authorities)?;
        let settings = ProviderConfig::without_region().with_http_client(http.clone());

        options.region =
            options.region.or_else(|| variables.first_of(&["AWS_REGION", "AWS_DEFAULT_REGION"]));
        if options.region.is_none() {
            use aws_config::meta::region::ProvideRegion;
            let files = ProfileFileRegionProvider::builder().configure(&settings);
            let region = ProvideRegion::region(&files.profile_name(&profile.name).build()).await;
            options.region = region.map(|region| region.to_string());
        }
        let region = Region::new(options.region.clone().unwrap_or(GLOBAL_REGION.into()));

        let fips = use_fips::use_fips_provider(&settings).await;
        let dualstack = use_dual_stack::use_dual_stack_provider(&settings).await;
        let settings = settings
            .with_region(Some(region.clone()))
            .with_behavior_version(Some(BehaviorVersion::latest()))
            .with_use_fips(fips)
            .with_use_dual_stack(dualstack);
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .http_client(http.clone())
            .region(region)
            .profile_name(&profile.name);
        if let Some(provider) = profile.credentials(variables, &settings)? {
            loader = loader.credentials_provider(provider);
        }
        let config = loader.load().await;
        options.fips |= config.use_fips() == Some(true);
        options.dualstack |= config.use_dual_stack() == Some(true);

        let provider = match (&options.role, config.credentials_provider()) {
            (None, Some(provider)) => provider,
            (role, _) => {
                let role = AssumeRoleProvider::builder(role.clone().unwrap_or_default());
                SharedCredentialsProvider::new(
                    role.session_name("plumb").configure(&config).build().await,
                )
            }
        };
        Ok(Self { options, config, provider, authorities, http, cached: Default::default() })
    }

    /// Those that every call to AWS is to trust, in the place of the system's, if there are any.
    pub fn authorities(&self) -> &[reqwest::Certificate] {
        &self.authorities
    }

    pub fn region(&self) -> Option<&str> {
        self.options.region.as_deref()
    }

    /// The endpoint that the options, a variable or the profile ask for. `service` is its ID in
    /// the AWS SDKs, such as `Secrets Manager`.
    pub fn endpoint(&self, service: &str) -> Option<String> {
        let key = ServiceConfigKey::builder().service_id(service).env("AWS_ENDPOINT_URL");
        let key = key.profile("endpoint_url").build().ok()?;
        let configured = || self.config.service_config()?.load_config(key);
        let endpoint = self.options.endpoint.clone().or_else(configured);
        let endpoint = endpoint.filter(|endpoint| !endpoint.is_empty())?;
        Some(if endpoint.contains("://") { endpoint } else { format!("https://{endpoint}") })
    }

    /// Cheap to call for every request.
    pub async fn credentials(&self) -> Result<Credentials> {
        let mut cached = self.cached.lock().await;
        let lasts =
            |it: &&Credentials| it.expiry().is_none_or(|at| at > SystemTime::now() + MARGIN);
        if let Some(credentials) = cached.as_ref().filter(lasts) {
            return Ok(credentials.clone());
        }
        let fresh = self.provider.provide_credentials().await.context("no AWS credentials");
        let fresh = fresh.map_err(|error| {
            Error::new(ErrorKind::Authentication, error).with_hint(
                "set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; \
                 for SSO, run `aws sso login`",
            )
        })?;
        Ok(cached.insert(fresh).clone())
    }

    /// The answer of Secrets Manager's `GetSecretValue`.
    pub async fn get_secret_value(&self, input: &Json) -> Result<Json> {
        self.call(&SECRETS_MANAGER, "GetSecretValue", input).await
    }

    async fn call(&self, service: &Service, action: &str, input: &Json) -> Result<Json> {
        let region = self.region().ok_or_else(|| {
            Error::other("no AWS region is set").with_hint("give a `region`, or set AWS_REGION")
        })?;
        if !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(Error::other(format!("{region:?} is not an AWS region")));
        }
        let base =
            self.endpoint(service.sdk_id).unwrap_or_else(|| self.public_url(service, region));
        let url = request::url_below(&base, "")?;
        let body = input.to_string();
        let target = format!("{}.{action}", service.target);
        let headers = [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", &target)];

        let identity = self.credentials().await?.into();
        let parameters = aws_sigv4::sign::v4::SigningParams::builder()
            .identity(&identity)
            .region(region)
            .name(service.id)
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()
            .context("cannot sign")?;
        let content = SignableBody::Bytes(body.as_bytes());
        let signable = SignableRequest::new("POST", url.as_str(), headers.into_iter(), content);
        let signed =
            sign(signable.context("cannot sign")?, &parameters.into()).context("cannot sign")?;

        let mut request = self.http.client.post(url).body(body);
        for (name, value) in headers.into_iter().chain(signed.output().headers()) {
            request = request.header(name, value);
        }
        request::send(service.title, &format!("{}:{action}", service.id), request).await
    }

    fn public_url(&self, service: &Service, region: &str) -> String {
        let domain = match (region.starts_with("cn-"), self.options.dualstack) {
            (false, false) => "amazonaws.com",
            (false, true) => "api.aws",
            (true, false) => "amazonaws.com.cn",
            (true, true) => "api.amazonwebservices.com.cn",
        };
        let fips = if self.options.fips { "-fips" } else { "" };
        format!("https://{}{fips}.{region}.{domain}", service.id)
    }
}

struct Service {
    title: &'static str,
    /// In host names, signatures and permissions.
    id: &'static str,
    target: &'static str,
    sdk_id: &'static str,
}

const KMS: Service = Service { title: "AWS KMS", id: "kms", target: "TrentService", sdk_id: "KMS" };
const SECRETS_MANAGER: Service = Service {
    title: "AWS Secrets Manager",
    id: "secretsmanager",
    target: "secretsmanager",
    sdk_id: "Secrets Manager",
};

/// `awskms://<key ID, alias or ARN>`
pub(super) struct KmsKey {
    id: String,
    context: Parameters,
    options: Options,
}

impl KmsKey {
    pub fn new(id: &str, parameters: &mut Parameters) -> Self {
        let context = parameters.extract_if(.., |name, _| name.starts_with("context_"));
        let context =
            context.map(|(name, value)| (name["context_".len()..].into(), value)).collect();
        // These tune Go's client, and change nothing that KMS sees.
        for name in ["awssdk", "hostname_immutable", "rate_limiter_capacity"] {
            parameters.remove(name);
        }
        let region_in_arn = id.strip_prefix("arn:").and_then(|rest| rest.split(':').nth(2));
        let is_true = |text: String| go_bool(&text) == Some(true);
        let options = Options {
            profile: parameters.remove("profile"),
            region: parameters.remove("region").or(region_in_arn.map(str::to_owned)),
            role: parameters.remove("role"),
            endpoint: parameters.remove("endpoint"),
            fips: parameters.remove("fips").is_some_and(is_true),
            dualstack: parameters.remove("dualstack").is_some_and(is_true),
        };
        Self { id: id.to_owned(), context, options }
    }

    pub async fn call(
        &self,
        direction: Direction,
        bytes: &[u8],
        variables: &Variables,
    ) -> Result<Vec<u8>> {
        let encoded = BASE64_STANDARD.encode(bytes);
        // A ciphertext names its own key, which still works after an alias has moved on.
        let (action, mut input, answer) = match direction {
            Direction::Encrypt => {
                ("Encrypt", json!({"KeyId": self.id, "Plaintext": encoded}), "/CiphertextBlob")
            }
            Direction::Decrypt => ("Decrypt", json!({"CiphertextBlob": encoded}), "/Plaintext"),
        };
        if !self.context.is_empty() {
            input["EncryptionContext"] = json!(self.context);
        }
        let aws = Aws::load(self.options.clone(), variables).await?;
        request::bytes_field(&aws.call(&KMS, action, &input).await?, answer, &BASE64_STANDARD)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arn_gives_the_region_and_the_query_the_context() {
        let mut parameters =
            [("context_team".into(), "a".into()), ("awssdk".into(), "v2".into())].into();
        let key = KmsKey::new("arn:aws:kms:eu-west-1:1:key/k", &mut parameters);
        assert_eq!(key.options.region.as_deref(), Some("eu-west-1"));
        assert_eq!(json!(key.context), json!({"team": "a"}));
        assert!(parameters.is_empty());
    }
}
