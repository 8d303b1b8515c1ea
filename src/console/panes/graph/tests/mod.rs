mod reading;

use std::sync::LazyLock;

use ratatui::buffer::Buffer;

use super::Direction::{Down, Left, Right, Up};
use super::*;
use crate::console::theme::Theme;

/// `name: needs needs`, where a name may start with a change's marker and end in `@parent`.
const SHOP: &str = "vpc; kms-key; ±subnet-a: vpc; subnet-b: vpc; web-sg: vpc; +cache: subnet-b web-sg; \
    ±app-db: subnet-a subnet-b kms-key vpc; assets: kms-key; role: assets; ~api: app-db cache role web-sg; \
    +worker: cache role; balancer: api subnet-a; ~dns: balancer; cdn: assets; -old-queue; alarm: budget; budget; notes";

fn urn(name: &str) -> Urn {
    Urn::new("dev", "shop", "x:y:Thing", name)
}

struct Fixture {
    pane: GraphPane,
    markers: HashMap<Urn, &'static str>,
}

impl Fixture {
    fn new(description: &str) -> Self {
        let mut fixture = Self { pane: GraphPane::default(), markers: HashMap::new() };
        let parents: std::collections::HashSet<_> = description
            .split('@')
            .skip(1)
            .filter_map(|rest| rest.split([':', ';']).next())
            .collect();
        for entry in description.split(';').map(str::trim).filter(|entry| !entry.is_empty()) {
            let (head, needs) = entry.split_once(':').unwrap_or((entry, ""));
            let marker = ["+", "-", "~", "±"].into_iter().find(|marker| head.starts_with(marker));
            let head = &head[marker.map_or(0, str::len)..];
            let (name, parent) =
                head.split_once('@').map_or((head, None), |(n, p)| (n, Some(urn(p))));
            let dependencies = needs.split_whitespace().map(urn).collect();
            let custom = !parents.contains(name);
            let record = Resource { custom, parent, dependencies, ..Resource::new(urn(name)) };
            fixture.pane.insert(&Arc::new(record), marker.is_some());
            fixture.markers.extend(marker.map(|marker| (urn(name), marker)));
        }
        fixture
    }

    fn paint(&self, width: u16, height: u16) -> Buffer {
        static THEME: LazyLock<Theme> = LazyLock::new(Theme::default);
        let mut frame = Buffer::empty(Rect::new(0, 0, width, height));
        let badge = |urn: &Urn| {
            let glyph = self.markers.get(urn).copied();
            Badge {
                glyph: glyph.unwrap_or(" "),
                style: Style::new(),
                urgency: glyph.is_some().into(),
                is_risky: false,
            }
        };
        self.pane.render(frame.area, &mut frame, &THEME, &badge);
        frame
    }

    fn lay_out(&mut self, width: u16, height: u16) {
        self.pane.area.set(Rect::new(0, 0, width, height));
        while let Some(job) = self.pane.take_job() {
            self.pane.finish(job.run());
        }
    }

    fn screen(&mut self, width: u16, height: u16) -> String {
        self.lay_out(width, height);
        let frame = self.paint(width, height);
        let rows = frame.content.chunks(width.into());
        let rows = rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>());
        rows.map(|row| row.trim_end().to_owned() + "\n").collect()
    }

    fn selecting(mut self, name: &str) -> Self {
        self.pane.select(Some(&urn(name)));
        self
    }
}

/// Shared resources, and services of eight that use them and now and then each other.
fn services(count: usize, changing: impl Fn(usize) -> bool) -> String {
    let service = |n: usize| {
        let marker = if changing(n) { "~" } else { "" };
        let peer = if n % 5 == 4 { format!("api{}", n - 1) } else { String::new() };
        format!(
            "svc{n}; role{n}@svc{n}; sg{n}@svc{n}: vpc; {marker}db{n}@svc{n}: sg{n} key; queue{n}@svc{n}: key; \
             task{n}@svc{n}: role{n} db{n} queue{n} {peer}; {marker}api{n}@svc{n}: task{n} sg{n}; dns{n}@svc{n}: api{n};"
        )
    };
    ["vpc; key;".to_owned()].into_iter().chain((0..count).map(service)).collect()
}

#[test]
fn a_small_stack_in_a_large_and_a_small_pane() {
    let mut fixture = Fixture::new(SHOP).selecting("app-db");
    let sizes = [(150, 16), (96, 12), (70, 8), (38, 7)];
    let mut screens = sizes.map(|(w, h)| fixture.screen(w, h) + &fixture.pane.caption()).to_vec();
    for toggle in [GraphPane::toggle_focus, GraphPane::toggle_changes_only, GraphPane::toggle_focus]
    {
        toggle(&mut fixture.pane);
        screens.push(fixture.screen(80, 10) + &fixture.pane.caption());
    }
    insta::assert_snapshot!(screens.join("\n=====\n"));
}

#[test]
fn a_large_stack_opens_on_its_changes_and_then_on_its_components() {
    let mut fixture = Fixture::new(&services(20, |n| n == 3 || n == 4)).selecting("db3");
    let mut screens = vec![fixture.screen(80, 6) + &fixture.pane.caption()];
    for toggle in [GraphPane::toggle_changes_only, GraphPane::toggle_fold, GraphPane::toggle_tree] {
        toggle(&mut fixture.pane);
        screens.push(fixture.screen(100, 16) + &fixture.pane.caption());
    }
    insta::assert_snapshot!(screens.join("\n=====\n"));
}

#[test]
fn neither_status_nor_order_of_arrival_moves_anything() {
    let mut fixture = Fixture::new(SHOP);
    let before = fixture.screen(120, 30);
    assert_eq!(
        Fixture::new(&SHOP.rsplit(';').collect::<Vec<_>>().join(";")).screen(120, 30),
        before
    );

    let again =
        Resource { id: "new".into(), ..(*fixture.pane.entries[&urn("cache")].record).clone() };
    fixture.pane.insert(&Arc::new(again), true);
    fixture.markers.insert(urn("cache"), "✓");
    assert!(fixture.pane.take_job().is_none());
    assert_eq!(fixture.screen(120, 30), before.replace("+ cache", "✓ cache"));
}

#[test]
fn keys_follow_edges_and_a_click_finds_its_node() {
    let mut fixture = Fixture::new("a; b: a; c: a; d: c").selecting("a");
    let screen = fixture.screen(60, 2);
    let mut step = |direction| fixture.pane.step(direction).map(|urn| urn.name().to_owned());
    let way = [Right, Up, Up, Down, Right, Right, Left];
    assert_eq!(
        way.map(&mut step).map(Option::unwrap_or_default),
        ["c", "b", "", "c", "d", "", "c"]
    );

    let column = screen.lines().nth(1).unwrap().chars().position(|c| c == 'd').unwrap();
    assert_eq!(fixture.pane.hit(Position::new(column as u16, 1)), Some(urn("d")));
    assert_eq!(fixture.pane.hit(Position::new(column as u16, 0)), None);
}

#[test]
fn cycles_and_odd_names_are_survived() {
    let screen = Fixture::new("a@b: b; b@a: a; 日本\u{1b}: 日本\u{1b} nobody").screen(60, 6);
    assert!(screen.contains("本 \\u{1b}") && screen.contains('▶'), "{screen}");
    assert_eq!(Fixture::new("").screen(1, 1), "\n");
}

#[test]
fn a_graph_too_large_to_read_is_drawn_around_the_selection() {
    let chain: String = (1..5000).map(|n| format!("n{n}: n{};", n - 1)).collect();
    let mut fixture = Fixture::new(&chain).selecting("n2500");
    assert!(fixture.screen(60, 3).contains("n2499"));
    assert_eq!(fixture.pane.caption(), "too large to draw whole; around n2500");
    assert!(fixture.selecting("n4000").screen(60, 3).contains("n4001"));
}

#[test]
#[ignore = "benchmark"]
fn benchmark_ten_thousand_resources() {
    let mut fixture = Fixture::new(&services(1250, |_| true)).selecting("db600");
    type Choose = fn(&mut GraphPane);
    let unfold: Choose = |pane| {
        pane.options_mut().folded = pane.entries.keys().map(|urn| (urn.clone(), false)).collect()
    };
    let views: [(&str, Choose); 4] = [
        ("changes", |_| {}),
        ("all", GraphPane::toggle_changes_only),
        ("unfolded", unfold),
        ("tree", GraphPane::toggle_tree),
    ];
    for (name, change) in views {
        change(&mut fixture.pane);
        let started = std::time::Instant::now();
        assert!(fixture.screen(150, 40).contains("600"));
        let (laid_out, started) = (started.elapsed(), std::time::Instant::now());
        fixture.paint(150, 40);
        let nodes = fixture.pane.picture.nodes.len();
        println!("{name}: {nodes} nodes, layout {laid_out:?}, frame {:?}", started.elapsed());
    }
}
