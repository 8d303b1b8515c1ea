//! Ties a run to the plan that was approved. The console, the prompt, a plan file and the Rust API
//! all apply a plan through here, so none of them can leave out what another checks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::job::Job;
use super::{Options, PolicyPack, Request, Stack, pack_hash};
use crate::model::{
    Basis, Context, Error, ErrorKind, Event, EventSink, PinnedPack, Result, Settings, Snapshot,
    outdated,
};

impl Request {
    /// What the plan that this request applies was made from.
    pub(super) fn basis(&self) -> Option<&Basis> {
        self.review.approval()?.plan().basis.as_ref()
    }

    /// Takes on the choices that a plan was made with. Asking for others is an error.
    pub(super) fn adopt(&mut self, basis: &Basis) -> Result<()> {
        if self.operation != basis.operation {
            return Err(Error::new(ErrorKind::Usage, "the plan is for another operation"));
        }
        let scope = self.options.scope();
        let other_options = scope != Options::default() && scope != basis.options.scope();
        let other_refresh = self.never_refresh && basis.options.refresh;
        let other_imports = !self.imports.is_empty() && self.imports != basis.imports;
        if other_options || other_refresh || other_imports {
            let hint = "leave out --target, --exclude, --replace and --refresh: it has its own";
            return Err(Error::new(ErrorKind::Usage, "the plan was made with other options")
                .with_hint(hint));
        }
        self.options = basis.options.tolerating(&self.options);
        self.never_refresh = basis.never_refresh;
        self.parallel = self.parallel.or(basis.parallel);
        self.imports.clone_from(&basis.imports);
        Ok(())
    }
}

impl Stack {
    /// Where a plan's policy pack is in this checkout.
    pub(super) fn locate_pack(&self, planned: &PinnedPack) -> PolicyPack {
        with_paths(&planned.pack, |path| self.workspace().directory().join(path))
    }
}

impl Job {
    /// Gives the request the approved plan's options and policy packs, and pins every pack.
    pub async fn follow_plan(&mut self) -> Result<()> {
        for pack in std::mem::take(&mut self.request.policy_packs) {
            let pinned = self.pin(&pack).await?;
            if !self.packs.iter().any(|earlier| earlier.hash == pinned.hash) {
                self.request.policy_packs.push(pack);
                self.packs.push(pinned);
            }
        }
        let Some(basis) = self.request.basis().cloned() else { return Ok(()) };
        basis.check_stack(self.stack.identity())?;
        self.request.adopt(&basis)?;
        for planned in basis.policy_packs {
            // It may have been passed again, from another place.
            if self.packs.iter().any(|given| given.hash == planned.hash) {
                continue;
            }
            let pack = self.stack.locate_pack(&planned);
            if self.pin(&pack).await?.hash != planned.hash {
                let name = planned.pack.directory.display();
                return Err(outdated(&format!("the policy pack {name}")));
            }
            self.request.policy_packs.push(pack);
            self.packs.push(planned);
        }
        Ok(())
    }

    async fn pin(&self, pack: &PolicyPack) -> Result<PinnedPack> {
        let hashed = pack.clone();
        let hash = tokio::task::spawn_blocking(move || pack_hash::of(&hashed)).await;
        let hash = hash.map_err(Error::other)?;
        let hash = hash.with_context(|| format!("policy pack {}", pack.directory.display()))?;
        let from_project = |path: &Path| {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
            path.strip_prefix(self.stack.workspace().directory()).unwrap_or(&path).to_owned()
        };
        Ok(PinnedPack { pack: with_paths(pack, from_project), hash })
    }

    /// Previews under the packs that the plan was not made with, so that they can object before
    /// anything has changed. What the preview says is passed on only if it fails.
    pub async fn check_added_packs(&self, state: &Snapshot, events: &EventSink) -> Result<()> {
        let Some(basis) = self.request.basis() else { return Ok(()) };
        let was_planned =
            |pack: &PinnedPack| basis.policy_packs.iter().any(|it| it.hash == pack.hash);
        if self.request.preview || self.packs.iter().all(was_planned) {
            return Ok(());
        }
        let said = Arc::new(Mutex::new(Vec::new()));
        let collected = said.clone();
        let collect: EventSink = Arc::new(move |event| {
            if matches!(event, Event::Diagnostic(_) | Event::Violation(_)) {
                collected.lock().push(event);
            }
        });
        let preview = Self { request: self.request.previewed(), ..self.clone() };
        let report = preview.prepare(state.clone(), None, &collect).await?.run().await;
        let Some(error) = report.error else { return Ok(()) };
        std::mem::take(&mut *said.lock()).into_iter().for_each(|event| events(event));
        Err(error)
    }

    /// What this run's plan is made from.
    pub fn basis(&self, state: String, settings: Settings) -> Basis {
        let request = &self.request;
        Basis {
            stack: self.stack.identity().clone(),
            state,
            operation: request.operation,
            options: request.options.clone(),
            never_refresh: request.never_refresh,
            parallel: request.parallel,
            imports: request.imports.clone(),
            policy_packs: self.packs.clone(),
            settings: Some(settings),
        }
    }
}

fn with_paths(pack: &PolicyPack, change: impl Fn(&Path) -> PathBuf) -> PolicyPack {
    PolicyPack { directory: change(&pack.directory), config: pack.config.as_deref().map(change) }
}
