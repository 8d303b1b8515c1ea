//! The updates that changed a resource, or the value under the cursor.

use jiff::Timestamp;

use super::describe::changed_rows;
use super::history::{self, PAGE};
use super::view::{Context, Pane};
use crate::automation::{Blame, Revision, git};
use crate::console::dialogs::Reader;
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::message::StackEffect;
use crate::console::panes::diff::DiffPane;
use crate::console::widgets::{Prose, words};
use crate::diff::{self, Diff, Masking};
use crate::model::{PropertyMap, PropertyPath, Resource, Scrubber, Urn, Value};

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

/// Runs off the drawing thread.
pub fn reader(query: BlameQuery, blame: &Blame, scrubber: Scrubber, now: Timestamp) -> Reader {
    let masking = Masking { scrubber, ..Masking::default() };
    let masked = |text: &str| diff::conceal(text, &masking.scrubber).into_owned();
    let mut prose = Prose::default();
    for revision in &blame.revisions {
        let update = &revision.update;
        let facts = [
            &words::ago(update.started, now),
            update.author().unwrap_or_default(),
            history::kind(update),
            git::short(update.commit().unwrap_or_default()),
            update.message.lines().next().unwrap_or_default(),
        ];
        let facts: Vec<_> = facts.into_iter().filter(|fact| !fact.is_empty()).collect();
        let version = (format!("Version {}  ", update.version), "title");
        prose.gap().item(version, masked(&facts.join("  ")), "muted");
        prose.append(change(revision, query.path.as_ref(), &masking));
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
    let title = masked(&format!("Who changed {path}{}", query.urn.name()));
    Reader::new(title, prose).offering(
        Command::Timeline,
        "in History",
        Intent::ShowTimeline(query.urn),
    )
}

fn change(revision: &Revision, path: Option<&PropertyPath>, masking: &Masking) -> Prose {
    let by_path = |value: &Value| {
        let mut map = match path {
            Some(path) => PropertyMap::from([(path.to_string(), value.clone())]),
            None => value.as_object()?.clone(),
        };
        map.retain(|_, value| !value.is_null());
        Some(map)
    };
    match (by_path(&revision.old), by_path(&revision.new)) {
        (Some(old), Some(new)) if !revision.is_in_doubt => {
            changed_rows(&Diff::of_maps(&old, &new, masking))
        }
        _ => {
            let mut prose = Prose::default();
            let lines = revision.lines(path.is_some()).join("\n");
            prose.item(("  ", "text"), diff::conceal(&lines, &masking.scrubber), "text");
            prose
        }
    }
}
