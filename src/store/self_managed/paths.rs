//! Where each of a stack's blobs lives.

use crate::model::StackIdentity;
use crate::store::format::Compression;

/// The only organization of a self-managed backend.
pub const ORGANIZATION: &str = "organization";

pub const META: &str = ".pulumi/meta.yaml";
pub const STACKS: &str = ".pulumi/stacks";
pub const LOCKS: &str = ".pulumi/locks";
/// Pulumi lists nothing below `.pulumi/plumb`.
pub const ENVIRONMENTS: &str = ".pulumi/plumb/environments";
pub const WAITING: &str = ".pulumi/plumb/waiting";

pub struct Paths {
    pub stack: StackIdentity,
    /// `<project>/<stack>`, or in the legacy layout `<stack>`.
    path: String,
    /// As the checkpoint and the folder of locks have it.
    pub full_name: String,
}

impl Paths {
    pub fn new(stack: &StackIdentity) -> Self {
        let path = format!("{}/{}", stack.project, stack.stack);
        Self { stack: stack.clone(), path, full_name: stack.to_string() }
    }

    pub fn legacy(stack: &StackIdentity) -> Self {
        Self { stack: stack.clone(), path: stack.stack.clone(), full_name: stack.stack.clone() }
    }

    pub fn is_legacy(&self) -> bool {
        self.full_name == self.stack.stack
    }

    pub fn checkpoint(&self, form: Compression) -> String {
        format!("{STACKS}/{}{}", self.path, form.extension())
    }

    /// The checkpoint as it was before the last change.
    pub fn previous_checkpoint(&self, form: Compression) -> String {
        self.checkpoint(form) + ".bak"
    }

    pub fn tags(&self) -> String {
        format!("{STACKS}/{}.pulumi-tags", self.path)
    }

    pub fn history(&self) -> String {
        format!(".pulumi/history/{}", self.path)
    }

    pub fn backups(&self) -> String {
        format!(".pulumi/backups/{}", self.path)
    }

    pub fn locks(&self) -> String {
        format!("{LOCKS}/{}", self.full_name)
    }

    /// Journals, rescues, heartbeats and the note. Empty between commands that end well.
    pub fn runs(&self) -> String {
        format!(".pulumi/plumb/runs/{}", self.path)
    }

    pub fn logs(&self) -> String {
        format!(".pulumi/plumb/logs/{}", self.path)
    }

    pub fn waiting(&self) -> String {
        format!("{WAITING}/{}", self.path)
    }

    pub fn note(&self) -> String {
        format!("{}/unfinished.json", self.runs())
    }

    pub fn versions(&self) -> String {
        format!(".pulumi/plumb/versions/{}.json", self.path)
    }

    /// What recovery could not save into the state, for a person to look at.
    pub fn kept(&self) -> String {
        format!(".pulumi/plumb/kept/{}", self.path)
    }
}
