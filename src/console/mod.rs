//! The terminal console.

mod diff_pane;
mod graph;
mod theme;
