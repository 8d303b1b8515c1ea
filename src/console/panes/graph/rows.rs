//! Gives each slot a row, keeping its column's order, so that as many edges as possible are straight.

use super::layers::Layers;

/// Whether each pass looks at the neighbours on the left, and on the right.
const PASSES: [(bool, bool); 8] = [
    (true, false),
    (false, true),
    (true, true),
    (true, false),
    (true, true),
    (false, true),
    (true, true),
    (true, true),
];

/// The top row is zero.
pub(super) fn assign(layers: &Layers) -> Vec<i32> {
    let mut row = vec![0; layers.owner.len()];
    for column in &layers.columns {
        column.iter().zip(0..).for_each(|(slot, at)| row[*slot] = at);
    }
    let mut best = (cost(layers, &row), row.clone());
    for (left, right) in PASSES {
        let mut columns: Vec<_> = layers.columns.iter().collect();
        if !left {
            columns.reverse();
        }
        for column in columns {
            let wishes = column.iter().map(|&slot| {
                let before = layers.hops.before[slot].iter().filter(|_| left);
                let neighbours = before.chain(layers.hops.after[slot].iter().filter(|_| right));
                let rows: Vec<i32> = neighbours.map(|other| row[*other]).collect();
                if rows.is_empty() { vec![row[slot]] } else { rows }
            });
            let settled = settle(wishes);
            column.iter().zip(settled).for_each(|(slot, at)| row[*slot] = at);
        }
        let cost = cost(layers, &row);
        if cost < best.0 {
            best = (cost, row.clone());
        }
    }
    let top = best.1.iter().min().copied().unwrap_or(0);
    best.1.into_iter().map(|row| row - top).collect()
}

/// Bends cost most, then height, then the length of vertical lines.
fn cost(layers: &Layers, row: &[i32]) -> i64 {
    let drops = layers.hops.edges().map(|(from, to)| i64::from((row[from] - row[to]).abs()));
    let height = row.iter().max().zip(row.iter().min()).map_or(0, |(low, high)| low - high);
    drops.map(|drop| drop + 4 * drop.min(1)).sum::<i64>() + 2 * i64::from(height)
}

/// Rising rows that are as near as can be to the rows that each slot wishes for. Slots that get
/// in each other's way become a block, which moves to the median of all their wishes.
fn settle(wishes: impl Iterator<Item = Vec<i32>>) -> Vec<i32> {
    let median = |sorted: &[i32]| sorted[(sorted.len() - 1) / 2];
    // Each wish is less its slot's place in the column, so that a block has one value.
    let mut blocks: Vec<(usize, Vec<i32>)> = Vec::new();
    for (wished, place) in wishes.zip(0..) {
        let (mut slots, mut wished) = (1, wished.iter().map(|row| row - place).collect::<Vec<_>>());
        wished.sort_unstable();
        while let Some((more, above)) = blocks.pop_if(|(_, above)| median(above) > median(&wished))
        {
            slots += more;
            wished.extend(above);
            wished.sort();
        }
        blocks.push((slots, wished));
    }
    let offsets =
        blocks.iter().flat_map(|(slots, wished)| std::iter::repeat_n(median(wished), *slots));
    offsets.zip(0..).map(|(offset, place)| offset + place).collect()
}
