//! The updates that changed a resource, or the value under the cursor.

use super::history::{self, PAGE};
use super::view::{Context, Pane};
use crate::automation::{Blame, git};
use crate::console::dialogs::Reader;
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::message::StackEffect;
use crate::console::panes::diff::DiffPane;
use crate::console::widgets::{Prose, words};
use crate::model::{PropertyPath, Resource, Urn};

pub struct BlameQuery {
    pub urn: Urn,
    pub path: Option<PropertyPath>,
}

pub fn load(urn: &Urn, values: &DiffPane, cx: &mut Context) {
    let Some(record) = cx.stack.stored.resources().iter().find(|record| record.urn == *urn) else {
        return cx.refuse(format!("{} is not in the state, so it has no history", urn.name()));
    };
    let path = values.selected_path().filter(|_| cx.focus.pane == Pane::Detail);
    let path = path.and_then(|path| recorded_part(path, record));
    cx.emit(StackEffect::Blame(BlameQuery { urn: urn.clone(), path }));
}

/// A row's path may start with a section, and go on into a document.
fn recorded_part(mut path: PropertyPath, record: &Resource) -> Option<PropertyPath> {
    let is_recorded =
        |path: &PropertyPath| path.get(&record.outputs).or(path.get(&record.inputs)).is_some();
    if matches!(path.root_key(), Some("inputs" | "outputs")) && !is_recorded(&path) {
        path.0.remove(0);
    }
    while !is_recorded(&path) {
        path.0.pop()?;
    }
    if path.0.is_empty() { None } else { Some(path) }
}

pub fn show(query: BlameQuery, blame: &Blame, cx: &mut Context) {
    let mut prose = Prose::default();
    for revision in &blame.revisions {
        let update = &revision.update;
        let facts = [
            &words::ago(update.started, cx.env.now),
            update.author().unwrap_or_default(),
            history::kind(update),
            git::short(update.commit().unwrap_or_default()),
            update.message.lines().next().unwrap_or_default(),
        ];
        let facts: Vec<_> = facts.into_iter().filter(|fact| !fact.is_empty()).collect();
        let version = (format!("{:>4}  ", update.version), "title");
        prose.gap().item(version, cx.stack.masked(&facts.join("  ")), "muted");
        for line in revision.lines(query.path.is_some()) {
            prose.item(("      ", "text"), cx.stack.masked(&line), "text");
        }
    }
    for version in &blame.unread {
        let warning =
            format!("Version {version} cannot be read, so its changes count for the next.");
        prose.gap().item(("⚠ ", "warning"), warning, "warning");
    }
    if !blame.revisions.last().is_some_and(|first| first.old.is_null()) {
        let rest = format!(
            "That is as far as the newest {PAGE} versions go. `plumb blame RESOURCE` reads all."
        );
        prose.gap().say(rest, "muted");
    }
    let path = query.path.map(|path| format!("{path} of ")).unwrap_or_default();
    let title = cx.stack.masked(&format!("Who changed {path}{}", query.urn.name()));
    let timeline = Intent::ShowTimeline(query.urn);
    cx.open(Reader::new(title, prose).offering(Command::Timeline, "in History", timeline));
}
