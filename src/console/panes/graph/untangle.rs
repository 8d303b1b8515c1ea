//! Leaves out lines where so many would cross that none could be followed.

use std::cmp::Reverse;

use super::digraph::Digraph;
use super::layers::Layers;

/// A smaller graph can be read whatever crosses.
const FEWEST_NODES: usize = 20;
const MOST_CROSSINGS: usize = 4;

/// The edges of a connected graph without cycles that are better not drawn. Each node keeps those
/// from the needs that it waits for longest: two if that is enough, or else one.
pub(super) fn tangling_edges(graph: &Digraph) -> Vec<(usize, usize)> {
    if graph.len() < FEWEST_NODES || !is_tangled(graph) {
        return Vec::new();
    }
    let mut depth = vec![0; graph.len()];
    for node in graph.sorted() {
        depth[node] = graph.before[node].iter().map(|need| depth[*need] + 1).max().unwrap_or(0);
    }
    let keeping = |most: usize| {
        let kept = (0..graph.len()).flat_map(|node| {
            let mut needs = graph.before[node].clone();
            needs.sort_by_key(|need| (Reverse(depth[*need]), graph.after[*need].len()));
            needs.into_iter().take(most).map(move |need| (need, node))
        });
        Digraph::new(graph.len(), kept)
    };
    let kept = Some(keeping(2)).filter(|kept| !is_tangled(kept)).unwrap_or_else(|| keeping(1));
    graph.edges().filter(|(from, to)| !kept.has(*from, *to)).collect()
}

fn is_tangled(graph: &Digraph) -> bool {
    Layers::new(graph).crossings > MOST_CROSSINGS
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn few_lines_cross_among_forty_nodes_and_each_keeps_a_need(
            pairs in prop::collection::vec((0..40usize, 0..40usize), 0..120),
        ) {
            let edges = pairs.into_iter().map(|(a, b)| (a.min(b), a.max(b)));
            let graph = Digraph::new(40, edges).without_implied();
            let left_out = tangling_edges(&graph);
            let kept = Digraph::new(40, graph.edges().filter(|edge| !left_out.contains(edge)));
            prop_assert!(Layers::new(&kept).crossings <= MOST_CROSSINGS);
            for node in 0..40 {
                prop_assert_eq!(kept.before[node].is_empty(), graph.before[node].is_empty());
            }
        }
    }
}
