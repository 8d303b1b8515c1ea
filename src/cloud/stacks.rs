//! Calls about a stack as a whole. Its names have been checked, and are safe in a path.

use std::collections::BTreeMap;

use bytes::Bytes;
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::client::segment;
use super::{Client, Failure, Program};
use crate::model::{Result, StackIdentity, or_default};

type Tags = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Listed {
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
    fn config_environment(&self) -> Option<String> {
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConfigEntry {
    /// A scalar's text or its ciphertext, or JSON.
    pub string: String,
    pub secret: bool,
    pub object: bool,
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

impl Client {
    pub async fn list_stacks(&self, project: Option<&str>) -> Result<Vec<Listed>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page {
            #[serde(deserialize_with = "or_default")]
            stacks: Vec<Listed>,
            continuation_token: Option<String>,
        }
        let (mut stacks, mut token) = (Vec::new(), None);
        loop {
            let call = self.get("user/stacks").query("project", project);
            let page: Page = call.query("continuationToken", token).fetch().await?;
            stacks.extend(page.stacks);
            token = page.continuation_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(stacks);
            }
        }
    }

    pub async fn stack(&self, stack: &StackIdentity) -> Result<Option<StackDetails>> {
        let details: Option<StackDetails> = self.get(format!("stacks/{stack}")).find().await?;
        let environment = details.as_ref().and_then(StackDetails::config_environment);
        self.note_config_environment(stack, environment);
        Ok(details)
    }

    /// The environment that takes the place of the stack's file, as of the last [`Self::stack`].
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

    pub async fn create_stack(
        &self,
        stack: &StackIdentity,
        state: Option<impl Serialize>,
    ) -> Result<(), Failure> {
        let StackIdentity { organization, project, stack } = stack;
        let body = json!({"stackName": stack, "tags": {"pulumi:project": project}});
        #[derive(Serialize)]
        struct WithState<S> {
            #[serde(flatten)]
            body: serde_json::Value,
            #[serde(skip_serializing_if = "Option::is_none")]
            state: Option<S>,
        }
        let call = self.post(format!("stacks/{organization}/{project}"));
        call.json(&WithState { body, state }).send().await.map(drop)
    }

    pub async fn delete_stack(&self, stack: &StackIdentity, force: bool) -> Result<(), Failure> {
        let call = self.call(Method::DELETE, format!("stacks/{stack}"));
        call.query("force", Some(force)).send().await.map(drop)
    }

    pub async fn rename_stack(
        &self,
        from: &StackIdentity,
        to: &StackIdentity,
    ) -> Result<(), Failure> {
        let body = json!({"newName": to.stack, "newProject": to.project});
        self.post(format!("stacks/{from}/rename")).json(&body).send().await.map(drop)
    }

    pub async fn set_tags(&self, stack: &StackIdentity, tags: &Tags) -> Result<(), Failure> {
        let call = self.call(Method::PATCH, format!("stacks/{stack}/tags"));
        call.json(tags).repeatable().send().await.map(drop)
    }

    pub async fn add_tag(
        &self,
        stack: &StackIdentity,
        name: &str,
        value: &str,
    ) -> Result<(), Failure> {
        let call = self.post(format!("stacks/{stack}/tags"));
        call.json(&json!({"name": name, "value": value})).repeatable().send().await.map(drop)
    }

    pub async fn update_tag(
        &self,
        stack: &StackIdentity,
        name: &str,
        value: &str,
    ) -> Result<(), Failure> {
        let call = self.call(Method::PATCH, format!("stacks/{stack}/tags/{}", segment(name)));
        call.json(&json!({"name": name, "value": value})).repeatable().send().await.map(drop)
    }

    pub async fn delete_tag(&self, stack: &StackIdentity, name: &str) -> Result<(), Failure> {
        let call = self.call(Method::DELETE, format!("stacks/{stack}/tags/{}", segment(name)));
        call.repeatable().send().await.map(drop)
    }

    pub async fn export(
        &self,
        stack: &StackIdentity,
        version: Option<u64>,
    ) -> Result<Bytes, Failure> {
        let version = version.map(|version| format!("/{version}")).unwrap_or_default();
        self.get(format!("stacks/{stack}/export{version}")).send().await
    }

    /// `page` is its size and its number.
    pub async fn history<T: DeserializeOwned>(
        &self,
        stack: &StackIdentity,
        page: Option<(usize, usize)>,
    ) -> Result<Vec<T>, Failure> {
        #[derive(Deserialize)]
        struct History<T> {
            updates: Option<Vec<T>>,
        }
        let (size, number) = page.unzip();
        let call = self.get(format!("stacks/{stack}/updates")).query("pageSize", size);
        Ok(call.query("page", number).read::<History<T>>().await?.updates.unwrap_or_default())
    }

    pub async fn required_policies(
        &self,
        stack: &StackIdentity,
    ) -> Result<Vec<RequiredPolicy>, Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Answer {
            #[serde(default, deserialize_with = "or_default")]
            required_policies: Vec<RequiredPolicy>,
        }
        if self.capability("stack-policy-packs").await?.is_some() {
            // The packs of an audit group only report, after the update, and must not stop it.
            let call = self.get(format!("stacks/{stack}/policypacks"));
            let answer: Answer = call.query("mode", Some("preventative")).read().await?;
            return Ok(answer.required_policies);
        }
        // An older service tells them only to an update. One that is never started holds nothing.
        let program = Program { name: stack.project.clone(), ..Program::default() };
        Ok(self.create_update(stack, "preview", &program).await?.1)
    }
}
