//! The other picture: one row for each resource, below its parent.

use ratatui::layout::Size;

use super::ViewOptions;
use super::picture::{Label, Node, Picture, Point, Wire, gather};
use super::stack::Stack;

const INDENT: i32 = 3;

pub(super) fn draw(
    stack: &Stack,
    options: &ViewOptions,
    changes_only: bool,
    size: Size,
) -> Picture {
    let total = stack.entries.len();
    let mut wanted: Vec<bool> = stack.entries.iter().map(|e| e.changes || !changes_only).collect();
    for resource in stack.hierarchy.sorted().into_iter().rev() {
        if let Some(parent) = stack.parent(resource) {
            wanted[parent] |= wanted[resource];
        }
    }
    let shown_as =
        stack.shown_as(|resource| options.folded.get(stack.urn(resource)) == Some(&true));
    let is_shown = |resource: &usize| wanted[*resource] && shown_as[*resource] == *resource;

    let mut nodes: Vec<Node> = Vec::new();
    let mut wires = Vec::new();
    let mut node_at: Vec<Option<usize>> = vec![None; total];
    // For each node, the row down to which the line to its children is drawn.
    let mut drawn_to = Vec::new();
    let mut open: Vec<usize> =
        (0..total).rev().filter(|at| stack.parent(*at).is_none()).filter(is_shown).collect();
    while let Some(resource) = open.pop() {
        let mut node = Node::new(stack, resource);
        let y = nodes.len() as i32;
        node.at = Point { x: 0, y };
        if let Some(parent) = stack.parent(resource).and_then(|parent| node_at[parent]) {
            let x = nodes[parent].at.x;
            node.at.x = x + INDENT;
            let from = Point { x, y: std::mem::replace(&mut drawn_to[parent], y) };
            let end = Point { x: x + INDENT - 2, y };
            let points = [from, from, Point { x, y }, end, end, end];
            wires.push(Wire { source: parent, target: None, indirect: false, points });
        }
        node_at[resource] = Some(nodes.len());
        drawn_to.push(y);
        nodes.push(node);
        open.extend(stack.hierarchy.after[resource].iter().rev().copied().filter(is_shown));
    }

    let (node_of, direct) = gather(stack, &mut nodes, |resource| node_at[shown_as[resource]]);
    let longest_name = usize::from(size.width).saturating_sub(12).max(16);
    for node in &mut nodes {
        node.fit(Label::name(longest_name));
    }
    let right = nodes.iter().map(|node| node.at.x + node.width()).max().unwrap_or(0);
    Picture {
        direct,
        extent: Point { x: right, y: nodes.len() as i32 },
        caption: if changes_only { "by parent, changes only" } else { "by parent" }.into(),
        nodes,
        node_of,
        wires,
        changes_only,
        is_tree: true,
        ..Picture::default()
    }
}
