//! A view's panes, and which of them has the keys.

use ratatui::layout::Constraint::{self, Fill, Percentage};
use ratatui::layout::{Layout, Rect};

use crate::console::stack::Tab;

/// From here on, the detail pane is beside the lists rather than under them.
pub const WIDE: u16 = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    /// The graph, or the versions in the history.
    Upper,
    List,
    /// The selected row's values.
    Detail,
}

#[derive(Clone, Copy)]
pub struct Focus {
    pub tab: Tab,
    pub pane: Pane,
    /// Whether the pane has the whole screen.
    pub is_zoomed: bool,
}

/// Where a view draws. A pane that is not on the screen is empty.
#[derive(Clone, Copy, Default)]
pub struct Panes {
    pub banner: Rect,
    pub upper: Rect,
    pub list: Rect,
    pub detail: Rect,
}

impl Panes {
    pub fn only(pane: Pane, body: Rect) -> Self {
        match pane {
            Pane::Upper => Self { upper: body, ..Self::default() },
            Pane::List => Self { list: body, ..Self::default() },
            Pane::Detail => Self { detail: body, ..Self::default() },
        }
    }

    pub fn list_and_detail(body: Rect, focus: Pane) -> Self {
        let [list, detail] = if body.width >= WIDE {
            columns(body, Percentage(50))
        } else if focus == Pane::Detail {
            rows(body, Percentage(30))
        } else {
            rows(body, Percentage(48))
        };
        Self { list, detail, ..Self::default() }
    }

    /// For a list that is often short, and then gives up room, or empty, with nothing to describe.
    pub fn fitting_list(body: Rect, focus: Pane, listed: usize) -> Self {
        match listed {
            0 if focus == Pane::List => Self::only(Pane::List, body),
            0..=4 => Self::list_and_detail(body, Pane::Detail),
            _ => Self::list_and_detail(body, focus),
        }
    }

    pub fn area(&self, pane: Pane) -> Rect {
        match pane {
            Pane::Upper => self.upper,
            Pane::List => self.list,
            Pane::Detail => self.detail,
        }
    }
}

pub fn rows(area: Rect, first: Constraint) -> [Rect; 2] {
    area.layout(&Layout::vertical([first, Fill(1)]))
}

pub fn columns(area: Rect, first: Constraint) -> [Rect; 2] {
    area.layout(&Layout::horizontal([first, Fill(1)]))
}
