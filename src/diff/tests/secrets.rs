use super::*;
use crate::model::{ChangeKind, PropertyChange, PropertyPath};

const CANARY: &str = "canary-8f3a1c";

fn knowing(secret: &str) -> Masking {
    let masking = Masking::default();
    masking.scrubber.learn_text(secret);
    masking
}

/// Everything that the diff would ever show or copy.
fn all_of(diff: &Diff, masking: &Masking) -> String {
    let mut folding = Folding::default();
    folding.toggle_all();
    let rows = diff.rows(&folding);
    rows.iter().map(|row| format!("{row} {} {:?}\n", row.path, row.copy(masking))).collect()
}

#[test]
fn a_secret_says_whether_it_changed_and_no_more() {
    let secret = |inner| json!({"$secret": inner});
    let old = json!({
        "a": secret(json!("one")), "b": secret(json!("same")), "c": "plain", "d": secret(json!(1)),
        "e": secret(json!({"x": 1, "y": 2})), "f": {"open": 1, "key": secret(json!("one"))},
    });
    let new = json!({
        "a": secret(json!("two")), "b": secret(json!("same")), "c": secret(json!("plain")), "d": 2,
        "e": secret(json!({"x": 1, "y": 3})), "f": {"open": 2, "key": "?"},
    });
    assert_eq!(
        between(old, new),
        [
            "~ a: [secret] → [secret]  (changed)",
            "~ c: [secret] → [secret]  (same value, now secret)",
            "~ d: [secret] → [secret]  (changed, no longer secret)",
            "~ e: [secret] → [secret]  (1 of 2 entries changed)",
            "~ f:",
            "~   key: [secret] → (known after apply)  (might change)",
            "~   open: 1 → 2",
            "  … 1 unchanged",
        ]
    );
}

#[test]
fn the_keys_of_a_secret_map_show_only_once_it_is_revealed() {
    let old = map(json!({"a": {"$secret": {"key-kept": 1, "key-gone": 1}}, "b": {"key-plain": 1}}));
    let new = map(json!({"a": {"$secret": {"key-kept": 2}}, "b": {"$secret": [{"key-new": "?"}]}}));
    let mut masking = Masking::default();
    let everything = all_of(&Diff::of_maps(&old, &new, &masking), &masking);
    assert!(!everything.contains("key-"), "{everything}");

    masking.reveal = Reveal::Path(PropertyPath::key("a"));
    let everything = all_of(&Diff::of_maps(&old, &new, &masking), &masking);
    assert!(everything.contains("key-kept: 1 → 2") && !everything.contains("key-new"));
}

#[test]
fn a_path_that_the_provider_reports_shows_no_key_of_a_secret_output() {
    let secret = |value| json!({"data": {"$secret": {"key-inside": value}}});
    for outputs in [[secret(1), secret(2)], [json!({}), secret(2)]] {
        let [old, new] = outputs.map(|outputs| Some(record("a", json!({}), outputs).into()));
        let change = PropertyChange {
            path: "data.key-inside".parse().unwrap(),
            kind: ChangeKind::Update,
            forces_replace: false,
            input_diff: false,
        };

        let step = Step { old, new, changes: vec![change], ..Step::new(urn("a"), Action::Update) };
        let masking = Masking::default();
        let shown = all_of(&Diff::of_step(&step, &masking), &masking);
        assert!(shown.contains("data: [secret]") && !shown.contains("key-"), "{shown}");
        assert_eq!(changed_paths(&step), [PropertyPath::key("data")]);
    }
}

#[test]
fn different_ciphertexts_prove_nothing() {
    let sealed = |a, b| json!({"a": {"$sealed": a}, "b": {"$sealed": b}});
    assert_eq!(
        between(sealed("v1:x", "v1:y"), sealed("v1:x", "v1:z")),
        ["~ b: [secret] → [secret]  (still encrypted, may be the same)", "  … 1 unchanged"]
    );
}

#[test]
fn a_known_secret_is_masked_wherever_it_hides() {
    let basic = base64(&format!("user:{CANARY}"));
    let wrapped = base64(&format!("{}{CANARY} and some more text", "filler ".repeat(7)));
    let places = [
        json!(CANARY),
        json!(format!("postgres://u:{CANARY}@db")),
        json!({CANARY: 1}),
        json!([{"name": CANARY, "port": 1}]),
        json!(json!({"k": [CANARY]}).to_string()),
        json!(format!("a: 1\nb: {CANARY}\n")),
        json!(format!("#!/bin/sh\nlogin {CANARY}\n")),
        json!(base64(&base64(&format!("x={CANARY}")))),
        json!(format!("Authorization: Basic {basic}")),
        json!(format!("-----\n{}\n{}\n-----", &wrapped[..76], &wrapped[76..])),
        json!(BASE64_STANDARD.encode([&[0xff, 0], CANARY.as_bytes()].concat())),
        json!(format!("{}{CANARY}{}", "x ".repeat(2000), "y ".repeat(2000))),
    ];
    let masking = knowing(CANARY);
    for place in &places {
        for other in places.iter().chain([&Json::Null, &json!("?"), &json!("x\ny")]) {
            let [a, b] = [place, other].map(|json| map(json!({"p": json})));
            let shown = all_of(&Diff::of_maps(&a, &b, &masking), &masking)
                + &all_of(&Diff::of_maps(&b, &a, &masking), &masking);
            for leak in [CANARY, &basic, &wrapped[68..76]] {
                assert!(!shown.contains(leak), "{place} against {other}:\n{shown}");
            }
            assert!(
                shown.contains("[secret]") || other == "?",
                "{place} against {other}:\n{shown}"
            );
        }
    }
}

#[test]
fn a_secret_that_is_a_whole_document_is_not_decoded() {
    let key_file = r#"{"type":"service_account","key":"private-part"}"#;
    for text in [key_file.to_owned(), format!(r#"{{"credentials":{key_file}}}"#), base64(key_file)]
    {
        let masking = knowing(key_file);
        let shown = all_of(&Diff::of_values(&map(json!({"p": text})), &masking), &masking);
        assert!(!shown.contains("private-part") && shown.contains("[secret]"), "{shown}");
    }
}

#[test]
fn a_line_whose_only_change_is_masked_still_shows_as_changed() {
    let side =
        |password| json!({"env": format!("A=1\nB={password}\n"), "key": {"$secret": password}});
    assert_eq!(
        between(side("first-password"), side("other-password"))[..4],
        ["~ env:", "    A=1", "-   B=[secret]", "+   B=[secret]  (the secret changed)"]
    );
}

#[test]
fn revealing_a_path_shows_that_value_alone() {
    let values =
        map(json!({"a": {"$secret": {"k": CANARY}}, "b": {"$secret": "other"}, "c": CANARY}));
    let masking = Masking { reveal: Reveal::Path(PropertyPath::key("a")), ..Masking::default() };
    let diff = Diff::of_values(&values, &masking);
    assert_eq!(
        lines(&diff),
        ["  a:", r#"    k: "canary-8f3a1c""#, "  b: [secret]", "  c: [secret]"]
    );
    let copies: Vec<_> =
        diff.rows(&Folding::default()).iter().filter_map(|row| row.copy(&masking)).collect();
    assert_eq!(copies[1..], [CANARY, "[secret]", "[secret]"]);
}

#[test]
fn a_secret_is_traced_to_where_it_rests() {
    let mut user = record("user", json!({"url": {"$secret": format!("u:{CANARY}")}}), json!({}));
    user.id = format!("id-{CANARY}");
    let file = record("file", json!({"other": "x"}), json!({"parts": ["a", base64(CANARY)]}));
    let found = trace(&Value::secret(CANARY), [&user, &file]);
    let found: Vec<_> = found
        .iter()
        .map(|r| format!("{} {} {} {}", r.urn.name(), r.side, r.path, r.marked))
        .collect();
    assert_eq!(found, ["user id  false", "user input url true", "file output parts[1] false"]);
}

#[test]
fn what_replaces_a_known_secret_is_neither_shown_nor_copied() {
    let masking = knowing(CANARY);
    let diff = Diff::of_maps(&map(json!({"p": CANARY})), &map(json!({"p": "next"})), &masking);
    assert_eq!(
        all_of(&diff, &masking),
        "~ p: [secret] → [secret]  (changed) p Some(\"[secret]\")\n"
    );
}

#[test]
fn a_text_holds_a_secret_exactly_if_some_of_it_is_concealed() {
    let scrubber = knowing(CANARY).scrubber;
    scrubber.learn_text("pin42");
    let encoded = |layers: usize| {
        let inner = format!("password={CANARY}");
        format!("data: {}", (0..layers).fold(inner, |text, _| BASE64_STANDARD.encode(text)))
    };
    let cases = [
        ("pin42".to_owned(), Some("[secret]")),
        ("my pin42 is short".to_owned(), None),
        (encoded(0), Some("data: password=[secret]")),
        (encoded(1), Some("data: [secret]")),
        (encoded(8), Some("data: [secret]")),
        (encoded(9), None),
    ];
    for (text, expected) in cases {
        assert_eq!(holds_secret(&text, &scrubber), expected.is_some(), "{text}");
        assert_eq!(conceal(&text, &scrubber), expected.unwrap_or(&text));
    }
}
