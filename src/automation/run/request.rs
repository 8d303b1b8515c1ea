//! What to run.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::automation::estate::Place;
use crate::automation::publish::Publisher;
use crate::automation::rollback::Rollback;
use crate::automation::{ApprovalRules, Stack};
use crate::engine::{Control, Review};
use crate::model::{
    Basis, Confirm, Error, ErrorKind, ImportSpec, Operation, Options, Plan, PolicyPack, Result,
    Scrubber, Step,
};
use crate::plugin::{Debugging, Spares};
use crate::runtime::Program;

/// One preview, update, refresh, destroy or import. Set its fields after [`Request::new`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    pub operation: Operation,
    /// Works out the steps and changes nothing. A preview of a refresh finds drift.
    pub preview: bool,
    pub options: Options,
    /// Overrides the project's `refresh: always`.
    pub never_refresh: bool,
    /// What was approved, and what happens to a step that was not.
    pub review: Review,
    /// What an import adopts.
    pub imports: Vec<ImportSpec>,
    /// For the history. Without one, the subject of the Git commit is used.
    pub message: Option<String>,
    /// More details for the history.
    pub metadata: BTreeMap<String, String>,
    /// Provider calls at once. The default is four for each processor.
    pub parallel: Option<usize>,
    pub policy_packs: Vec<PolicyPack>,
    /// Steers the run. Set it beforehand to start paused or confirming. Without it, the run gets
    /// one of its own.
    pub control: Option<Control>,
    /// Has a [`Job`](super::Job) wait for reviewers before it changes anything.
    pub approval: Option<ApprovalRules>,
    /// A shell command that is run when the run starts to wait, and when it ends.
    pub hook: Option<String>,
    /// What waits for a debugger before it starts.
    pub debugging: Debugging,
    /// Lets the runs that share it start sooner. Without it, only a [`Job`](super::Job) keeps anything.
    pub spares: Option<Spares>,
    /// Set if the run is a part of a job.
    pub(super) job: Option<Publisher>,
    /// Set if the run is one of an estate's.
    pub(crate) place: Option<Place>,
    /// Set if the program and the config are those of an earlier version.
    pub(crate) rollback: Option<Arc<Rollback>>,
    /// For a preview: the plan of a refresh, whose drift it takes as adopted.
    pub(in crate::automation) assumed: Option<Arc<Plan>>,
    /// Takes the place of the project's program.
    pub(crate) program: Option<Arc<dyn Program>>,
    /// The address of a language runtime that serves the program.
    pub(crate) client: Option<String>,
    /// Learns the run's secrets. Copies of a request share it.
    pub(crate) scrubber: Scrubber,
    pub(super) on_step: Option<StepCallback>,
}

/// What a callback says about a step that is about to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    Approve,
    /// Leaves the step out, along with whatever needs it.
    Skip,
    /// Sends [`Event::Held`](crate::model::Event::Held), and waits for [`Control::decide`]. Steps
    /// that do not need this one carry on.
    Hold,
}

pub(super) type StepCallback = Arc<dyn Fn(&Step) -> Verdict + Send + Sync>;

impl Request {
    pub fn new(operation: Operation) -> Self {
        Self {
            operation,
            preview: false,
            options: Options::default(),
            never_refresh: false,
            review: Review::None,
            imports: Vec::new(),
            message: None,
            metadata: BTreeMap::new(),
            parallel: None,
            policy_packs: Vec::new(),
            control: None,
            approval: None,
            hook: None,
            debugging: Debugging::default(),
            spares: None,
            job: None,
            place: None,
            rollback: None,
            assumed: None,
            program: None,
            client: None,
            scrubber: Scrubber::default(),
            on_step: None,
        }
    }

    /// Asks `callback` about each step that changes something, before its provider is called.
    /// It must return at once: to take longer, answer [`Verdict::Hold`]. It cannot approve a step
    /// that [`Review::Hold`] holds: only [`Control::decide`] can.
    #[must_use]
    pub fn on_step(mut self, callback: impl Fn(&Step) -> Verdict + Send + Sync + 'static) -> Self {
        self.on_step = Some(Arc::new(callback));
        self
    }

    /// Starts the run so that it holds these steps, from the first one on.
    #[must_use]
    pub fn confirming(mut self, confirm: Confirm) -> Self {
        self.control.get_or_insert_default().confirm(confirm);
        self
    }

    /// The same request as a preview.
    #[must_use]
    pub fn previewed(&self) -> Self {
        Self { preview: true, ..self.clone() }
    }

    /// The same request for real, held against what was reviewed. The run takes its targets and
    /// policy packs from the plan, and fails before any step if the state, the config or one of
    /// those packs has changed since the preview.
    #[must_use]
    pub fn reviewed(&self, review: Review) -> Self {
        Self { preview: false, review, ..self.clone() }
    }

    /// The run adds the secrets that it meets to `scrubber`, and masks those that it has already.
    #[must_use]
    pub(crate) fn scrubbed_with(self, scrubber: Scrubber) -> Self {
        Self { scrubber, ..self }
    }

    /// Fails if the approved plan leaves another stack without what it reads, unless that is forced.
    pub(crate) fn check_readers(&self) -> Result<()> {
        let is_forced = self.options.force || self.basis().is_some_and(|it| it.options.force);
        let Some(approval) = self.review.approval().filter(|_| !is_forced && !self.preview) else {
            return Ok(());
        };
        let released = self.place.as_ref().map_or(&[][..], Place::released);
        approval.stranded().without(released).refuse().map_err(Error::with_nothing_changed)
    }

    /// The version that it [rolls back](Stack::rollback) to.
    pub fn rolls_back_to(&self) -> Option<u64> {
        Some(self.rollback.as_ref()?.update.version)
    }

    /// `stack` with the project that this request runs.
    pub(crate) fn stack_for<'s>(&'s self, stack: &'s Stack) -> &'s Stack {
        self.rollback.as_ref().map_or(stack, |rollback| &rollback.stack)
    }

    /// An estate's memory is to follow its limit, and a rollback's folder is soon gone.
    pub(super) fn spares_to_use(&self) -> Option<&Spares> {
        self.spares.as_ref().filter(|_| self.place.is_none() && self.rollback.is_none())
    }

    /// What the plan that this request applies was made from.
    pub(super) fn basis(&self) -> Option<&Basis> {
        self.review.approval()?.plan().basis.as_ref()
    }

    /// Takes on the choices that a plan was made with. Asking for others is an error.
    pub(in crate::automation) fn adopt(&mut self, basis: &Basis) -> Result<()> {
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
