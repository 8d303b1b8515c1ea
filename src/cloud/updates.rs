//! The life of an update: created, started under a lease, saved, and completed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::request::{Request, segment};
use super::{Client, Failure, GzippedJson, RequiredPolicy, StackClient};
use crate::model::{Result, or_default};

const LEASE: Duration = Duration::from_secs(300);

/// What the service is told about an update before it starts.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub name: String,
    pub runtime: String,
    pub main: String,
    pub description: String,
    pub config: BTreeMap<String, ConfigEntry>,
    pub message: String,
    pub environment: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConfigEntry {
    /// A scalar's text or its ciphertext, or JSON.
    pub string: String,
    pub secret: bool,
    pub object: bool,
}

/// The right to write under an update. No `Debug`: it holds a token.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LeaseToken {
    token: String,
    /// Unix seconds.
    token_expiration: Option<i64>,
}

/// An update that has started.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Started {
    #[serde(flatten)]
    pub lease: LeaseToken,
    /// Of the stack, once the update is in its history.
    #[serde(default)]
    pub version: u64,
    /// Zero from a service that takes only whole states.
    #[serde(default)]
    pub journal_version: u64,
}

impl LeaseToken {
    pub fn half_life(&self) -> Duration {
        let Some(end) = self.token_expiration else { return LEASE / 2 };
        let seconds_left = end.saturating_sub(Timestamp::now().as_second());
        // Bounded at both ends, since the two clocks may disagree.
        Duration::from_secs(seconds_left.max(2).unsigned_abs()).min(LEASE) / 2
    }
}

pub struct UpdateClient {
    client: Client,
    path: String,
}

impl UpdateClient {
    pub fn new(stack: &StackClient, id: &str) -> Self {
        let path = format!("stacks/{}/update/{}", stack.stack, segment(id));
        Self { client: stack.client.clone(), path }
    }

    /// `kind` is `update`, `preview`, `refresh` or `destroy`.
    pub async fn create(
        stack: &StackClient,
        kind: &str,
        program: &Program,
    ) -> Result<(Self, Vec<RequiredPolicy>), Failure> {
        #[derive(Deserialize)]
        struct Created {
            #[serde(rename = "updateID")]
            id: String,
            #[serde(default, rename = "requiredPolicies", deserialize_with = "or_default")]
            policies: Vec<RequiredPolicy>,
        }
        let Program { name, runtime, main, description, config, message, environment } = program;
        let body = json!({
            "name": name, "runtime": runtime, "main": main, "description": description,
            "options": {"color": "raw", "dryRun": kind == "preview"},
            "config": config,
            "metadata": {"message": message, "environment": environment},
        });
        // A second one does no harm: it is never started.
        let request = stack.client.post(format!("stacks/{}/{kind}", stack.stack)).repeatable();
        let Created { id, policies } = request.json(&body).read().await?;
        Ok((Self::new(stack, &id), policies))
    }

    /// `tags` replace the stack's. Fails with 409 if another update is under way.
    pub async fn start(&self, tags: &BTreeMap<String, String>) -> Result<Started, Failure> {
        self.client.post(&self.path).json(&json!({"tags": tags, "journalVersion": 1})).read().await
    }

    fn under_lease(&self, lease: &LeaseToken, method: Method, action: &str) -> Request {
        self.client.request(method, format!("{}/{action}", self.path)).under_lease(&lease.token)
    }

    pub async fn renew(&self, lease: &LeaseToken) -> Result<LeaseToken, Failure> {
        let request = self.under_lease(lease, Method::POST, "renew_lease");
        request.json(&json!({"duration": LEASE.as_secs()})).read().await
    }

    /// `export` is the whole state in its exported form.
    pub async fn save(&self, lease: &LeaseToken, export: GzippedJson) -> Result<(), Failure> {
        self.under_lease(lease, Method::PATCH, "checkpoint").gzipped(export).send().await
    }

    /// Each entry has a number, by which the service knows one that arrives twice.
    pub async fn add_to_journal(
        &self,
        lease: &LeaseToken,
        entries: GzippedJson,
    ) -> Result<(), Failure> {
        self.under_lease(lease, Method::PATCH, "journalentries").gzipped(entries).send().await
    }

    pub async fn add_events(
        &self,
        lease: &LeaseToken,
        events: Vec<Arc<RawValue>>,
    ) -> Result<(), Failure> {
        let body = GzippedJson::encode(BTreeMap::from([("events", events)])).await?;
        self.under_lease(lease, Method::POST, "events/batch").gzipped(body).send().await
    }

    /// `status` is `succeeded`, `failed` or `cancelled`.
    pub async fn complete(&self, lease: &LeaseToken, status: &str) -> Result<(), Failure> {
        let request = self.under_lease(lease, Method::POST, "complete");
        request.json(&json!({"status": status})).send().await
    }

    pub async fn cancel(&self) -> Result<(), Failure> {
        self.client.post(format!("{}/cancel", self.path)).repeatable().send().await
    }
}
