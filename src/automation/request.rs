//! What to run.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Control, ImportSpec, Options, PolicyPack, Review};
use crate::model::{Operation, Scrubber, Step};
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
    /// Takes the place of the project's program.
    pub(crate) program: Option<Arc<dyn Program>>,
    /// The address of a language runtime that serves the program.
    pub(crate) client: Option<String>,
    /// Learns the run's secrets. Copies of a request share it.
    pub(crate) scrubber: Scrubber,
    pub(super) gate: Option<Gate>,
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

pub(super) type Gate = Arc<dyn Fn(&Step) -> Verdict + Send + Sync>;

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
            program: None,
            client: None,
            scrubber: Scrubber::default(),
            gate: None,
        }
    }

    /// Asks `callback` about each step that changes something, before its provider is called.
    /// It must return at once: to take longer, answer [`Verdict::Hold`]. It cannot approve a step
    /// that [`Review::Hold`] holds: only [`Control::decide`] can.
    #[must_use]
    pub fn on_step(mut self, callback: impl Fn(&Step) -> Verdict + Send + Sync + 'static) -> Self {
        self.gate = Some(Arc::new(callback));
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
}
