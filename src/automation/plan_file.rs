//! A plan saved for later, so that the plan that was reviewed is the one that is applied.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Options, Outcome, Request, Review, Stack};
use crate::input::{self, Limit};
use crate::model::{
    Approval, Context, Error, ErrorKind, Finding, Operation, Plan, Result, Scrubber,
    SecretsProvider, StackIdentity,
};
use crate::project::write_atomically;
use crate::{policy, secrets};

const VERSION: u64 = 1;

#[derive(Clone)]
#[non_exhaustive]
pub struct SavedPlan {
    pub stack: StackIdentity,
    /// Its secrets are encrypted until [`Stack::open_plan`].
    pub plan: Arc<Plan>,
    /// The run that applies it: its operation and targets. It fails if the state has changed
    /// since the plan was made. Give it a review with [`Request::reviewed`].
    pub request: Request,
    key: Option<SecretsProvider>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    plumb_plan: u64,
    stack: StackIdentity,
    operation: Operation,
    /// The hash of the state that it was made for.
    state: String,
    scope: Scope,
    key: Option<SecretsProvider>,
    steps: Plan,
}

/// The options that decide which steps a plan has.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Scope {
    targets: Vec<String>,
    target_dependents: bool,
    excludes: Vec<String>,
    exclude_dependents: bool,
    replace: Vec<String>,
    exclude_protected: bool,
    ignore_protect: bool,
    refresh: bool,
    never_refresh: bool,
    run_program: bool,
}

impl Scope {
    fn of(request: &Request) -> Self {
        let options = request.options.clone();
        Self {
            targets: options.targets,
            target_dependents: options.target_dependents,
            excludes: options.excludes,
            exclude_dependents: options.exclude_dependents,
            replace: options.replace,
            exclude_protected: options.exclude_protected,
            ignore_protect: options.ignore_protect,
            refresh: options.refresh,
            never_refresh: request.never_refresh,
            run_program: options.run_program,
        }
    }

    fn apply(self, request: &mut Request) {
        request.never_refresh = self.never_refresh;
        request.options = Options {
            targets: self.targets,
            target_dependents: self.target_dependents,
            excludes: self.excludes,
            exclude_dependents: self.exclude_dependents,
            replace: self.replace,
            exclude_protected: self.exclude_protected,
            ignore_protect: self.ignore_protect,
            refresh: self.refresh,
            run_program: self.run_program,
            ..request.options.clone()
        };
    }
}

impl SavedPlan {
    /// Needs neither the backend nor a key.
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = input::read_text(path, Limit::GENERATED)?;
        let file = parse(&file).with_context(|| format!("cannot use the plan {name}"))?;
        let mut request = Request::new(file.operation);
        request.planned_for = Some(file.state);
        file.scope.apply(&mut request);
        Ok(Self { stack: file.stack, plan: Arc::new(file.steps), request, key: file.key })
    }

    /// What its preview found. `scrubber` learns the plan's open secrets first.
    pub(crate) fn findings(&self, scrubber: &Scrubber) -> Vec<Finding> {
        let records = self.plan.steps().flat_map(|step| step.old.iter().chain(&step.new));
        records.for_each(|record| scrubber.learn_record(record));
        let applied = self.plan.steps().filter(|step| step.not_applied.is_none());
        let records = applied.filter_map(|step| step.new.as_ref());
        records.flat_map(|record| policy::findings(record, scrubber)).collect()
    }

    /// `request`, narrowed as the plan was and allowed no other steps. The plan must be open.
    pub fn constrain(&self, request: &Request) -> Result<Request> {
        let (planned, asked) = (Scope::of(&self.request), Scope::of(request));
        if request.operation != self.request.operation {
            return Err(Error::new(ErrorKind::Usage, "the plan is for another operation"));
        }
        if asked != Scope::default() && asked != planned {
            return Err(Error::new(ErrorKind::Usage, "the plan was made with other options")
                .with_hint(
                    "leave out --target, --exclude, --replace and --refresh: it has its own",
                ));
        }
        let mut request = request.clone();
        planned.apply(&mut request);
        request.planned_for.clone_from(&self.request.planned_for);
        request.review = Review::Strict(Approval::new(self.plan.clone(), &BTreeSet::new()));
        Ok(request)
    }
}

fn parse(text: &str) -> Result<File> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Kind {
        plumb_plan: Option<u64>,
        manifest: Option<serde::de::IgnoredAny>,
    }
    let anew = "make a new one with `plumb preview --save-plan`";
    let refusal = match serde_json::from_str(text) {
        Ok(Kind { plumb_plan: Some(VERSION), .. }) => match serde_json::from_str(text) {
            Ok(file) => return Ok(file),
            Err(error) => format!("it is damaged: {error}"),
        },
        Ok(Kind { plumb_plan: Some(other), .. }) => {
            format!("its format is version {other}, and this plumb reads version {VERSION}")
        }
        Ok(Kind { manifest: Some(_), .. }) => {
            "Pulumi wrote it, and plumb reads only its own".into()
        }
        Ok(_) => "it is not a plan".into(),
        Err(error) => format!("it is not a plan: {error}"),
    };
    Err(Error::other(refusal).with_hint(anew))
}

impl Stack {
    /// Writes the plan of a preview that succeeded, with its secrets encrypted.
    pub async fn save_plan(&self, request: &Request, preview: &Outcome, path: &Path) -> Result<()> {
        if !preview.summary.preview || preview.error.is_some() {
            return Err(Error::other("only a preview that succeeded has a plan to save"));
        }
        let cipher = self.key_for(&preview.state).await?;
        let mut steps = Plan::clone(&preview.plan);
        secrets::seal(&mut steps, cipher.as_ref()).await?;
        let file = File {
            plumb_plan: VERSION,
            stack: self.identity().clone(),
            operation: request.operation,
            state: preview.base.clone(),
            scope: Scope::of(request),
            key: Some(cipher.provider()),
            steps,
        };
        let text = serde_json::to_vec_pretty(&file).context("cannot encode the plan")?;
        write_atomically(path, &text, 0o644)
    }

    /// Whether the state is still the one that the plan was made for.
    pub(crate) async fn is_as_planned(&self, saved: &SavedPlan) -> Result<bool> {
        Ok(saved.request.planned_for == Some(self.load().await?.hash))
    }

    /// Checks that the plan is this stack's, and decrypts it.
    pub async fn open_plan(&self, mut saved: SavedPlan) -> Result<SavedPlan> {
        if saved.stack != *self.identity() {
            let message = format!("the plan is for {}, not {}", saved.stack, self.identity());
            return Err(Error::other(message).with_hint("choose that stack with --stack"));
        }
        self.open(Arc::make_mut(&mut saved.plan), saved.key.as_ref()).await?;
        Ok(saved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_files_are_refused_for_what_they_are() {
        let refusal = |text: &str| parse(text).err().unwrap().to_string();
        assert_eq!(
            refusal(r#"{"manifest": {}, "resourcePlans": {}}"#),
            "Pulumi wrote it, and plumb reads only its own"
        );
        assert_eq!(
            refusal(r#"{"plumbPlan": 2}"#),
            "its format is version 2, and this plumb reads version 1"
        );
        assert!(refusal(r#"{"plumbPlan": 1}"#).starts_with("it is damaged: missing field"));
        assert!(refusal("steps:").starts_with("it is not a plan"));
    }
}
