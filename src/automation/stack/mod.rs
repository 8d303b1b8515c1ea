//! One stack. Its methods are here, in [`config`] and in `run`, and each hands its work to a part
//! that borrows what it needs from the workspace.

pub(super) mod audit;
pub(super) mod blame;
pub(super) mod compare;
pub(super) mod config;
pub(super) mod create;
mod declarations;
pub(super) mod edit;
pub(super) mod history;
pub(super) mod keys;
pub(super) mod lease;
pub(super) mod lifecycle;
pub(super) mod ownership;
mod provenance;
pub(super) mod recovery;
pub(super) mod store;
pub(super) mod tags;
mod unfinished;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::config::{ConfigFile, ConfigReader, ConfigWriter};
use self::edit::{AppliedEdit, EditWriter};
use self::keys::Keys;
use self::store::StackStore;
use super::workspace::packages::Packages;
use super::workspace::terraform_import;
use super::{
    Blame, Comparison, DriftReport, Edit, EditPreview, ImportSpec, LockHolder, MovePreview,
    Outcome, Position, Recovered, Removal, Request, Runs, SavedPlan, Source, Update, Watcher,
    Workspace, approval, catalog, drift, rollback, source,
};
use crate::blocking;
use crate::codegen::Language;
use crate::model::{
    Error, Event, HoldsSecrets, Plan, PropertyMap, PropertyPath, Reader, Result, Scrubber,
    Snapshot, StackIdentity, Step, Urn,
};
use crate::plugin::{Launcher, Spares};
use crate::project::Project;
use crate::store::{Shortcut, Stored};

/// The tag that marks a stack as production.
const PRODUCTION_TAG: &str = "plumb:production";

/// Cloning one is cheap. It keeps no state in memory: each call reads the backend.
#[derive(Clone)]
pub struct Stack {
    workspace: Workspace,
    identity: StackIdentity,
}

/// Its name, and its place in the backend.
impl Stack {
    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn identity(&self) -> &StackIdentity {
        &self.identity
    }

    pub fn name(&self) -> &str {
        &self.identity.stack
    }

    /// Makes this the stack that commands in the project use when none is named.
    pub fn select(&self) -> Result<()> {
        self.workspace.finder().select(Some(&self.identity))
    }

    /// Rewrites every URN, and takes the history, the stack file and the selection along.
    pub async fn rename(&self, name: &str) -> Result<Self> {
        lifecycle::rename(self, name).await
    }

    /// Removes the stack, its history and its stack file.
    pub async fn remove(&self, removal: Removal) -> Result<()> {
        lifecycle::remove(self, removal).await
    }

    pub async fn tags(&self) -> Result<BTreeMap<String, String>> {
        self.store().tags().await
    }

    /// Sets a tag, or without a value removes it.
    pub async fn set_tag(&self, name: &str, value: Option<&str>) -> Result<()> {
        self.store().set_tag(name, value).await
    }

    /// Whether it has the tag `plumb:production`, with any value but `false`.
    pub async fn is_production(&self) -> Result<bool> {
        Ok(self
            .tags()
            .await?
            .get(PRODUCTION_TAG)
            .is_some_and(|value| !value.eq_ignore_ascii_case("false")))
    }

    pub async fn set_production(&self, is_production: bool) -> Result<()> {
        self.set_tag(PRODUCTION_TAG, is_production.then_some("true")).await
    }

    /// Its project, its name and its backend, for a question about it.
    pub(crate) fn describe(&self) -> String {
        format!(
            "{}/{} in {}",
            self.urn_identity().project,
            self.name(),
            self.workspace.backend_url()
        )
    }
}

/// Its state and its history.
impl Stack {
    /// The state with its secrets still encrypted, which needs no key. It may have
    /// [faults](Snapshot::faults).
    pub async fn state(&self) -> Result<Snapshot> {
        self.store().state().await
    }

    /// Decrypts the secrets in a state of this stack. A state without any needs no key.
    pub async fn decrypt(&self, state: Snapshot) -> Result<Snapshot> {
        self.keys().decrypt_state(state).await
    }

    /// The stack's outputs, with secrets decrypted but still marked.
    pub async fn outputs(&self) -> Result<PropertyMap> {
        let mut state = self.load_root().await?.snapshot;
        state.resources.retain(|resource| resource.urn.is_root_stack());
        state.pending_operations.clear();
        Ok(self.decrypt(state).await?.stack_outputs().cloned().unwrap_or_default())
    }

    /// Up to `count` updates, newest first, after leaving out the newest `skip`.
    pub async fn history(&self, skip: usize, count: usize) -> Result<Vec<Update>> {
        self.store().history().updates(skip, count).await
    }

    /// The updates among the newest `versions` that changed a resource, or its value at `path`. The
    /// resource is a URN or a name, and is followed through renames. Secrets are open if the key is at hand.
    pub async fn blame(
        &self,
        resource: &str,
        path: Option<&PropertyPath>,
        versions: usize,
    ) -> Result<Blame> {
        blame::blame(self, resource, path, versions).await
    }

    /// Those that are under way, and those whose logs are kept.
    pub fn runs(&self) -> Runs {
        Runs { stacks: vec![self.clone()] }
    }

    /// The state as an update left it, with its secrets encrypted. URNs are those of today, even if
    /// the stack has been renamed since.
    pub async fn state_at(&self, version: u64) -> Result<Snapshot> {
        self.store().history().state_at(version).await
    }

    /// The stacks of its backend that have a reference to it. It fails if one cannot be read.
    pub async fn readers(&self) -> Result<Vec<Reader>> {
        let outputs = self.state().await?.stack_outputs().cloned().unwrap_or_default();
        let (readers, failure) = catalog::readers_of(self, &outputs).await?;
        failure.map_or(Ok(readers), Err)
    }

    /// How `other` differs from it in config, resources and outputs. Names that only carry the
    /// stack's name, generated names and IDs are lined up.
    pub async fn compare(&self, other: &Self) -> Result<Comparison> {
        compare::compare(self, other).await
    }

    /// A state of this stack as `pulumi stack export` writes it.
    pub async fn export(&self, mut state: Snapshot, show_secrets: bool) -> Result<String> {
        if show_secrets {
            state = self.decrypt(state).await?;
            state.reveal_for_export();
        }
        blocking::run(move || crate::store::export(&state)).await
    }

    /// The state, and what the user should know about it.
    pub(crate) async fn load(&self) -> Result<Stored> {
        self.store().load().await
    }

    /// The same, perhaps with no other resource than the one that has the outputs.
    pub(crate) async fn load_root(&self) -> Result<Stored> {
        self.store().backend.load_by(self.identity(), Shortcut::OnlyRoot).await
    }

    /// The whole, without what a run that is under way is working on.
    pub(crate) async fn load_beside_runs(&self, spares: Option<&Spares>) -> Result<Stored> {
        self.store().load_beside_runs(spares).await
    }

    /// Says whose `state` is, unless it is this stack's.
    pub(crate) fn foreign_origin(&self, state: &Snapshot) -> Option<String> {
        ownership::foreign_origin(state, &self.urn_identity())
    }
}

/// Changes to the state alone.
impl Stack {
    /// Works out an edit and checks its result. Writes nothing.
    pub async fn preview_edit(&self, edit: Edit) -> Result<EditPreview> {
        edit::preview(edit, self.keys()).await
    }

    /// Takes the lock and makes the edit, unless the state has changed since its preview. The
    /// history then has the state from before it and from after it.
    ///
    /// An error of the kind [`ErrorKind::Applied`] comes after the state was written.
    pub async fn apply(&self, edit: EditPreview) -> Result<()> {
        self.edit_writer().apply(edit).await
    }

    /// As [`Self::apply`], and finds the version that undoes it.
    pub(crate) async fn apply_with_undo(&self, edit: EditPreview) -> Result<AppliedEdit> {
        self.edit_writer().apply_with_undo(edit).await
    }

    /// Works out a move of resources with their children. Their providers are copied, and their
    /// secrets go under the destination's key. Writes nothing.
    pub async fn preview_move(
        &self,
        urns: &[Urn],
        with_parents: bool,
        destination: &Self,
    ) -> Result<MovePreview> {
        edit::preview_move(self, urns, with_parents, destination).await
    }

    /// Replaces the state with an exported one, and returns what the operator should know.
    ///
    /// A state that is invalid or another stack's is refused without `force`. With it, another
    /// stack's URNs become this one's. As in Pulumi, pending operations are dropped.
    pub async fn import(&self, exported: &[u8], force: bool) -> Result<Vec<String>> {
        self.import_owned(exported.to_vec(), force).await
    }

    /// Works out the change to a state that was exported and then edited. Writes nothing, and fails
    /// if the stored state is no longer `exported`.
    pub async fn preview_edited(
        &self,
        exported: &Snapshot,
        edited: Vec<u8>,
    ) -> Result<EditPreview> {
        edit::preview_edited(exported, edited, self.keys()).await
    }

    pub(crate) async fn import_owned(&self, exported: Vec<u8>, force: bool) -> Result<Vec<String>> {
        edit::import(exported, force, self.keys(), self.edit_writer()).await
    }

    /// Encrypts the state and the stack file anew, under `default`, `passphrase` or the URL of a
    /// key service. With `new_passphrase`, that is the new key.
    pub async fn change_secrets_provider(
        &self,
        provider: &str,
        new_passphrase: Option<String>,
    ) -> Result<()> {
        self.change_key(provider, new_passphrase).await.map(drop)
    }

    /// Returns whether the new key opens the history too.
    pub(crate) async fn change_key(
        &self,
        provider: &str,
        new_passphrase: Option<String>,
    ) -> Result<bool> {
        keys::change::change_key(self, provider, new_passphrase).await
    }
}

/// Its lock, and what an interrupted run has left.
impl Stack {
    pub async fn lock_holders(&self) -> Result<Vec<LockHolder>> {
        self.store().lock_holders().await
    }

    /// Folds the journal of an interrupted run into the state, and removes every lock. A stack that
    /// vanished under a run comes back: open it with [`Workspace::stack_to_recover`]. An interrupted
    /// move, rename, removal or change of key is finished or undone.
    pub async fn recover(&self) -> Result<Recovered> {
        recovery::recover(self).await
    }

    /// The version whose state was overwritten by a run that had lost its lock, which a store
    /// without conditional writes lets happen. Nothing runs until a restore or an import.
    pub async fn overwritten_version(&self) -> Result<Option<u64>> {
        self.store().backend.overwritten_version(&self.identity).await
    }

    /// Whether a run or a change of several writes is unfinished. It may still be under way.
    pub(crate) async fn needs_recovery(&self) -> Result<bool> {
        self.store().needs_recovery().await
    }
}

/// Its code.
impl Stack {
    /// Where the program declares a resource of `preview`, and what Git knows of that.
    pub async fn source(&self, preview: &Outcome, urn: &Urn) -> Result<Source> {
        let step = preview.plan.get(&urn.clone().into());
        let step = step.ok_or_else(|| Error::other(format!("the plan has no resource {urn}")))?;
        self.source_of_step(step, &preview.scrubber).await
    }

    pub(crate) async fn source_of_step(&self, step: &Step, scrubber: &Scrubber) -> Result<Source> {
        source::source_of(self, step, scrubber).await
    }

    /// A command that opens `$VISUAL` or `$EDITOR` there.
    pub fn editor(&self, position: &Position) -> Result<std::process::Command> {
        position.editor(self.project()?.root())
    }

    /// Sets what the preview of a refresh has found against the code. If there is drift, it previews
    /// the program for that.
    pub async fn explain_drift(&self, refresh: &Outcome) -> Result<DriftReport> {
        self.explain_refresh(refresh.plan.clone(), refresh.scrubber.clone(), None).await
    }

    pub(crate) async fn explain_refresh(
        &self,
        plan: Arc<Plan>,
        scrubber: Scrubber,
        control: Option<crate::engine::Control>,
    ) -> Result<DriftReport> {
        drift::explain(self, plan, scrubber, control).await
    }

    /// Watches its project's files and its stack file.
    pub async fn watch(&self) -> Result<Watcher> {
        self.watch_also(Vec::new()).await
    }

    /// Watches these files and folders too.
    pub async fn watch_also(&self, paths: Vec<PathBuf>) -> Result<Watcher> {
        Watcher::of([self].into_iter(), paths).await
    }
}

/// What a run can be given.
impl Stack {
    /// Makes `request` run the commit and the config of an earlier version. It checks that commit out
    /// in a temporary folder, which goes with the last copy of the request.
    pub async fn rollback(&self, version: u64, request: Request) -> Result<Request> {
        rollback::request(self, version, request).await
    }

    /// Writes the plan of a preview of `request` that succeeded, with its secrets encrypted.
    pub async fn save_plan(&self, request: &Request, preview: &Outcome, path: &Path) -> Result<()> {
        approval::save(request, preview, path, self.keys()).await
    }

    /// Checks that the plan is this stack's, and decrypts it.
    pub async fn open_plan(&self, saved: SavedPlan) -> Result<SavedPlan> {
        saved.open(self.keys(), self.workspace.directory()).await
    }

    /// Whether the state is still the one that the plan was made for.
    pub(crate) async fn is_as_planned(&self, plan: &Plan) -> Result<bool> {
        let hash = self.load().await?.hash;
        Ok(plan.basis.as_ref().is_none_or(|basis| basis.state == hash))
    }

    /// One import for each object that the state file manages. Its providers must be packages of
    /// the project, or have mappings. `events` hears of downloads, and of what is left out.
    pub async fn imports_from_terraform(
        &self,
        state_file: &Path,
        events: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Vec<ImportSpec>> {
        terraform_import::imports(state_file, &self.launcher(events)?, &self.urn_identity()).await
    }

    /// Code that declares what an import adopts, with its parents, providers and references.
    /// `variables` has what the program calls a resource, where that is not its name.
    pub async fn declarations(
        &self,
        import: &Outcome,
        language: Language,
        variables: BTreeMap<Urn, String>,
    ) -> Result<String> {
        let packages = Packages::using(self.launcher(drop)?);
        let state = self.state().await?;
        declarations::of_import(&import.plan, &state, &packages, (variables, language)).await
    }

    fn launcher(&self, events: impl Fn(Event) + Send + Sync + 'static) -> Result<Launcher> {
        let project = Some(self.workspace.folder().project()?.clone());
        Ok(Launcher::new(self.workspace.home(), project, Arc::new(events), Scrubber::default()))
    }
}

/// The parts.
impl Stack {
    pub(super) fn new(workspace: Workspace, identity: StackIdentity) -> Self {
        if let Some(cipher) = workspace.backend().cipher(&identity) {
            workspace.keyring().adopt(cipher);
        }
        Self { workspace, identity }
    }

    /// The same stack with its project file as it is now.
    pub(super) fn reread(&self) -> Result<Self> {
        Ok(Self::new(self.workspace.reread()?, self.identity.clone()))
    }

    /// The same stack with another checkout of its project.
    pub(super) fn in_checkout(
        &self,
        directory: &Path,
        config_file: Option<PathBuf>,
    ) -> Result<Self> {
        let stack =
            Self::new(self.workspace.in_folder(directory, config_file)?, self.identity.clone());
        stack.project()?;
        Ok(stack)
    }

    pub(super) fn store(&self) -> StackStore<'_> {
        self.workspace.store_of(&self.identity)
    }

    pub(super) fn config_file(&self) -> ConfigFile<'_> {
        ConfigFile {
            store: self.store(),
            folder: self.workspace.folder(),
            path_override: self.workspace.config_file(),
        }
    }

    pub(super) fn keys(&self) -> Keys<'_> {
        Keys { store: self.store(), file: self.config_file(), keyring: self.workspace.keyring() }
    }

    pub(super) fn config_reader(&self) -> ConfigReader<'_> {
        ConfigReader { file: self.config_file(), keys: self.keys() }
    }

    pub(super) fn config_writer(&self) -> ConfigWriter<'_> {
        ConfigWriter { file: self.config_file(), keys: self.keys() }
    }

    fn edit_writer(&self) -> EditWriter<'_> {
        EditWriter { store: self.store(), file: self.config_file() }
    }

    /// The workspace's project, if this stack is one of its own.
    pub(crate) fn project(&self) -> Result<&Arc<Project>> {
        self.config_file().project()
    }

    /// The names that URNs are made of.
    pub(crate) fn urn_identity(&self) -> StackIdentity {
        self.config_file().urn_identity()
    }
}
