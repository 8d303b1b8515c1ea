//! What all the views of a stack can read.

use std::path::PathBuf;
use std::sync::Arc;

use crate::automation::{Request, Workspace};
use crate::console::intent::Intent;
use crate::console::message::StackId;
use crate::console::stack::steps::StepTable;
use crate::console::stack::stored::Load;
use crate::console::widgets::Prose;
use crate::model::{Error, Operation, Resource, Scrubber, StackIdentity, Urn, advice};

/// What stays the same while a stack is open.
#[derive(Clone, Default)]
pub struct StackInfo {
    pub id: StackId,
    /// Absent on the screen that stands in until a stack is picked.
    pub identity: Option<StackIdentity>,
    /// The name of the estate that the console is open on. Without a stack, this is its own screen.
    pub estate: Option<String>,
    /// The file that the command line gave for this stack.
    pub config_file: Option<PathBuf>,
    pub backend: String,
    pub read_only: bool,
    /// Learns each secret that is decrypted, so that it is masked where it appears unmarked.
    pub scrubber: Scrubber,
    /// Makes the commands that a message advises act on this stack.
    pub advice: advice::Scope,
}

impl StackInfo {
    pub fn placeholder(workspace: &Workspace) -> Self {
        Self {
            backend: workspace.backend_url().to_owned(),
            read_only: workspace.is_read_only(),
            ..Self::default()
        }
    }

    pub fn name(&self) -> &str {
        self.identity.as_ref().map_or("", |identity| &identity.stack)
    }

    /// Tells it from the other open stacks.
    pub fn label(&self) -> &str {
        match &self.identity {
            Some(identity) if self.estate.is_some() => &identity.project,
            _ => self.name(),
        }
    }

    /// For the header and the terminal's title.
    pub fn title(&self) -> Option<String> {
        match (&self.identity, &self.estate) {
            (Some(identity), _) => Some(format!("{}/{}", identity.project, identity.stack)),
            (None, estate) => Some(format!("*/{}", estate.as_ref()?)),
        }
    }

    pub fn is_estate(&self) -> bool {
        self.estate.is_some() && self.identity.is_none()
    }

    pub fn is_member(&self) -> bool {
        self.estate.is_some() && self.identity.is_some()
    }
}

/// Only the screen changes it.
pub struct Shared {
    pub info: StackInfo,
    /// What the stack was opened for. Drift and Recovery lead to other requests for a while.
    pub home: Request,
    pub stored: Load,
    /// As its tags or its latest plan say.
    pub is_production: bool,
    /// Between runs. A run says in its log when it has the lock.
    pub holds_lock: bool,
    /// Whether this is the stack on the screen.
    pub is_active: bool,
    /// Whether this console is changing the stack.
    pub is_applying: bool,
    /// Whether the console closes once its runs have ended.
    pub is_leaving: bool,
}

impl Shared {
    /// Whether it should say so in the footer when its run ends. An estate has a table for that.
    pub fn tells_from_afar(&self) -> bool {
        !self.is_active && !self.info.is_member()
    }

    /// Its project, its name and its backend, for a question about it.
    pub fn nameplate(&self) -> Prose {
        let name = format!("{} in {}", self.info.title().unwrap_or_default(), self.info.backend);
        let mut prose = Prose::default();
        if self.is_production {
            prose.item((" PRODUCTION ", "error.production"), format!(" {name}"), "error");
        } else {
            prose.say(name, "accent");
        }
        prose
    }

    /// Targets on the command line were meant for one operation only.
    pub fn request_for(&self, operation: Operation) -> Request {
        if self.home.operation == operation {
            self.home.clone()
        } else {
            self.bare_request(operation)
        }
    }

    /// Without the command line's targets and other options.
    pub fn bare_request(&self, operation: Operation) -> Request {
        let mut request = self.home.clone();
        request.operation = operation;
        request.options = Default::default();
        request
    }

    /// Text from a state or a plan, without any known secret that it holds unmarked.
    pub fn masked(&self, text: &str) -> String {
        crate::diff::conceal(text, &self.info.scrubber).into_owned()
    }

    /// The error and its hint, with advice that names this stack.
    pub fn explain(&self, error: &Error) -> Prose {
        Prose::of_error(&self.info.advice.apply_to_error(error))
    }
}

/// Where the resources that a view shows come from.
#[derive(Clone, Copy)]
pub enum Source<'s> {
    State(&'s Load),
    Plan(&'s StepTable),
}

impl<'s> Source<'s> {
    pub fn records(self) -> Vec<&'s Arc<Resource>> {
        match self {
            Self::State(stored) => stored.resources().iter().collect(),
            Self::Plan(table) => table.records().collect(),
        }
    }

    pub fn link_to(self, urn: Urn) -> Intent {
        match self {
            Self::State(_) => Intent::ShowResource(urn),
            Self::Plan(_) => Intent::ShowStep(urn),
        }
    }

    pub fn decrypt(self) -> Intent {
        match self {
            Self::State(_) => Intent::DecryptState,
            Self::Plan(_) => Intent::OpenPlan,
        }
    }
}
