//! Routes the edges between two columns so that no line can be misread.
//!
//! An edge leaves its source's row, runs along a vertical *fork* that carries only that source's
//! edges, crosses on a *bridge*, a row of its own, and runs along a vertical *join* that carries
//! only its target's edges. Since lines never split again once they have merged, whatever can be
//! followed from left to right is an edge. Sources with the very same targets share a fork.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};

/// Slots are this many rows apart while routing, which leaves spare rows for bridges.
pub(super) const STRETCH: i32 = 4;

/// An edge between two rows, which are multiples of [`STRETCH`].
#[derive(Clone, Copy)]
pub(super) struct Hop {
    pub from: i32,
    pub to: i32,
    pub indirect: bool,
}

/// A fork or join with no height has no track.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub fork: Option<i32>,
    pub bridge: i32,
    pub join: Option<i32>,
}

#[derive(Default)]
struct Trunk {
    is_join: bool,
    /// The rows of its slots, and of its bridges.
    slots: Vec<i32>,
    bridges: Vec<i32>,
    /// The trunks that must be further right.
    precedes: Vec<usize>,
}

#[derive(Default)]
struct Channel {
    trunks: Vec<Trunk>,
    fork_on: BTreeMap<i32, usize>,
    join_on: BTreeMap<i32, usize>,
    bridged: HashSet<i32>,
}

/// A route for each hop, and how many tracks they take.
pub(super) fn route(hops: &[Hop]) -> (Vec<Route>, i32) {
    let mut channel = Channel::new(hops);
    let ends =
        |channel: &Channel, hop: &Hop| (channel.fork_on[&hop.from], channel.join_on[&hop.to]);
    let mut by_length: Vec<&Hop> = hops.iter().collect();
    by_length.sort_by_key(|hop| ((hop.from - hop.to).abs(), hop.from, hop.to));
    let mut bridges = HashMap::new();
    let mut arrivals = vec![HashSet::new(); channel.trunks.len()];
    for (fork, join) in hops.iter().map(|hop| ends(&channel, hop)) {
        arrivals[join].insert(fork);
    }
    for hop in by_length {
        let (fork, join) = ends(&channel, hop);
        let merges = arrivals[join].len() > 1;
        bridges.entry((fork, join)).or_insert_with(|| channel.bridge(hop, fork, join, merges));
    }
    for (row, fork) in &channel.fork_on {
        channel.trunks[*fork].precedes.extend(channel.join_on.get(row));
    }
    let tracks = channel.tracks();
    let route = |hop| {
        let (fork, join) = ends(&channel, hop);
        Route { fork: tracks[fork], bridge: bridges[&(fork, join)], join: tracks[join] }
    };
    (hops.iter().map(route).collect(), tracks.iter().flatten().max().map_or(0, |last| last + 1))
}

impl Channel {
    fn new(hops: &[Hop]) -> Self {
        let mut targets: BTreeMap<i32, Vec<(i32, bool)>> = BTreeMap::new();
        for hop in hops {
            targets.entry(hop.from).or_default().push((hop.to, hop.indirect));
        }
        let mut channel = Self::default();
        let mut forks = HashMap::new();
        for (source, mut targets) in targets {
            targets.sort_unstable();
            let fork = *forks.entry(targets).or_insert_with(|| {
                channel.trunks.push(Trunk::default());
                channel.trunks.len() - 1
            });
            channel.trunks[fork].slots.push(source);
            channel.fork_on.insert(source, fork);
        }
        for hop in hops {
            channel.join_on.entry(hop.to).or_insert_with(|| {
                let slots = vec![hop.to];
                channel.trunks.push(Trunk { is_join: true, slots, ..Trunk::default() });
                channel.trunks.len() - 1
            });
        }
        channel
    }

    /// Takes the row that needs the fewest bends, or else the nearest that is free.
    fn bridge(&mut self, hop: &Hop, fork: usize, join: usize, merges: bool) -> i32 {
        let ends = if merges { [hop.from, hop.to] } else { [hop.to, hop.from] };
        let towards = if hop.from < hop.to { -1 } else { 1 };
        let between = (1..(hop.from - hop.to).abs()).map(|rows| hop.to + towards * rows);
        // A row that slots use anyway adds no height, but one of their own would add a track.
        let is_open = |row: &i32| {
            row % STRETCH == 0 && !self.fork_on.contains_key(row) && !self.join_on.contains_key(row)
        };
        let beyond = (1..).flat_map(|rows| [hop.to - towards * rows, hop.from + towards * rows]);
        let spare = between.clone().chain(beyond).filter(|row| row % STRETCH != 0);
        let mut rows = ends.into_iter().chain(between.filter(is_open)).chain(spare);
        let row = rows.find(|row| self.allows(*row, fork, join)).unwrap_or(hop.to);

        // The bridge must start after the row's own source has turned off it, and end before the
        // row's own target is joined.
        if let Some(&other) = self.fork_on.get(&row).filter(|other| **other != fork) {
            self.trunks[other].precedes.push(fork);
        }
        self.trunks[join].precedes.extend(self.join_on.get(&row).filter(|other| **other != join));
        self.trunks[fork].precedes.push(join);
        self.trunks[fork].bridges.push(row);
        self.trunks[join].bridges.push(row);
        self.bridged.insert(row);
        row
    }

    fn allows(&self, row: i32, fork: usize, join: usize) -> bool {
        !self.bridged.contains(&row)
            && self.fork_on.get(&row).is_none_or(|other| !self.precedes(fork, *other))
            && self.join_on.get(&row).is_none_or(|other| !self.precedes(*other, join))
    }

    fn precedes(&self, first: usize, second: usize) -> bool {
        let mut open = vec![first];
        let mut seen = HashSet::new();
        while let Some(trunk) = open.pop() {
            open.extend(self.trunks[trunk].precedes.iter().filter(|next| seen.insert(**next)));
        }
        seen.contains(&second)
    }

    /// Places trunks from left to right, each beyond all that it must follow or would overlap.
    fn tracks(&self) -> Vec<Option<i32>> {
        let mut waits_for = vec![0; self.trunks.len()];
        for next in self.trunks.iter().flat_map(|trunk| &trunk.precedes) {
            waits_for[*next] += 1;
        }
        let entry = |trunk: usize| Reverse((self.trunks[trunk].rank(), trunk));
        let mut ready: BinaryHeap<_> =
            (0..self.trunks.len()).filter(|t| waits_for[*t] == 0).map(entry).collect();
        let mut earliest = vec![0; self.trunks.len()];
        let mut tracks = vec![None; self.trunks.len()];
        let mut placed: Vec<(i32, i32, i32)> = Vec::new();
        while let Some(Reverse((_, trunk))) = ready.pop() {
            let (top, bottom) = self.trunks[trunk].extent();
            let mut free = earliest[trunk];
            if top < bottom {
                let overlapping = placed.iter().filter(|(t, b, _)| *t <= bottom && top <= *b);
                let track = overlapping.map(|(.., track)| track + 1).fold(free, i32::max);
                placed.push((top, bottom, track));
                tracks[trunk] = Some(track);
                free = track + 1;
            }
            for &next in &self.trunks[trunk].precedes {
                earliest[next] = earliest[next].max(free);
                waits_for[next] -= 1;
                if waits_for[next] == 0 {
                    ready.push(entry(next));
                }
            }
        }
        tracks
    }
}

impl Trunk {
    fn extent(&self) -> (i32, i32) {
        let rows = self.slots.iter().chain(&self.bridges);
        rows.fold((i32::MAX, i32::MIN), |(top, bottom), row| (top.min(*row), bottom.max(*row)))
    }

    /// Of two lines that both go down, the lower must turn first, or they cross twice.
    fn rank(&self) -> (bool, bool, i32) {
        let (top, bottom) = self.extent();
        let slots_are_above = 2 * self.slots[0] < top + bottom;
        let goes_down = slots_are_above != self.is_join;
        (self.is_join, goes_down, if goes_down { -self.slots[0] } else { self.slots[0] })
    }
}
