//! What the backend holds for the stack, as the State, Outputs and Recovery views show it.

mod entry;
pub mod inventory;

use std::sync::Arc;

pub use self::entry::{Entry, excerpt};
use self::inventory::Listed;
use super::recovery::Trouble;
use crate::automation::LockHolder;
use crate::model::{Config, Error, ErrorKind, Resource, Result, Scrubber, Snapshot};

/// Prepared off the drawing thread.
pub struct Stored {
    pub resources: Vec<Arc<Resource>>,
    /// One for each resource.
    pub listed: Vec<Listed>,
    pub entries: Vec<Entry>,
    pub config_error: Option<Error>,
    /// Whether the config lacks what its environments fetch from other services.
    pub has_unopened_environments: bool,
    pub troubles: Vec<Trouble>,
    /// Why it is not known whether the stack is locked.
    pub lock_error: Option<Error>,
    pub is_decrypted: bool,
    pub is_production: bool,
}

impl Stored {
    pub fn new(
        state: Snapshot,
        config: Result<Config>,
        holders: Result<Vec<LockHolder>>,
        scrubber: &Scrubber,
    ) -> Self {
        let entries = Entry::all(state.stack_outputs(), config.as_ref().ok(), scrubber);
        let lock_error = holders.as_ref().err().cloned();
        let troubles = Trouble::all(&state, holders.unwrap_or_default());
        let (resources, listed) = inventory::list(state.resources, scrubber);
        Self {
            resources,
            listed,
            entries,
            config_error: config.err(),
            has_unopened_environments: false,
            troubles,
            lock_error,
            is_decrypted: true,
            is_production: false,
        }
    }
}

pub enum Load {
    Loading,
    Failed(Error),
    Ready(Arc<Stored>),
}

impl Load {
    pub fn ready(&self) -> Option<&Stored> {
        if let Self::Ready(stored) = self { Some(stored) } else { None }
    }

    pub fn resources(&self) -> &[Arc<Resource>] {
        self.ready().map_or(&[], |stored| &stored.resources)
    }

    pub fn entries(&self) -> &[Entry] {
        self.ready().map_or(&[], |stored| &stored.entries)
    }

    pub fn troubles(&self) -> &[Trouble] {
        self.ready().map_or(&[], |stored| &stored.troubles)
    }

    pub fn is_decrypted_since(&self, before: &Self) -> bool {
        before.ready().is_some_and(|stored| !stored.is_decrypted)
            && self.ready().is_some_and(|stored| stored.is_decrypted)
    }
}

pub fn needs_passphrase(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::PassphraseMissing | ErrorKind::PassphraseWrong)
}
