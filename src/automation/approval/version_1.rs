//! Reads a plan file of version 1, which has no config, policy packs or stack outputs.

use std::sync::Arc;

use serde::Deserialize;

use crate::model::{Action, Basis, Operation, Options, Plan, SecretsProvider, StackIdentity, Step};

#[derive(Deserialize)]
pub(super) struct File {
    stack: StackIdentity,
    operation: Operation,
    state: String,
    scope: Scope,
    key: Option<SecretsProvider>,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Scope {
    #[serde(default)]
    never_refresh: bool,
    #[serde(flatten)]
    options: Options,
}

impl From<File> for super::File {
    fn from(file: File) -> Self {
        let steps: Vec<_> = file.steps.into_iter().map(with_amendment).map(Arc::new).collect();
        let mut plan = Plan::from(steps);
        plan.basis = Some(Basis {
            stack: file.stack,
            state: file.state,
            operation: file.operation,
            options: file.scope.options,
            never_refresh: file.scope.never_refresh,
            parallel: None,
            imports: Vec::new(),
            policy_packs: Vec::new(),
            settings: None,
        });
        Self { plumb_plan: super::VERSION, key: file.key, plan }
    }
}

/// Version 1 has a change to the state alone as an unchanged resource.
fn with_amendment(mut step: Step) -> Step {
    if step.action == Action::Same && !step.urn().is_implicit() && !step.amendments().is_empty() {
        step.action = Action::Amend;
    }
    step
}
