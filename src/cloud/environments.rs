//! Has the service evaluate the definition of an environment.

use serde::Deserialize;
use serde_json::Value as Json;

use super::Client;
use super::client::segment;
use crate::model::{Error, Result};

/// How long the credentials in an opened environment are to last.
const SESSION: &str = "2h0m0s";

impl Client {
    /// The environment with its values, secrets and fresh credentials included.
    pub async fn open_environment(&self, organization: &str, yaml: &str) -> Result<Json> {
        #[derive(Deserialize)]
        struct Session {
            id: String,
        }
        let path = format!("esc/environments/{}/yaml/open", segment(organization));
        let opening = self.post(&path).query("duration", Some(SESSION)).text(yaml).repeatable();
        let Session { id } = opening.fetch().await?;
        self.get(format!("{path}/{}", segment(&id))).fetch().await
    }

    /// The same without its secrets, and without any credentials being issued.
    pub async fn check_environment(&self, organization: &str, yaml: &str) -> Result<Json> {
        let path = format!("esc/environments/{}/yaml/check", segment(organization));
        let environment: Json = self.post(path).text(yaml).repeatable().fetch().await?;
        let diagnostics = environment["diagnostics"].as_array().into_iter().flatten();
        let faults = diagnostics.filter(|diagnostic| diagnostic["severity"] != "warning");
        let summaries: Vec<_> = faults.filter_map(|fault| fault["summary"].as_str()).collect();
        if summaries.is_empty() { Ok(environment) } else { Err(Error::other(summaries.join("\n"))) }
    }
}
