//! The Recovery view: other people's locks, pending operations and faults in the state.

use std::sync::Arc;

use jiff::Timestamp;

use super::lock;
use crate::automation::{Edit, Liveness, LockHolder};
use crate::console::dialogs::Ask;
use crate::console::input::command::{Command, Scope};
use crate::console::message::Effect;
use crate::console::panes::diff::Subject;
use crate::console::state::{Console, Pane};
use crate::console::view::{self, Panes};
use crate::console::widgets::{Canvas, Prose, words};
use crate::model::{Fault, Operation, PendingKind, PendingOperation, PropertyMap, Snapshot, Urn};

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
    fn summary(&self, now: Timestamp, is_busy: bool) -> (&'static str, &'static str, String) {
        match self {
            Self::Lock(holder) => {
                let since = holder.since.map(|since| format!(", taken {}", words::ago(since, now)));
                let (kind, role) = lock::standing(holder);
                (kind, role, format!("{}{}", lock::who(holder), since.unwrap_or_default()))
            }
            Self::Pending(it, _) => {
                let (kind, role) =
                    if is_busy { ("running", "muted") } else { ("pending", "warning") };
                (kind, role, format!("{} {}", it.kind.as_str(), it.resource.urn.name()))
            }
            Self::Fault(fault) => ("fault", "error", brief(fault)),
            Self::Foreign(_) => ("foreign", "error", "the URNs of another stack".into()),
            Self::Unsaved => ("unfinished", "error", "the work of an interrupted command".into()),
            Self::Overwritten(version) => {
                ("overwritten", "error", format!("the state of version {version}"))
            }
        }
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

impl Console {
    /// While this console's own run is under way, what is pending is merely running.
    pub fn troubles(&self) -> usize {
        if self.review.is_applying() { 0 } else { self.stored.troubles().len() }
    }

    pub fn selected_trouble(&self) -> Option<&Trouble> {
        self.stored.troubles().get(self.recovery.selected()?)
    }

    /// Nothing but the lock can be settled while there is one.
    pub fn trouble_scope(&self) -> Option<Scope> {
        Some(match self.selected_trouble()? {
            _ if self.holders().next().is_some() => Scope::Lock,
            Trouble::Unsaved => Scope::Lock,
            Trouble::Fault(_) | Trouble::Foreign(_) | Trouble::Overwritten(_) => Scope::Fault,
            _ => Scope::Pending,
        })
    }

    /// Whether someone else's run is known to be under way.
    fn is_busy(&self) -> bool {
        self.holders().any(|holder| holder.liveness == Liveness::Alive)
    }

    pub fn refresh_recovery(&mut self) -> Subject {
        self.watch_lock();
        let is_busy = self.is_busy();
        let listed =
            self.stored.troubles()[..self.troubles()].iter().enumerate().filter(|(_, it)| {
                let (kind, _, summary) = it.summary(self.now, is_busy);
                self.recovery.filter().matches(&[kind, &summary.to_lowercase()], None)
            });
        self.recovery.refill(listed.map(|(index, _)| index).collect());
        match self.selected_trouble() {
            Some(Trouble::Pending(_, inputs)) => Subject::Values(inputs.clone()),
            _ => Subject::Nothing,
        }
    }

    pub fn recover(&mut self, command: Command) {
        match (command, self.selected_trouble()) {
            (Command::Unlock, _) => self.propose_unlock(),
            (Command::ImportPending, Some(Trouble::Pending(it, _)))
                if it.kind == PendingKind::Creating =>
            {
                self.open(Ask::import_id(it.resource.urn.clone()));
            }
            (Command::ImportPending, _) => self.refuse("Only a pending create can be imported"),
            (Command::ClearPending, _) => {
                let chosen = self.recovery.take_chosen();
                let urns =
                    chosen.iter().filter_map(|index| match &self.stored.troubles()[*index] {
                        Trouble::Pending(it, _) => Some(it.resource.urn.clone()),
                        _ => None,
                    });
                let edit = Edit::ClearPending { urns: urns.collect() };
                self.ask(Effect::PreviewEdit(edit));
            }
            (Command::Repair, Some(&Trouble::Overwritten(version))) => {
                self.ask(Effect::PreviewEdit(Edit::Restore { version }));
            }
            (Command::Repair, _) => self.ask(Effect::PreviewEdit(Edit::Repair)),
            _ => {}
        }
    }

    pub fn import_pending(&mut self, urn: Urn, id: String) {
        let mut request = self.review.bare_request(Operation::Refresh);
        request.options.targets = vec![urn.to_pattern()];
        request.options.pending_creates.import = vec![(urn, id)];
        self.preview(request);
    }

    fn advice(&self, trouble: &Trouble) -> Prose {
        let key = |command| (format!("{:<3}", self.settings.keymap.label(command)), "key");
        let mut prose = Prose::default();
        match trouble {
            Trouble::Lock(holder) => {
                prose.field("holder", lock::who(holder));
                if let Some(since) = holder.since {
                    prose.field("since", words::moment(since));
                }
                prose.gap().say(lock::sign_of_life(holder), lock::standing(holder).1);
                if holder.liveness != Liveness::Gone {
                    prose.say("The preview starts by itself once the lock is released.", "muted");
                }
                if holder.liveness != Liveness::Alive {
                    let unlock = "Save what that run had finished, and unlock";
                    prose.gap().item(key(Command::Unlock), unlock, "text");
                }
            }
            Trouble::Pending(pending, _) if self.is_busy() => {
                let doing = pending.kind.as_str();
                prose.say(format!("The run that holds the lock is {doing} it."), "text");
            }
            _ if self.holders().next().is_some() => {
                prose.say("This can be settled once the stack is unlocked.", "text");
            }
            Trouble::Pending(pending, _) => {
                let creating = pending.kind == PendingKind::Creating;
                let doubt = if creating {
                    "It may or may not exist."
                } else {
                    "A refresh finds out how it stands."
                };
                let doing = pending.kind.as_str();
                prose.say(format!("A run stopped while {doing} it. {doubt}"), "text").gap();
                if creating {
                    prose.item(
                        key(Command::ImportPending),
                        "It exists: adopt it by its ID",
                        "text",
                    );
                }
                let clear = if creating {
                    "It does not: forget the operation"
                } else {
                    "Forget the operation"
                };
                prose.item(key(Command::ClearPending), clear, "text");
                prose.item(("   ", "key"), "Or keep it, and decide later", "muted");
            }
            Trouble::Unsaved => {
                let cause = "A run could not save its work, the stack vanished under one, or a \
                             change such as a move stopped halfway. Nothing can run until that is \
                             settled.";
                prose.say(cause, "text").gap();
                let save = "Settle it, and see what is left to do";
                prose.item(key(Command::Unlock), save, "text");
            }
            Trouble::Foreign(origin) => {
                prose.say(format!("Nothing can run, since {origin}."), "text").gap();
                let repair = "It was renamed or moved here: see its URNs rewritten";
                prose.item(key(Command::Repair), repair, "text");
            }
            Trouble::Overwritten(version) => {
                let cause = format!(
                    "A run whose lock was broken wrote over the state that version {version} left. \
                     Nothing can run until that is settled."
                );
                prose.say(cause, "text").gap();
                let restore =
                    "See that state restored from the history, and what is left to import";
                prose.item(key(Command::Repair), restore, "text");
            }
            Trouble::Fault(fault) => {
                prose.say(fault.to_string(), "error").gap();
                prose.say(
                    "Until the state is repaired it can be read, but nothing can run on it.",
                    "text",
                );
                prose.gap().item(
                    key(Command::Repair),
                    "See the repair as a diff, before it is made",
                    "text",
                );
            }
        }
        prose
    }
}

pub fn draw(console: &Console, canvas: &mut Canvas, panes: Panes) {
    let (list, troubles) = (&console.recovery, console.stored.troubles());
    let lock_error = console.stored.ready().and_then(|stored| stored.lock_error.as_ref());
    let banner = match (console.troubles(), lock_error) {
        (_, Some(error)) => canvas.span(format!("⚠ Cannot read the lock: {error}"), "warning"),
        (0, _) => canvas.span("Recovery", "title"),
        _ if console.is_busy() => canvas.span("Another run holds the lock", "info"),
        (count, _) => {
            canvas.span(format!("⚠ {} to settle", words::count(count, "thing")), "warning")
        }
    };
    canvas.line(panes.banner, banner);
    let (focused, is_busy) = (console.focus == Pane::List, console.is_busy());
    let inside = canvas.panel(panes.list, canvas.title("Recovery", ""), focused);
    list.draw(canvas, inside, focused, |canvas, index| {
        let (kind, role, summary) = troubles[index].summary(console.now, is_busy);
        vec![canvas.span(format!(" {kind:<13}"), role), canvas.span(summary, "text")]
    });
    if list.items().is_empty() {
        let [review, reload] =
            [Command::ShowReview, Command::Reload].map(|it| console.settings.keymap.label(it));
        let fine = match lock_error {
            None => format!("✓ No lock, pending operation or fault. {review} goes back to Review."),
            Some(_) => format!("No pending operation or fault. {reload} looks for a lock again."),
        };
        canvas.placeholder(inside, &console.instead_of_rows(!list.filter().is_empty(), &fine));
    }
    let (title, about) = console.selected_trouble().map_or_else(Default::default, |trouble| {
        let title = match trouble {
            Trouble::Lock(_) => canvas.title("The stack is locked", ""),
            Trouble::Pending(it, _) => {
                canvas.title(it.resource.urn.name(), &it.resource.type_token)
            }
            Trouble::Fault(_) => canvas.title("The state fails its checks", ""),
            Trouble::Foreign(_) => canvas.title("The state is another stack's", ""),
            Trouble::Unsaved => canvas.title("Something is unfinished", ""),
            Trouble::Overwritten(_) => canvas.title("An update was overwritten", ""),
        };
        (title, console.advice(trouble))
    });
    view::detail(console, canvas, panes.detail, title, &about);
}
