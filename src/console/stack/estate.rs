//! The Estate view: a graph of stacks, and one list of them all with their changes.

use std::sync::Arc;

use ratatui::layout::Constraint::{Length, Percentage};
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use super::Tab;
use super::view::{Context, Focus, Handled, Pane, Panes, Scene, Shared, View, WIDE, columns, rows};
use crate::console::dialogs::Reader;
use crate::console::estate::{EstateIntent, EstateTable, MOST_STEPS, StackLine, StepLine};
use crate::console::input::command::{Command, Motion, Scope};
use crate::console::intent::Intent;
use crate::console::message::ViewMessage;
use crate::console::panes::diff::Subject;
use crate::console::panes::graph::{Badge, Direction, GraphPane};
use crate::console::theme::text;
use crate::console::widgets::{Canvas, List, Prose, words};
use crate::model::{Operation, Resource, Urn};

/// An item of the list is a member's place times this, plus 0 for the stack or 1 and up for a step.
const ITEMS_PER_STACK: usize = MOST_STEPS + 1;

#[derive(Default)]
pub struct EstateView {
    table: Arc<EstateTable>,
    list: List,
    pub graph: GraphPane,
    /// The graph draws resources, so each stack stands in as one.
    nodes: Vec<Urn>,
    hides_steps: bool,
}

impl EstateView {
    fn line(&self, item: usize) -> (&StackLine, Option<&StepLine>) {
        let stack = &self.table.stacks[item / ITEMS_PER_STACK];
        (stack, (item % ITEMS_PER_STACK).checked_sub(1).and_then(|step| stack.steps.get(step)))
    }

    fn selected_member(&self) -> Option<usize> {
        Some(self.list.selected()? / ITEMS_PER_STACK)
    }

    fn selected_step(&self) -> Option<&StepLine> {
        self.line(self.list.selected()?).1
    }

    fn take_table(&mut self, table: Arc<EstateTable>) {
        let node = |(place, stack): (usize, &StackLine)| {
            Urn::new(
                &place.to_string(),
                "estate",
                &format!("plumb:estate:{}", stack.language),
                &stack.name,
            )
        };
        if self.nodes.is_empty() {
            self.nodes = table.stacks.iter().enumerate().map(node).collect();
        }
        for (urn, stack) in self.nodes.iter().zip(&table.stacks) {
            let dependencies = stack.needs.iter().map(|need| self.nodes[*need].clone()).collect();
            let record = Resource { custom: true, dependencies, ..Resource::new(urn.clone()) };
            self.graph.insert(&record.into(), !stack.steps.is_empty());
        }
        // Previews put the stacks in order, and a cursor that was left at the top does not follow.
        let stays_at_top = table.order != self.table.order && self.list.is_at_start();
        self.table = table;
        self.relist();
        if stays_at_top {
            self.list.go(Motion::Top);
        }
    }

    /// A step that is no longer listed leaves the cursor on its stack.
    fn relist(&mut self) {
        let filter = self.list.filter();
        let mut items = Vec::new();
        for &member in &self.table.order {
            let stack = &self.table.stacks[member];
            let name = stack.name.to_lowercase();
            let steps = stack.steps.iter().enumerate().filter(|(_, line)| {
                let words = [&name, &words::searchable(line.step.urn()), &line.verb];
                !self.hides_steps && filter.matches(&words.map(String::as_str), None)
            });
            let steps: Vec<_> =
                steps.map(|(step, _)| member * ITEMS_PER_STACK + step + 1).collect();
            if !steps.is_empty() || filter.matches(&[&name], None) {
                items.push(member * ITEMS_PER_STACK);
                items.extend(steps);
            }
        }
        let before = self.list.selected();
        self.list.refill(items);
        if let Some(before) = before.filter(|before| self.list.selected() != Some(*before)) {
            self.list.select(before - before % ITEMS_PER_STACK);
        }
    }

    fn select_node(&mut self, urn: Option<Urn>) {
        if let Some(member) = self.nodes.iter().position(|node| Some(node) == urn.as_ref()) {
            self.list.select(member * ITEMS_PER_STACK);
        }
    }

    fn walk(&mut self, direction: Direction) {
        let reached = self.graph.step(direction);
        self.select_node(reached);
    }

    fn enter(&self, then: Option<Intent>, cx: &mut Context) {
        let Some(member) = self.selected_member() else { return };
        let intents = match (then, self.selected_step()) {
            (Some(intent), _) => vec![intent],
            (None, Some(line)) => {
                vec![Intent::Show(Tab::Review), Intent::ShowStep(line.step.urn().clone())]
            }
            (None, None) => vec![Intent::Show(Tab::Review)],
        };
        cx.ask_estate(EstateIntent::Enter(member, intents));
    }

    /// A stack among the chosen items stands for all of its steps.
    fn skip(&mut self, cx: &mut Context) {
        let chosen = self.list.take_chosen();
        for items in chosen.chunk_by(|a, b| a / ITEMS_PER_STACK == b / ITEMS_PER_STACK) {
            let keys = items.iter().map(|item| Some(self.line(*item).1?.step.key.clone()));
            cx.ask_estate(EstateIntent::Skip(items[0] / ITEMS_PER_STACK, keys.collect()));
        }
    }

    fn draw_graph(&self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let inside =
            canvas.panel(area, canvas.title("Stack references", ""), scene.focus == Pane::Upper);
        let badge = |urn: &Urn| {
            let member = self.nodes.iter().position(|node| node == urn);
            let (glyph, ink) =
                member.map_or((" ", "muted".into()), |it| self.table.stacks[it].badge);
            Badge::plain(glyph, ink.in_theme(theme))
        };
        self.graph.render(inside, canvas.buffer, theme, &badge);
    }

    fn draw_list(&self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let is_focused = scene.focus == Pane::List;
        let inside = canvas.panel(area, canvas.title("Stacks", ""), is_focused);
        let names = self.list.column((8, 32), |item| match self.line(item) {
            (_, Some(line)) => text::width(&line.name) + 4,
            (stack, None) => text::width(&stack.name),
        });
        let statuses = self
            .table
            .stacks
            .iter()
            .map(|it| it.status.iter().map(|(text, _)| text::width(text)).sum());
        let statuses = statuses.max().unwrap_or(0).clamp(10, 30);
        self.list.draw(canvas, inside, is_focused, |canvas, item| match self.line(item) {
            (_, Some(line)) => step_row(line, canvas, names),
            (stack, None) => stack_row(stack, canvas, names, statuses),
        });
        if self.list.items().is_empty() && !self.list.filter().is_empty() {
            let back = scene.key(Command::Back);
            canvas.placeholder(
                inside,
                &Prose::of(format!("Nothing matches the filter. {back} clears it."), "muted"),
            );
        }
    }
}

fn stack_row(
    stack: &StackLine,
    canvas: &Canvas,
    names: usize,
    statuses: usize,
) -> Vec<Span<'static>> {
    let (glyph, ink) = stack.badge;
    let mut spans = vec![
        canvas.span(format!("{glyph} "), ink),
        canvas.cell(&stack.name, names, "title"),
        "  ".into(),
    ];
    let status: Vec<_> = stack.status.iter().map(|(text, ink)| canvas.span(text, *ink)).collect();
    let padding = statuses.saturating_sub(status.iter().map(Span::width).sum());
    spans.extend(status);
    spans.push(" ".repeat(padding + 2).into());
    let facts = stack.facts.iter().filter(|(text, _)| !text.is_empty());
    spans.extend(facts.map(|(text, role)| canvas.span(format!("{text:<9}  "), *role)));
    spans
}

fn step_row(line: &StepLine, canvas: &Canvas, names: usize) -> Vec<Span<'static>> {
    let (flag, flag_role) = line.progress.unwrap_or((" ", "text"));
    let (glyph, ink) = line.marker;
    vec![
        canvas.span(format!("  {flag} "), flag_role),
        canvas.span(format!("{glyph} "), ink),
        canvas.cell(&line.name, names - 4, "text"),
        canvas.span(format!("  {:<9}", line.verb), ink),
        canvas.span(&line.remark.0, line.remark.1),
    ]
}

impl View for EstateView {
    fn list(&mut self, _: Pane) -> &mut List {
        &mut self.list
    }

    fn refresh(&mut self, _: &mut Context) -> Subject {
        if self.list.is_stale() {
            self.relist();
        }
        self.graph.select(self.selected_member().map(|member| &self.nodes[member]));
        let shown = self.list.selected().and_then(|item| match self.line(item) {
            (stack, None) => stack.steps.iter().find(|line| line.step.urn().is_root_stack()),
            (_, line) => line,
        });
        shown.map_or(Subject::Nothing, |line| Subject::Step(line.step.clone()))
    }

    fn draw(&self, scene: &Scene, canvas: &mut Canvas, panes: Panes) {
        let heading: Vec<_> =
            self.table.heading.iter().map(|(text, role)| canvas.span(text, *role)).collect();
        canvas.line(panes.banner, heading);
        if !panes.upper.is_empty() {
            self.draw_graph(scene, canvas, panes.upper);
        }
        if !panes.list.is_empty() {
            self.draw_list(scene, canvas, panes.list);
        }
        match self.list.selected().map(|item| self.line(item)) {
            Some((stack, Some(line))) => {
                let title = canvas.title(
                    &line.name,
                    &format!("{}  {}", stack.name, line.step.urn().type_token()),
                );
                scene.draw_detail(canvas, panes.detail, title, &line.about);
            }
            Some((stack, None)) => {
                scene.draw_detail(canvas, panes.detail, canvas.title(&stack.name, ""), &stack.about)
            }
            None => scene.draw_detail(canvas, panes.detail, Vec::new(), &Prose::default()),
        }
    }

    fn scopes(&self, _: &Shared, focus: Focus) -> Vec<Scope> {
        if focus.pane == Pane::Detail {
            vec![Scope::Estate]
        } else {
            vec![Scope::Estate, Scope::Stacks]
        }
    }

    fn command(&mut self, command: Command, cx: &mut Context) -> Handled {
        let preview = |operation| EstateIntent::Preview(Some(operation));
        let is_in_graph = cx.focus.pane == Pane::Upper;
        match command {
            Command::OpenStack => self.enter(None, cx),
            Command::Show(tab) => self.enter(Some(Intent::Show(tab)), cx),
            Command::Search | Command::CompareStacks | Command::Runs => {
                self.enter(Some(Intent::Command(command)), cx)
            }
            Command::SkipStack => self.skip(cx),
            Command::ApproveStacks => cx.ask_estate(EstateIntent::Propose),
            Command::ClearMarks => cx.ask_estate(EstateIntent::ClearMarks),
            Command::CheckDrift => cx.ask_estate(EstateIntent::CheckDrift),
            Command::ReviewJobs => cx.ask_estate(EstateIntent::ReviewJobs),
            Command::RejectJobs => cx.ask_estate(EstateIntent::RejectJobs),
            Command::Reload => cx.ask_estate(EstateIntent::Preview(None)),
            Command::PreviewUpdate => cx.ask_estate(preview(Operation::Update)),
            Command::PreviewRefresh => cx.ask_estate(preview(Operation::Refresh)),
            Command::PreviewDestroy => cx.ask_estate(preview(Operation::Destroy)),
            Command::Cancel if self.table.is_busy => cx.ask_estate(EstateIntent::Cancel),
            Command::Why => match (self.selected_member(), self.selected_step()) {
                (Some(member), Some(line)) => {
                    cx.ask_estate(EstateIntent::Explain(member, line.step.key.clone()))
                }
                _ => {
                    if let Some((stack, _)) = self.list.selected().map(|item| self.line(item)) {
                        cx.open(Reader::new(&stack.name, stack.about.clone()));
                    }
                }
            },
            Command::FoldSteps => {
                self.hides_steps = !self.hides_steps;
                self.list.invalidate();
            }
            Command::Left if is_in_graph => self.walk(Direction::Left),
            Command::Right if is_in_graph => self.walk(Direction::Right),
            Command::NextChange | Command::PreviousChange if cx.focus.pane != Pane::Detail => {
                self.list.seek(command == Command::NextChange, |item| item % ITEMS_PER_STACK == 0);
            }
            _ => return Handled::No,
        }
        Handled::Yes
    }

    fn receive(&mut self, message: &ViewMessage, _: &mut Context) {
        if let ViewMessage::Estate(table) = message {
            self.take_table(table.clone());
        }
    }

    fn go(&mut self, pane: Pane, motion: Motion) {
        match (pane, motion) {
            (Pane::Upper, Motion::Rows(..0)) => self.walk(Direction::Up),
            (Pane::Upper, Motion::Rows(_)) => self.walk(Direction::Down),
            _ => self.list.go(motion),
        }
    }

    fn click(&mut self, pane: Pane, at: Position) {
        match pane {
            Pane::Upper => self.select_node(self.graph.hit(at)),
            _ => self.list.click(at),
        }
    }

    fn selected_urn<'v>(&'v self, _: &'v Shared) -> Option<&'v Urn> {
        self.selected_step().map(|line| line.step.urn())
    }

    fn panes(&self) -> &'static [Pane] {
        &[Pane::List, Pane::Detail, Pane::Upper]
    }

    /// The graph takes more room while it is being read.
    fn arrange(&self, body: Rect, focus: Pane) -> Panes {
        let height = match focus {
            Pane::Upper => body.height * 2 / 3,
            _ if body.height < 20 => 0,
            _ => (self.nodes.len().min(100) as u16 + 2).clamp(3, body.height / 4),
        };
        let [upper, below] = rows(body, Length(height));
        let [list, detail] = if body.width >= WIDE {
            columns(below, Percentage(56))
        } else {
            rows(below, Percentage(58))
        };
        Panes { upper, list, detail, ..Panes::default() }
    }

    fn tab_role(&self, stack: &Shared) -> Option<&'static str> {
        stack.info.estate.as_ref().map(|_| "tab")
    }

    fn shows_diffs(&self) -> bool {
        true
    }
}
