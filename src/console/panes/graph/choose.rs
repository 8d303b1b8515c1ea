//! Decides which picture to draw. What the operator left open depends on what fits the pane.

use ratatui::layout::Size;

use super::picture::Picture;
use super::stack::Stack;
use super::{ViewOptions, compose, subgraph, tree, vertical};

/// A stack with more resources than this opens on its changes, whatever would fit.
const LARGE: usize = 40;
/// In a narrower pane, a window on a picture that does not fit shows too little to be read.
const NARROW: u16 = 60;

pub(super) fn picture(stack: &Stack, options: &ViewOptions, size: Size) -> Picture {
    let any_change = stack.entries.iter().any(|entry| entry.changes);
    let changes_only = any_change && options.changes_only.unwrap_or(stack.entries.len() > LARGE);
    if options.tree {
        return tree::draw(stack, options, changes_only, size);
    }
    let selected = options.selected.as_ref().and_then(|urn| stack.number.get(urn).copied());
    let is_too_wide = |picture: &Picture| picture.extent.x + 2 > i32::from(size.width);
    let focus = |centre| {
        let mut wide =
            [2, 1].into_iter().map(|far| compose::draw(subgraph::around(stack, centre, far), size));
        let fitting = wide.find(|picture| !is_too_wide(picture));
        let picture = fitting.unwrap_or_else(|| vertical::draw(stack, centre, size));
        Picture { is_focused: true, changes_only, ..picture }
    };
    if let Some(centre) = selected
        && options.focus == Some(true)
    {
        return focus(centre);
    }

    let whole =
        |changes_only| Some(compose::draw(subgraph::whole(stack, options, changes_only)?, size));
    let mut picture = whole(changes_only);
    if any_change
        && !changes_only
        && options.changes_only.is_none()
        && picture.as_ref().is_none_or(is_too_wide)
    {
        picture = whole(true);
    }
    let is_cramped =
        size.width < NARROW && options.focus.is_none() && picture.as_ref().is_none_or(is_too_wide);
    let first_change = || stack.entries.iter().position(|entry| entry.changes);
    let centre = selected.or_else(first_change).unwrap_or(0);
    match picture {
        _ if is_cramped && !stack.entries.is_empty() => focus(centre),
        Some(picture) => picture,
        None => {
            let picture = compose::draw(subgraph::around(stack, centre, usize::MAX), size);
            let caption = format!("too large to draw whole; {}", picture.caption);
            Picture { caption, changes_only, ..picture }
        }
    }
}
