//! `s3://bucket/prefix`, with the parameters that Pulumi takes.

use std::sync::Arc;

use object_store::ObjectStore;
use object_store::aws::{AmazonS3Builder, AwsCredential};
use url::{Host, Url};

use super::{Transport, credentials};
use crate::model::{Context, Error, Result};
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
        // Each is taken, so that none is left over as unknown.
        let mut is_set = false;
        for name in names {
            is_set |= address.take_flag(name)? == Some(true);
        }
        Ok(is_set)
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
    let aws = Aws::load(options, &settings.credential_variables()).await?;
    let transport = transport.trusting(aws.authorities());
    route.endpoint = aws.endpoint("S3");
    route.region = match aws.region() {
        Some(region) => region.to_owned(),
        None if route.endpoint.is_some() => "us-east-1".to_owned(),
        None => {
            return Err(Error::other("no AWS region is set")
                .with_hint("add ?region= to the URL, or set AWS_REGION"));
        }
    };
    for name in IGNORED {
        address.take(name);
    }

    let endpoint = route.to(bucket)?;
    let builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_region(route.region)
        .with_client_options(Transport::options(&endpoint))
        // This makes the client take the endpoint as it is.
        .with_virtual_hosted_style_request(true)
        .with_endpoint(endpoint)
        .with_credentials(credentials::provider(aws, |aws| Box::pin(keys_of(aws))))
        .with_skip_signature(anonymous)
        // Several stores that are otherwise like S3 cannot delete in bulk.
        .with_disable_bulk_delete(true)
        .with_retry(Transport::no_retries())
        .with_http_connector(transport);
    Ok(Arc::new(with_encryption(builder, address)?.build().map_err(Error::other)?))
}

fn with_encryption(mut builder: AmazonS3Builder, address: &mut Address) -> Result<AmazonS3Builder> {
    let key = address.take("kmskeyid");
    let kind = match address.take("ssetype") {
        Some(kind) => Some(kind.to_lowercase().replace("aes", "AES")),
        None if key.is_some() => Some("aws:kms".into()),
        None => None,
    };
    for (name, value) in [("aws_server_side_encryption", kind), ("aws_sse_kms_key_id", key)] {
        if let Some(value) = value {
            builder = builder.with_config(name.parse().map_err(Error::other)?, value);
        }
    }
    Ok(builder)
}

async fn keys_of(aws: &Aws) -> Result<AwsCredential> {
    let keys = aws.credentials().await?;
    Ok(AwsCredential {
        key_id: keys.access_key_id().into(),
        secret_key: keys.secret_access_key().into(),
        token: keys.session_token().map(String::from),
    })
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
