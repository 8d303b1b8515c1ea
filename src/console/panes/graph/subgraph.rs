//! Cuts a stack down to what can be read: its changes, its components, or one neighbourhood.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::ViewOptions;
use super::digraph::Digraph;
use super::picture::{Node, Picture, Point, Wire, gather};
use super::stack::Stack;
use super::untangle::tangling_edges;
use crate::console::theme::text;
use crate::model::Urn;

/// With more resources than this, components start folded and hubs lose their lines.
const CROWDED: usize = 60;
/// A hub has more edges than this on one side.
const HUB: usize = 12;
/// No connected part is drawn with more nodes or edges than these.
const MOST_NODES: usize = 400;
const MOST_EDGES: usize = 1200;
/// The most nodes on each side of a neighbourhood's centre.
const NEIGHBOURS: usize = 24;
/// How many changes one node is linked to through the unchanged resources before it.
const MOST_INDIRECT: usize = 6;

#[derive(Default)]
pub(super) struct Subgraph {
    pub nodes: Vec<Node>,
    pub node_of: HashMap<Urn, usize>,
    /// Every dependency between two nodes, drawn or not.
    pub direct: Digraph,
    /// What to draw. An edge that is not `direct` passes through hidden resources.
    pub parts: Vec<Part>,
    pub caption: String,
    pub changes_only: bool,
    /// Which resources are shown depends on the selection.
    pub is_partial: bool,
}

/// Connected nodes, and the edges among them by their places in `nodes`. It has no cycles.
pub(super) struct Part {
    pub nodes: Vec<usize>,
    pub edges: Digraph,
}

/// Nothing, if it would be too large to read.
pub(super) fn whole(stack: &Stack, options: &ViewOptions, changes_only: bool) -> Option<Subgraph> {
    let total = stack.entries.len();
    let is_group =
        |at: usize| !stack.entries[at].record.custom && !stack.hierarchy.after[at].is_empty();
    let is_wanted = |at: &usize| !changes_only || stack.entries[*at].changes;
    let wanted: Vec<usize> = (0..total).filter(is_wanted).collect();
    let outermost = (0..total).filter(|at| stack.parent(*at).is_none()).count();
    let is_folded = |at: usize| {
        // One component around everything would fold the whole stack away.
        let at_first = wanted.len() > CROWDED && (outermost > 1 || stack.parent(at).is_some());
        options.folded.get(stack.urn(at)).copied().unwrap_or(at_first && is_group(at))
    };
    let shown_as = stack.shown_as(is_folded);
    // An open component is not drawn, since its members are, unless it has edges of its own.
    let is_drawn = |at: &usize| {
        let has_edges = !stack.needs.after[*at].is_empty() || !stack.needs.before[*at].is_empty();
        !is_group(*at) || shown_as[*at] != *at || has_edges || is_folded(*at)
    };
    let shown: Vec<usize> = wanted.iter().copied().filter(is_drawn).collect();
    let mut subgraph = Subgraph::of_nodes(stack, &shown, &shown_as);

    let node_of: Vec<Option<usize>> =
        (0..total).map(|at| subgraph.node_of.get(stack.urn(at)).copied()).collect();
    let indirect = through_hidden(&stack.needs, &node_of);
    let all = Digraph::new(subgraph.nodes.len(), subgraph.direct.edges().chain(indirect));
    let is_hub_edge = |(from, to): &(usize, usize)| {
        total > CROWDED && (all.after[*from].len() > HUB || all.before[*to].len() > HUB)
    };
    let lines =
        Digraph::new(all.len(), all.edges().filter(|edge| !is_hub_edge(edge))).without_cycles();
    for (from, to) in subgraph.direct.edges().filter(|(from, to)| !lines.has(*from, *to)) {
        subgraph.nodes[from].undrawn += 1;
        subgraph.nodes[to].undrawn += 1;
    }
    subgraph.parts = parts(&lines, MOST_NODES, MOST_EDGES)?;
    let left_out = subgraph.untangle();

    let folded = subgraph.nodes.iter().filter(|node| node.is_folded()).count();
    let mut facts = Vec::new();
    if changes_only {
        facts.push(format!("changes only, {} of {total}", wanted.len()));
    }
    if folded > 0 {
        facts.push(format!("{folded} folded"));
    }
    if left_out > 0 {
        facts.push(format!("◇ {left_out} crossing lines left out"));
    }
    Some(Subgraph { caption: facts.join(", "), changes_only, ..subgraph })
}

/// What `centre` needs and what needs it, up to `distance` edges away.
pub(super) fn around(stack: &Stack, centre: usize, distance: usize) -> Subgraph {
    let mut shown = BTreeSet::from([centre]);
    for side in [&stack.needs.before, &stack.needs.after] {
        let mut open = VecDeque::from([(centre, 0)]);
        let limit = shown.len() + NEIGHBOURS;
        while let Some((resource, far)) = open.pop_front().filter(|(_, far)| *far < distance) {
            let mut next = side[resource].clone();
            next.sort_by_key(|next| !stack.entries[*next].changes);
            for next in next {
                if shown.len() < limit && shown.insert(next) {
                    open.push_back((next, far + 1));
                }
            }
        }
    }
    let shown: Vec<usize> = shown.into_iter().collect();
    let mut subgraph = Subgraph::of_nodes(stack, &shown, &stack.shown_as(|_| false));
    for (node, resource) in subgraph.nodes.iter_mut().zip(&shown) {
        let neighbours = stack.needs.before[*resource].iter().chain(&stack.needs.after[*resource]);
        node.undrawn = neighbours.filter(|other| shown.binary_search(other).is_err()).count();
    }
    let parts =
        parts(&subgraph.direct.without_cycles(), usize::MAX, usize::MAX).unwrap_or_default();
    let name = text::one_line(stack.urn(centre).name());
    Subgraph { parts, caption: format!("around {name}"), is_partial: true, ..subgraph }
}

impl Subgraph {
    /// Once its nodes have their places.
    pub fn drawn_with(self, wires: Vec<Wire>, extent: Point) -> Picture {
        let Self { nodes, node_of, direct, caption, changes_only, is_partial, .. } = self;
        Picture {
            nodes,
            node_of,
            direct,
            wires,
            extent,
            caption,
            changes_only,
            is_partial,
            ..Picture::default()
        }
    }

    /// Returns how many lines it has left out.
    fn untangle(&mut self) -> usize {
        let mut kept = Vec::new();
        let mut count = 0;
        for part in &self.parts {
            let tangling = tangling_edges(&part.edges);
            count += tangling.len();
            for edge in part.edges.edges() {
                let (from, to) = (part.nodes[edge.0], part.nodes[edge.1]);
                if tangling.binary_search(&edge).is_err() {
                    kept.push((from, to));
                } else if self.direct.has(from, to) {
                    self.nodes[from].undrawn += 1;
                    self.nodes[to].undrawn += 1;
                }
            }
        }
        if count > 0 {
            let lines = Digraph::new(self.nodes.len(), kept);
            self.parts = parts(&lines, usize::MAX, usize::MAX).unwrap_or_default();
        }
        count
    }

    /// A node for each of the resources `shown`, or for what stands in for them.
    fn of_nodes(stack: &Stack, shown: &[usize], shown_as: &[usize]) -> Self {
        let heads: BTreeSet<usize> = shown.iter().map(|resource| shown_as[*resource]).collect();
        let heads: Vec<usize> = heads.into_iter().collect();
        let node = |resource: usize| heads.binary_search(&shown_as[resource]).ok();
        let mut nodes: Vec<Node> = heads.iter().map(|head| Node::new(stack, *head)).collect();
        let (node_of, direct) = gather(stack, &mut nodes, node);
        Self { nodes, node_of, direct, ..Self::default() }
    }
}

/// Pairs of nodes that a path of hidden resources joins.
fn through_hidden(needs: &Digraph, node_of: &[Option<usize>]) -> Vec<(usize, usize)> {
    let mut behind = vec![Vec::new(); needs.len()];
    let mut edges = Vec::new();
    for resource in needs.sorted() {
        let mut sources = BTreeSet::new();
        for &used in &needs.before[resource] {
            sources.extend(&behind[used]);
            if node_of[resource].is_none() {
                sources.extend(node_of[used]);
            }
        }
        let sources = sources.into_iter().take(MOST_INDIRECT);
        match node_of[resource] {
            Some(node) => edges.extend(sources.map(|source: usize| (source, node))),
            None => behind[resource] = sources.collect(),
        }
    }
    edges
}

/// The largest part first, or nothing if one is too large.
fn parts(lines: &Digraph, most_nodes: usize, most_edges: usize) -> Option<Vec<Part>> {
    let mut parts = lines.parts();
    parts.sort_by_key(|nodes| std::cmp::Reverse(nodes.len()));
    let part = |nodes: Vec<usize>| {
        if nodes.len() > most_nodes {
            return None;
        }
        let edges = lines.among(&nodes).without_implied();
        if edges.edges().count() > most_edges { None } else { Some(Part { nodes, edges }) }
    };
    parts.into_iter().map(part).collect()
}
