//! The panes that work out what they show off the console's own task.

pub mod diff;
pub mod graph;
