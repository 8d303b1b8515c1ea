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
pub(super) enum Light {
    #[default]
    Off,
    Needs,
    Feeds,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Stroke {
    arms: [u8; 4],
    /// A wire turns here, so all that meet here are joined. Otherwise they only cross.
    turns: bool,
    /// A direct edge passes here.
    solid: bool,
    arrow: bool,
    pub light: Light,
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

    pub fn add(&mut self, wire: &Wire, light: Light) {
        let weight = if light == Light::Off { 1 } else { 2 };
        let mut was_level = None;
        for pair in wire.points.windows(2).filter(|pair| pair[0] != pair[1]) {
            let (from, to, level) = (pair[0], pair[1], pair[0].y == pair[1].y);
            if was_level.replace(level).is_some_and(|was| was != level)
                && let Some(cell) = self.cell(from)
            {
                cell.turns = true;
            }
            let (low, high) = match level {
                true => (from.x.min(to.x), from.x.max(to.x)),
                false => (from.y.min(to.y), from.y.max(to.y)),
            };
            let (first, count) =
                if level { (self.origin.x, self.size.x) } else { (self.origin.y, self.size.y) };
            let [back, on] = if level { [LEFT, RIGHT] } else { [UP, DOWN] };
            for along in low.max(first)..=high.min(first + count - 1) {
                let point =
                    if level { Point { x: along, ..from } } else { Point { y: along, ..from } };
                let Some(cell) = self.cell(point) else { break };
                for (arm, reaches) in [(back, along > low), (on, along < high)] {
                    cell.arms[arm] = cell.arms[arm].max(weight * u8::from(reaches));
                }
                cell.solid |= !wire.indirect;
                cell.light = cell.light.max(light);
            }
        }
        if let Some(cell) = self.cell(wire.points[5]) {
            cell.arrow |= wire.target.is_some();
        }
    }

    fn cell(&mut self, point: Point) -> Option<&mut Stroke> {
        let (x, y) = (point.x - self.origin.x, point.y - self.origin.y);
        let inside = (0..self.size.x).contains(&x) && (0..self.size.y).contains(&y);
        inside.then(|| &mut self.cells[(y * self.size.x + x) as usize])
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
