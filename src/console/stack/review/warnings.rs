//! The plan's warnings that concern the run as a whole, and so have no row to stand on.

use std::collections::HashSet;

use ratatui::layout::Rect;

use super::{Phase, Review};
use crate::console::input::command::Command;
use crate::console::state::Console;
use crate::console::widgets::{Canvas, Prose};

impl Review {
    /// `None` if there are none, or the plan is not up for approval.
    pub(super) fn warnings(&self) -> Option<Prose> {
        if !matches!(self.phase, Phase::Ready) {
            return None;
        }
        let (mut prose, mut shown) = (Prose::default(), HashSet::new());
        for (urn, message) in &self.proposal.plan.warnings {
            if urn.as_ref().is_none_or(|urn| urn.is_root_stack()) && shown.insert(message) {
                prose.item(("⚠ ", "warning"), message.trim_end(), "warning");
            }
        }
        if shown.is_empty() { None } else { Some(prose) }
    }
}

/// Draws the warnings at the top of `body`, and gives back the rest of it.
pub fn draw_warnings(console: &Console, canvas: &mut Canvas, body: Rect) -> Rect {
    let Some(prose) = console.review.warnings() else { return body };
    let most = body.height / 3;
    let area = Rect { x: body.x + 1, width: body.width.saturating_sub(2), ..body };
    let needed = prose.height(area.width, most + 1);
    if needed <= most {
        prose.draw(canvas, Rect { height: needed, ..area }, 0);
    } else {
        let fitting = most.saturating_sub(1);
        prose.draw(canvas, Rect { height: fitting, ..area }, 0);
        let more = format!("  … {} has the rest", console.settings.keymap.label(Command::ShowLog));
        Prose::of(more, "muted").draw(canvas, Rect { y: area.y + fitting, height: 1, ..area }, 0);
    }
    let used = needed.min(most);
    Rect { y: body.y + used, height: body.height - used, ..body }
}
