//! Puts a connected graph into columns, and orders each column so that few edges cross.

use super::digraph::{Digraph, note_places};

/// Sweeps soon settle on an order that is only nearly the best, so they start over after this many.
const SWEEPS: usize = 4;
/// Over all starts, about this many slots are sorted. A small graph gets more starts.
const EFFORT: usize = 2000;

/// A graph in which every edge goes from one column to the next.
pub(super) struct Layers {
    /// Slots from top to bottom. The first slots are the nodes. The rest are lanes, each of which
    /// carries all the longer edges of one node across one column.
    pub columns: Vec<Vec<usize>>,
    pub hops: Digraph,
    /// For each slot, the node that it is or whose edges it carries.
    pub owner: Vec<usize>,
    pub crossings: usize,
}

impl Layers {
    pub fn new(graph: &Digraph) -> Self {
        let mut column = columns_of(graph);
        let mut owner: Vec<usize> = (0..graph.len()).collect();
        let mut hops = Vec::new();
        for node in 0..graph.len() {
            let mut carriers = vec![node];
            for &target in &graph.after[node] {
                while column[node] + carriers.len() < column[target] {
                    hops.push((carriers[carriers.len() - 1], owner.len()));
                    column.push(column[node] + carriers.len());
                    carriers.push(owner.len());
                    owner.push(node);
                }
                hops.push((carriers[column[target] - column[node] - 1], target));
            }
        }
        let hops = Digraph::new(owner.len(), hops);

        // Depth first from the left, which leaves a tree without any crossing.
        let mut columns = vec![Vec::new(); column.iter().max().map_or(0, |last| last + 1)];
        let mut open: Vec<usize> =
            (0..graph.len()).rev().filter(|n| graph.before[*n].is_empty()).collect();
        let mut seen = vec![false; owner.len()];
        while let Some(slot) = open.pop() {
            if !seen[slot] {
                seen[slot] = true;
                columns[column[slot]].push(slot);
                open.extend(hops.after[slot].iter().rev());
            }
        }
        let mut layers = Self { columns, hops, owner, crossings: 0 };
        layers.reduce_crossings();
        layers
    }

    pub fn is_lane(&self, slot: usize) -> bool {
        self.owner[slot] != slot
    }

    /// Sorts each column by where its neighbours are, back and forth, and keeps the best order.
    fn reduce_crossings(&mut self) {
        let mut place = vec![0; self.owner.len()];
        for column in &self.columns {
            note_places(column, &mut place);
        }
        let mut fewest = self.count_crossings(&place);
        let mut best = self.columns.clone();
        let starts = (EFFORT / place.len()).clamp(1, 24);
        for sweep in 0..SWEEPS * starts {
            if fewest == 0 {
                break;
            }
            if sweep > 0 && sweep % SWEEPS == 0 {
                for column in &mut self.columns {
                    column.sort_by_key(|slot| (slot + 1) * (sweep + 1) * 7919 % 257);
                    note_places(column, &mut place);
                }
            }
            let count = self.columns.len();
            let rightwards = sweep % 2 == 0;
            let neighbours = if rightwards { &self.hops.before } else { &self.hops.after };
            for step in 1..count {
                let column = &mut self.columns[if rightwards { step } else { count - 1 - step }];
                // A slot with no neighbour on that side stays below the one that it follows.
                let mut centre = 0;
                let mut keyed: Vec<(usize, usize)> = Vec::with_capacity(column.len());
                for &slot in column.iter() {
                    let sum: usize = neighbours[slot].iter().map(|other| place[*other] * 256).sum();
                    centre = sum.checked_div(neighbours[slot].len()).unwrap_or(centre);
                    keyed.push((centre, slot));
                }
                keyed.sort_by_key(|(centre, _)| *centre);
                *column = keyed.into_iter().map(|(_, slot)| slot).collect();
                note_places(column, &mut place);
            }
            self.swap_neighbours(&mut place);
            let crossings = self.count_crossings(&place);
            if crossings < fewest {
                fewest = crossings;
                best = self.columns.clone();
            }
        }
        self.columns = best;
        self.crossings = fewest;
    }

    /// Swaps two adjacent slots wherever that alone saves a crossing.
    fn swap_neighbours(&mut self, place: &mut [usize]) {
        for column in &mut self.columns {
            for at in 1..column.len() {
                let crossed = |upper: usize, lower: usize| -> usize {
                    let on = |side: &[Vec<usize>]| -> usize {
                        let above = |a: &usize| {
                            side[lower].iter().filter(|b| place[**b] < place[*a]).count()
                        };
                        side[upper].iter().map(above).sum()
                    };
                    on(&self.hops.before) + on(&self.hops.after)
                };
                let (upper, lower) = (column[at - 1], column[at]);
                if crossed(lower, upper) < crossed(upper, lower) {
                    column.swap(at - 1, at);
                    place.swap(upper, lower);
                }
            }
        }
    }

    fn count_crossings(&self, place: &[usize]) -> usize {
        let mut crossings = 0;
        for column in &self.columns {
            let mut ends: Vec<usize> = Vec::new();
            for slot in column {
                let targets = || self.hops.after[*slot].iter().map(|target| place[*target]);
                for end in targets() {
                    crossings += ends.len() - ends.partition_point(|e| *e <= end);
                }
                for end in targets() {
                    ends.insert(ends.partition_point(|e| *e <= end), end);
                }
            }
        }
        crossings
    }
}

/// As far left as its needs allow, except that a node moves up to its users where that shortens as
/// many edges as it stretches. Those from one source share a lane, so stretching costs less.
fn columns_of(graph: &Digraph) -> Vec<usize> {
    let order = graph.sorted();
    let mut column = vec![0; graph.len()];
    for &node in &order {
        column[node] = graph.before[node].iter().map(|used| column[*used] + 1).max().unwrap_or(0);
    }
    for &node in order.iter().rev() {
        if graph.after[node].len() >= graph.before[node].len() {
            column[node] =
                graph.after[node].iter().map(|user| column[*user] - 1).min().unwrap_or(0);
        }
    }
    column
}
