//! Draws Review's panes: the graph, the list of steps, and the selected one.

use ratatui::layout::Constraint::Percentage;
use ratatui::layout::{Margin, Rect};

use super::deployment::{Deployment, Ended, Phase};
use super::describe::{self, BRIEF_MESSAGE, Describer, Length};
use super::list::StepList;
use super::rows::RowPainter;
use crate::console::input::command::Command;
use crate::console::panes::graph::Badge;
use crate::console::stack::Tab;
use crate::console::stack::steps::{Row, StepTable};
use crate::console::stack::view::{Pane, Panes, Scene, WIDE, columns, rows};
use crate::console::widgets::{Canvas, Prose, words};
use crate::model::{Status, Urn};

pub fn arrange(body: Rect, focus: Pane) -> Panes {
    let mut panes = Panes::list_and_detail(body, focus);
    if body.width >= WIDE {
        // A graph needs width, so it has all of it until the diff is being read.
        let [above, below] = rows(body, Percentage(46));
        [panes.list, panes.detail] = columns(below, Percentage(44));
        panes.upper = above;
        if focus == Pane::Detail {
            panes.upper.width = panes.list.width;
            panes.detail = Rect { y: body.y, height: body.height, ..panes.detail };
        }
    } else if focus == Pane::Upper {
        // On a narrow screen, a graph that is being read takes the width and the diff's place.
        [panes.upper, panes.list] = rows(body, Percentage(72));
        panes.detail = Rect::ZERO;
    } else {
        [panes.list, panes.upper] = columns(panes.list, Percentage(50));
    }
    panes
}

pub fn panes(
    deployment: &Deployment,
    steps: &StepList,
    scene: &Scene,
    canvas: &mut Canvas,
    panes: Panes,
) {
    let describer = Describer::new(deployment, scene.stack, scene.now);
    let painter = Painter { deployment, table: &deployment.table, steps, scene, describer };
    if !panes.upper.is_empty() && steps.timeline.is_shown {
        let is_focused = scene.focus == Pane::Upper;
        steps.timeline.draw(
            &deployment.table,
            steps.list.selected(),
            canvas,
            panes.upper,
            is_focused,
        );
    } else if !panes.upper.is_empty() {
        painter.graph_and_result(canvas, panes.upper);
    }
    if !panes.list.is_empty() {
        painter.list(canvas, panes.list);
    }
    painter.detail(canvas, panes.detail);
}

struct Painter<'p> {
    deployment: &'p Deployment,
    table: &'p StepTable,
    steps: &'p StepList,
    scene: &'p Scene<'p>,
    describer: Describer<'p>,
}

impl Painter<'_> {
    /// Where both do not fit, the graph is back while it has the focus.
    fn graph_and_result(&self, canvas: &mut Canvas, area: Rect) {
        let result = self.deployment.result.as_ref().filter(|it| !it.is_empty());
        let is_shown_below = self.steps.list.items().is_empty();
        let Some(result) = result.filter(|_| self.scene.focus != Pane::Upper && !is_shown_below)
        else {
            return self.graph(canvas, area);
        };
        let mut room = area;
        if area.width >= WIDE {
            let [graph, rest] = columns(area, Percentage(44));
            self.graph(canvas, graph);
            room = rest;
        }
        let inside = canvas.panel(room, canvas.title("Result", ""), false);
        let column = inside.inner(Margin::new(1, 0));
        result.draw(canvas, column, 0);
        if result.height(column.width, column.height + 1) > column.height {
            let key = canvas.span(self.scene.key(Command::Summary), "key");
            canvas.footnote(inside, vec![key, canvas.span(" for more", "muted")]);
        }
    }

    fn graph(&self, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let title = canvas.title("Graph", &self.steps.graph.caption());
        let inside = canvas.panel(area, title, self.scene.focus == Pane::Upper);
        let badge = |urn: &Urn| {
            let Some(row) = self.table.row_of(urn) else {
                return Badge::plain(" ", theme.style("op.same"));
            };
            let (glyph, ink) = match self.describer.progress(row) {
                Some((glyph, role)) => (glyph, role.into()),
                None => describe::marker(row),
            };
            Badge {
                glyph,
                style: ink.in_theme(theme),
                urgency: urgency(row),
                is_risky: row.risk().is_some(),
            }
        };
        self.steps.graph.render(inside, canvas.buffer, theme, &badge);
    }

    fn list(&self, canvas: &mut Canvas, area: Rect) {
        let list = &self.steps.list;
        let focused = self.scene.focus == Pane::List;
        let count = match self.table.tally().total {
            0 => String::new(),
            total => format!("{} of {total} change", self.table.tally().changing()),
        };
        let inside = canvas.panel(area, canvas.title("Steps", &count), focused);
        let rows = RowPainter::new(self.deployment, self.steps, &self.describer, inside.width);
        list.draw(canvas, inside, focused, |canvas, index| {
            rows.paint(canvas, self.table.row(index))
        });
        if list.items().is_empty() {
            canvas.placeholder(inside, &Prose::of(self.instead_of_rows(), "muted"));
        }
    }

    fn about(&self, row: Row) -> Prose {
        let mut prose = Prose::default();
        let members = self.steps.folds.members(row.index);
        if !members.is_empty() {
            let names = words::some_of(members.iter().map(|it| self.table.row(*it).urn().name()));
            let open = self.scene.key(Command::Open);
            let count = words::count(members.len(), "resource");
            prose.say(format!("The same change to {count}: {names}. {open} lists them."), "accent");
        }
        if matches!(self.deployment.phase, Phase::Ready { .. })
            && self.deployment.attached.is_none()
            && self.table.layout().rename(row.urn()).is_some()
        {
            let key = self.scene.key(Command::FollowRename);
            prose
                .say(format!("Renamed? {key} moves the record, and nothing is deleted."), "accent");
        }
        prose.append(self.describer.about(row, Length::Brief));
        prose
    }

    fn instead_of_rows(&self) -> String {
        let key = |command| self.scene.key(command);
        if !self.steps.list.filter().is_empty() {
            return format!("No step matches the filter. {} clears it.", key(Command::Back));
        }
        if self.scene.stack.info.identity.is_none() {
            return format!("No stack is open. {} picks one.", key(Command::Stacks));
        }
        match self.deployment.phase {
            Phase::Opening(_) => String::new(),
            Phase::Previewing { .. } if self.table.tally().total == 0 => {
                "Starting the program…".into()
            }
            Phase::Previewing { .. } | Phase::Applying(_) => "No changes so far.".into(),
            Phase::Idle | Phase::PreviewFailed(_) => {
                format!("There is no plan. {} previews again.", key(Command::Retry))
            }
            Phase::Ended(Ended { error: Some(_), .. }) => {
                format!("The run did not finish. {} says why.", key(Command::Summary))
            }
            Phase::Ready { .. } | Phase::Ended(_) => format!(
                "✓ Nothing changes.\n\n{} lists every resource.\n{} looks for drift.\n\
                 {} previews again.",
                key(Command::ShowUnchanged),
                key(Command::Show(Tab::Drift)),
                key(Command::Reload),
            ),
        }
    }

    fn detail(&self, canvas: &mut Canvas, area: Rect) {
        let (title, about) = match self.steps.selected(self.table) {
            Some(row) => {
                let (glyph, ink) = describe::marker(row);
                let mut title = canvas.title(row.urn().name(), row.urn().type_token());
                title.insert(0, canvas.span(format!("{glyph} ").trim_start(), ink));
                (title, self.about(row))
            }
            None if self.deployment.run().is_some() => {
                (canvas.title("Program", ""), self.latest_output(area.height.saturating_sub(2)))
            }
            None => (Vec::new(), self.deployment.result.clone().unwrap_or_default()),
        };
        self.scene.draw_detail(canvas, area, title, &about);
    }

    /// What the program has printed, while there is no step to show.
    fn latest_output(&self, rows: u16) -> Prose {
        let messages = describe::messages(self.table, None);
        if messages.is_empty() {
            return Prose::of("It has printed nothing.", "muted");
        }
        let mut prose = Prose::default();
        for said in &messages[messages.len().saturating_sub(rows.into())..] {
            describe::say_message(&mut prose, said, BRIEF_MESSAGE);
        }
        prose
    }
}

fn urgency(row: Row) -> u8 {
    match row.status() {
        _ if row.has_failed() => 8,
        Status::Held(_) => 7,
        _ if !row.is_change() => 0,
        _ if row.left_out().is_some() => 1,
        Status::Done => 2,
        Status::Running(_) | Status::Halfway => 6,
        _ if row.risk().is_some() => 5,
        _ if row.action().is_destructive() => 4,
        _ => 3,
    }
}
