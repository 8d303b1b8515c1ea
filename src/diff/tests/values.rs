use proptest::prelude::*;

use super::*;
use crate::model::{Asset, AssetSource};

#[test]
fn changes_come_first_and_the_rest_is_folded() {
    let old = json!({"a": 1, "gone": true, "none": null, "size": 1, "tags": {"x": "1", "y": "2"}});
    let new = json!({"a": 1, "new": [1], "size": 2, "tags": {"x": "1", "y": "3"}});
    assert_eq!(
        between(old, new),
        [
            "- gone: true",
            "+ new:",
            "+   [0]: 1",
            "~ size: 1 → 2",
            "~ tags:",
            r#"~   y: "2" → "3""#,
            "    … 1 unchanged",
            "  … 1 unchanged",
        ]
    );
}

#[test]
fn an_insertion_beside_an_edit_is_still_an_insertion() {
    let rule = |name, port| json!({"name": name, "port": port});
    let old = json!({"rules": [rule("ssh", 22), rule("web", 80), rule("dns", 53)]});
    let new =
        json!({"rules": [rule("ssh", 22), rule("tls", 443), rule("web", 81), rule("dns", 53)]});
    assert_eq!(
        between(old, new),
        [
            "~ rules:",
            "    [0]: … 2 entries  (ssh)",
            "+   [1]:",
            r#"+     name: "tls""#,
            "+     port: 443",
            "~   [2]:  (web)",
            "~     port: 80 → 81",
            "      … 1 unchanged",
            "    [3]: … 2 entries  (dns)",
        ]
    );
}

#[test]
fn only_the_words_that_differ_are_emphasised() {
    let [old, new] = ["eu-west-1", "eu-north-1"]
        .map(|r| map(json!({"arn": format!("arn:aws:sqs:{r}:0123:jobs")})));
    let rows = Diff::of_maps(&old, &new, &Masking::default()).rows(&Folding::default());
    let emphasised = rows.iter().flat_map(|row| &row.spans).filter(|span| span.emphasis);
    assert_eq!(emphasised.map(|span| &span.text).collect::<Vec<_>>(), ["west", "north"]);
    assert_eq!(
        rows.iter().map(|row| row.sign).collect::<Vec<_>>(),
        [Sign::Update, Sign::Remove, Sign::Add]
    );
}

#[test]
fn an_unknown_only_might_change() {
    assert_eq!(
        between(json!({"id": "a", "list": [1]}), json!({"id": "?", "list": "?", "new": "?"})),
        [
            r#"~ id: "a" → (known after apply)  (might change)"#,
            "~ list: […] → (known after apply)  (might change)",
            "+ new: (known after apply)",
        ]
    );
}

#[test]
fn text_is_compared_by_line_with_context() {
    let text = |fifth: &str| json!({"t": format!("1\n2\n3\n4\n{fifth}\n6\n7\n8\n")});
    assert_eq!(
        between(text("five"), text("\u{1b}[2J")),
        [
            "~ t:",
            "    … 2 unchanged",
            "    3",
            "    4",
            "-   five",
            "+   \\u{1b}[2J",
            "    6",
            "    7",
            "    8"
        ]
    );
    assert_eq!(
        between(json!({"t": "a\nb\n"}), json!({"t": "a\r\nb\r\n"}))[0],
        "~ t:  (line endings differ)"
    );
}

#[test]
fn assets_are_the_same_when_their_content_is() {
    let asset = |hash: &str, path: &str| {
        let source = Some(AssetSource::Path(path.into()));
        PropertyMap::from([("code".into(), Asset { hash: Some(hash.into()), source }.into())])
    };
    let diff = |new| Diff::of_maps(&asset("0123456789", "a.py"), &new, &Masking::default());
    assert!(diff(asset("0123456789", "moved.py")).is_empty());
    assert_eq!(
        lines(&diff(asset("abcdefabcd", "a.py"))),
        ["~ code: asset(a.py) 0123456 → asset(a.py) abcdefa"]
    );
}

#[test]
fn folds_open_and_close() {
    let (old, new) = (map(json!({"a": 1, "b": {"c": 2}})), map(json!({"a": 2, "b": {"c": 2}})));
    let (diff, mut folding) = (Diff::of_maps(&old, &new, &Masking::default()), Folding::default());
    let mut toggle = |row: usize| {
        folding.toggle(diff.rows(&folding)[row].fold.unwrap());
        diff.rows(&folding).iter().skip(1).map(Row::text).collect::<Vec<_>>()
    };
    assert_eq!(toggle(1), ["b: … 1 entry"]);
    assert_eq!(toggle(1), ["b:", "  c: 2"]);
    assert_eq!(toggle(1), ["b: … 1 entry"]);
}

#[test]
fn one_edit_in_a_very_long_line_takes_a_few_rows() {
    let words: Vec<String> = (0..20_000u64).map(|n| format!("w{}", n * n % 9973)).collect();
    let edited = [&words[..10_000], &["inserted".to_owned()], &words[10_000..]].concat();
    let rows = between(json!({"t": words.join(" ")}), json!({"t": edited.join(" ")}));
    assert!(rows.len() < 20, "{rows:#?}");
    assert!(rows.iter().any(|row| row.starts_with('+') && row.contains("inserted")), "{rows:#?}");
}

#[test]
fn a_huge_new_value_says_how_much_of_it_is_folded() {
    let rows = between(json!({}), json!({"t": "line\n".repeat(1500)}));
    assert_eq!((rows.len(), rows[1001].as_str()), (1002, "+   … 500 more"));
}

fn any_json() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![(0..3).prop_map(Json::from), "[ab]{0,2}(\n[ab])?".prop_map(Json::from)];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Json::from),
            prop::collection::btree_map("[xyz]", inner.clone(), 0..3).prop_map(|map| json!(map)),
            inner.clone().prop_map(|inner| json!([inner]).to_string().into()),
            inner.clone().prop_map(|inner| base64(&json!({"key": inner}).to_string()).into()),
            inner.prop_map(|inner| json!({"$secret": inner})),
        ]
    })
}

proptest! {
    #[test]
    fn a_change_shows_exactly_when_the_values_differ(old in any_json(), new in any_json()) {
        let [old, new] = [old, new].map(|json| map(json!({"p": json})));
        for new in [&new, &old] {
            let diff = Diff::of_maps(&old, new, &Masking::default());
            let marked = diff.rows(&Folding::default()).iter().any(|row| row.is_change);
            prop_assert_eq!((diff.is_empty(), !marked), (old == *new, old == *new));
        }
    }

    #[test]
    fn both_lists_can_be_read_back_from_their_diff(
        old in prop::collection::vec(0..5, 1..12),
        new in prop::collection::vec(0..5, 1..12),
    ) {
        let [before, after] = [&old, &new].map(|list| map(json!({"p": json!(list).to_string()})));
        let mut folding = Folding::default();
        folding.toggle_all();
        let rows = Diff::of_maps(&before, &after, &Masking::default()).rows(&folding);
        let without = |sign| -> Vec<i32> {
            rows.iter().filter(|row| row.sign != sign).filter_map(|row| row.text().trim().parse().ok()).collect()
        };
        prop_assert_eq!((without(Sign::Add), without(Sign::Remove)), (old, new));
    }
}
