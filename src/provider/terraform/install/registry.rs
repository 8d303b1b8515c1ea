//! Terraform's provider registry protocol.

use std::fs::File;
use std::io::Seek;
use std::path::Path;

use reqwest::{Response, StatusCode};
use semver::Version;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::asset::sha256;
use crate::http;
use crate::input::Limit;
use crate::model::{Context, Error, Result};
use crate::plugin::{Launcher, platform};
use crate::provider::terraform::source::Address;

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
    shasum: String,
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
        let (base, Address { namespace, name, .. }) =
            (services.providers.trim_end_matches('/'), address);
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

    /// The release's archive, in a file beside `near`, once its checksum is known to be right.
    pub async fn download(&self, version: &Version, near: &Path) -> Result<File> {
        let (os, arch) = platform();
        let (release, url): (Release, _) =
            self.ask(&format!("{version}/download/{os}/{arch}")).await?;
        let (filename, expected) = (release.filename, release.shasum.to_lowercase());
        if let Some(list) = &release.shasums_url {
            let list = http::body(get(join(&url, list)?, None).await?, Limit::WRITTEN).await;
            let list = list.context("cannot read the checksums")?;
            let is_ours = |line: &str| line.split_whitespace().eq([&expected, &filename]);
            if !String::from_utf8_lossy(&list).lines().any(is_ours) {
                return Err(Error::other(format!(
                    "the registry's checksum for {filename} is not among the release's own"
                )));
            }
        }

        let response = get(join(&url, &release.download_url)?, None).await?;
        let what = format!("the Terraform provider {} {version}", self.address.name);
        let mut file = self.launcher.receive(&what, response, near).await?;
        let hash = move || file.rewind().and_then(|()| sha256(&file)).map(|hash| (file, hash));
        let hashed = tokio::task::spawn_blocking(hash).await.map_err(Error::other)?;
        let (file, actual) = hashed.context("cannot read the download")?;
        if actual != expected {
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
    let mut request = http::client()?.get(url);
    if let Some(token) = token {
        request = request.bearer_auth(token);
    }
    let sent = request.send().await.map_err(reqwest::Error::without_url);
    let response = sent.with_context(|| format!("cannot reach {shown}")).map_err(|error| {
        error.with_hint("without a registry, name a filesystem mirror in PLUMB_TERRAFORM_MIRROR")
    })?;
    let error = Error::other(format!("{shown} answered {}", response.status()));
    match response.status() {
        status if status.is_success() => Ok(response),
        StatusCode::NOT_FOUND => Err(error.with_hint("check the provider's name and version")),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(error
            .with_hint("put the registry's token in TF_TOKEN_<host>, with _ for . and __ for -")),
        _ => Err(error),
    }
}
