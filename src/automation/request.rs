//! What to run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Control, ImportSpec, Options, Review};
use crate::model::Operation;
use crate::runtime::Program;

#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    pub operation: Operation,
    /// Works out the steps and changes nothing. A preview of a refresh finds drift.
    pub preview: bool,
    pub options: Options,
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
    /// The hash of the state that a saved plan was made for.
    pub(crate) planned_for: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PolicyPack {
    pub directory: PathBuf,
    /// A JSON file of settings for its policies.
    pub config: Option<PathBuf>,
}

impl Request {
    pub fn new(operation: Operation) -> Self {
        Self {
            operation,
            preview: false,
            options: Options::default(),
            review: Review::None,
            imports: Vec::new(),
            message: None,
            metadata: BTreeMap::new(),
            parallel: None,
            policy_packs: Vec::new(),
            control: None,
            program: None,
            planned_for: None,
        }
    }

    /// The same request as a preview.
    #[must_use]
    pub fn previewed(&self) -> Self {
        Self { preview: true, ..self.clone() }
    }

    /// The same request for real, held against what was reviewed.
    #[must_use]
    pub fn reviewed(&self, review: Review) -> Self {
        Self { preview: false, review, ..self.clone() }
    }
}
