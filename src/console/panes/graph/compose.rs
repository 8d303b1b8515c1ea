//! Turns a subgraph into a picture that suits the pane: long names and types where there is room,
//! tight rows where there is not.

use std::collections::BTreeSet;

use ratatui::layout::Size;

use super::layers::Layers;
use super::picture::{Label, Node, Picture, Point, Wire};
use super::route::{Hop, Route, STRETCH, route};
use super::rows;
use super::subgraph::{Part, Subgraph};

/// Columns between parts that stand side by side.
const GAP: i32 = 4;

#[derive(Clone, Copy)]
struct Spacing {
    label: Label,
    /// Columns from one vertical line to the next.
    track: i32,
}

/// A part with its rows and routes decided, which no spacing changes.
struct Routed<'p> {
    part: &'p Part,
    layers: Layers,
    row: Vec<i32>,
    /// One after each column.
    channels: Vec<Channel>,
}

struct Channel {
    /// Each with the slots at its ends.
    hops: Vec<(usize, usize, Hop)>,
    routes: Vec<Route>,
    tracks: i32,
}

pub(super) fn draw(mut subgraph: Subgraph, size: Size) -> Picture {
    let width = i32::from(size.width) - 2;
    let height = i32::from(size.height);
    let mut nodes = std::mem::take(&mut subgraph.nodes);
    let routed: Vec<Routed> =
        subgraph.parts.iter().map(|part| Routed::new(part, &subgraph)).collect();
    let widest =
        |spacing| routed.iter().map(|part| part.edges(&nodes, spacing).1).max().unwrap_or(0);

    let spacings = [(40, 2), (24, 2), (24, 1), (18, 1), (14, 1)];
    let spacings =
        spacings.map(|(longest_name, track)| Spacing { label: Label::name(longest_name), track });
    // If it must scroll anyway, names may as well be whole.
    let scrolling = spacings[if width < 70 { 3 } else { 2 }];
    let plain = spacings.into_iter().find(|spacing| widest(*spacing) <= width).unwrap_or(scrolling);
    let typed = Spacing { label: Label { has_type: true, ..plain.label }, ..plain };
    let has_room = nodes.len() as i32 <= width * height / 32 && widest(typed) <= width;

    if has_room {
        let (wires, extent) = arrange(&routed, &mut nodes, typed, width);
        if extent.y <= height {
            return Subgraph { nodes, ..subgraph }.drawn_with(wires, extent);
        }
    }
    let (wires, extent) = arrange(&routed, &mut nodes, plain, width);
    Subgraph { nodes, ..subgraph }.drawn_with(wires, extent)
}

/// Parts go side by side as far as the pane is wide. Lone nodes come last, in a grid.
fn arrange(
    routed: &[Routed],
    nodes: &mut [Node],
    spacing: Spacing,
    width: i32,
) -> (Vec<Wire>, Point) {
    for node in nodes.iter_mut() {
        node.fit(spacing.label);
    }
    let lone = routed.iter().filter(|routed| routed.part.nodes.len() == 1);
    let cell = lone.map(|routed| routed.edges(nodes, spacing).1).max().unwrap_or(0);
    let mut wires = Vec::new();
    let mut extent = Point::default();
    let mut at = Point::default();
    let mut in_grid = false;
    for part in routed {
        let is_lone = part.part.nodes.len() == 1;
        let part_width = if is_lone { cell } else { part.edges(nodes, spacing).1 };
        if at.x > 0 && (at.x + part_width > width || is_lone != in_grid) {
            let gap = if in_grid { 0 } else { 1 };
            at = Point { x: 0, y: extent.y + gap };
        }
        in_grid = is_lone;
        let bottom = part.place(at, nodes, spacing, &mut wires);
        extent = Point { x: extent.x.max(at.x + part_width), y: extent.y.max(bottom) };
        at.x += part_width + if is_lone { GAP / 2 } else { GAP };
    }
    (wires, extent)
}

impl<'p> Routed<'p> {
    fn new(part: &'p Part, subgraph: &Subgraph) -> Self {
        let layers = Layers::new(&part.edges);
        let row: Vec<i32> = rows::assign(&layers).into_iter().map(|row| row * STRETCH).collect();
        let channel = |column: &Vec<usize>| {
            let mut hops = Vec::new();
            for &from in column {
                let source = part.nodes[layers.owner[from]];
                for &to in &layers.hops.after[from] {
                    let indirect =
                        !layers.is_lane(to) && !subgraph.direct.has(source, part.nodes[to]);
                    hops.push((from, to, Hop { from: row[from], to: row[to], indirect }));
                }
            }
            let (routes, tracks) = route(&hops.iter().map(|(.., hop)| *hop).collect::<Vec<_>>());
            Channel { hops, routes, tracks }
        };
        let channels = layers.columns.iter().map(channel).collect();
        Self { part, layers, row, channels }
    }

    /// Where each column starts and where its first track is, and the width of the whole.
    fn edges(&self, nodes: &[Node], spacing: Spacing) -> (Vec<(i32, i32)>, i32) {
        let mut edges = Vec::new();
        let mut x = 0;
        let mut right = 0;
        for (column, Channel { tracks, .. }) in self.layers.columns.iter().zip(&self.channels) {
            let slots = column.iter().filter(|slot| !self.layers.is_lane(**slot));
            let widths = slots.map(|slot| nodes[self.part.nodes[*slot]].width_with(spacing.label));
            right = x + widths.max().unwrap_or(0);
            // A space and a stub before the tracks; a stub, an arrow and a space after them.
            edges.push((x, right + 2));
            x = right + 2 + (tracks * spacing.track - (spacing.track - 1)).max(0) + 3;
        }
        (edges, right)
    }

    /// Returns the first row below the part.
    fn place(
        &self,
        corner: Point,
        nodes: &mut [Node],
        spacing: Spacing,
        wires: &mut Vec<Wire>,
    ) -> i32 {
        // Of the stretched rows, only those that hold something remain.
        let bridges =
            self.channels.iter().flat_map(|channel| &channel.routes).map(|route| route.bridge);
        let mut used: BTreeSet<i32> = self.row.iter().copied().chain(bridges).collect();
        for row in &self.row[..self.part.nodes.len()] {
            if spacing.label.has_type && used.range(row + 1..row + STRETCH).next().is_none() {
                used.insert(row + 1);
            }
        }
        let used: Vec<i32> = used.into_iter().collect();
        let y = |row: i32| corner.y + used.partition_point(|other| *other < row) as i32;

        let edges = self.edges(nodes, spacing).0;
        for (index, column) in self.layers.columns.iter().enumerate() {
            let left = corner.x + edges[index].0;
            let first_track = corner.x + edges[index].1;
            for &slot in column.iter().filter(|slot| !self.layers.is_lane(**slot)) {
                nodes[self.part.nodes[slot]].at = Point { x: left, y: y(self.row[slot]) };
            }
            let Channel { hops, routes, .. } = &self.channels[index];
            for (&(from, to, hop), route) in hops.iter().zip(routes) {
                let source = self.part.nodes[self.layers.owner[from]];
                let start = if self.layers.is_lane(from) {
                    left - 2
                } else {
                    left + nodes[source].width() + 1
                };
                let end = corner.x + edges[index + 1].0 - 2;
                let track =
                    |track: Option<i32>| track.map(|track| first_track + track * spacing.track);
                let fork = track(route.fork).unwrap_or(start);
                let join = track(route.join).unwrap_or(end);
                let (top, bridge, bottom) = (y(hop.from), y(route.bridge), y(hop.to));
                let corners = [
                    (start, top),
                    (fork, top),
                    (fork, bridge),
                    (join, bridge),
                    (join, bottom),
                    (end, bottom),
                ];
                let target = if self.layers.is_lane(to) { None } else { Some(self.part.nodes[to]) };
                let points = corners.map(|(x, y)| Point { x, y });
                wires.push(Wire { source, target, indirect: hop.indirect, points });
            }
        }
        corner.y + used.len() as i32
    }
}
