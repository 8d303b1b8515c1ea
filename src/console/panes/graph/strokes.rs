//! Merges the wires that pass through each cell of the viewport into one character.

use super::picture::{Point, Wire};

const UP: usize = 0;
const DOWN: usize = 1;
const LEFT: usize = 2;
const RIGHT: usize = 3;

/// By the weights (none, light, heavy) of the arms: up and down pick the string, left and right
/// the character.
pub(super) const LINES: [&str; 9] = [
    " ─━──╼━╾━",
    "│╭┍╮┬┮┑┭┯",
    "┃┎┏┒┰┲┓┱┳",
    "│╰┕╯┴┶┙┵┷",
    "│├┝┤┼┾┥┽┿",
    "╽┟┢┧╁╆┪╅╈",
    "┃┖┗┚┸┺┛┹┻",
    "╿┞┡┦╀╄┩╃╇",
    "┃┠┣┨╂╊┫╉╋",
];

/// What a wire is to the selected node.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Relation {
    #[default]
    Unrelated,
    Dependency,
    Dependent,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Stroke {
    arms: [u8; 4],
    /// A wire turns here, so all that meet here are joined. Otherwise they only cross.
    turns: bool,
    /// A direct edge passes here.
    solid: bool,
    arrow: bool,
    pub relation: Relation,
}

pub(super) struct Strokes {
    origin: Point,
    size: Point,
    cells: Vec<Stroke>,
}

impl Strokes {
    pub fn new(origin: Point, size: Point) -> Self {
        Self { origin, size, cells: vec![Stroke::default(); (size.x * size.y) as usize] }
    }

    /// Row by row.
    pub fn cells(&self) -> &[Stroke] {
        &self.cells
    }

    /// Whether any of the wire can be in view.
    pub fn may_show(&self, wire: &Wire) -> bool {
        let (first, last, bridge) = (wire.points[0], wire.points[5], wire.points[2].y);
        first.x < self.origin.x + self.size.x
            && last.x >= self.origin.x
            && first.y.min(last.y).min(bridge) < self.origin.y + self.size.y
            && first.y.max(last.y).max(bridge) >= self.origin.y
    }

    pub fn add(&mut self, wire: &Wire, relation: Relation) {
        let weight = if relation == Relation::Unrelated { 1 } else { 2 };
        let mut was_level = None;
        for pair in wire.points.windows(2).filter(|pair| pair[0] != pair[1]) {
            let (from, to) = (pair[0], pair[1]);
            let level = from.y == to.y;
            if was_level.replace(level).is_some_and(|was| was != level)
                && let Some(cell) = self.cell(from)
            {
                cell.turns = true;
            }
            let axis = |point: Point| if level { point.x } else { point.y };
            let low = axis(from).min(axis(to));
            let high = axis(from).max(axis(to));
            let first = axis(self.origin);
            let count = axis(self.size);
            let [back, on] = if level { [LEFT, RIGHT] } else { [UP, DOWN] };
            for along in low.max(first)..=high.min(first + count - 1) {
                let point =
                    if level { Point { x: along, ..from } } else { Point { y: along, ..from } };
                let Some(cell) = self.cell(point) else { break };
                if along > low {
                    cell.arms[back] = cell.arms[back].max(weight);
                }
                if along < high {
                    cell.arms[on] = cell.arms[on].max(weight);
                }
                cell.solid |= !wire.indirect;
                cell.relation = cell.relation.max(relation);
            }
        }
        if let Some(cell) = self.cell(wire.points[5]) {
            cell.arrow |= wire.target.is_some();
        }
    }

    fn cell(&mut self, point: Point) -> Option<&mut Stroke> {
        let Point { x, y } = point.within(self.origin, self.size)?;
        Some(&mut self.cells[(y * self.size.x + x) as usize])
    }
}

impl Stroke {
    pub fn glyph(self) -> Option<char> {
        let [mut up, mut down, mut left, mut right] = self.arms.map(usize::from);
        if self.arrow {
            return Some(if self.solid { '▶' } else { '▷' });
        }
        // At a crossing one line passes unbroken over the other, so that it is no junction.
        if !self.turns && up + down > 0 && left + right > 0 {
            if left > up { (up, down) = (0, 0) } else { (left, right) = (0, 0) }
        }
        match LINES[up * 3 + down].chars().nth(left * 3 + right)? {
            ' ' => None,
            '─' if !self.solid => Some('┄'),
            '━' if !self.solid => Some('┅'),
            '│' if !self.solid => Some('┆'),
            '┃' if !self.solid => Some('┇'),
            line => Some(line),
        }
    }
}
