//! Where everything is, on a canvas that may be far larger than any terminal.

use std::collections::HashMap;

use super::digraph::Digraph;
use super::stack::{Entry, Stack};
use crate::console::theme::text;
use crate::console::widgets::words;
use crate::model::Urn;

/// A node's badge and the space after it.
pub(super) const BADGE: i32 = 2;
const LONGEST_TYPE: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Left,
    Right,
    Up,
    Down,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Point {
    pub x: i32,
    pub y: i32,
}

impl Point {
    /// Counted from `origin`, if it is in the rectangle that starts there.
    pub fn within(self, origin: Point, size: Point) -> Option<Point> {
        let point = Point { x: self.x - origin.x, y: self.y - origin.y };
        let is_inside = (0..size.x).contains(&point.x) && (0..size.y).contains(&point.y);
        if is_inside { Some(point) } else { None }
    }
}

/// How much is written of a node.
#[derive(Clone, Copy)]
pub(super) struct Label {
    pub longest_name: usize,
    /// On a second row.
    pub has_type: bool,
}

impl Label {
    pub fn name(longest_name: usize) -> Self {
        Self { longest_name, has_type: false }
    }
}

#[derive(Default)]
pub(super) struct Picture {
    pub nodes: Vec<Node>,
    /// Has the members of folded nodes too.
    pub node_of: HashMap<Urn, usize>,
    /// Every dependency between two nodes, drawn or not.
    pub direct: Digraph,
    pub wires: Vec<Wire>,
    pub extent: Point,
    pub caption: String,
    pub changes_only: bool,
    /// It leaves out resources that are far from the selection.
    pub is_partial: bool,
    pub is_focused: bool,
    pub is_tree: bool,
}

pub(super) struct Node {
    pub urn: Urn,
    pub at: Point,
    /// As drawn.
    pub name: String,
    /// Drawn below the name, unless it is empty.
    pub kind: String,
    /// How many resources are folded into it, and which of those change.
    members: usize,
    pub changing: Vec<Urn>,
    /// How many of its edges have no line.
    pub undrawn: usize,
    pub folds_into: Option<Urn>,
}

/// An edge's way from one column to the next.
pub(super) struct Wire {
    pub source: usize,
    /// Absent if the wire goes on in a lane.
    pub target: Option<usize>,
    pub indirect: bool,
    /// Joined by straight lines. Some may coincide.
    pub points: [Point; 6],
}

impl Node {
    pub fn new(stack: &Stack, resource: usize) -> Self {
        let has_children = !stack.hierarchy.after[resource].is_empty();
        let folds_into = if has_children { Some(resource) } else { stack.parent(resource) };
        Self {
            urn: stack.urn(resource).clone(),
            at: Point::default(),
            name: String::new(),
            kind: String::new(),
            members: 0,
            changing: Vec::new(),
            undrawn: 0,
            folds_into: folds_into.map(|resource| stack.urn(resource).clone()),
        }
    }

    fn add_member(&mut self, member: &Entry) {
        self.members += 1;
        if member.changes {
            self.changing.push(member.record.urn.clone());
        }
    }

    pub fn is_folded(&self) -> bool {
        self.members > 0
    }

    /// What follows the name: what is folded in, and how many edges have no line.
    pub fn suffix(&self) -> String {
        let folded = match (self.changing.len(), self.members) {
            (_, 0) => String::new(),
            (0, members) => format!(" [{members}]"),
            (changing, members) => format!(" [{changing}/{members}]"),
        };
        match self.undrawn {
            0 => folded,
            count => format!("{folded} ◇{count}"),
        }
    }

    fn texts(&self, label: Label) -> (String, String) {
        let name = shorten(&text::one_line(self.urn.name()), label.longest_name);
        if !label.has_type {
            return (name, String::new());
        }
        let kind = words::type_name(self.urn.type_token());
        (name, text::truncate(&text::one_line(kind), LONGEST_TYPE).into_owned())
    }

    pub fn fit(&mut self, label: Label) {
        (self.name, self.kind) = self.texts(label);
    }

    /// Of the first row.
    pub fn width(&self) -> i32 {
        BADGE + (text::width(&self.name) + text::width(&self.suffix())) as i32
    }

    /// Of both rows, if it were fitted so.
    pub fn width_with(&self, label: Label) -> i32 {
        let (name, kind) = self.texts(label);
        BADGE + (text::width(&name) + text::width(&self.suffix())).max(text::width(&kind)) as i32
    }
}

/// Folds each resource into the node that stands for it. Returns the node of every resource that has
/// one, and the dependencies between the nodes.
pub(super) fn gather(
    stack: &Stack,
    nodes: &mut [Node],
    node: impl Fn(usize) -> Option<usize>,
) -> (HashMap<Urn, usize>, Digraph) {
    let mut node_of = HashMap::new();
    for (resource, entry) in stack.entries.iter().enumerate() {
        let Some(at) = node(resource) else { continue };
        node_of.insert(entry.record.urn.clone(), at);
        if nodes[at].urn != entry.record.urn {
            nodes[at].add_member(entry);
        }
    }
    let edges = stack.needs.edges().filter_map(|(from, to)| Some((node(from)?, node(to)?)));
    (node_of, Digraph::new(nodes.len(), edges))
}

/// Cuts the middle out, since names tend to share their start and differ at the end.
fn shorten(name: &str, columns: usize) -> String {
    if text::width(name) <= columns {
        return name.to_owned();
    }
    let start = text::prefix(name, (columns - 1) / 2);
    [start, &text::truncate_start(&name[start.len()..], columns - text::width(start))].concat()
}

impl Picture {
    pub fn at(&self, point: Point) -> Option<&Node> {
        self.nodes.iter().find(|node| {
            let rows = if node.kind.is_empty() { 1 } else { 2 };
            (node.at.y..node.at.y + rows).contains(&point.y)
                && (self.is_tree || (node.at.x - 1..=node.at.x + node.width()).contains(&point.x))
        })
    }

    pub fn beside(&self, from: Option<usize>, direction: Direction) -> Option<usize> {
        let all = 0..self.nodes.len();
        let Some(from) = from else {
            return all.min_by_key(|node| (self.nodes[*node].at.x, self.nodes[*node].at.y));
        };
        let here = self.nodes[from].at;
        let distance = |node: usize| {
            let (dx, dy) = (self.nodes[node].at.x - here.x, self.nodes[node].at.y - here.y);
            let (ahead, aside, linked) = match direction {
                Direction::Up => (-dy, dx, false),
                Direction::Down => (dy, dx, false),
                Direction::Left => (-dx, dy, self.direct.has(node, from)),
                Direction::Right => (dx, dy, self.direct.has(from, node)),
            };
            let key = match direction {
                Direction::Up | Direction::Down if self.is_tree => (false, ahead),
                Direction::Left if self.is_tree => (dy > 0, -dy),
                Direction::Right if self.is_tree => (dy < 0, dy),
                Direction::Up | Direction::Down => (false, ahead + aside.abs()),
                Direction::Left | Direction::Right => (!linked, ahead + 2 * aside.abs()),
            };
            let is_out_of_reach =
                self.is_tree && (key.0 || direction == Direction::Right && dy > 1);
            if ahead > 0 && !is_out_of_reach { Some((key, node)) } else { None }
        };
        all.filter_map(distance).min().map(|(_, node)| node)
    }
}
