//! One resource in a narrow pane, with what it needs above it and what needs it below.

use ratatui::layout::Size;

use super::picture::{Label, Picture, Point, Wire};
use super::stack::Stack;
use super::subgraph;

const NEEDS: i32 = 3;
const CENTRE: i32 = 4;
const USERS: i32 = 8;

pub(super) fn draw(stack: &Stack, centre: usize, size: Size) -> Picture {
    let mut subgraph = subgraph::around(stack, centre, 1);
    let centre = subgraph.node_of[stack.urn(centre)];
    let nodes = &mut subgraph.nodes;
    let direct = &subgraph.direct;
    let needs = &direct.before[centre];
    let users = direct.after[centre].iter().filter(|user| !needs.contains(user));
    let row = needs.len() as i32;
    let point = |x, y| Point { x, y };
    let mut wires = Vec::new();
    let mut wire = |source, target, points| {
        wires.push(Wire { source, target: Some(target), indirect: false, points });
    };
    nodes[centre].at = point(CENTRE, row);
    for (&need, y) in needs.iter().zip(0..) {
        nodes[need].at = point(NEEDS, y);
        let end = point(CENTRE - 2, row);
        wire(need, centre, [point(NEEDS - 2, y), point(0, y), point(0, row), end, end, end]);
    }
    for (&user, y) in users.zip(row + 1..) {
        nodes[user].at = point(USERS, y);
        let (start, end) = (point(CENTRE, row), point(USERS - 2, y));
        wire(centre, user, [start, start, point(CENTRE, y), end, end, end]);
    }
    for node in nodes.iter_mut() {
        node.undrawn = 0;
        node.fit(Label::name((i32::from(size.width) - node.at.x - 4).max(8) as usize));
    }
    let right = nodes.iter().map(|node| node.at.x + node.width()).max().unwrap_or(0);
    let extent = point(right, nodes.len() as i32);
    subgraph.drawn_with(wires, extent)
}
