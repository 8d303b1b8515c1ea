//! Calls about a stack as a whole. Its names have been checked, and are safe in a path.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::request::{Request, segment};
use super::{Client, Failure, GzippedJson, Program, UpdateClient};
use crate::model::{Error, Result, StackIdentity, check_name, or_default};

type Tags = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListedStack {
    pub org_name: String,
    pub project_name: String,
    pub stack_name: String,
    /// Unix seconds. Zero while an update is under way.
    pub last_update: Option<i64>,
    pub resource_count: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StackDetails {
    pub current_operation: Option<CurrentOperation>,
    pub active_update: String,
    #[serde(deserialize_with = "or_default")]
    pub tags: Tags,
    /// Set if the service, and not a stack file, holds the stack's config.
    config: Option<serde_json::Value>,
}

impl StackDetails {
    /// The key settings beside it are deprecated, and the state names its own key.
    pub fn config_environment(&self) -> Option<String> {
        let name = self.config.as_ref()?["environment"].as_str()?;
        if name.is_empty() { None } else { Some(name.to_owned()) }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CurrentOperation {
    pub kind: String,
    pub author: String,
    pub started: i64,
}

/// A policy pack that an organization demands of a stack.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RequiredPolicy {
    pub name: String,
    pub version: u64,
    pub version_tag: String,
    /// Where its `.tgz` can be downloaded.
    pub pack_location: String,
    /// Settings by policy name.
    #[serde(deserialize_with = "or_default")]
    pub config: BTreeMap<String, serde_json::Value>,
    /// Environments that supply further settings.
    #[serde(deserialize_with = "or_default")]
    pub environments: Vec<String>,
}

pub async fn list_stacks(client: &Client, project: Option<&str>) -> Result<Vec<ListedStack>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Page {
        #[serde(deserialize_with = "or_default")]
        stacks: Vec<ListedStack>,
        continuation_token: Option<String>,
    }
    let mut stacks = Vec::new();
    let mut token = None;
    loop {
        let request = client.get("user/stacks").query("project", project);
        let page: Page = request.query("continuationToken", token).fetch().await?;
        stacks.extend(page.stacks);
        token = page.continuation_token.filter(|token| !token.is_empty());
        if token.is_none() {
            return Ok(stacks);
        }
    }
}

pub struct StackClient {
    pub client: Client,
    pub stack: StackIdentity,
}

impl StackClient {
    /// `below` is empty, or starts with a slash.
    fn request(&self, method: Method, below: &str) -> Request {
        self.client.request(method, format!("stacks/{}{below}", self.stack))
    }

    pub async fn details(&self) -> Result<Option<StackDetails>> {
        self.request(Method::GET, "").find().await
    }

    /// The stacks that have a reference to it.
    pub async fn readers(&self) -> Result<Vec<StackIdentity>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Listing {
            #[serde(deserialize_with = "or_default")]
            referenced_stacks: Vec<Reader>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Reader {
            organization: String,
            routing_project: String,
            name: String,
        }
        let listing: Listing = self.request(Method::GET, "/downstreamreferences").fetch().await?;
        let mut stacks = Vec::new();
        for Reader { organization, routing_project: project, name: stack } in
            listing.referenced_stacks
        {
            check_name("organization", &organization)?;
            check_name("project", &project)?;
            check_name("stack", &stack)?;
            stacks.push(StackIdentity { organization, project, stack });
        }
        Ok(stacks)
    }

    pub async fn create(&self, state: Option<impl Serialize>) -> Result<(), Failure> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Body<'a, S> {
            stack_name: &'a str,
            tags: serde_json::Value,
            #[serde(skip_serializing_if = "Option::is_none")]
            state: Option<S>,
        }
        let StackIdentity { organization, project, stack } = &self.stack;
        let body = Body { stack_name: stack, tags: json!({"pulumi:project": project}), state };
        self.client.post(format!("stacks/{organization}/{project}")).json(&body).send().await
    }

    pub async fn delete(&self, force: bool) -> Result<(), Failure> {
        self.request(Method::DELETE, "").query("force", Some(force)).send().await
    }

    pub async fn rename(&self, to: &StackIdentity) -> Result<(), Failure> {
        let body = json!({"newName": to.stack, "newProject": to.project});
        self.request(Method::POST, "/rename").json(&body).slow().send().await
    }

    pub async fn set_tags(&self, tags: &Tags) -> Result<(), Failure> {
        self.request(Method::PATCH, "/tags").json(tags).repeatable().send().await
    }

    pub async fn add_tag(&self, name: &str, value: &str) -> Result<(), Failure> {
        let request = self.request(Method::POST, "/tags");
        request.json(&json!({"name": name, "value": value})).repeatable().send().await
    }

    pub async fn update_tag(&self, name: &str, value: &str) -> Result<(), Failure> {
        let request = self.request(Method::PATCH, &format!("/tags/{}", segment(name)));
        request.json(&json!({"name": name, "value": value})).repeatable().send().await
    }

    pub async fn delete_tag(&self, name: &str) -> Result<(), Failure> {
        self.request(Method::DELETE, &format!("/tags/{}", segment(name))).repeatable().send().await
    }

    pub async fn export(&self, version: Option<u64>) -> Result<Bytes, Failure> {
        let version = version.map(|version| format!("/{version}")).unwrap_or_default();
        let (_, body) =
            self.request(Method::GET, &format!("/export{version}")).slow().exchange().await?;
        Ok(body)
    }

    /// Replaces the state, as an update of its own, and waits until the service has done so.
    pub async fn import(&self, export: GzippedJson) -> Result<(), Failure> {
        #[derive(Deserialize)]
        struct Accepted {
            #[serde(rename = "updateId", alias = "updateID")]
            id: String,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Progress {
            status: String,
            continuation_token: Option<String>,
        }
        // Sent once: a second would find the first in its way, or overwrite what came after it.
        let request = self.request(Method::POST, "/import").gzipped(export).slow();
        let update = format!("/update/{}", segment(&request.read::<Accepted>().await?.id));
        let mut token = None;
        loop {
            let poll = self.request(Method::GET, &update).query("continuationToken", token);
            let Progress { status, continuation_token } = poll.read().await?;
            if continuation_token.is_none() {
                return match status.as_str() {
                    "succeeded" => Ok(()),
                    _ => Err(Error::other(format!("Pulumi Cloud says the import {status}")).into()),
                };
            }
            token = continuation_token;
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// `page` is its size and its number.
    pub async fn history<T: DeserializeOwned>(
        &self,
        page: Option<(usize, usize)>,
    ) -> Result<Vec<T>, Failure> {
        #[derive(Deserialize)]
        struct History<T> {
            updates: Option<Vec<T>>,
        }
        let (size, number) = page.unzip();
        let request = self.request(Method::GET, "/updates").query("pageSize", size);
        Ok(request.query("page", number).read::<History<T>>().await?.updates.unwrap_or_default())
    }

    pub async fn required_policies(&self) -> Result<Vec<RequiredPolicy>, Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Answer {
            #[serde(default, deserialize_with = "or_default")]
            required_policies: Vec<RequiredPolicy>,
        }
        if self.client.capability("stack-policy-packs").await?.is_some() {
            // The packs of an audit group only report, after the update, and must not stop it.
            let request = self.request(Method::GET, "/policypacks");
            let answer: Answer = request.query("mode", Some("preventative")).read().await?;
            return Ok(answer.required_policies);
        }
        // An older service tells them only to an update. One that is never started holds nothing.
        let program = Program { name: self.stack.project.clone(), ..Program::default() };
        let (_, policies) = UpdateClient::create(self, "preview", &program).await?;
        Ok(policies)
    }
}
