//! Many stacks and one plan: every project below a folder that has a stack of one name.

mod changed;
mod discover;
mod overview;
mod place;
mod planned;
mod queue;
mod report;
mod run;
mod saved;
mod schedule;
mod selection;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::overview::MemberStatus;
pub(crate) use self::place::Place;
pub(crate) use self::planned::PlannedOutputs;
pub(crate) use self::report::upstream_first;
pub use self::report::{EstateReport, MemberReport, Standing};
pub use self::run::EstateRun;
pub use self::saved::SavedEstatePlan;
pub(crate) use self::schedule::Schedule;
pub use self::selection::Selection;
use super::{Request, Review, Stack, Watcher, WorkspaceOptions};
use crate::model::{Error, Plan, Result, StackIdentity};

/// Cloning one is cheap. A member is known by its place in [`Self::members`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Estate {
    /// How many stacks run at once.
    pub parallel: usize,
    root: PathBuf,
    name: String,
    members: Arc<[Member]>,
    warnings: Vec<String>,
}

#[derive(Clone)]
#[non_exhaustive]
pub struct Member {
    /// Of its project, from the estate's folder.
    pub path: PathBuf,
    /// Or why it cannot be opened.
    pub stack: Result<Stack>,
    /// Known unless its project or its backend cannot be read.
    identity: Option<StackIdentity>,
    location: Option<String>,
}

impl Member {
    /// `organization/project/stack`, or else its path.
    pub fn full_name(&self) -> String {
        self.identity.as_ref().map_or_else(|| self.path.display().to_string(), ToString::to_string)
    }

    /// `project/stack`, or else its path.
    pub fn name(&self) -> String {
        match &self.identity {
            Some(identity) => format!("{}/{}", identity.project, identity.stack),
            None => self.full_name(),
        }
    }

    /// Its project's runtime.
    pub fn language(&self) -> Option<&str> {
        Some(&self.stack.as_ref().ok()?.project().ok()?.runtime.as_ref()?.name)
    }

    fn of(path: PathBuf, stack: Stack) -> Self {
        let identity = Some(stack.identity().clone());
        Self { path, identity, location: Some(stack.store().location()), stack: Ok(stack) }
    }

    fn unreadable(path: PathBuf, error: Error) -> Self {
        Self { path, stack: Err(error), identity: None, location: None }
    }
}

impl Estate {
    /// Finds the projects in `directory` and below it whose backends have the stack `name`.
    pub async fn open(
        directory: impl AsRef<Path>,
        name: &str,
        options: WorkspaceOptions,
    ) -> Result<Self> {
        discover::estate(directory.as_ref(), name, options).await
    }

    /// The names that [`Self::open`] would find stacks for.
    pub async fn names(
        directory: impl AsRef<Path>,
        options: WorkspaceOptions,
    ) -> Result<BTreeSet<String>> {
        discover::stack_names(directory.as_ref(), options).await
    }

    /// Whether `directory` is in no project, and has one below it.
    pub fn is_at(directory: impl AsRef<Path>) -> bool {
        discover::is_above_projects(directory.as_ref())
    }

    /// Of stacks that were opened without their projects, which can only be watched.
    pub(crate) fn of_stacks(stacks: Vec<Stack>) -> Self {
        let name = stacks.first().map_or("", Stack::name).to_owned();
        let members = stacks.into_iter().map(|stack| Member::of(PathBuf::from("."), stack));
        Self::new(PathBuf::new(), name, members.collect())
    }

    fn new(root: PathBuf, name: String, members: Vec<Member>) -> Self {
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            parallel: processors.max(4),
            root,
            name,
            members: members.into(),
            warnings: Vec::new(),
        }
    }

    pub fn directory(&self) -> &Path {
        &self.root
    }

    /// The name that its stacks share.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// In the order of their paths.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// Of projects that were left out, and perhaps should not have been.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What the backends say of each member. It takes no key, and runs no program.
    pub async fn overview(&self) -> Vec<MemberStatus> {
        overview::overview(self).await
    }

    /// Watches the files of the members that can be opened.
    pub async fn watch(&self) -> Result<Watcher> {
        Watcher::of(self.members.iter().filter_map(|member| member.stack.as_ref().ok()), Vec::new())
            .await
    }

    /// The members that `selection` chooses, for `request`. The others are read as they are stored.
    pub async fn select(&self, selection: &Selection, request: &Request) -> Result<Self> {
        selection::select(self, selection, request).await
    }

    /// Starts `request` on every member: a preview, which takes no lock, or a run without one.
    pub async fn start(&self, request: &Request) -> EstateRun {
        let schedule = Schedule::new(self, request).await;
        EstateRun::start(self, request, schedule.requests(request), schedule)
    }

    /// Applies the plans of a `preview` of `request`. `review` says what is approved of each, and
    /// to skip all of a plan's [changes](Plan::changes) is to skip its stack.
    ///
    /// [`Review::None`] is for a run that nobody reviews. It is lenient, and a stack whose state has
    /// changed since is previewed again.
    pub fn apply(
        &self,
        request: &Request,
        preview: &EstateReport,
        review: impl FnMut(usize, &Arc<Plan>) -> Review,
    ) -> Result<EstateRun> {
        let (schedule, requests) = Schedule::for_plans(self, request, preview, review)?;
        Ok(EstateRun::start(self, request, requests, schedule))
    }

    /// Writes the plans of a preview in which every member succeeded, each under its stack's key.
    pub async fn save_plan(&self, preview: &EstateReport, path: &Path) -> Result<()> {
        saved::save(self, preview, path).await
    }

    /// Decrypts a plan, and finds its stacks among the members.
    pub async fn open_plan(&self, path: &Path) -> Result<SavedEstatePlan> {
        saved::open(self, path).await
    }

    /// The other members count as done, so a reference to one is noted, and reads its state.
    async fn start_only(&self, members: &BTreeSet<usize>, request: &Request) -> EstateRun {
        let schedule = Schedule::new(self, request).await;
        schedule.change(|queue| {
            for other in (0..self.members.len()).filter(|it| !members.contains(it)) {
                queue.end(other, Standing::Unchanged);
            }
        });
        EstateRun::start(self, request, schedule.requests(request), schedule)
    }

    fn with_members(&self, chosen: impl IntoIterator<Item = usize>) -> Self {
        let members = chosen.into_iter().map(|member| self.members[member].clone());
        Self { members: members.collect(), ..self.clone() }
    }
}
