//! The record that each operation leaves, in the shape of Pulumi's history files.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{LeaseRequest, Outcome};
use crate::model::{Operation, RunResult, or_default};

/// Config by full key as a stack file has it: a secret is `{"secure": ciphertext}`.
pub type StoredConfig = serde_json::Map<String, serde_json::Value>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Update {
    /// `update`, `refresh`, `destroy`, `resource-import`, `import`, `rename` or [`Self::UNREADABLE`].
    pub kind: String,
    /// Unix seconds.
    pub start_time: i64,
    pub message: String,
    #[serde(deserialize_with = "or_default")]
    pub environment: BTreeMap<String, String>,
    #[serde(deserialize_with = "or_default")]
    pub config: StoredConfig,
    /// Counts from 1. Self-managed backends store 0, and number updates as they list them.
    pub version: u64,
    /// `succeeded`, `failed` or `in-progress`.
    pub result: String,
    pub end_time: i64,
    /// By the name of each [`Op`](crate::model::Op).
    #[serde(skip_serializing_if = "BTreeMap::is_empty", deserialize_with = "or_default")]
    pub resource_changes: BTreeMap<String, usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Page {
    pub size: usize,
    /// Counts from 1.
    pub number: usize,
}

impl LeaseRequest {
    pub(super) fn kind(&self) -> &'static str {
        match self.operation {
            Some(Operation::Update) => "update",
            Some(Operation::Refresh) => "refresh",
            Some(Operation::Destroy) => "destroy",
            Some(Operation::Import) => "resource-import",
            None => "import",
        }
    }
}

impl Update {
    pub(super) fn begun(request: &LeaseRequest) -> Self {
        Self {
            kind: request.kind().into(),
            start_time: Timestamp::now().as_second(),
            message: request.message.clone(),
            environment: request.environment.clone(),
            config: request.config.clone(),
            result: "in-progress".into(),
            ..Self::default()
        }
    }

    /// The kind and the result of a record that cannot be read. Its message says why.
    pub const UNREADABLE: &str = "unreadable";

    /// Pulumi has no operation for an amendment, so their number is among the details.
    pub const AMENDED: &str = "plumb.amended";

    pub(super) fn ended(mut self, outcome: &Outcome) -> Self {
        if outcome.amended > 0 {
            self.environment.insert(Self::AMENDED.into(), outcome.amended.to_string());
        }
        let succeeded = outcome.result == RunResult::Succeeded;
        let changes = outcome.changes.iter().map(|(op, count)| (op.to_string(), *count));
        Self {
            result: if succeeded { "succeeded" } else { "failed" }.into(),
            end_time: Timestamp::now().as_second(),
            resource_changes: changes.collect(),
            ..self
        }
    }
}
