//! The Recovery view: other people's locks, pending operations and faults in the state.

pub mod lock;
mod trouble;

use ratatui::layout::Rect;

pub use self::trouble::{Trouble, brief};
use super::Tab;
use super::view::{Context, Focus, Handled, Pane, Panes, Scene, Shared, View};
use crate::automation::{Edit, LockHolder};
use crate::console::dialogs::Prompt;
use crate::console::input::command::{Command, Scope};
use crate::console::intent::Intent;
use crate::console::message::{StackEffect, ViewMessage};
use crate::console::panes::diff::Subject;
use crate::console::widgets::{Canvas, List, words};
use crate::model::{Operation, PendingKind, Urn};

#[derive(Default)]
pub struct RecoveryView {
    list: List,
    /// Whether a look at someone else's lock is out.
    is_watching_lock: bool,
}

/// While this console's own run is under way, what is pending is merely running.
fn troubles(stack: &Shared) -> &[Trouble] {
    if stack.is_applying { &[] } else { stack.stored.troubles() }
}

impl RecoveryView {
    fn selected<'s>(&self, stack: &'s Shared) -> Option<&'s Trouble> {
        troubles(stack).get(self.list.selected()?)
    }

    fn clear_pending(&mut self, cx: &mut Context) {
        let mut urns = Vec::new();
        for index in self.list.take_chosen() {
            if let Some(Trouble::Pending(pending, _)) = troubles(cx.stack).get(index) {
                urns.push(pending.resource.urn.clone());
            }
        }
        cx.request(Intent::PreviewEdit(Edit::ClearPending { urns }));
    }

    fn lock_watched(&mut self, holders: Option<&[LockHolder]>, cx: &mut Context) {
        self.is_watching_lock = false;
        let shown: Vec<_> = lock::holders(cx.stack.stored.troubles()).cloned().collect();
        let Some(holders) = holders else { return };
        if shown.is_empty() || lock::are_alike(&shown, holders) {
            return;
        }
        cx.post(ViewMessage::StateChanged);
        if holders.is_empty() {
            cx.post(ViewMessage::LockReleased);
        }
    }
}

impl View for RecoveryView {
    fn list(&mut self, _: Pane) -> &mut List {
        &mut self.list
    }

    fn refresh(&mut self, cx: &mut Context) -> Subject {
        let troubles = troubles(cx.stack);
        // Only a lock that is on the screen is watched.
        if lock::is_held(troubles) && !self.is_watching_lock {
            self.is_watching_lock = true;
            cx.emit(StackEffect::WatchLock);
        }
        let listed = (0..troubles.len()).filter(|index| {
            let (kind, _, summary) = troubles[*index].summary(cx.env.now, troubles);
            self.list.filter().matches(&[kind, &summary.to_lowercase()], None)
        });
        self.list.refill(listed.collect());
        match self.selected(cx.stack) {
            Some(Trouble::Pending(_, inputs)) => Subject::Values(inputs.clone()),
            _ => Subject::Nothing,
        }
    }

    fn draw(&self, scene: &Scene, canvas: &mut Canvas, panes: Panes) {
        let troubles = troubles(scene.stack);
        let lock_error = scene.stack.stored.ready().and_then(|stored| stored.lock_error.as_ref());
        let (banner, role) = match (troubles.len(), lock_error) {
            (_, Some(error)) => (format!("⚠ Cannot read the lock: {error}"), "warning"),
            (0, _) => ("Recovery".into(), "title"),
            _ if lock::is_live(troubles) => ("Another run holds the lock".into(), "info"),
            (count, _) => (format!("⚠ {} to settle", words::count(count, "thing")), "warning"),
        };
        canvas.line(panes.banner, canvas.span(banner, role));

        let focused = scene.focus == Pane::List;
        let inside = canvas.panel(panes.list, canvas.title("Recovery", ""), focused);
        self.list.draw(canvas, inside, focused, |canvas, index| {
            let (kind, role, summary) = troubles[index].summary(scene.now, troubles);
            vec![canvas.span(format!(" {kind:<13}"), role), canvas.span(summary, "text")]
        });
        if self.list.items().is_empty() {
            let fine = if lock_error.is_none() {
                let review = scene.key(Command::Show(Tab::Review));
                format!("✓ No lock, pending operation or fault. {review} goes back to Review.")
            } else {
                let reload = scene.key(Command::Reload);
                format!("No pending operation or fault. {reload} looks for a lock again.")
            };
            canvas.placeholder(inside, &scene.instead_of_rows(&self.list, &fine));
        }

        let (title, about) = match self.selected(scene.stack) {
            Some(trouble) => {
                let (name, detail) = trouble.title();
                (canvas.title(name, detail), trouble.advice(troubles, scene.keymap))
            }
            None => Default::default(),
        };
        scene.draw_detail(canvas, panes.detail, title, &about);
    }

    fn scopes(&self, stack: &Shared, _: Focus) -> Vec<Scope> {
        match self.selected(stack) {
            None => Vec::new(),
            // Nothing but the lock can be settled while there is one.
            Some(_) if lock::is_held(troubles(stack)) => vec![Scope::Lock],
            Some(Trouble::Lock(_) | Trouble::Unsaved) => vec![Scope::Lock],
            Some(Trouble::Pending(..)) => vec![Scope::Pending],
            Some(Trouble::Fault(_) | Trouble::Foreign(_) | Trouble::Overwritten(_)) => {
                vec![Scope::Fault]
            }
        }
    }

    fn command(&mut self, command: Command, cx: &mut Context) -> Handled {
        match (command, self.selected(cx.stack)) {
            (Command::Reload, _) => cx.request(Intent::LoadState),
            (Command::Attach, _) => cx.request(Intent::Attach(None)),
            (Command::Unlock, _) => cx.ask(lock::unlock_question(cx.stack)),
            (Command::ClearPending, _) => self.clear_pending(cx),
            (Command::ImportPending, Some(Trouble::Pending(pending, _)))
                if pending.kind == PendingKind::Creating =>
            {
                cx.open(id_to_import(pending.resource.urn.clone(), cx.stack));
            }
            (Command::ImportPending, _) => cx.refuse("Only a pending create can be imported"),
            (Command::Repair, Some(&Trouble::Overwritten(version))) => {
                cx.request(Intent::PreviewEdit(Edit::Restore { version }));
            }
            (Command::Repair, _) => cx.request(Intent::PreviewEdit(Edit::Repair)),
            _ => return Handled::No,
        }
        Handled::Yes
    }

    fn receive(&mut self, message: &ViewMessage, cx: &mut Context) {
        match message {
            ViewMessage::Reloaded { .. } => self.list.reset(),
            ViewMessage::Holders(holders) => self.lock_watched(holders.as_deref(), cx),
            ViewMessage::Unlocked(recovered) => lock::unlocked(recovered, cx),
            _ => {}
        }
    }

    fn arrange(&self, body: Rect, focus: Pane) -> Panes {
        Panes::fitting_list(body, focus, self.list.items().len())
    }

    fn tab_role(&self, stack: &Shared) -> Option<&'static str> {
        if troubles(stack).is_empty() { None } else { Some("warning") }
    }
}

fn id_to_import(urn: Urn, stack: &Shared) -> Prompt {
    let body = "The ID that the cloud gave the object. A refresh that adopts it is previewed \
                before anything is written.";
    let mut refresh = stack.bare_request(Operation::Refresh);
    refresh.options.targets = vec![urn.to_pattern()];
    Prompt::new(format!("Import {}", urn.name()), body, move |id| {
        let mut request = refresh.clone();
        request.options.pending_creates.import = vec![(urn.clone(), id)];
        Intent::Preview(request.into())
    })
}
