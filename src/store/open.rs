//! From a backend's URL to the backend.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::Backend;
use crate::model::{Error, Result};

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
    /// The token saved for this URL by a login. `PULUMI_ACCESS_TOKEN` goes before it.
    pub access_token: Option<String>,
    /// The organization that a short stack name on Pulumi Cloud belongs to, if the user chose one.
    pub default_organization: Option<String>,
}

pub async fn open(settings: &Settings) -> Result<Arc<dyn Backend>> {
    let scheme = settings.url.split_once("://").map_or("", |(scheme, _)| scheme);
    Err(Error::other(format!("plumb has no backend for {scheme}:// URLs")))
}
