//! From a backend's URL to the backend.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::Backend;
use super::address::{Address, decoded};
use super::blob::{Blobs, Bucket, Disk, Postgres};
use super::format::Compression;
use super::pulumi_cloud::CloudBackend;
use super::self_managed::{Options, SelfManagedBackend};
use crate::cloud::Renewal;
use crate::model::{Context, Error, Result, is_truthy};
use crate::retry::Retry;
use crate::secrets::Variables;

/// No `Debug`: the URL and the variables can hold credentials.
#[derive(Clone, Default)]
pub struct Settings {
    pub url: String,
    /// What a relative `file://` path is relative to.
    pub directory: PathBuf,
    /// The environment variables in force. The store reads no others.
    pub variables: BTreeMap<String, String>,
    /// A folder on this machine for a run's outcomes when the backend cannot take them.
    pub rescue_directory: PathBuf,
    /// For Pulumi Cloud.
    pub access_token: Option<String>,
    /// For when the token is refused.
    pub renewal: Option<Renewal>,
    /// The organization that a short stack name on Pulumi Cloud belongs to, if the user chose one.
    pub default_organization: Option<String>,
}

pub async fn open(settings: &Settings) -> Result<Arc<dyn Backend>> {
    let local = Arc::new(Disk::new(settings.rescue_directory.clone()));
    let (url, blobs): (String, Arc<dyn Blobs>) = match settings.url.split_once("://") {
        Some(("file", rest)) => (settings.url.clone(), Arc::new(Disk::new(settings.folder(rest)?))),
        Some(("s3" | "azblob" | "gs", _)) => {
            let address = Address::parse(&settings.url)?;
            (address.shown(), Arc::new(Bucket::open(address, settings).await?))
        }
        Some(("postgres" | "postgresql", _)) => {
            let address = Address::parse(&settings.url)?;
            (address.shown(), Arc::new(Postgres::open(address, settings)?))
        }
        // Messages show a service's URL as it is.
        Some(("https" | "http", rest)) if rest.contains('@') => {
            return Err(Error::other("the backend's URL has a user or a password in it")
                .with_hint("leave them out; the token goes in PULUMI_ACCESS_TOKEN"));
        }
        Some(("https" | "http", _)) => return Ok(Arc::new(CloudBackend::open(settings, local)?)),
        other => {
            // What was given in its place may be an access token.
            let problem = match other {
                Some((scheme, _)) => format!("plumb has no backend for {scheme}:// URLs"),
                None => "that is not the URL of a backend".to_owned(),
            };
            return Err(Error::other(problem)
                .with_hint("use file://, s3://, azblob://, gs://, postgres:// or https://"));
        }
    };
    Ok(Arc::new(SelfManagedBackend::open(url, blobs, local, settings.options()?).await?))
}

impl Settings {
    /// A variable that is empty counts as not set.
    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// For the code that finds credentials.
    pub(super) fn credential_variables(&self) -> Variables {
        Variables::default().with(self.variables.clone())
    }

    /// The first of `names` that is set decides.
    pub(super) fn flag(&self, names: &[&str]) -> bool {
        names.iter().find_map(|name| self.variable(name)).is_some_and(is_truthy)
    }

    pub(super) fn retry(&self) -> Result<Retry> {
        const NAME: &str = "PLUMB_BACKEND_TIMEOUT";
        let Some(text) = self.variable(NAME) else { return Ok(Retry::default()) };
        let seconds = text.parse::<u16>().ok().filter(|seconds| *seconds > 0).ok_or_else(|| {
            Error::other(format!("{NAME} is {text:?}")).with_hint("give a number of seconds")
        })?;
        Ok(Retry::lasting(Duration::from_secs(seconds.into())))
    }

    fn options(&self) -> Result<Options> {
        let gzip = self.flag(&["PULUMI_DIY_BACKEND_GZIP", "PULUMI_SELF_MANAGED_STATE_GZIP"]);
        let zstd = self.flag(&["PULUMI_DIY_BACKEND_ZSTD", "PULUMI_SELF_MANAGED_STATE_ZSTD"]);
        let compression = match (gzip, zstd) {
            (false, false) => Compression::None,
            (true, false) => Compression::Gzip,
            (false, true) => Compression::Zstd,
            (true, true) => {
                let both = "PULUMI_DIY_BACKEND_GZIP and PULUMI_DIY_BACKEND_ZSTD are both set";
                return Err(Error::other(both).with_hint("unset one of them"));
            }
        };
        Ok(Options {
            compression,
            retain_checkpoints: self
                .flag(&["PULUMI_DIY_BACKEND_RETAIN_CHECKPOINTS", "PULUMI_RETAIN_CHECKPOINTS"]),
            backups: !self.flag(&[
                "PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS",
                "PULUMI_DISABLE_CHECKPOINT_BACKUPS",
            ]),
            legacy_layout: self.flag(&[
                "PULUMI_DIY_BACKEND_LEGACY_LAYOUT",
                "PULUMI_SELF_MANAGED_STATE_LEGACY_LAYOUT",
            ]),
            ..Options::default()
        })
    }

    /// The folder has to exist: a mistyped path must not look like a backend without stacks.
    fn folder(&self, after_scheme: &str) -> Result<PathBuf> {
        let (path, query) = after_scheme.split_once('?').unwrap_or((after_scheme, ""));
        let path = decoded(path);
        let folder = match path.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                let home = self.variable("HOME").map(PathBuf::from).or_else(std::env::home_dir);
                let home =
                    home.ok_or_else(|| Error::other("there is no home folder for file://~"))?;
                home.join(rest.trim_start_matches('/'))
            }
            _ => self.directory.join(&path),
        };
        let cannot_open = || format!("cannot open the state folder {}", folder.display());
        if url::form_urlencoded::parse(query.as_bytes()).any(|(name, _)| name == "create_dir") {
            std::fs::create_dir_all(&folder).with_context(cannot_open)?;
        }
        let opened = std::fs::read_dir(&folder).and_then(|_| folder.canonicalize());
        opened.with_context(cannot_open).map_err(|error| {
            error.with_hint(
                "create it, or choose another with `plumb login URL` unless \
                     PULUMI_BACKEND_URL or Pulumi.yaml names it",
            )
        })
    }
}
