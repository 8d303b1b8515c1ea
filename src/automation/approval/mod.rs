//! A plan saved for later, so that the plan that was reviewed is the one that is applied.

mod version_1;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::run::locate_pack;
use super::run::remarks::findings_and_remarks;
use super::stack::keys::Keys;
use super::{Outcome, Request, Review};
use crate::input::{self, Limit};
use crate::model::{
    Approval, Basis, Context, Error, Event, Plan, Result, Scrubber, SecretsProvider, Snapshot,
    StackIdentity,
};
use crate::project::write_output;
use crate::{blocking, secrets};

const VERSION: u64 = 2;

#[derive(Clone)]
#[non_exhaustive]
pub struct SavedPlan {
    pub stack: StackIdentity,
    /// Its secrets are encrypted until [`Stack::open_plan`](super::Stack::open_plan).
    pub plan: Arc<Plan>,
    /// A request with its operation, its targets and, once it is open, its policy packs.
    /// [`Request::reviewed`] makes it apply the plan.
    pub request: Request,
    key: Option<SecretsProvider>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct File {
    plumb_plan: u64,
    key: Option<SecretsProvider>,
    plan: Plan,
}

impl SavedPlan {
    /// Needs neither the backend nor a key.
    pub fn read(path: &Path) -> Result<Self> {
        let text = input::read_text(path, Limit::GENERATED)?;
        Self::parse(&text).with_context(|| format!("cannot use the plan {}", path.display()))
    }

    pub(super) fn parse(text: &str) -> Result<Self> {
        let File { key, plan, .. } = parse(text)?;
        let basis = basis_of(&plan)?;
        let mut request = Request::new(basis.operation);
        request.adopt(basis)?;
        Ok(Self { stack: basis.stack.clone(), plan: Arc::new(plan), request, key })
    }

    /// What its preview warned of and found. `scrubber` learns the plan's open secrets first.
    pub(crate) fn remarks(&self, scrubber: &Scrubber) -> Vec<Event> {
        scrubber.learn_from(&self.request.scrubber);
        findings_and_remarks(&self.plan, scrubber)
    }

    pub(super) fn basis(&self) -> Result<&Basis> {
        basis_of(&self.plan)
    }

    /// `project` is where the paths of its policy packs start.
    pub(super) async fn open(mut self, keys: Keys<'_>, project: &Path) -> Result<Self> {
        self.basis()?.check_stack(keys.store.identity)?;
        keys.decrypt(Arc::make_mut(&mut self.plan), self.key.as_ref()).await?;
        let packs = self.basis()?.policy_packs.iter();
        self.request.policy_packs = packs.map(|planned| locate_pack(planned, project)).collect();
        blocking::run(move || {
            learn_secrets(Arc::make_mut(&mut self.plan), &self.request.scrubber);
            Ok(self)
        })
        .await
    }

    /// `request`, narrowed as the plan was and allowed no other steps. The plan must be open.
    pub fn constrain(&self, request: &Request) -> Result<Request> {
        let mut request = request.clone();
        request.adopt(self.basis()?)?;
        request.scrubber.learn_from(&self.request.scrubber);
        request.review = Review::Strict(Approval::new(self.plan.clone(), &BTreeSet::new()));
        Ok(request)
    }
}

fn learn_secrets(plan: &mut Plan, scrubber: &Scrubber) {
    for record in plan.steps().flat_map(|step| step.old.iter().chain(&step.new)) {
        scrubber.learn_record(record);
    }
    if let Some(settings) = plan.basis.as_ref().and_then(|basis| basis.settings.as_ref()) {
        for value in settings.config.values() {
            scrubber.learn(value);
        }
    }
    secrets::forget_inferred_marks(plan, scrubber);
}

fn basis_of(plan: &Plan) -> Result<&Basis> {
    plan.basis.as_ref().ok_or_else(|| Error::other("the plan does not say what it was made from"))
}

fn parse(text: &str) -> Result<File> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Kind {
        plumb_plan: Option<u64>,
        plumb_estate_plan: Option<u64>,
        manifest: Option<serde::de::IgnoredAny>,
    }
    let refuse = |why: String| {
        Error::other(why).with_hint("make a new one with `plumb preview --save-plan FILE`")
    };
    let as_current = match serde_json::from_str(text) {
        Ok(file @ File { plumb_plan: VERSION, .. }) => return Ok(file),
        other => other,
    };
    let kind: Kind =
        serde_json::from_str(text).map_err(|error| refuse(format!("it is not a plan: {error}")))?;
    let file = match kind.plumb_plan {
        Some(VERSION) => as_current,
        Some(1) => serde_json::from_str::<version_1::File>(text).map(File::from),
        Some(other) => {
            return Err(refuse(format!(
                "its format is version {other}, and this plumb reads up to version {VERSION}"
            )));
        }
        None if kind.plumb_estate_plan.is_some() => {
            return Err(Error::other("it is for several stacks")
                .with_hint("apply it with `plumb up --all --plan FILE`"));
        }
        None if kind.manifest.is_some() => {
            return Err(refuse("Pulumi wrote it, and plumb reads only its own".into()));
        }
        None => return Err(refuse("it is not a plan".into())),
    };
    file.map_err(|error| refuse(format!("it is damaged: {error}")))
}

pub async fn save(request: &Request, preview: &Outcome, path: &Path, keys: Keys<'_>) -> Result<()> {
    if !preview.summary.preview || preview.error.is_some() {
        return Err(Error::other("only a preview that succeeded has a plan to save"));
    }
    let basis = basis_of(&preview.plan)?;
    basis.check_stack(keys.store.identity)?;
    request.clone().adopt(basis)?;
    let file = seal(&preview.plan, &preview.state, &preview.scrubber, keys).await?;
    let path = path.to_owned();
    blocking::run(move || write(&file, &path)).await
}

/// `state` is only asked for its key.
pub(super) async fn seal(
    plan: &Plan,
    state: &Snapshot,
    scrubber: &Scrubber,
    keys: Keys<'_>,
) -> Result<File> {
    let cipher = keys.for_writing(state).await?;
    let mut plan = plan.clone();
    secrets::seal_known(&mut plan, scrubber, cipher.as_ref()).await?;
    Ok(File { plumb_plan: VERSION, key: Some(cipher.provider()), plan })
}

pub(super) fn write(file: &impl Serialize, path: &Path) -> Result<()> {
    let text = crate::json::encode_indented(file, "  ").context("cannot encode the plan")?;
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    write_output(path, &text, 0o644)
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
            refusal(r#"{"plumbPlan": 3}"#),
            "its format is version 3, and this plumb reads up to version 2"
        );
        assert!(refusal(r#"{"plumbPlan": 1}"#).starts_with("it is damaged: missing field"));
        assert!(refusal("steps:").starts_with("it is not a plan"));
    }
}
