//! Reads the edges back from the characters on screen, as a person would.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::super::strokes::LINES;
use super::Fixture;

type Edges = BTreeSet<(usize, usize)>;

/// Up, down, left and right, as steps.
const STEPS: [(isize, isize); 4] = [(0, -1), (0, 1), (-1, 0), (1, 0)];
const LEFT: usize = 2;
const RIGHT: usize = 3;

fn arms(glyph: char) -> [bool; 4] {
    let glyph = match glyph {
        '─' | '━' | '┄' | '┅' => return [false, false, true, true],
        '│' | '┃' | '┆' | '┇' => return [true, true, false, false],
        other => other,
    };
    let at = LINES.concat().chars().position(|line| line == glyph).unwrap_or(0);
    [at / 27, at / 9 % 3, at / 3 % 3, at % 3].map(|weight| weight > 0)
}

/// Follows every line from each name: never leftwards, any way at a junction, and straight on
/// under a line that crosses.
fn read(screen: &str) -> Edges {
    let grid: Vec<Vec<char>> = screen.lines().map(|row| row.chars().collect()).collect();
    let at = |x: usize, y: usize| grid.get(y).and_then(|row| row.get(x)).copied().unwrap_or(' ');
    let number =
        |x: usize, y: usize| format!("{}{}", at(x + 1, y), at(x + 2, y)).parse::<usize>().ok();
    let mut edges = Edges::new();
    for (x, y) in grid.iter().enumerate().flat_map(|(y, row)| (0..row.len()).map(move |x| (x, y))) {
        if at(x, y) != 'n' {
            continue;
        }
        let Some(source) = number(x, y) else { continue };
        let mut open = vec![(x + 4, y, RIGHT)];
        let mut seen = BTreeSet::new();
        while let Some((x, y, heading)) = open.pop() {
            if matches!(at(x, y), '▶' | '▷') {
                edges.insert((source, number(x + 4, y).expect("an arrow points at a name")));
            }
            let arms = arms(at(x, y));
            let crosses =
                arms == [heading >= LEFT, heading >= LEFT, heading < LEFT, heading < LEFT];
            for (way, (dx, dy)) in STEPS.into_iter().enumerate() {
                let goes = if crosses { way == heading } else { arms[way] && arms[heading ^ 1] };
                let next = (x.wrapping_add_signed(dx), y.wrapping_add_signed(dy), way);
                if goes && way != LEFT && way != heading ^ 1 && seen.insert(next) {
                    open.push(next);
                }
            }
        }
    }
    edges
}

fn closure(edges: &Edges, nodes: usize) -> Edges {
    let mut all = edges.clone();
    for middle in 0..nodes {
        for (from, to) in (0..middle).flat_map(|from| (middle..nodes).map(move |to| (from, to))) {
            if all.contains(&(from, middle)) && all.contains(&(middle, to)) {
                all.insert((from, to));
            }
        }
    }
    all
}

const NODES: usize = 18;

/// Names run against the edges, so that sorting by name gives the layout no help.
fn fixture(edges: &Edges, changing: impl Fn(usize) -> bool, selected: usize) -> Fixture {
    let entry = |node: usize| {
        let needs: String =
            edges.iter().filter(|e| e.1 == node).map(|e| format!(" n{:02}", named(e.0))).collect();
        format!("{}n{:02}:{needs};", if changing(node) { "~" } else { "" }, named(node))
    };
    Fixture::new(&(0..NODES).map(entry).collect::<String>())
        .selecting(&format!("n{:02}", named(selected)))
}

/// Its own inverse.
fn named(node: usize) -> usize {
    if node.is_multiple_of(3) { (NODES - node) % NODES } else { node }
}

fn drawn(fixture: &mut Fixture, tight: bool) -> (Edges, String) {
    fixture.pane.options.focus = Some(false);
    fixture.lay_out(if tight { 10 } else { 400 }, if tight { 2 } else { 200 });
    let extent = fixture.pane.picture.extent;
    let (width, height) = (extent.x as u16 + 4, extent.y as u16);
    fixture.pane.laid_out_for = (width, height).into();
    let screen = fixture.screen(width, height);
    (read(&screen).into_iter().map(|(from, to)| (named(from), named(to))).collect(), screen)
}

fn any_edges() -> impl Strategy<Value = Edges> {
    let scattered = prop::collection::vec((0..NODES, 0..NODES), 0..45);
    // Two dense ranks keep their edges, where most scattered ones are implied by others.
    let ranked = prop::collection::vec((0..NODES / 2, NODES / 2..NODES), 0..45);
    prop_oneof![scattered, ranked].prop_map(|pairs| {
        pairs.into_iter().filter(|(a, b)| a != b).map(|(a, b)| (a.min(b), a.max(b))).collect()
    })
}

proptest! {
    #[test]
    fn the_drawing_implies_no_edge_that_the_graph_lacks_and_loses_no_path(
        edges in any_edges(), selected in 0..NODES, tight: bool,
    ) {
        let (drawn, screen) = drawn(&mut fixture(&edges, |_| false, selected), tight);
        prop_assert!(drawn.is_subset(&edges), "{:?} in\n{screen}", drawn.difference(&edges));
        prop_assert_eq!(closure(&drawn, NODES), closure(&edges, NODES), "\n{}", screen);
    }

    #[test]
    fn with_changes_only_each_edge_is_a_path(edges in any_edges(), changing in 1u32..1 << NODES) {
        let mut fixture = fixture(&edges, |node| changing >> node & 1 == 1, 0);
        fixture.pane.toggle_changes_only();
        let (drawn, screen) = drawn(&mut fixture, true);
        prop_assert!(drawn.is_subset(&closure(&edges, NODES)), "\n{screen}");
    }
}
