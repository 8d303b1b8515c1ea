//! The Recovery view: other people's locks, pending operations and faults in the state.

use std::sync::Arc;

use jiff::Timestamp;

use crate::automation::{Edit, Liveness, LockHolder, Recovered};
use crate::console::command::{Command, Scope};
use crate::console::diff_pane::Subject;
use crate::console::intent::Intent;
use crate::console::layers::{Ask, Question, Reader};
use crate::console::message::Effect;
use crate::console::state::Console;
use crate::console::view::{self, Panes};
use crate::console::widgets::{Canvas, Prose, words};
use crate::model::{Fault, Operation, PendingKind, PendingOperation, PropertyMap, Snapshot, Urn};

pub enum Trouble {
    Lock(LockHolder),
    /// With the inputs that the provider was sent.
    Pending(PendingOperation, Arc<PropertyMap>),
    Fault(Fault),
}

impl Trouble {
    pub fn all(state: &Snapshot, holders: Vec<LockHolder>) -> Vec<Self> {
        let pending = state.pending_operations.iter();
        let pending =
            pending.map(|it| Self::Pending(it.clone(), it.resource.inputs.clone().into()));
        let faults = state.faults().into_iter().map(Self::Fault);
        holders.into_iter().map(Self::Lock).chain(pending).chain(faults).collect()
    }

    pub fn scope(&self) -> Scope {
        match self {
            Self::Lock(_) => Scope::Lock,
            Self::Pending(..) => Scope::Pending,
            Self::Fault(_) => Scope::Fault,
        }
    }

    /// Its kind, and what it is in a line.
    fn summary(&self, now: Timestamp) -> (&'static str, String) {
        match self {
            Self::Lock(holder) => {
                let since = holder.since.map(|since| format!(", taken {}", words::ago(since, now)));
                ("lock", format!("held by {}{}", who(holder), since.unwrap_or_default()))
            }
            Self::Pending(it, _) => {
                ("pending", format!("{} {}", it.kind.as_str(), it.resource.urn.name()))
            }
            Self::Fault(fault) => ("fault", brief(fault)),
        }
    }
}

fn who(holder: &LockHolder) -> String {
    LockHolder { since: None, liveness: Liveness::Unknown, ..holder.clone() }.to_string()
}

fn sign_of_life(holder: &LockHolder) -> String {
    match holder.liveness {
        Liveness::Alive => "That run is still going. Wait for it to end.".into(),
        Liveness::Gone => "That process has ended, and left its lock behind.".into(),
        Liveness::Silent(time) => {
            format!("That run has given no sign of life for {} s.", time.as_secs())
        }
        _ => "Either a run is under way, or one died and left its lock.".into(),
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

    pub fn refresh_recovery(&mut self) -> Subject {
        let listed =
            self.stored.troubles()[..self.troubles()].iter().enumerate().filter(|(_, it)| {
                let (kind, summary) = it.summary(self.now);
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
            (Command::Unlock, Some(Trouble::Lock(holder))) => {
                let mut body = Prose::of(format!("The lock is held by {}.", who(holder)), "text");
                let risk = "Go on only if that process is dead. If it is still running, two runs \
                            could write the state at once, and resources would be lost.";
                body.say(sign_of_life(holder), "text").gap().item(
                    ("⚠ ", "warning"),
                    risk,
                    "warning",
                );
                let question = Question::new("Unlock the stack?", body, "unlock", Intent::Unlock);
                self.open(question.proved_by(Some(self.stack_name())));
            }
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
            (Command::Repair, _) => self.ask(Effect::PreviewEdit(Edit::Repair)),
            _ => {}
        }
    }

    pub fn import_pending(&mut self, urn: Urn, id: String) {
        let mut request = self.review.request_for(Operation::Refresh);
        request.options = Default::default();
        request.options.targets = vec![urn.to_string()];
        request.options.pending_creates.import = vec![(urn, id)];
        self.preview_aside(request);
    }

    pub fn unlocked(&mut self, recovered: &Recovered) {
        let mut body = Prose::of("✓ The stack is unlocked.", "success");
        for note in &recovered.notes {
            self.log.add(self.now, "warning", "", note);
            body.gap().say(note, "text");
        }
        if recovered.folded {
            body.say("What the interrupted run had finished is saved in the state.", "text");
        }
        for record in &recovered.unrecorded {
            let id = self.masked(&record.id);
            let lost =
                format!("{} was created as {id}, and is not in the state: import it.", record.urn);
            self.log.add(self.now, "warning", "", &lost);
            body.gap().item(("⚠ ", "warning"), lost, "warning");
        }
        if !recovered.pending.is_empty() {
            let count = words::count(recovered.pending.len(), "operation");
            body.gap().say(format!("{count} had not finished. Settle each one here."), "warning");
        }
        self.open(Reader::new("Unlocked", body));
        self.stack_changed();
        self.preview_afresh();
    }

    fn advice(&self, trouble: &Trouble) -> Prose {
        let key = |command| (format!("{:<3}", self.settings.keymap.label(command)), "key");
        let mut prose = Prose::default();
        match trouble {
            Trouble::Lock(holder) => {
                prose.field("holder", who(holder));
                holder
                    .since
                    .into_iter()
                    .for_each(|since| _ = prose.field("since", words::moment(since)));
                prose.gap().say(sign_of_life(holder), "text").gap();
                prose.item(key(Command::Reload), "Look again", "text");
                prose.item(
                    key(Command::Unlock),
                    "Save what a dead run had finished, and unlock",
                    "text",
                );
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
    let banner = match console.troubles() {
        0 => canvas.span("Recovery", "title"),
        count => canvas.span(format!("⚠ {} to settle", words::count(count, "thing")), "warning"),
    };
    canvas.line(panes.banner, banner);
    let inside = canvas.panel(panes.list, canvas.title("Recovery", ""), true);
    list.draw(canvas, inside, true, |canvas, index| {
        let (kind, summary) = troubles[index].summary(console.now);
        vec![canvas.span(format!(" {kind:<9}"), "warning"), canvas.span(summary, "text")]
    });
    if list.items().is_empty() {
        let review = console.settings.keymap.label(Command::ShowReview);
        let fine = format!("✓ No lock, pending operation or fault. {review} goes back to Review.");
        canvas.placeholder(inside, &console.instead_of_rows(!list.filter().is_empty(), &fine));
    }
    let (title, about) = console.selected_trouble().map_or_else(Default::default, |trouble| {
        let title = match trouble {
            Trouble::Lock(_) => canvas.title("The stack is locked", ""),
            Trouble::Pending(it, _) => {
                canvas.title(it.resource.urn.name(), &it.resource.type_token)
            }
            Trouble::Fault(_) => canvas.title("The state fails its checks", ""),
        };
        (title, console.advice(trouble))
    });
    view::detail(console, canvas, panes.detail, title, &about);
}
