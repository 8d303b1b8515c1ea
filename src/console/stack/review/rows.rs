//! Draws the rows of the list of steps, with as many columns as fit.

use std::borrow::Cow;

use ratatui::text::Span;

use super::deployment::Deployment;
use super::describe::{self, Describer};
use super::list::StepList;
use crate::console::stack::steps::Row;
use crate::console::theme::text;
use crate::console::widgets::{Canvas, words};

/// A narrower list has short types, and one that is narrower still has no verbs.
const WHOLE_TYPES: u16 = 96;
const VERBS: u16 = 72;
const TYPES_OF_RISKS: u16 = 48;

pub struct RowPainter<'p> {
    deployment: &'p Deployment,
    steps: &'p StepList,
    describer: &'p Describer<'p>,
    width: u16,
    name_width: usize,
    type_form: TypeForm,
    type_width: usize,
}

#[derive(Clone, Copy)]
enum TypeForm {
    Whole,
    WithModule,
    Name,
}

impl<'p> RowPainter<'p> {
    pub fn new(
        deployment: &'p Deployment,
        steps: &'p StepList,
        describer: &'p Describer<'p>,
        width: u16,
    ) -> Self {
        let room = usize::from(width);
        let widest_type =
            |form: TypeForm| usize::from(steps.widths.types[form as usize]).clamp(4, 30);
        let type_form = match width {
            WHOLE_TYPES.. => TypeForm::Whole,
            _ if widest_type(TypeForm::WithModule) <= room / 4 => TypeForm::WithModule,
            _ => TypeForm::Name,
        };
        let name_width = usize::from(steps.widths.name).min(room * 2 / 5).clamp(4, 40);
        let type_width = widest_type(type_form).min(room * 3 / 10);
        Self { deployment, steps, describer, width, name_width, type_form, type_width }
    }

    pub fn paint(&self, canvas: &Canvas, row: Row) -> Vec<Span<'static>> {
        let (flag, flag_role) = self.flag(row);
        let (glyph, ink) = describe::marker(row);
        let name_role = if row.is_notable() && row.left_out().is_none() { "text" } else { "muted" };
        let (remark, remark_role) = self.describer.remark(row);
        let others = self.steps.folds.suffix(row.index);
        let name = words::name(row.step());
        let name = text::truncate(&name, self.name_width.saturating_sub(others.len()));
        let mut spans = vec![
            canvas.span(flag, flag_role),
            canvas.span(format!(" {glyph} "), ink),
            canvas.span(&name, name_role),
            canvas.cell(&others, self.name_width.saturating_sub(text::width(&name)), "accent"),
        ];
        // Where there is no room for all, how a step stands goes before its type, and the glyph
        // already says what the verb would.
        let is_standing = self.deployment.table.is_live() || row.left_out().is_some();
        let is_crowded = row.risk().is_some() && self.width < TYPES_OF_RISKS;
        if self.width >= VERBS || !(is_standing || is_crowded) {
            spans.extend(["  ".into(), canvas.cell(&self.type_of(row), self.type_width, "muted")]);
        }
        if self.width >= VERBS || remark.is_empty() {
            spans.push(canvas.span(format!("  {:<7}", describe::verb(row)), ink));
        }
        if row.is_new() {
            spans.push(canvas.span("  new", "accent"));
        }
        spans.push(canvas.span(format!("  {remark}").trim_end(), remark_role));
        spans
    }

    fn flag(&self, row: Row) -> (&'static str, &'static str) {
        match self.describer.progress(row) {
            Some(progress) => progress,
            None if self.deployment.marks.targets.contains(&row.step().key) => ("◎", "marked"),
            None if row.risk().is_some() => ("▲", "error"),
            None if row.has_alert() => ("⚠", "warning"),
            None => (" ", "text"),
        }
    }

    fn type_of<'r>(&self, row: Row<'r>) -> Cow<'r, str> {
        let token = row.urn().type_token();
        let mut members = self.steps.folds.members(row.index).iter();
        match self.type_form {
            _ if members.any(|it| self.deployment.table.row(*it).urn().type_token() != token) => {
                "various".into()
            }
            TypeForm::Whole => text::truncate_start(token, self.type_width),
            TypeForm::WithModule => words::short_type(token),
            TypeForm::Name => words::type_name(token).into(),
        }
    }
}
