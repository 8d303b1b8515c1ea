//! Terraform's provider registry protocol.

use std::io::Write;
use std::path::Path;

use reqwest::{Response, StatusCode};
use ring::digest;
use semver::Version;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;
use url::Url;

use super::platform;
use crate::model::{Context, Error, Progress, Result};
use crate::plugin::Launcher;
use crate::provider::terraform::source::Address;

pub struct Registry<'a> {
    address: &'a Address,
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
    pub async fn discover(address: &'a Address) -> Result<Self> {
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
        let (services, url): (Services, _) = get_json(address, url).await?;
        let base = services.providers.trim_end_matches('/');
        Ok(Self {
            address,
            base: join(&url, &format!("{base}/{}/{}/", address.namespace, address.name))?,
        })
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
        let (listing, _): (Listing, _) =
            get_json(self.address, join(&self.base, "versions")?).await?;
        Ok(listing.versions.iter().filter_map(|listed| listed.version.parse().ok()).collect())
    }

    /// The release's archive, in `folder`, once its checksum is known to be right.
    pub async fn download(
        &self,
        version: &Version,
        folder: &Path,
        launcher: &Launcher,
    ) -> Result<NamedTempFile> {
        let (os, arch) = platform();
        let url = join(&self.base, &format!("{version}/download/{os}/{arch}"))?;
        let (release, url): (Release, _) = get_json(self.address, url).await?;
        let expected = release.shasum.to_lowercase();
        if let Some(list) = &release.shasums_url {
            let list = get(join(&url, list)?, None)
                .await?
                .text()
                .await
                .context("cannot read the checksums")?;
            if !list.lines().any(|line| line.split_whitespace().eq([&expected, &release.filename]))
            {
                return Err(Error::other(format!(
                    "the registry's checksum for {} is not among the release's own",
                    release.filename
                )));
            }
        }

        let mut response = get(join(&url, &release.download_url)?, None).await?;
        let label = format!("Downloading the Terraform provider {} {version}", self.address.name);
        let mut progress =
            Progress { label, received: 0, total: response.content_length(), done: false };
        let mut file = NamedTempFile::new_in(folder).context("cannot save the download")?;
        let mut hash = digest::Context::new(&digest::SHA256);
        let received: Result<()> = async {
            while let Some(chunk) = response.chunk().await.context("the download broke off")? {
                hash.update(&chunk);
                file.write_all(&chunk).context("cannot save the download")?;
                let megabytes = progress.received >> 20;
                progress.received += chunk.len() as u64;
                if progress.received >> 20 != megabytes {
                    launcher.progress(progress.clone());
                }
            }
            Ok(())
        }
        .await;
        launcher.progress(Progress { done: true, ..progress });
        received?;

        let actual = hex::encode(hash.finish());
        if actual != expected {
            return Err(Error::other(format!(
                "{} has the checksum {actual}, but the registry says {expected}",
                release.filename
            ))
            .with_hint("nothing was installed; try again, and distrust this source if it recurs"));
        }
        Ok(file)
    }
}

fn join(base: &Url, reference: &str) -> Result<Url> {
    base.join(reference).with_context(|| format!("the registry gave the invalid URL {reference:?}"))
}

/// The answer, and the URL that references in it are relative to.
async fn get_json<T: DeserializeOwned>(address: &Address, url: Url) -> Result<(T, Url)> {
    let variable =
        format!("TF_TOKEN_{}", address.registry.replace('-', "__").replace(['.', ':'], "_"));
    let response = get(url, std::env::var(variable).ok()).await?;
    let url = response.url().clone();
    Ok((response.json().await.with_context(|| format!("{url} is not a provider registry"))?, url))
}

async fn get(url: Url, token: Option<String>) -> Result<Response> {
    // A download's query may be a signature.
    let shown = format!("{}{}", url.origin().ascii_serialization(), url.path());
    let mut request = crate::http::client()?.get(url);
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
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            Err(error.with_hint("put the registry's token in TF_TOKEN_<host>, with _ for each dot"))
        }
        _ => Err(error),
    }
}
