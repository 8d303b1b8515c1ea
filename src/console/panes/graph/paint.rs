//! Paints the part of the picture that is in view, with each node's status as it is now.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use unicode_segmentation::UnicodeSegmentation;

use super::picture::{BADGE, Node, Picture, Point, Wire};
use super::strokes::{Relation, Strokes};
use super::{Badge, GraphPane};
use crate::console::theme::{Theme, text};
use crate::model::Urn;

/// A folded node looks at no more of its members than this on each frame.
const MOST_MEMBERS: usize = 2000;

struct Viewport<'v> {
    frame: &'v mut Buffer,
    area: Rect,
    origin: Point,
    size: Point,
}

impl GraphPane {
    /// `badge` is asked only about resources that are in view.
    pub fn render(
        &self,
        area: Rect,
        frame: &mut Buffer,
        theme: &Theme,
        badge: &dyn Fn(&Urn) -> Badge,
    ) {
        let area = area.intersection(frame.area);
        self.area.set(area);
        if area.is_empty() {
            return;
        }
        let picture = &self.picture;
        let selected = self.selected();
        let size = Point { x: area.width.into(), y: area.height.into() };
        let origin = scrolled(picture, selected, self.origin.get(), size);
        self.origin.set(origin);
        let mut view = Viewport { frame, area, origin, size };

        view.wires(picture, if picture.is_tree { None } else { selected }, theme);
        let rows = origin.y - 1..origin.y + size.y;
        for (index, node) in
            picture.nodes.iter().enumerate().filter(|(_, n)| rows.contains(&n.at.y))
        {
            let members = node.changing.iter().take(MOST_MEMBERS);
            let badge = members
                .map(badge)
                .fold(badge(&node.urn), |a, b| if b.urgency > a.urgency { b } else { a });
            let link = match selected {
                Some(selected) if picture.direct.has(index, selected) => Relation::Dependency,
                Some(selected) if picture.direct.has(selected, index) => Relation::Dependent,
                _ => Relation::Unrelated,
            };
            view.node(node, badge, link, theme);
            if picture.is_tree {
                view.beside_in_tree(node, link, picture.extent.x, theme);
            }
            if selected == Some(index) {
                view.highlight(node, picture.is_tree, theme);
            }
        }
        view.overflow(picture.extent, theme);
    }
}

/// Moves the view no more than it takes to show the selection with some of what is around it.
/// A picture that fits is centred.
fn scrolled(picture: &Picture, selected: Option<usize>, origin: Point, size: Point) -> Point {
    let axis = |origin: i32, view: i32, (first, extent): (i32, i32), wanted: Option<(i32, i32)>| {
        if extent <= view {
            return if picture.is_tree { first } else { first + (extent - view) / 2 };
        }
        let origin = wanted.map_or(origin, |(start, length)| {
            let margin = ((view - length) / 3).max(0);
            origin.max(start + length + margin - view).min(start - margin)
        });
        origin.clamp(first, first + extent - view)
    };
    let node = selected.map(|node| &picture.nodes[node]);
    Point {
        x: axis(
            origin.x,
            size.x,
            (-1, picture.extent.x + 2),
            node.map(|n| (n.at.x - 1, n.width() + 2)),
        ),
        y: axis(origin.y, size.y, (0, picture.extent.y), node.map(|n| (n.at.y, 1))),
    }
}

fn role(relation: Relation) -> &'static str {
    match relation {
        Relation::Unrelated => "graph.edge",
        Relation::Dependency => "graph.edge.needs",
        Relation::Dependent => "graph.edge.feeds",
    }
}

impl Viewport<'_> {
    fn wires(&mut self, picture: &Picture, selected: Option<usize>, theme: &Theme) {
        let arriving =
            picture.wires.iter().filter(|wire| selected.is_some() && wire.target == selected);
        let arriving: Vec<&Wire> = arriving.collect();
        let relation = |wire: &Wire| {
            let leads_there = |last: &&Wire| {
                let is_its_lane = wire.target.is_none() && wire.points[5].x < last.points[5].x;
                last.source == wire.source && (is_its_lane || wire.target == last.target)
            };
            if Some(wire.source) == selected {
                Relation::Dependent
            } else if arriving.iter().any(leads_there) {
                Relation::Dependency
            } else {
                Relation::Unrelated
            }
        };
        let mut strokes = Strokes::new(self.origin, self.size);
        for wire in &picture.wires {
            if strokes.may_show(wire) {
                strokes.add(wire, relation(wire));
            }
        }
        let styles = [Relation::Unrelated, Relation::Dependency, Relation::Dependent]
            .map(|relation| theme.style(role(relation)));
        for (stroke, position) in strokes.cells().iter().zip(self.area.positions()) {
            if let Some(glyph) = stroke.glyph() {
                self.frame[position].set_char(glyph).set_style(styles[stroke.relation as usize]);
            }
        }
    }

    fn node(&mut self, node: &Node, badge: Badge, link: Relation, theme: &Theme) {
        let glyph = if badge.glyph.trim().is_empty() { "·" } else { badge.glyph };
        self.write(node.at, glyph, badge.style);
        if badge.is_risky {
            self.write(Point { x: node.at.x + 1, ..node.at }, "▲", theme.style("error"));
        }
        let name = Point { x: node.at.x + BADGE, ..node.at };
        let is_quiet = badge.style == theme.style("op.same");
        let style =
            if is_quiet && link != Relation::Unrelated { theme.style("text") } else { badge.style };
        let end = self.write(name, &node.name, style);
        // A hub has no line to light up, so its count does.
        let counts =
            if link != Relation::Unrelated && node.undrawn > 0 { role(link) } else { "graph.hub" };
        self.write(end, &node.suffix(), theme.style(counts));
        self.write(Point { y: name.y + 1, ..name }, &node.kind, theme.style("graph.type"));
    }

    fn beside_in_tree(&mut self, node: &Node, link: Relation, column: i32, theme: &Theme) {
        let at = Point { x: column + 2, y: node.at.y };
        let arrow = ["", "←", "→"][link as usize];
        self.write(at, arrow, theme.style(role(link)));
        let room = (self.origin.x + self.size.x - at.x - 3).max(0) as usize;
        if room >= 8 {
            let kind = text::one_line(node.urn.type_token());
            let kind = text::truncate_start(&kind, room);
            self.write(Point { x: at.x + 2, ..at }, &kind, theme.style("graph.type"));
        }
    }

    fn highlight(&mut self, node: &Node, whole_row: bool, theme: &Theme) {
        let columns = if whole_row {
            self.origin.x..=self.origin.x + self.size.x
        } else {
            node.at.x - 1..=node.at.x + node.width()
        };
        self.write(Point { x: *columns.start(), y: node.at.y }, "▌", theme.style("accent"));
        for x in columns {
            if let Some(position) = self.on_screen(Point { x, y: node.at.y }) {
                self.frame[position].set_style(theme.style("selection"));
            }
        }
    }

    /// Arrows in the bottom right corner say which ways there is more.
    fn overflow(&mut self, extent: Point, theme: &Theme) {
        let end = Point { x: self.origin.x + self.size.x, y: self.origin.y + self.size.y };
        let ways = [
            (self.origin.x > 0, "←"),
            (self.origin.y > 0, "↑"),
            (end.y < extent.y, "↓"),
            (end.x < extent.x, "→"),
        ];
        let arrows: String =
            ways.into_iter().filter(|(more, _)| *more).map(|(_, arrow)| arrow).collect();
        if !arrows.is_empty() {
            let words = format!(" more {arrows}");
            let at = Point { x: end.x - text::width(&words) as i32, y: end.y - 1 };
            self.write(at, &words, Style::reset().patch(theme.style("muted")));
        }
    }

    /// Returns where the text ends. A wide character that straddles an edge is left out.
    fn write(&mut self, mut at: Point, words: &str, style: Style) -> Point {
        for cluster in words.graphemes(true) {
            if let Some((x, y)) = self.on_screen(at) {
                self.frame.set_stringn(x, y, cluster, (self.area.right() - x).into(), style);
            }
            at.x += text::width(cluster) as i32;
        }
        at
    }

    fn on_screen(&self, point: Point) -> Option<(u16, u16)> {
        let Point { x, y } = point.within(self.origin, self.size)?;
        Some((self.area.x + x as u16, self.area.y + y as u16))
    }
}
