//! What a plan was made from. The run that applies the plan starts from the same, or not at all.

use serde::{Deserialize, Serialize};

use super::{
    Baseline, Error, HoldsSecrets, ImportSpec, Operation, Options, PolicyPack, PropertyMap, Result,
    Secret, StackIdentity, changed_keys,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Basis {
    pub stack: StackIdentity,
    /// The hash of the state.
    pub state: String,
    pub operation: Operation,
    pub options: Options,
    pub never_refresh: bool,
    pub parallel: Option<usize>,
    pub imports: Vec<ImportSpec>,
    pub policy_packs: Vec<PinnedPack>,
    /// A plan file of version 1 has none, and does not have the stack's outputs either.
    pub settings: Option<Settings>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PinnedPack {
    /// With paths from the project's folder, so that they hold in another checkout.
    pub pack: PolicyPack,
    /// Of its files and its settings.
    pub hash: String,
}

/// What the stack file and the stack's environments give a run. What an environment fetches, such
/// as short-lived credentials, is new each time, and is here only by its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub config: PropertyMap,
    pub variables: PropertyMap,
    /// Set if it reads outputs of other stacks that their plans do not know yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
}

impl Basis {
    pub fn check_stack(&self, stack: &StackIdentity) -> Result<()> {
        if self.stack == *stack {
            return Ok(());
        }
        Err(Error::other(format!("the plan is for {}, not {stack}", self.stack))
            .with_hint("choose that stack with --stack"))
    }

    pub fn check_state(&self, hash: &str) -> Result<()> {
        if self.state == hash { Ok(()) } else { Err(outdated("the state")) }
    }

    pub fn check_settings(&self, now: &Settings) -> Result<()> {
        let Some(then) = &self.settings else { return Ok(()) };
        let parts = [
            ("the config", &then.config, &now.config),
            ("the environment", &then.variables, &now.variables),
        ];
        for (what, then, now) in parts {
            let names: Vec<_> = changed_keys(then, now).into_iter().map(String::as_str).collect();
            if !names.is_empty() {
                return Err(outdated(&format!("{what} ({})", names.join(", "))));
            }
        }
        Ok(())
    }
}

/// The error for something that the plan depends on, and that is no longer as it was.
pub(crate) fn outdated(what: &str) -> Error {
    Error::other(format!("{what} has changed since the plan was made"))
        .with_hint("no step ran; preview again, and review the new plan")
}

impl HoldsSecrets for Basis {
    fn for_each_secret(&mut self, visit: &mut dyn FnMut(&mut Secret)) {
        for import in &mut self.imports {
            import.known_outputs.for_each_secret(visit);
        }
        if let Some(settings) = &mut self.settings {
            settings.config.for_each_secret(visit);
            settings.variables.for_each_secret(visit);
            if let Some(baseline) = &mut settings.baseline {
                baseline.outputs.for_each_secret(visit);
                baseline.values.for_each_secret(visit);
            }
        }
    }
}
