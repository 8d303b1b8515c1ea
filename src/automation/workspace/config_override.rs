//! `--config-file`, which is for one stack: the first that is opened or created.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::model::{Context, Result, StackIdentity};

/// Clones share the owner.
#[derive(Clone)]
pub struct ConfigOverride {
    path: Option<PathBuf>,
    owner: Arc<Mutex<Option<StackIdentity>>>,
    /// False in the workspace of every other stack.
    applies: bool,
}

impl ConfigOverride {
    pub fn new(path: Option<PathBuf>) -> Result<Self> {
        let path =
            path.map(std::path::absolute).transpose().context("cannot find the config file")?;
        Ok(Self { path, owner: Arc::default(), applies: true })
    }

    pub fn path(&self) -> Option<&Path> {
        if self.applies { self.path.as_deref() } else { None }
    }

    pub fn for_stack(&self, stack: &StackIdentity) -> Self {
        let applies = self.owner.lock().as_ref().is_none_or(|owner| owner == stack);
        Self { applies, ..self.clone() }
    }

    pub fn disabled(&self) -> Self {
        Self { applies: false, ..self.clone() }
    }

    /// Makes `stack` the owner, unless there is one.
    pub fn claim(&self, stack: &StackIdentity) {
        self.owner.lock().get_or_insert_with(|| stack.clone());
    }

    pub fn follow_rename(&self, stack: &StackIdentity, renamed: &StackIdentity) {
        let mut owner = self.owner.lock();
        if owner.as_ref() == Some(stack) {
            *owner = Some(renamed.clone());
        }
    }
}
