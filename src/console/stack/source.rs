//! From a resource to the code that declares it.

use std::sync::Arc;

use jiff::Timestamp;

use super::review::ReviewView;
use super::view::Context;
use crate::automation::{LineAuthor, Position, Request, Source, git};
use crate::console::dialogs::Reader;
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::message::StackEffect;
use crate::console::theme::text;
use crate::console::widgets::{Prose, words};
use crate::model::{Action, Step, Urn};

pub fn load(urn: &Urn, review: &ReviewView, cx: &mut Context) {
    if let Some((step, request)) = declaration(urn, review, cx) {
        cx.emit(StackEffect::LoadSource(step, request.into()));
    }
}

pub fn edit(urn: &Urn, review: &ReviewView, cx: &mut Context) {
    let Some((step, request)) = declaration(urn, review, cx) else { return };
    if request.rolls_back_to().is_some() {
        return cx.refuse("A rollback runs the code of a commit, which cannot be edited");
    }
    match step.record().map(|record| Position::of(record)) {
        Some(Ok(position)) => cx.request(Intent::OpenEditor(position)),
        Some(Err(error)) => cx.report(&error, None),
        None => {}
    }
}

/// Only a run of the program tells where it is today. The state tells where it was when deployed.
fn declaration(urn: &Urn, review: &ReviewView, cx: &mut Context) -> Option<(Arc<Step>, Request)> {
    if let Some((step, request)) = review.declaration(urn) {
        return Some((step.clone(), request.clone()));
    }
    let Some(record) = cx.stack.stored.resources().iter().find(|record| record.urn == *urn) else {
        cx.refuse("Neither a plan of the program nor the state has it");
        return None;
    };
    let step = Step { old: Some(record.clone()), ..Step::new(urn.clone(), Action::Delete) };
    Some((step.into(), cx.stack.home.clone()))
}

pub fn show(source: &Source, can_edit: bool, cx: &mut Context) {
    let mut prose = Prose::default();
    if let Some(commit) = &source.commit {
        prose.say(format!("As it was deployed, in {}.", git::short(commit)), "muted").gap();
    }
    let authors = source.authors.iter().flatten().map(|it| author(it, cx.env.now));
    let authors: Vec<_> = authors.collect();
    let width = authors.iter().map(|it| text::width(it)).max().unwrap_or(0);
    for (place, line) in source.lines.iter().enumerate() {
        let author = authors.get(place).filter(|it| place == 0 || **it != authors[place - 1]);
        let author = text::pad(author.map_or("", String::as_str), width);
        prose.item(
            (format!("{author} {:>4}  ", source.position.line + place), "muted"),
            line,
            "text",
        );
    }

    prose.gap();
    if let Err(why) = &source.authors {
        prose.say(format!("There is no blame: {}", why.message_and_hint()), "muted");
    }
    match &source.changes {
        Ok(changes) if changes.diff.is_empty() => {
            let deployed = changes.deployed.version_and_commit();
            prose.say(format!("The file is as it was in {deployed}."), "muted");
        }
        Ok(changes) => {
            prose.say(format!("Since {}", changes.deployed.version_and_commit()), "title");
            prose.append(unified_diff(own_hunks_first(&changes.diff, source).map(String::as_str)));
        }
        Err(why) => {
            prose.say(format!("There is no diff: {}", why.message_and_hint()), "muted");
        }
    }

    let mut reader = Reader::new(source.position.to_string(), prose).with_room_for_code();
    if can_edit {
        reader = reader.offering(
            Command::EditSource,
            "edit",
            Intent::OpenEditor(source.position.clone()),
        );
    }
    cx.open(reader);
}

fn own_hunks_first<'d>(diff: &'d [String], source: &Source) -> impl Iterator<Item = &'d String> {
    let own = source.position.line..source.position.line + source.lines.len();
    // A hunk starts `@@ -OLD +NEW @@`, and each side is `FIRST,COUNT`.
    let side = if source.commit.is_some() { 1 } else { 2 };
    let is_own = |hunk: &[String]| {
        let (first, count) = hunk[0].split(' ').nth(side)?.get(1..)?.split_once(',')?;
        let (first, count): (usize, usize) = first.parse().ok().zip(count.parse().ok())?;
        Some(first < own.end && own.start < first + count)
    };
    let mut hunks: Vec<_> = diff.chunk_by(|_, next| !next.starts_with("@@")).collect();
    hunks.sort_by_key(|hunk| is_own(hunk) != Some(true));
    hunks.into_iter().flatten()
}

fn author(author: &LineAuthor, now: Timestamp) -> String {
    let Some(commit) = &author.commit else { return "not committed".to_owned() };
    let name = text::truncate(&author.name, 14);
    format!("{} {name}, {}", git::short(commit), words::ago(author.time, now))
}

pub fn unified_diff<'l>(lines: impl Iterator<Item = &'l str>) -> Prose {
    let mut prose = Prose::default();
    for line in lines {
        match line.split_at_checked(1) {
            Some(("+", rest)) => prose.item(("+ ", "diff.add"), rest, "diff.add"),
            Some(("-", rest)) => prose.item(("- ", "diff.remove"), rest, "diff.remove"),
            Some((" ", rest)) => prose.item(("  ", "text"), rest, "text"),
            _ => prose.say(line, "muted"),
        };
    }
    prose
}
