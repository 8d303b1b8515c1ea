use ratatui::buffer::Buffer;
use serde_json::{Value as Json, json};

use super::*;
use crate::console::theme::Theme;
use crate::model::PropertyMap;

fn map(json: Json) -> Arc<PropertyMap> {
    Arc::new(Value::from(json).as_object().unwrap().clone())
}

fn showing(subject: Subject) -> DiffPane {
    let mut pane = DiffPane::new(Scrubber::default());
    pane.show(subject);
    pane
}

fn draw(pane: &DiffPane, width: u16, height: u16) -> Buffer {
    let mut frame = Buffer::empty(Rect::new(0, 0, width, height));
    pane.render(frame.area, &mut frame, &Theme::default(), true);
    frame
}

fn screen(pane: &DiffPane, width: u16, height: u16) -> Vec<String> {
    let frame = draw(pane, width, height);
    let rows = frame.content.chunks(width.into());
    let rows = rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>());
    rows.map(|row| row.trim_end().to_owned()).filter(|row| !row.is_empty()).collect()
}

fn settle(pane: &mut DiffPane) {
    while let Some(job) = pane.take_job() {
        pane.finish(job.run());
    }
}

fn edited() -> DiffPane {
    let old = map(json!({"port": 80, "script": "a\nb 1\nc", "zone": "z"}));
    showing(Subject::Maps {
        old,
        new: map(json!({"port": 81, "script": "a\nb 2\nc\nd", "zone": "z"})),
    })
}

#[test]
fn the_sides_line_up() {
    let mut pane = edited();
    pane.next_change(true);
    pane.toggle_side_by_side();
    assert_eq!(
        screen(&pane, 35, 9),
        [
            " ~ port: 80      │~ port: 81",
            " ~ script:       │~ script:",
            "     a           │    a",
            "▌-   b 1         │+   b 2",
            "     c           │    c",
            "                 │+   d",
            "   … 1 unchanged │  … 1 unchanged",
        ]
    );
}

#[test]
fn a_short_pane_opens_on_the_first_change() {
    let side = |n: u8| map(json!({"a": {"b": {"c": {"d": n}}}}));
    let pane = showing(Subject::Maps { old: side(1), new: side(2) });
    assert_eq!(screen(&pane, 30, 2)[1].trim_end_matches([' ', '▐']), "▌~       d: 1 → 2");
}

#[test]
fn a_fold_opens_under_the_cursor_and_by_a_second_click() {
    let mut pane = edited();
    pane.go(Motion::Bottom);
    pane.toggle_fold();
    assert_eq!(screen(&pane, 30, 9)[7], r#"▌  zone: "z""#);
    pane.click(Position::new(5, 1));
    pane.click(Position::new(5, 1));
    assert_eq!(screen(&pane, 30, 9)[1], "▌~ script: … 3 changed");
}

#[test]
fn long_rows_wrap_and_the_cursor_stays_in_view() {
    let mut pane =
        showing(Subject::Values(map(json!({"a": "0123456789 0123456789", "b": [1, 2, 3, 4]}))));
    assert_eq!(screen(&pane, 20, 4)[..2], [r#"▌  a: "0123456789 0▐"#, r#"▌    123456789"    ▐"#]);
    pane.go(Motion::Bottom);
    assert_eq!(screen(&pane, 20, 4)[3], "▌    [3]: 4        ▐");
    for (width, height) in [(0, 0), (8, 1), (9, 2), (12, 1)] {
        pane.toggle_side_by_side();
        assert_eq!(draw(&pane, width, height).area.width, width);
    }
}

#[test]
fn the_wheel_moves_the_view_at_its_first_notch() {
    let mut pane = showing(Subject::Values(map(json!({"a": Vec::from_iter(0..40)}))));
    pane.scroll(Motion::Rows(3));
    assert!(screen(&pane, 20, 12)[0].contains("[0]: 0"));
}

#[test]
fn a_secret_is_hidden_again_on_moving_away_even_before_any_job_runs() {
    for padding in [0, 100_000] {
        let values = PropertyMap::from([
            ("key".into(), Value::secret("hunter2!")),
            ("other".into(), " ".repeat(padding).into()),
        ]);
        let mut pane = showing(Subject::Values(Arc::new(values)));
        settle(&mut pane);
        assert_eq!(pane.copy_text().as_deref(), Some("[secret]"));
        pane.toggle_reveal();
        settle(&mut pane);
        assert_eq!(screen(&pane, 30, 3)[0].trim_end_matches([' ', '▐']), r#"▌  key: "hunter2!""#);
        assert_eq!(pane.copy_text().as_deref(), Some("hunter2!"));
        pane.go(Motion::Rows(1));
        assert!(!screen(&pane, 30, 3).concat().contains("hunter2"));
        settle(&mut pane);
        assert_eq!(pane.selected_path(), Some(PropertyPath::key("other")));
    }
}

#[test]
fn a_large_value_is_left_to_a_job_whose_late_answer_is_dropped() {
    let mut pane = showing(Subject::Values(map(json!({"large": "x\n".repeat(20_000)}))));
    assert_eq!(screen(&pane, 30, 3), [" Comparing…"]);
    let job = pane.take_job().unwrap();
    pane.show(Subject::Values(map(json!({"small": 1}))));
    pane.finish(job.run());
    assert_eq!(screen(&pane, 30, 3), ["▌  small: 1"]);
}

#[test]
fn documents_are_coloured_once_they_have_been_seen() {
    for (text, column) in [(r#"{"n": 12}"#, 10), ("a: 12\nb: x", 8)] {
        let mut pane = showing(Subject::Values(map(json!({"p": text}))));
        let colours = |pane: &DiffPane| [5, column].map(|x| Some(draw(pane, 30, 4)[(x, 1)].fg));
        let theme = Theme::default();
        assert_eq!(colours(&pane)[1], theme.style("text").fg);
        settle(&mut pane);
        assert_eq!(
            colours(&pane),
            ["syntax.key", "syntax.constant"].map(|role| theme.style(role).fg)
        );
    }
}

#[test]
#[ignore = "benchmark"]
fn benchmark_a_five_megabyte_property() {
    let entries = |step: u64| {
        (0..110_000).map(move |n| json!({"name": format!("entry-{n}"), "weight": n * step % 1009}))
    };
    let edited =
        entries(7).enumerate().map(|(n, entry)| if n == 50_000 { json!("edited") } else { entry });
    let json = |list: Vec<Json>| Json::from(list).to_string();
    let lines = |step: u64| {
        (0..330_000).map(|n| format!("line {:09}\n", n * step % 330_017)).collect::<String>()
    };
    for (name, old, new) in [
        ("JSON, one edit", json(entries(7).collect()), json(edited.collect())),
        ("JSON, every entry edited", json(entries(7).collect()), json(entries(11).collect())),
        ("text, shuffled", lines(1), lines(7919)),
    ] {
        let (size, [old, new]) = (new.len(), [old, new].map(|text| map(json!({"p": text}))));
        let started = std::time::Instant::now();
        let mut pane = showing(Subject::Maps { old, new });
        draw(&pane, 120, 50);
        let first_frame = started.elapsed();
        settle(&mut pane);
        let (compared, started) = (started.elapsed(), std::time::Instant::now());
        pane.go(Motion::Bottom);
        draw(&pane, 120, 50);
        println!(
            "{name}, {size} bytes: first frame {first_frame:?}, job {compared:?}, frame {:?}",
            started.elapsed()
        );
        assert!(pane.height() > 3);
    }
}
