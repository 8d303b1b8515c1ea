//! The Across view: what a search of every stack has found, or how this stack differs from another.

use std::sync::Arc;

use super::Tab;
use super::view::{Context, Handled, Pane, Panes, Scene, Shared, View};
use crate::automation::{Comparison, Difference, Hit, Part, Search};
use crate::console::dialogs::Prompt;
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::message::{StackEffect, ViewMessage};
use crate::console::panes::diff::Subject;
use crate::console::theme::text;
use crate::console::widgets::{Canvas, List, Prose, words};
use crate::model::{PropertyMap, Result, Urn};

#[derive(Clone, PartialEq)]
pub enum Inquiry {
    Search(String),
    /// With the stack of this name.
    Compare(String),
}

/// What came of an inquiry.
pub struct Findings {
    rows: Vec<Row>,
    /// What could not be searched or compared.
    gaps: Vec<String>,
}

struct Row {
    /// A sign or a stack, and its role.
    label: (String, &'static str),
    name: String,
    urn: Option<Urn>,
    before: Option<Arc<PropertyMap>>,
    values: Arc<PropertyMap>,
}

#[derive(Default)]
pub struct AcrossView {
    inquiry: Option<Inquiry>,
    findings: Option<Result<Arc<Findings>>>,
    list: List,
}

pub fn ask_what_to_search() -> Prompt {
    let body = "A part of a name, type, ID or value, in any stack of the backend. Secrets are not searched.";
    Prompt::new("Search every stack", body, |text| Intent::Inquire(Inquiry::Search(text)))
}

pub fn ask_what_to_compare_with() -> Prompt {
    let body = "The other stack's name, such as prod, or organization/project/stack.";
    Prompt::new("Compare with another stack", body, |name| Intent::Inquire(Inquiry::Compare(name)))
}

impl Findings {
    pub fn of_search(search: Search) -> Self {
        let gaps = search.failures.iter().map(|(stack, error)| format!("{stack}: {error}"));
        Self { gaps: gaps.collect(), rows: search.hits.into_iter().map(Row::of_hit).collect() }
    }

    pub fn of_comparison(comparison: Comparison) -> Self {
        let rows = comparison.differences.into_iter().map(Row::of_difference);
        Self { rows: rows.collect(), gaps: comparison.gaps }
    }
}

impl Row {
    fn of_hit(hit: Hit) -> Self {
        let values = hit.matches.into_iter().map(|found| (found.place, found.excerpt.into()));
        Self {
            label: (format!("{}/{}", hit.stack.project, hit.stack.stack), "accent"),
            name: hit.urn.name().to_owned(),
            urn: Some(hit.urn),
            before: None,
            values: Arc::new(values.collect()),
        }
    }

    fn of_difference(difference: Difference) -> Self {
        let (name, urn) = match difference.part {
            Part::Config => ("Config".to_owned(), None),
            Part::Resource(urn) => (urn.name().to_owned(), Some(urn)),
            Part::Outputs => ("Outputs".to_owned(), None),
        };
        let (label, role, before, values) = match (difference.here, difference.there) {
            (Some(here), Some(there)) => ("~ differs", "op.update", Some(here.into()), there),
            (Some(here), None) => ("- only here", "op.delete", None, here),
            (None, there) => ("+ only there", "op.create", None, there.unwrap_or_default()),
        };
        Self { label: (label.to_owned(), role), name, urn, before, values: values.into() }
    }

    fn type_token(&self) -> &str {
        self.urn.as_ref().map_or("", Urn::type_token)
    }
}

impl AcrossView {
    fn rows(&self) -> &[Row] {
        match &self.findings {
            Some(Ok(findings)) => &findings.rows,
            _ => &[],
        }
    }

    fn selected(&self) -> Option<&Row> {
        self.rows().get(self.list.selected()?)
    }

    fn inquire(&mut self, inquiry: Inquiry, cx: &mut Context) {
        self.inquiry = Some(inquiry.clone());
        self.findings = None;
        self.list.reset();
        cx.emit(StackEffect::Inquire(inquiry));
        cx.request(Intent::Show(Tab::Across));
    }

    fn instead_of_rows(&self, scene: &Scene) -> Prose {
        let text = match (&self.inquiry, &self.findings) {
            (_, Some(Err(error))) => return scene.stack.explain(error),
            (None, _) => {
                let (search, compare) =
                    (scene.key(Command::Search), scene.key(Command::CompareStacks));
                format!(
                    "{search} searches every stack, and {compare} compares this one with another."
                )
            }
            (_, None) => "Reading…".to_owned(),
            _ if !self.rows().is_empty() => "No row matches the filter.".to_owned(),
            (Some(Inquiry::Search(_)), _) => {
                "Nothing matches. Secrets are not searched.".to_owned()
            }
            (Some(Inquiry::Compare(_)), _) => "No differences.".to_owned(),
        };
        Prose::of(text, "muted")
    }

    fn draw_banner(&self, scene: &Scene, canvas: &mut Canvas, panes: Panes) {
        let title = match &self.inquiry {
            Some(Inquiry::Search(text)) => format!("Search for {}", scene.stack.masked(text)),
            Some(Inquiry::Compare(other)) => format!("From {} to {other}", scene.stack.info.name()),
            None => "Across stacks".to_owned(),
        };
        let mut spans = vec![canvas.span(title, "title")];
        if let Some(Ok(findings)) = &self.findings {
            spans.push(
                canvas.span(format!("  {}", words::count(findings.rows.len(), "result")), "muted"),
            );
            if !findings.gaps.is_empty() {
                spans.push(canvas.span(format!("  ⚠ {}", findings.gaps.join("; ")), "warning"));
            }
        }
        canvas.line(panes.banner, spans);
    }
}

impl View for AcrossView {
    fn list(&mut self, _: Pane) -> &mut List {
        &mut self.list
    }

    fn refresh(&mut self, _: &mut Context) -> Subject {
        if self.list.is_stale() {
            let is_listed = |row: &Row| {
                let words = format!("{} {} {}", row.label.0, row.name, row.type_token());
                self.list.filter().matches(&[&words.to_lowercase()], None)
            };
            let listed = (0..self.rows().len()).filter(|index| is_listed(&self.rows()[*index]));
            self.list.refill(listed.collect());
        }
        match self.selected() {
            Some(Row { before: Some(old), values, .. }) => {
                Subject::Maps { old: old.clone(), new: values.clone() }
            }
            Some(row) => Subject::Values(row.values.clone()),
            None => Subject::Nothing,
        }
    }

    fn draw(&self, scene: &Scene, canvas: &mut Canvas, panes: Panes) {
        self.draw_banner(scene, canvas, panes);
        let rows = self.rows();
        let is_focused = scene.focus == Pane::List;
        let inside = canvas.panel(panes.list, canvas.title("Results", ""), is_focused);
        let labels = self.list.column((4, 28), |index| text::width(&rows[index].label.0));
        let names = self.list.column((4, 32), |index| text::width(&rows[index].name));
        self.list.draw(canvas, inside, is_focused, |canvas, index| {
            let Row { label: (label, role), name, .. } = &rows[index];
            vec![
                " ".into(),
                canvas.cell(label, labels + 2, *role),
                canvas.cell(name, names + 2, "text"),
                canvas.span(rows[index].type_token(), "muted"),
            ]
        });
        if self.list.items().is_empty() {
            canvas.placeholder(inside, &self.instead_of_rows(scene));
        }
        let title = self.selected().map(|row| canvas.title(&row.name, row.type_token()));
        scene.draw_detail(canvas, panes.detail, title.unwrap_or_default(), &Prose::default());
    }

    fn command(&mut self, command: Command, cx: &mut Context) -> Handled {
        match (command, self.inquiry.clone()) {
            (Command::Reload, Some(inquiry)) => self.inquire(inquiry, cx),
            _ => return Handled::No,
        }
        Handled::Yes
    }

    fn carry_out(&mut self, intent: &Intent, cx: &mut Context) {
        if let Intent::Inquire(inquiry) = intent {
            self.inquire(inquiry.clone(), cx);
        }
    }

    fn receive(&mut self, message: &ViewMessage, _: &mut Context) {
        if let ViewMessage::Found(inquiry, findings) = message
            && self.inquiry.as_ref() == Some(inquiry)
        {
            self.findings = Some(findings.clone());
            self.list.reset();
        }
    }

    fn selected_urn<'v>(&'v self, _: &'v Shared) -> Option<&'v Urn> {
        self.selected()?.urn.as_ref()
    }

    fn tab_role(&self, _: &Shared) -> Option<&'static str> {
        self.inquiry.as_ref().map(|_| "tab")
    }

    fn shows_diffs(&self) -> bool {
        matches!(self.inquiry, Some(Inquiry::Compare(_)))
    }
}
