//! What the backend holds for the stack, as the State, Outputs and Recovery views show it.

use std::sync::Arc;

use super::inventory::{self, Listed};
use super::outputs::Entry;
use super::recovery::Trouble;
use crate::automation::LockHolder;
use crate::console::input::command::Command;
use crate::console::message::Effect;
use crate::console::state::Console;
use crate::console::widgets::Prose;
use crate::model::{Config, Error, Resource, Result, Scrubber, Snapshot};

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
    /// Whether the secrets are decrypted.
    pub open: bool,
}

impl Stored {
    pub fn new(
        state: Snapshot,
        config: Result<Config>,
        holders: Result<Vec<LockHolder>>,
        open: bool,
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
            open,
        }
    }
}

#[derive(Default)]
pub enum Load {
    #[default]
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
}

impl Console {
    pub fn load_stored(&mut self) {
        if self.place.stack.is_some() {
            self.ask(Effect::LoadStored { insist: false });
        }
    }

    /// Has every view catch up with a run or an edit.
    pub fn stack_changed(&mut self) {
        self.load_stored();
        self.history.invalidate();
        self.forget_drift();
    }

    pub fn stored_loaded(&mut self, loaded: Result<Arc<Stored>>) {
        let selected = self.selected_resource().map(|record| record.urn.clone());
        let was_sealed = self.stored.ready().is_some_and(|stored| !stored.open);
        self.stored = loaded.map_or_else(Load::Failed, Load::Ready);
        self.resources.list.reset();
        self.recovery.reset();
        let entry = self.outputs.selected();
        self.outputs.reset();
        self.refresh_outputs();
        entry.into_iter().for_each(|entry| _ = self.outputs.select(entry));
        selected.into_iter().for_each(|urn| _ = self.select_resource(&urn));
        if was_sealed && self.stored.ready().is_some_and(|stored| stored.open) {
            self.history.compare_again();
            let reveal = self.settings.keymap.label(Command::Reveal);
            self.tell(format!("The secrets are decrypted; {reveal} reveals one"));
        }
    }

    /// What a list of stored things says when it has no rows.
    pub fn instead_of_rows(&self, filtered: bool, empty: &str) -> Prose {
        let key = |command| self.settings.keymap.label(command);
        match &self.stored {
            Load::Loading => Prose::of("Reading the state…", "muted"),
            Load::Failed(error) => {
                let mut prose = Prose::of_error(error);
                prose.gap().say(format!("{} tries again.", key(Command::Reload)), "muted");
                prose
            }
            Load::Ready(_) if filtered => Prose::of(
                format!("Nothing matches the filter. {} clears it.", key(Command::Back)),
                "muted",
            ),
            Load::Ready(_) => Prose::of(empty, "muted"),
        }
    }
}
