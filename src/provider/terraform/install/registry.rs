//! Terraform's provider registry protocol.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Seek;
use std::path::Path;

use bytes::Bytes;
use reqwest::{Response, StatusCode};
use semver::Version;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::signature::{self, Validity};
use super::{platform_name, warn};
use crate::asset::sha256;
use crate::input::Limit;
use crate::model::{Context, Error, Result};
use crate::plugin::{Launcher, platform, save_download};
use crate::provider::terraform::source::{Address, DEFAULT_REGISTRY};
use crate::retry::{Retry, is_passing};
use crate::{blocking, http};

pub struct Registry<'a> {
    address: &'a Address,
    launcher: &'a Launcher,
    /// Of this provider's versions, with a final slash.
    base: Url,
}

#[derive(Deserialize)]
struct Release {
    filename: String,
    download_url: String,
    shasums_url: Option<String>,
    shasums_signature_url: Option<String>,
    shasum: String,
    signing_keys: Option<SigningKeys>,
}

#[derive(Deserialize)]
struct SigningKeys {
    gpg_public_keys: Option<Vec<SigningKey>>,
}

#[derive(Deserialize)]
struct SigningKey {
    ascii_armor: String,
}

/// A release whose list of checksums has been verified.
pub struct Offer {
    /// The SHA-256 of each platform's archive.
    pub archives: BTreeMap<String, String>,
    version: Version,
    filename: String,
    checksum: String,
    url: Url,
}

impl<'a> Registry<'a> {
    pub async fn discover(address: &'a Address, launcher: &'a Launcher) -> Result<Self> {
        #[derive(Deserialize)]
        struct Services {
            #[serde(rename = "providers.v1")]
            providers: String,
        }
        let host = &address.registry;
        let is_local = matches!(host.split(':').next(), Some("localhost" | "127.0.0.1"));
        let scheme = if is_local { "http" } else { "https" };
        let url = Url::parse(&format!("{scheme}://{host}/.well-known/terraform.json"))
            .with_context(|| format!("{host:?} is not a host"))?;
        let (services, url): (Services, _) = get_json(url, address, launcher).await?;
        let base = services.providers.trim_end_matches('/');
        let Address { namespace, name, .. } = address;
        Ok(Self { address, launcher, base: join(&url, &format!("{base}/{namespace}/{name}/"))? })
    }

    pub async fn versions(&self) -> Result<Vec<Version>> {
        #[derive(Deserialize)]
        struct Listing {
            versions: Vec<Listed>,
        }
        #[derive(Deserialize)]
        struct Listed {
            version: String,
        }
        let (listing, _): (Listing, _) = self.ask("versions").await?;
        Ok(listing.versions.iter().filter_map(|listed| listed.version.parse().ok()).collect())
    }

    pub async fn offer(&self, version: &Version) -> Result<Offer> {
        let (os, arch) = platform();
        let (release, base): (Release, _) =
            self.ask(&format!("{version}/download/{os}/{arch}")).await?;
        let list = get_file(&base, release.shasums_url.as_deref(), "checksums").await?;
        self.check_signature(&release, &base, &list).await?;

        let filename = release.filename;
        let checksum = release.shasum.to_lowercase();
        let archives = archives_in(&String::from_utf8_lossy(&list), &filename);
        if archives.get(&platform_name()) != Some(&checksum) {
            return Err(Error::other(format!(
                "the registry's checksum for {filename} is not among the release's own"
            )));
        }
        let url = join(&base, &release.download_url)?;
        Ok(Offer { archives, version: version.clone(), filename, checksum, url })
    }

    /// By OpenTofu's rules, with its two switches for making them stricter.
    async fn check_signature(&self, release: &Release, base: &Url, list: &[u8]) -> Result<()> {
        let is_on = |switch| self.launcher.variable(switch).is_some_and(|value| value == "true");
        let keys = release.signing_keys.iter().flat_map(|it| it.gpg_public_keys.iter().flatten());
        let keys: Vec<_> = keys.map(|key| key.ascii_armor.as_str()).collect();
        let address = self.address;
        if keys.is_empty() {
            // This one lists providers whose authors have never given it a key.
            if address.registry != DEFAULT_REGISTRY || is_on("OPENTOFU_ENFORCE_GPG_VALIDATION") {
                return Err(Error::other("the registry gives no key to verify the release with")
                    .with_hint(
                        "have it signed, or put it in a mirror: see PLUMB_TERRAFORM_MIRROR",
                    ));
            }
            warn(
                self.launcher,
                format!("{address} has no signing key; only its checksum is checked"),
            );
            return Ok(());
        }
        let signed = get_file(base, release.shasums_signature_url.as_deref(), "signature").await?;
        if signature::verify(list, &signed, &keys)? == Validity::Expired {
            let expired = format!("the key or the signature of {address} has expired");
            if is_on("OPENTOFU_ENFORCE_GPG_EXPIRATION") {
                return Err(Error::other(expired));
            }
            warn(self.launcher, expired);
        }
        Ok(())
    }

    /// The archive, in a file beside `near`, once its checksum is known to be right.
    pub async fn download(&self, offer: &Offer, near: &Path) -> Result<File> {
        let Offer { filename, checksum: expected, version, url, .. } = offer;
        let what = format!("the Terraform provider {} {version}", self.address.name);
        let mut file = save_download(self.launcher, &what, || get(url.clone(), None), near).await?;
        let hash = move || file.rewind().and_then(|()| sha256(&file)).map(|hash| (file, hash));
        let (file, actual) = blocking::run(hash).await.context("cannot read the download")?;
        if actual != *expected {
            return Err(Error::other(format!(
                "{filename} has the checksum {actual}, but the registry says {expected}"
            ))
            .with_hint("nothing was installed; try again, and distrust this source if it recurs"));
        }
        Ok(file)
    }

    async fn ask<T: DeserializeOwned>(&self, path: &str) -> Result<(T, Url)> {
        get_json(join(&self.base, path)?, self.address, self.launcher).await
    }
}

/// The checksums of `filename`, which is for this platform, and of its siblings, by platform.
fn archives_in(list: &str, filename: &str) -> BTreeMap<String, String> {
    let stem = filename.strip_suffix(&format!("{}.zip", platform_name()));
    let archive = |line: &str| {
        let (checksum, name) = line.split_once(' ')?;
        // `sha256sum --binary` puts a star before the name.
        let name = name.trim().trim_start_matches('*');
        let platform = if name == filename {
            platform_name()
        } else {
            name.strip_prefix(stem?)?.strip_suffix(".zip")?.to_owned()
        };
        Some((platform, checksum.to_lowercase()))
    };
    list.lines().filter_map(archive).collect()
}

/// One of the small files that every release must have.
async fn get_file(base: &Url, reference: Option<&str>, what: &str) -> Result<Bytes> {
    let reference = reference.filter(|reference| !reference.is_empty()).ok_or_else(|| {
        Error::other(format!("the registry does not say where to get the release's {what}"))
    })?;
    let body = http::body(get(join(base, reference)?, None).await?, Limit::WRITTEN).await;
    body.with_context(|| format!("cannot read the {what}"))
}

fn join(base: &Url, reference: &str) -> Result<Url> {
    base.join(reference).with_context(|| format!("the registry gave the invalid URL {reference:?}"))
}

/// The answer, and the URL that references in it are relative to.
async fn get_json<T: DeserializeOwned>(
    url: Url,
    address: &Address,
    launcher: &Launcher,
) -> Result<(T, Url)> {
    let host = address.registry.replace('-', "__").replace(['.', ':'], "_");
    let response = get(url, launcher.variable(&format!("TF_TOKEN_{host}"))).await?;
    let url = response.url().clone();
    let foreign = || format!("{} is not a provider registry", http::shown(url.as_str()));
    let body = http::body(response, Limit::WRITTEN).await.with_context(foreign)?;
    Ok((serde_json::from_slice(&body).with_context(foreign)?, url))
}

async fn get(url: Url, token: Option<String>) -> Result<Response> {
    let shown = http::shown(url.as_str());
    let client = http::client()?;
    let attempt = || async {
        let mut request = client.get(url.clone());
        if let Some(token) = &token {
            request = request.bearer_auth(token);
        }
        request.send().await?.error_for_status()
    };
    // Not being able to connect is not waited out, so that a machine that is offline says so at once.
    let may_pass = |error: &reqwest::Error| match error.status() {
        Some(status) => is_passing(status),
        None => error.is_request() && !error.is_connect(),
    };
    let failure = match Retry::default().run(attempt, may_pass).await {
        Ok(response) => return Ok(response),
        Err(failure) => failure.without_url(),
    };
    let Some(status) = failure.status() else {
        return Err(failure).with_context(|| format!("cannot reach {shown}")).map_err(|error| {
            error
                .with_hint("without a registry, name a filesystem mirror in PLUMB_TERRAFORM_MIRROR")
        });
    };
    let error = Error::other(format!("{shown} answered {status}"));
    Err(match status {
        StatusCode::NOT_FOUND => error.with_hint("check the provider's name and version"),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => error
            .with_hint("put the registry's token in TF_TOKEN_<host>, with _ for . and __ for -"),
        _ => error,
    })
}
