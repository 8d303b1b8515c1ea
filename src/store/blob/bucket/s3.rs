//! `s3://bucket/prefix`, with the parameters that Pulumi takes.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::aws::{AmazonS3Builder, AwsCredential};
use object_store::{CredentialProvider, ObjectStore};
use url::{Host, Url};

use super::Transport;
use crate::model::{Context, Error, Result};
use crate::secrets::Variables;
use crate::secrets::aws::{Aws, Options};
use crate::store::Settings;
use crate::store::address::Address;

/// These tune Pulumi's client, and change nothing about what is stored or where.
const IGNORED: [&str; 4] = [
    "awssdk",
    "rate_limiter_capacity",
    "request_checksum_calculation",
    "response_checksum_validation",
];

/// Everything that decides where requests go.
#[derive(Clone, Default)]
struct Route {
    endpoint: Option<String>,
    region: String,
    path_style: bool,
    plain_http: bool,
    accelerate: bool,
    fips: bool,
    dualstack: bool,
}

impl Route {
    /// The URL that a key is appended to.
    fn to(&self, bucket: &str) -> Result<String> {
        let origin = self.endpoint.clone().unwrap_or_else(|| self.amazon());
        let origin = if origin.contains("://") { origin } else { format!("https://{origin}") };
        let mut url = Url::parse(&origin).context("the endpoint is not a valid URL")?;
        if self.plain_http {
            url.set_scheme("http").ok();
        }
        // No certificate covers a bucket with a dot in its name as part of the host.
        let fits_a_host = bucket.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        match url.host() {
            Some(Host::Domain(domain)) if !self.path_style && fits_a_host => {
                let host = format!("{bucket}.{domain}");
                url.set_host(Some(&host)).context("the endpoint is not a valid URL")?;
                Ok(url.as_str().trim_end_matches('/').into())
            }
            _ => Ok(format!("{}/{bucket}", url.as_str().trim_end_matches('/'))),
        }
    }

    fn amazon(&self) -> String {
        let region = &self.region;
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let dualstack = if self.dualstack { ".dualstack" } else { "" };
        match (self.accelerate, self.fips) {
            (true, _) => format!("s3-accelerate{dualstack}.{domain}"),
            (false, true) => format!("s3-fips{dualstack}.{region}.{domain}"),
            (false, false) => format!("s3{dualstack}.{region}.{domain}"),
        }
    }
}

pub async fn connect(
    bucket: &str,
    address: &mut Address,
    settings: &Settings,
    transport: &Transport,
) -> Result<Arc<dyn ObjectStore>> {
    let mut any_of = |names: &[&str]| -> Result<bool> {
        names.iter().try_fold(false, |any, name| Ok(address.take_flag(name)? == Some(true) || any))
    };
    let mut route = Route {
        path_style: any_of(&["s3ForcePathStyle", "use_path_style", "hostname_immutable"])?,
        plain_http: any_of(&["disableSSL", "disable_https"])?,
        accelerate: any_of(&["accelerate"])?,
        fips: any_of(&["fips"])? || settings.flag(&["AWS_USE_FIPS_ENDPOINT"]),
        dualstack: any_of(&["dualstack"])? || settings.flag(&["AWS_USE_DUALSTACK_ENDPOINT"]),
        ..Route::default()
    };
    let anonymous = any_of(&["anonymous"])?;
    let options = Options {
        profile: address.take("profile"),
        region: address.take("region"),
        role: address.take("role"),
        endpoint: address.take("endpoint"),
        ..Options::default()
    };
    let aws = Aws::load(options, &Variables::default().with(settings.variables.clone())).await?;
    route.endpoint = aws.endpoint("S3");
    let region = aws.region().or(route.endpoint.as_ref().map(|_| "us-east-1"));
    route.region = region.map(String::from).ok_or_else(|| {
        Error::other("no AWS region is set").with_hint("add ?region= to the URL, or set AWS_REGION")
    })?;
    IGNORED.into_iter().for_each(|name| drop(address.take(name)));

    let endpoint = route.to(bucket)?;
    let builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_region(route.region)
        .with_client_options(Transport::options(&endpoint))
        // This makes the client take the endpoint as it is.
        .with_virtual_hosted_style_request(true)
        .with_endpoint(endpoint)
        .with_credentials(Arc::new(Keys(aws)))
        .with_skip_signature(anonymous)
        // Several stores that are otherwise like S3 cannot delete in bulk.
        .with_disable_bulk_delete(true)
        .with_retry(Transport::no_retries())
        .with_http_connector(transport.clone());
    Ok(Arc::new(with_encryption(builder, address)?.build().map_err(Error::other)?))
}

fn with_encryption(mut builder: AmazonS3Builder, address: &mut Address) -> Result<AmazonS3Builder> {
    let key = address.take("kmskeyid");
    let kind = address.take("ssetype").map(|kind| kind.to_lowercase().replace("aes", "AES"));
    let kind = kind.or(key.as_ref().map(|_| "aws:kms".into()));
    for (name, value) in [("aws_server_side_encryption", kind), ("aws_sse_kms_key_id", key)] {
        if let Some(value) = value {
            builder = builder.with_config(name.parse().map_err(Error::other)?, value);
        }
    }
    Ok(builder)
}

struct Keys(Aws);

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Keys")
    }
}

#[async_trait]
impl CredentialProvider for Keys {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let found = self.0.credentials().await;
        let keys = found.map_err(|error| object_store::Error::Generic {
            store: "S3",
            source: Box::new(error),
        })?;
        Ok(Arc::new(AwsCredential {
            key_id: keys.access_key_id().into(),
            secret_key: keys.secret_access_key().into(),
            token: keys.session_token().map(String::from),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_go_where_the_aws_clients_send_them() {
        let aws = Route { region: "eu-west-1".into(), ..Route::default() };
        let at = |endpoint: &str| Route { endpoint: Some(endpoint.into()), ..aws.clone() };
        for (route, bucket, expected) in [
            (aws.clone(), "state", "https://state.s3.eu-west-1.amazonaws.com"),
            (aws.clone(), "a.b", "https://s3.eu-west-1.amazonaws.com/a.b"),
            (
                Route { fips: true, dualstack: true, ..aws.clone() },
                "state",
                "https://state.s3-fips.dualstack.eu-west-1.amazonaws.com",
            ),
            (
                Route { region: "cn-north-1".into(), ..aws.clone() },
                "state",
                "https://state.s3.cn-north-1.amazonaws.com.cn",
            ),
            (at("store.example"), "state", "https://state.store.example"),
            (at("http://127.0.0.1:9000/"), "state", "http://127.0.0.1:9000/state"),
            (
                Route { path_style: true, plain_http: true, ..at("minio.example:9000") },
                "state",
                "http://minio.example:9000/state",
            ),
        ] {
            assert_eq!(route.to(bucket).unwrap(), expected);
        }
    }
}
