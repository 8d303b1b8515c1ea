//! A directed graph over `0..n`, and the few things that layout asks of one.

use petgraph::unionfind::UnionFind;

#[derive(Clone, Default)]
pub(super) struct Digraph {
    /// Each node's successors and predecessors, in rising order.
    pub after: Vec<Vec<usize>>,
    pub before: Vec<Vec<usize>>,
}

/// Sets `place[node]` to the node's index in `order`.
pub(super) fn note_places(order: &[usize], place: &mut [usize]) {
    for (at, node) in order.iter().enumerate() {
        place[*node] = at;
    }
}

impl Digraph {
    /// Drops loops and repeated edges.
    pub fn new(nodes: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut edges: Vec<_> = edges.into_iter().filter(|(from, to)| from != to).collect();
        edges.sort_unstable();
        edges.dedup();
        let mut graph = Self { after: vec![Vec::new(); nodes], before: vec![Vec::new(); nodes] };
        for (from, to) in edges {
            graph.after[from].push(to);
            graph.before[to].push(from);
        }
        graph
    }

    pub fn len(&self) -> usize {
        self.after.len()
    }

    pub fn edges(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        self.after
            .iter()
            .enumerate()
            .flat_map(|(from, after)| after.iter().map(move |to| (from, *to)))
    }

    pub fn has(&self, from: usize, to: usize) -> bool {
        self.after[from].binary_search(&to).is_ok()
    }

    /// Every node after its predecessors, except where they form a cycle.
    pub fn sorted(&self) -> Vec<usize> {
        let mut order = Vec::with_capacity(self.len());
        let mut seen = vec![false; self.len()];
        for start in 0..self.len() {
            if seen[start] {
                continue;
            }
            seen[start] = true;
            let mut path = vec![(start, self.before[start].iter())];
            while let Some((node, rest)) = path.last_mut() {
                match rest.find(|earlier| !seen[**earlier]) {
                    Some(&earlier) => {
                        seen[earlier] = true;
                        path.push((earlier, self.before[earlier].iter()));
                    }
                    None => {
                        order.push(*node);
                        path.pop();
                    }
                }
            }
        }
        order
    }

    /// Folding makes cycles, and so can old and new records side by side.
    pub fn without_cycles(&self) -> Self {
        let mut place = vec![0; self.len()];
        note_places(&self.sorted(), &mut place);
        Self::new(self.len(), self.edges().filter(|(from, to)| place[*from] < place[*to]))
    }

    /// Without each edge that a longer path implies. Takes memory for every pair of nodes.
    pub fn without_implied(&self) -> Self {
        let mut beyond = vec![vec![0u64; self.len().div_ceil(64)]; self.len()];
        let mut kept = Vec::new();
        for node in self.sorted().into_iter().rev() {
            let mut reach = std::mem::take(&mut beyond[node]);
            for next in &self.after[node] {
                for (ours, theirs) in reach.iter_mut().zip(&beyond[*next]) {
                    *ours |= theirs;
                }
            }
            for &next in &self.after[node] {
                let bit = 1 << (next % 64);
                if reach[next / 64] & bit == 0 {
                    kept.push((node, next));
                }
                reach[next / 64] |= bit;
            }
            beyond[node] = reach;
        }
        Self::new(self.len(), kept)
    }

    /// The nodes of each connected part, in rising order.
    pub fn parts(&self) -> Vec<Vec<usize>> {
        let mut sets = UnionFind::<usize>::new(self.len());
        for (from, to) in self.edges() {
            sets.union(from, to);
        }
        let mut parts = vec![Vec::new(); self.len()];
        for (node, set) in sets.into_labeling().into_iter().enumerate() {
            parts[set].push(node);
        }
        parts.retain(|part| !part.is_empty());
        parts.sort_by_key(|part| part[0]);
        parts
    }

    /// The graph among `nodes`, which are in rising order, renumbered from zero.
    pub fn among(&self, nodes: &[usize]) -> Self {
        let edges = nodes.iter().enumerate().flat_map(|(from, node)| {
            let kept = self.after[*node].iter().filter_map(|to| nodes.binary_search(to).ok());
            kept.map(move |to| (from, to))
        });
        Self::new(nodes.len(), edges)
    }
}
