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

#[derive(Clone, Debug)]
pub struct Keys {
    pub stack: StackIdentity,
    /// `<project>/<stack>`, or in the legacy layout `<stack>`.
    path: String,
    /// As the checkpoint and the folder of locks have it.
    pub full_name: String,
}

impl Keys {
    pub fn new(stack: &StackIdentity, legacy: bool) -> Self {
        let (path, full_name) = if legacy {
            (stack.stack.clone(), stack.stack.clone())
        } else {
            (format!("{}/{}", stack.project, stack.stack), stack.to_string())
        };
        Self { stack: stack.clone(), path, full_name }
    }

    pub fn checkpoint(&self, form: Compression) -> String {
        format!("{STACKS}/{}{}", self.path, form.extension())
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

    /// Journals, rescues, heartbeats and the note. Empty unless something is under way or was interrupted.
    pub fn runs(&self) -> String {
        format!(".pulumi/plumb/runs/{}", self.path)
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
