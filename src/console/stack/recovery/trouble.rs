//! What keeps a stack from running, and what can be done about it.

use std::sync::Arc;

use jiff::Timestamp;

use super::lock;
use crate::automation::{Liveness, LockHolder};
use crate::console::input::command::Command;
use crate::console::input::keymap::Keymap;
use crate::console::widgets::{Prose, words};
use crate::model::{Fault, PendingKind, PendingOperation, PropertyMap, Snapshot, Urn};

pub enum Trouble {
    Lock(LockHolder),
    /// With the inputs that the provider was sent.
    Pending(PendingOperation, Arc<PropertyMap>),
    Fault(Fault),
    /// Says whose state it is.
    Foreign(String),
    /// The version whose state a late write went over.
    Overwritten(u64),
    /// A run, or a change such as a move, is unfinished and holds no lock.
    Unsaved,
}

impl Trouble {
    pub fn all(state: &Snapshot, holders: Vec<LockHolder>) -> Vec<Self> {
        let pending = state.pending_operations.iter();
        let pending =
            pending.map(|it| Self::Pending(it.clone(), it.resource.inputs.clone().into()));
        let faults = state.faults().into_iter().map(Self::Fault);
        holders.into_iter().map(Self::Lock).chain(pending).chain(faults).collect()
    }

    /// Its kind, that kind's role, and what it is in a line.
    pub(super) fn summary(
        &self,
        now: Timestamp,
        all: &[Self],
    ) -> (&'static str, &'static str, String) {
        match self {
            Self::Lock(holder) => {
                let since = holder.since.map(|since| format!(", taken {}", words::ago(since, now)));
                let (kind, role) = lock::condition(holder);
                (kind, role, format!("{}{}", lock::who(holder), since.unwrap_or_default()))
            }
            Self::Pending(it, _) => {
                let operation = format!("{} {}", it.kind.as_str(), it.resource.urn.name());
                if lock::is_live(all) {
                    ("running", "muted", operation)
                } else {
                    ("pending", "warning", operation)
                }
            }
            Self::Fault(fault) => ("fault", "error", brief(fault)),
            Self::Foreign(_) => ("foreign", "error", "the URNs of another stack".into()),
            Self::Unsaved => ("unfinished", "error", "the work of an interrupted command".into()),
            Self::Overwritten(version) => {
                ("overwritten", "error", format!("the state of version {version}"))
            }
        }
    }

    /// The title of the pane that explains it, and the detail after that.
    pub(super) fn title(&self) -> (&str, &str) {
        match self {
            Self::Lock(_) => ("The stack is locked", ""),
            Self::Pending(it, _) => (it.resource.urn.name(), &it.resource.type_token),
            Self::Fault(_) => ("The state fails its checks", ""),
            Self::Foreign(_) => ("The state is another stack's", ""),
            Self::Unsaved => ("Something is unfinished", ""),
            Self::Overwritten(_) => ("An update was overwritten", ""),
        }
    }

    /// What it is, and the keys that settle it.
    pub(super) fn advice(&self, all: &[Self], keymap: &Keymap) -> Prose {
        let key = |command| (format!("{:<3}", keymap.label(command)), "key");
        let mut prose = Prose::default();
        match self {
            Self::Lock(holder) => {
                prose.field("holder", lock::who(holder));
                if let Some(since) = holder.since {
                    prose.field("since", words::moment(since));
                }
                prose.gap().say(lock::sign_of_life(holder), lock::condition(holder).1);
                if holder.liveness != Liveness::Gone {
                    prose.say("The preview starts by itself once the lock is released.", "muted");
                }
                let attach = match holder.liveness {
                    Liveness::Alive | Liveness::Unknown => "Attach to that run",
                    _ => "See how far that run got",
                };
                prose.gap().item(key(Command::Attach), attach, "text");
                if holder.liveness != Liveness::Alive {
                    let unlock = "Save what that run had finished, and unlock";
                    prose.item(key(Command::Unlock), unlock, "text");
                }
            }
            Self::Pending(pending, _) if lock::is_live(all) => {
                let doing = pending.kind.as_str();
                prose.say(format!("The run that holds the lock is {doing} it."), "text");
            }
            _ if lock::is_held(all) => {
                prose.say("This can be settled once the stack is unlocked.", "text");
            }
            Self::Pending(pending, _) => {
                let stopped = format!("A run stopped while {} it.", pending.kind.as_str());
                let clear = key(Command::ClearPending);
                if pending.kind == PendingKind::Creating {
                    prose.say(format!("{stopped} It may or may not exist."), "text").gap();
                    let adopt = "It exists: adopt it by its ID";
                    prose.item(key(Command::ImportPending), adopt, "text");
                    prose.item(clear, "It does not: forget the operation", "text");
                } else {
                    prose.say(format!("{stopped} A refresh finds out how it stands."), "text");
                    prose.gap().item(clear, "Forget the operation", "text");
                }
                prose.item(("   ", "key"), "Or keep it, and decide later", "muted");
            }
            Self::Unsaved => {
                let cause = "A run could not save its work, the stack vanished under one, or a \
                             change such as a move stopped halfway. Nothing can run until that is \
                             settled.";
                prose.say(cause, "text").gap();
                let save = "Settle it, and see what is left to do";
                prose.item(key(Command::Unlock), save, "text");
            }
            Self::Foreign(origin) => {
                prose.say(format!("Nothing can run, since {origin}."), "text").gap();
                let repair = "It was renamed or moved here: see its URNs rewritten";
                prose.item(key(Command::Repair), repair, "text");
            }
            Self::Overwritten(version) => {
                let cause = format!(
                    "A run whose lock was broken wrote over the state that version {version} left. \
                     Nothing can run until that is settled."
                );
                prose.say(cause, "text").gap();
                let restore =
                    "See that state restored from the history, and what is left to import";
                prose.item(key(Command::Repair), restore, "text");
            }
            Self::Fault(fault) => {
                prose.say(fault.to_string(), "error").gap();
                let effect =
                    "Until the state is repaired it can be read, but nothing can run on it.";
                prose.say(effect, "text").gap();
                let repair = "See the repair as a diff, before it is made";
                prose.item(key(Command::Repair), repair, "text");
            }
        }
        prose
    }
}

/// A fault with names in the place of URNs.
pub fn brief(fault: &Fault) -> String {
    let urns: Vec<&Urn> = match fault {
        Fault::NoType(urn) | Fault::IdOnComponent(urn) | Fault::Duplicate(urn) => vec![urn],
        Fault::Edge { urn, target } => vec![urn, target],
        Fault::Provider { urn, provider } => vec![urn, &provider.urn],
        _ => Vec::new(),
    };
    urns.iter().fold(fault.to_string(), |text, urn| text.replacen(urn.as_str(), urn.name(), 1))
}
