//! Has the service evaluate an environment, and edits the definition of one.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::{Method, header};
use serde::Deserialize;
use serde_json::Value as Json;

use super::request::{Request, segment};
use super::{Client, Failure};
use crate::model::{Context, Error, Result, StackIdentity, is_name};

/// How long the credentials in an opened environment are to last.
const SESSION: &str = "2h0m0s";

/// An environment that the service keeps.
#[derive(Clone, Debug, PartialEq)]
pub struct EnvironmentRef {
    pub organization: String,
    project: String,
    name: String,
    /// A revision's number or tag.
    pub version: Option<String>,
}

impl EnvironmentRef {
    /// `text` is `[<project>/]<name>[@<version>]`.
    pub fn parse(organization: &str, text: &str) -> Result<Self> {
        let (path, version) = match text.split_once(['@', ':']) {
            Some((path, version)) => (path, Some(version)),
            None => (text, None),
        };
        let (project, name) = path.split_once('/').unwrap_or(("default", path));
        if ![organization, project, name].into_iter().chain(version).all(is_name) {
            return Err(Error::other(format!("{text:?} is not an environment's name"))
                .with_hint("write <project>/<name>, or <project>/<name>@<version>"));
        }
        Ok(Self {
            organization: organization.to_owned(),
            project: project.to_owned(),
            name: name.to_owned(),
            version: version.map(str::to_owned),
        })
    }

    /// As another environment of the organization would import it.
    pub fn as_import(&self) -> String {
        let version = self.version.as_ref().map(|version| format!("@{version}"));
        format!("{}/{}{}", self.project, self.name, version.unwrap_or_default())
    }

    fn path(&self) -> String {
        format!("esc/environments/{}/{}/{}", self.organization, self.project, self.name)
    }
}

/// The YAML of an environment, with its secrets encrypted.
pub struct Revision {
    pub yaml: String,
    etag: String,
}

/// Clones share what they know.
#[derive(Clone)]
pub struct EnvironmentClient {
    client: Client,
    config_environments: Arc<Mutex<BTreeMap<StackIdentity, String>>>,
}

impl EnvironmentClient {
    pub fn new(client: Client) -> Self {
        Self { client, config_environments: Arc::default() }
    }

    /// The environment that takes the place of the stack's file, as the service last said.
    pub fn config_environment(&self, stack: &StackIdentity) -> Option<String> {
        self.config_environments.lock().get(stack).cloned()
    }

    pub fn note_config_environment(&self, stack: &StackIdentity, environment: Option<String>) {
        let mut known = self.config_environments.lock();
        match environment {
            Some(environment) => known.insert(stack.clone(), environment),
            None => known.remove(stack),
        };
    }

    /// The environment with its values, secrets and fresh credentials included. Those are issued to
    /// its name, which a cloud's trust policy may ask for.
    pub async fn open_environment(&self, environment: &EnvironmentRef) -> Result<Json> {
        let path = environment.path();
        let opening = match &environment.version {
            Some(version) => self.client.post(format!("{path}/versions/{version}/open")),
            None => self.client.post(format!("{path}/open")),
        };
        let opened = self.read_session(opening, &path).await;
        opened.with_context(|| format!("cannot open the environment {}", environment.as_import()))
    }

    /// The same for a definition that has no name.
    pub async fn open_definition(&self, organization: &str, yaml: &str) -> Result<Json> {
        let path = format!("esc/environments/{}/yaml", segment(organization));
        self.read_session(self.client.post(format!("{path}/open")).text(yaml), &path).await
    }

    async fn read_session(&self, opening: Request, path: &str) -> Result<Json> {
        #[derive(Deserialize)]
        struct Session {
            id: String,
        }
        let Session { id } = opening.query("duration", Some(SESSION)).repeatable().fetch().await?;
        self.client.get(format!("{path}/open/{}", segment(&id))).fetch().await
    }

    /// The values of a definition, without any credentials being issued.
    pub async fn check_definition(
        &self,
        organization: &str,
        yaml: &str,
        show_secrets: bool,
    ) -> Result<Json> {
        let path = format!("esc/environments/{}/yaml/check", segment(organization));
        let request = self.client.post(path).query("showSecrets", Some(show_secrets));
        let environment: Json = request.text(yaml).repeatable().fetch().await?;
        let diagnostics = environment["diagnostics"].as_array().into_iter().flatten();
        let faults = diagnostics.filter(|diagnostic| diagnostic["severity"] != "warning");
        let summaries: Vec<_> = faults.filter_map(|fault| fault["summary"].as_str()).collect();
        if summaries.is_empty() { Ok(environment) } else { Err(Error::other(summaries.join("\n"))) }
    }

    pub async fn latest_revision(&self, environment: &EnvironmentRef) -> Result<Revision> {
        let answer = self.client.get(environment.path()).exchange().await;
        let (headers, body) = answer.map_err(|failure| failure.error)?;
        let etag = headers.get(header::ETAG).and_then(|etag| etag.to_str().ok());
        Ok(Revision {
            yaml: String::from_utf8(body.into()).context("the definition is not text")?,
            etag: etag.ok_or_else(|| Error::other("the definition came without an ETag"))?.into(),
        })
    }

    /// The service encrypts each `fn::secret`. Fails with 409 if `previous` is no longer the latest.
    pub async fn revise_environment(
        &self,
        environment: &EnvironmentRef,
        previous: &Revision,
        yaml: &str,
    ) -> Result<(), Failure> {
        self.client
            .request(Method::PATCH, environment.path())
            .text(yaml)
            .header(header::CONTENT_TYPE, "application/x-yaml")
            // The API's description asks for the first, and Pulumi's client sends the second.
            .header(header::IF_MATCH, &previous.etag)
            .header(header::ETAG, &previous.etag)
            .send()
            .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_completed_and_cannot_leave_its_place_in_a_url() {
        let import = |text| EnvironmentRef::parse("acme", text).map(|it| it.as_import()).ok();
        assert_eq!(import("base").as_deref(), Some("default/base"));
        assert_eq!(import("shop/base:stable").as_deref(), Some("shop/base@stable"));
        for text in ["../base", "shop/base@..", "shop/a/b", "shop/base?x", "shop/", "shop/base@"] {
            assert_eq!(import(text), None, "{text}");
        }
    }
}
