//! Gives each slot a row, keeping its column's order, so that as many edges as possible are straight.

use super::layers::Layers;

/// The neighbours that a pass looks at.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Right,
    Both,
}

use Side::{Both, Left, Right};

/// The top row is zero.
pub(super) fn assign(layers: &Layers) -> Vec<i32> {
    let mut row = vec![0; layers.owner.len()];
    for (slot, at) in layers.columns.iter().flat_map(|column| column.iter().zip(0..)) {
        row[*slot] = at;
    }
    let mut best = row.clone();
    let mut lowest_cost = cost(layers, &row);
    for side in [Left, Right, Both, Left, Both, Right, Both, Both] {
        let mut columns: Vec<_> = layers.columns.iter().collect();
        if side == Right {
            columns.reverse();
        }
        for column in columns {
            let wanted = column.iter().map(|&slot| {
                let before = if side == Right { &[][..] } else { &layers.hops.before[slot] };
                let after = if side == Left { &[][..] } else { &layers.hops.after[slot] };
                let rows: Vec<i32> = before.iter().chain(after).map(|other| row[*other]).collect();
                if rows.is_empty() { vec![row[slot]] } else { rows }
            });
            for (slot, at) in column.iter().zip(nearest_rows(wanted)) {
                row[*slot] = at;
            }
        }
        let cost = cost(layers, &row);
        if cost < lowest_cost {
            lowest_cost = cost;
            best.clone_from(&row);
        }
    }
    let top = best.iter().min().copied().unwrap_or(0);
    best.into_iter().map(|row| row - top).collect()
}

/// Bends cost most, then height, then the length of vertical lines.
fn cost(layers: &Layers, row: &[i32]) -> i64 {
    let drops = layers.hops.edges().map(|(from, to)| i64::from((row[from] - row[to]).abs()));
    let height = row.iter().max().zip(row.iter().min()).map_or(0, |(low, high)| low - high);
    drops.map(|drop| drop + 4 * drop.min(1)).sum::<i64>() + 2 * i64::from(height)
}

/// Rising rows that are as near as can be to the rows that are wanted for each slot. Slots that get
/// in each other's way become a block, which moves to the median of all their rows.
fn nearest_rows(by_slot: impl Iterator<Item = Vec<i32>>) -> Vec<i32> {
    let median = |sorted: &[i32]| sorted[(sorted.len() - 1) / 2];
    // Each row is less its slot's place in the column, so that a block has one value.
    let mut blocks: Vec<(usize, Vec<i32>)> = Vec::new();
    for (rows, place) in by_slot.zip(0..) {
        let mut slots = 1;
        let mut wanted: Vec<_> = rows.iter().map(|row| row - place).collect();
        wanted.sort_unstable();
        while let Some((more, above)) = blocks.pop_if(|(_, above)| median(above) > median(&wanted))
        {
            slots += more;
            wanted.extend(above);
            wanted.sort();
        }
        blocks.push((slots, wanted));
    }
    let offsets =
        blocks.iter().flat_map(|(slots, wanted)| std::iter::repeat_n(median(wanted), *slots));
    offsets.zip(0..).map(|(offset, place)| offset + place).collect()
}
