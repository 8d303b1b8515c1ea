//! The policy packs of a run: those that it asks for, those that its plan was made with, and those
//! that its backend demands.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

use super::Request;
use crate::automation::Stack;
use crate::automation::stack::tags::apply_project_tags;
use crate::environment::{self, Access, Opened};
use crate::model::{Context, Operation, PinnedPack, PolicyPack, Result, Scrubber, outdated};
use crate::plugin::Launcher;
use crate::policy::{EnvironmentSource, PackContext, PackRequest, Packs, Policies};
use crate::provider::RunInfo;
use crate::yaml::Document;

/// Gives `request` the options and the packs of the plan that it applies, if any. Returns all of
/// its packs, as a plan records them.
pub(super) async fn pin_packs(stack: &Stack, request: &mut Request) -> Result<Vec<PinnedPack>> {
    let project = stack.workspace().directory();
    let mut packs: Vec<PinnedPack> = Vec::new();
    for pack in std::mem::take(&mut request.policy_packs) {
        let pinned = pin(&pack, project).await?;
        if !packs.iter().any(|earlier| earlier.hash == pinned.hash) {
            request.policy_packs.push(pack);
            packs.push(pinned);
        }
    }
    let Some(basis) = request.basis().cloned() else { return Ok(packs) };
    basis.check_stack(stack.identity())?;
    request.adopt(&basis)?;
    for planned in basis.policy_packs {
        // It may have been passed again, from another place.
        if packs.iter().any(|given| given.hash == planned.hash) {
            continue;
        }
        let pack = locate_pack(&planned, project);
        if pin(&pack, project).await?.hash != planned.hash {
            let name = planned.pack.directory.display();
            return Err(outdated(&format!("the policy pack {name}")));
        }
        request.policy_packs.push(pack);
        packs.push(planned);
    }
    Ok(packs)
}

/// Where a plan's policy pack is in this checkout.
pub(in crate::automation) fn locate_pack(planned: &PinnedPack, project: &Path) -> PolicyPack {
    with_paths(&planned.pack, |path| project.join(path))
}

async fn pin(pack: &PolicyPack, project: &Path) -> Result<PinnedPack> {
    let hashed = pack.clone();
    let hash = crate::blocking::run(move || crate::policy::pack_hash(&hashed)).await;
    let hash = hash.with_context(|| format!("policy pack {}", pack.directory.display()))?;
    let from_project = |path: &Path| {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        path.strip_prefix(project).unwrap_or(&path).to_owned()
    };
    Ok(PinnedPack { pack: with_paths(pack, from_project), hash })
}

fn with_paths(pack: &PolicyPack, change: impl Fn(&Path) -> PathBuf) -> PolicyPack {
    PolicyPack { directory: change(&pack.directory), config: pack.config.as_deref().map(change) }
}

pub(super) async fn start_packs(
    stack: &Stack,
    request: &Request,
    launcher: &Launcher,
    run: &RunInfo,
) -> Result<Option<Arc<dyn Policies>>> {
    let mut tags = None;
    if stack.workspace().is_on_pulumi_cloud() {
        let project = stack.project().ok().map(AsRef::as_ref);
        tags = Some(apply_project_tags(stack.store(), project, &run.config, run.preview).await?);
    }
    let mut packs = Vec::new();
    if matches!(request.operation, Operation::Update | Operation::Import) {
        let required = stack.store().backend.required_policies(stack.identity()).await?;
        packs.extend(required.into_iter().map(PackRequest::Required));
    }
    for pack in request.policy_packs.iter().cloned() {
        packs.push(PackRequest::Local { path: pack.directory, config: pack.config });
    }
    if packs.is_empty() {
        return Ok(None);
    }
    let tags = match tags {
        Some(tags) => tags,
        None => stack.tags().await?,
    };
    let environments = &PackEnvironments { stack, scrubber: &request.scrubber };
    let context = PackContext { launcher, run, tags: &tags, environments };
    Ok(Some(Packs::start(context, &packs).await?))
}

struct PackEnvironments<'a> {
    stack: &'a Stack,
    scrubber: &'a Scrubber,
}

#[async_trait]
impl EnvironmentSource for PackEnvironments<'_> {
    async fn open(&self, names: &[String]) -> Result<Opened> {
        let list = Document::parse("environments", &json!(names).to_string())?;
        let opened = environment::evaluate_inline(
            self.stack.store().backend.as_ref(),
            self.stack.workspace().keyring(),
            &self.stack.identity().organization,
            (&list, &list.root),
            Access::EVERYTHING,
        );
        let opened = opened.await?;
        opened.teach(self.scrubber);
        Ok(opened)
    }
}
