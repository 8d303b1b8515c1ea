//! The History view: the stack's versions, and what changed between any two.

mod draw;

use std::collections::BTreeSet;
use std::sync::Arc;

use ratatui::layout::Constraint::{Length, Percentage};
use ratatui::layout::Rect;

pub use self::draw::kind;
use super::Tab;
use super::view::{Context, Focus, Handled, Pane, Panes, Scene, Shared, View, WIDE, columns, rows};
use crate::automation::{Edit, Update};
use crate::console::dialogs::Reader;
use crate::console::input::command::{Command, Scope};
use crate::console::intent::Intent;
use crate::console::message::{Comparison, StackEffect, ViewMessage};
use crate::console::panes::diff::Subject;
use crate::console::widgets::{Canvas, List, words};
use crate::diff;
use crate::model::{Error, Result, Step, Urn};

/// Updates that are asked for at a time.
pub const PAGE: usize = 100;

#[derive(Default)]
pub struct HistoryView {
    /// Newest first.
    updates: Vec<Update>,
    /// For each, what a filter looks in.
    words: Vec<String>,
    paging: Paging,
    versions: List,
    /// The version that the selected one is compared with, in the place of the one before it.
    base: Option<u64>,
    timeline: Option<Timeline>,
    /// One comparison is out at a time, so that scrolling does not queue a load for each row.
    is_comparing: bool,
    compared: Option<(Comparison, Result<Arc<[Step]>>)>,
    changes: List,
}

/// One resource, and once they are known the versions that changed it.
struct Timeline {
    urn: Urn,
    versions: Option<BTreeSet<u64>>,
}

#[derive(Default, PartialEq)]
enum Paging {
    #[default]
    More,
    Asked,
    /// The answer that is on its way is from before the history changed.
    Outdated,
    Complete,
    Failed(Error),
}

impl HistoryView {
    fn invalidate(&mut self) {
        let waiting = matches!(self.paging, Paging::Asked | Paging::Outdated);
        self.paging = if waiting { Paging::Outdated } else { Paging::More };
        self.updates.clear();
        self.words.clear();
        self.versions.reset();
        self.timeline = None;
        self.compare_again();
    }

    fn compare_again(&mut self) {
        self.compared = None;
        self.changes.reset();
    }

    fn page_loaded(&mut self, page: Result<Vec<Update>>, stack: &Shared) {
        self.versions.invalidate();
        self.paging = match page {
            _ if self.paging == Paging::Outdated => Paging::More,
            Err(error) => Paging::Failed(error),
            Ok(page) => {
                let last = page.len() < PAGE;
                self.updates.extend(page);
                // The config of what was the oldest can only now be told from the one before.
                self.words.pop();
                for index in self.words.len()..self.updates.len() {
                    let words = self.updates[index].searchable(&self.updates[index + 1..]);
                    self.words.push(stack.masked(&words));
                }
                if last { Paging::Complete } else { Paging::More }
            }
        };
    }

    fn selected(&self) -> Option<&Update> {
        self.updates.get(self.versions.selected()?)
    }

    fn wanted(&self) -> Option<Comparison> {
        let version = self.selected()?.version;
        let other = self.base.filter(|base| *base != version).unwrap_or(version.saturating_sub(1));
        Some(Comparison { from: version.min(other), to: version.max(other) })
    }

    /// The outcome of the wanted comparison, once it is in.
    fn outcome(&self) -> Option<&Result<Arc<[Step]>>> {
        self.compared.as_ref().filter(|(of, _)| Some(*of) == self.wanted()).map(|(_, steps)| steps)
    }

    fn selected_change(&self) -> Option<&Step> {
        self.outcome()?.as_ref().ok()?.get(self.changes.selected()?)
    }

    fn toggle_base(&mut self) {
        let version = self.selected().map(|update| update.version);
        self.base = if version == self.base { None } else { version };
    }

    fn drop_marks(&mut self) {
        if self.base.take().is_none() {
            self.timeline = None;
            self.versions.invalidate();
            self.changes.invalidate();
        }
    }

    fn is_searching(&self) -> bool {
        self.timeline.as_ref().is_some_and(|timeline| timeline.versions.is_none())
    }

    fn show_timeline(&mut self, urn: &Urn, cx: &mut Context) {
        self.timeline = Some(Timeline { urn: urn.clone(), versions: None });
        self.base = None;
        self.versions.clear_filter();
        self.changes.invalidate();
        cx.emit(StackEffect::Timeline(urn.clone()));
        cx.request(Intent::Show(Tab::History));
    }

    fn timeline_loaded(&mut self, urn: &Urn, found: &Result<BTreeSet<u64>>, cx: &mut Context) {
        let Some(timeline) = self.timeline.as_mut().filter(|it| it.urn == *urn) else { return };
        self.versions.invalidate();
        match found {
            Ok(versions) => timeline.versions = Some(versions.clone()),
            Err(error) => {
                self.timeline = None;
                cx.report(error, None);
            }
        }
    }

    fn relist(&mut self) {
        if self.versions.is_stale() {
            let listed = (0..self.updates.len()).filter(|it| self.lists_update(*it));
            self.versions.refill(listed.collect());
        }
        if let Some((_, Ok(steps))) = &self.compared
            && self.changes.is_stale()
        {
            let listed = (0..steps.len()).filter(|index| self.lists_change(&steps[*index]));
            self.changes.refill(listed.collect());
        }
    }

    fn lists_update(&self, index: usize) -> bool {
        let update = &self.updates[index];
        if let Some(timeline) = &self.timeline
            && !timeline.versions.as_ref().is_some_and(|it| it.contains(&update.version))
        {
            return false;
        }
        self.versions.filter().matches(&[&self.words[index]], None)
    }

    fn lists_change(&self, step: &Step) -> bool {
        let rename = diff::rename_of(step).unwrap_or_default().to_lowercase();
        let words = [&words::searchable(step.urn()), words::verb(step.action), &rename];
        self.timeline.as_ref().is_none_or(|timeline| timeline.urn == *step.urn())
            && self.changes.filter().matches(&words, step.record().map(AsRef::as_ref))
    }
}

impl View for HistoryView {
    fn list(&mut self, pane: Pane) -> &mut List {
        if pane == Pane::Upper { &mut self.versions } else { &mut self.changes }
    }

    fn refresh(&mut self, cx: &mut Context) -> Subject {
        self.relist();
        if self.paging == Paging::More && self.versions.is_at_end() && !self.is_searching() {
            self.paging = Paging::Asked;
            cx.emit(StackEffect::LoadHistory { skip: self.updates.len() });
        }
        if let Some(wanted) = self.wanted()
            && self.outcome().is_none()
            && !self.is_comparing
        {
            self.is_comparing = true;
            cx.emit(StackEffect::Compare(wanted));
        }
        match self.selected_change() {
            Some(step) => Subject::Records { old: step.old.clone(), new: step.new.clone() },
            None => Subject::Nothing,
        }
    }

    fn draw(&self, scene: &Scene, canvas: &mut Canvas, panes: Panes) {
        draw::panes(self, scene, canvas, panes);
    }

    fn scopes(&self, _: &Shared, _: Focus) -> Vec<Scope> {
        vec![Scope::History]
    }

    fn command(&mut self, command: Command, cx: &mut Context) -> Handled {
        match (command, self.selected()) {
            (Command::Reload, _) => self.invalidate(),
            (Command::Back, _) => self.drop_marks(),
            (Command::Compare, _) => self.toggle_base(),
            (Command::Replay, Some(update)) => match update.run() {
                Some(id) => cx.request(Intent::Attach(Some(id.to_owned()))),
                None => cx.refuse(
                    "This version has no log: it is an edit, or was not made by a run of plumb's",
                ),
            },
            (Command::Why, Some(update)) => {
                let title = format!("Version {}", update.version);
                cx.open(Reader::new(title, draw::about(self, cx.stack)));
            }
            (Command::Rollback, Some(update)) => cx.request(Intent::RollBack(update.version)),
            (Command::Restore, Some(update)) => {
                cx.request(Intent::PreviewEdit(Edit::Restore { version: update.version }));
            }
            _ => return Handled::No,
        }
        Handled::Yes
    }

    fn carry_out(&mut self, intent: &Intent, cx: &mut Context) {
        if let Intent::ShowTimeline(urn) = intent {
            self.show_timeline(urn, cx);
        }
    }

    fn receive(&mut self, message: &ViewMessage, cx: &mut Context) {
        match message {
            ViewMessage::HistoryPage(page) => self.page_loaded(page.clone(), cx.stack),
            ViewMessage::Compared(versions, steps) => {
                self.is_comparing = false;
                self.compared = Some((*versions, steps.clone()));
                self.changes.reset();
            }
            ViewMessage::Timeline(urn, versions) => self.timeline_loaded(urn, versions, cx),
            ViewMessage::StateChanged => self.invalidate(),
            ViewMessage::Reloaded { before } if cx.stack.stored.is_decrypted_since(before) => {
                self.compare_again();
            }
            _ => {}
        }
    }

    fn selected_urn<'v>(&'v self, _: &'v Shared) -> Option<&'v Urn> {
        self.selected_change().map(Step::urn)
    }

    fn panes(&self) -> &'static [Pane] {
        &[Pane::Upper, Pane::List, Pane::Detail]
    }

    fn arrange(&self, body: Rect, focus: Pane) -> Panes {
        let mut panes = Panes::list_and_detail(body, focus);
        [panes.upper, panes.list] = if body.width >= WIDE {
            let versions = self.versions.items().len().min(body.height.into()) as u16;
            rows(panes.list, Length((versions + 2).max(7).min(body.height / 2)))
        } else {
            columns(panes.list, Percentage(64))
        };
        panes
    }

    fn shows_diffs(&self) -> bool {
        true
    }
}
