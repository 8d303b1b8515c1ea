//! The life of an update: created, started under a lease, saved, and completed.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::client::segment;
use super::{Client, ConfigEntry, Failure, RequiredPolicy};
use crate::model::{Error, Result, StackIdentity, or_default};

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

/// The path of an update.
#[derive(Clone, Debug)]
pub struct UpdateRef(String);

impl UpdateRef {
    pub fn new(stack: &StackIdentity, id: &str) -> Self {
        Self(format!("stacks/{stack}/update/{}", segment(id)))
    }
}

/// The right to write under an update. No `Debug`: it holds a token.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    token: String,
    /// Unix seconds.
    token_expiration: Option<i64>,
}

impl Grant {
    pub fn half_life(&self) -> Duration {
        let left =
            self.token_expiration.map(|end| end.saturating_sub(Timestamp::now().as_second()));
        // Bounded at both ends, since the two clocks may disagree.
        let left = left.map_or(LEASE, |seconds| Duration::from_secs(seconds.max(2).unsigned_abs()));
        left.min(LEASE) / 2
    }
}

impl Client {
    /// `kind` is `update`, `preview`, `refresh` or `destroy`.
    pub async fn create_update(
        &self,
        stack: &StackIdentity,
        kind: &str,
        program: &Program,
    ) -> Result<(UpdateRef, Vec<RequiredPolicy>), Failure> {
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
        let call = self.post(format!("stacks/{stack}/{kind}")).json(&body).repeatable();
        let Created { id, policies } = call.read().await?;
        Ok((UpdateRef::new(stack, &id), policies))
    }

    /// `tags` replace the stack's. Fails with 409 if another update is under way.
    pub async fn start_update(
        &self,
        update: &UpdateRef,
        tags: &BTreeMap<String, String>,
    ) -> Result<Grant, Failure> {
        self.post(&update.0).json(&json!({"tags": tags})).read().await
    }

    pub async fn renew(&self, update: &UpdateRef, grant: &Grant) -> Result<Grant, Failure> {
        let call = self.post(format!("{}/renew_lease", update.0)).under_lease(&grant.token);
        call.json(&json!({"duration": LEASE.as_secs()})).read().await
    }

    /// `export` is the whole state in its exported form.
    pub async fn save(
        &self,
        update: &UpdateRef,
        grant: &Grant,
        export: impl Serialize,
    ) -> Result<(), Failure> {
        let call = self.call(Method::PATCH, format!("{}/checkpoint", update.0)).state(&export);
        call.gzipped().under_lease(&grant.token).send().await.map(drop)
    }

    pub async fn add_events(
        &self,
        update: &UpdateRef,
        grant: &Grant,
        events: &[Json],
    ) -> Result<()> {
        let call = self.post(format!("{}/events/batch", update.0)).json(&json!({"events": events}));
        call.gzipped().under_lease(&grant.token).send().await.map(drop).map_err(|it| it.error)
    }

    /// `status` is `succeeded`, `failed` or `cancelled`.
    pub async fn complete(
        &self,
        update: &UpdateRef,
        grant: &Grant,
        status: &str,
    ) -> Result<(), Failure> {
        let call = self.post(format!("{}/complete", update.0)).json(&json!({"status": status}));
        call.under_lease(&grant.token).send().await.map(drop)
    }

    pub async fn cancel(&self, update: &UpdateRef) -> Result<(), Failure> {
        self.post(format!("{}/cancel", update.0)).repeatable().send().await.map(drop)
    }

    /// Replaces the state, as an update of its own, and waits until the service has done so.
    pub async fn import(
        &self,
        stack: &StackIdentity,
        export: impl Serialize,
    ) -> Result<(), Failure> {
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
        let call =
            self.post(format!("stacks/{stack}/import")).state(&export).gzipped().repeatable();
        let update = UpdateRef::new(stack, &call.read::<Accepted>().await?.id);
        let mut token = None;
        loop {
            match self.get(&update.0).query("continuationToken", token).read().await? {
                Progress { continuation_token: next @ Some(_), .. } => token = next,
                Progress { status, .. } if status == "succeeded" => return Ok(()),
                Progress { status, .. } => {
                    return Err(
                        Error::other(format!("Pulumi Cloud says the import {status}")).into()
                    );
                }
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}
