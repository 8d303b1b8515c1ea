use super::*;

#[test]
fn json_in_a_string_is_compared_as_json() {
    let policy = |action| {
        let statement =
            json!({"Sid": "Read", "Effect": "Allow", "Action": [action], "Resource": "*"});
        json!({"policy": json!({"Version": "2012-10-17", "Statement": [statement]}).to_string()})
    };
    assert_eq!(
        between(policy("s3:GetObject"), policy("s3:*")),
        [
            "~ policy: {  (JSON)",
            r#"    "Version": "2012-10-17""#,
            r#"    "Statement": ["#,
            "      {  (Read)",
            r#"        "Sid": "Read""#,
            r#"        "Effect": "Allow""#,
            r#"        "Action": ["#,
            r#"-         "s3:GetObject""#,
            r#"+         "s3:*""#,
            "        ]",
            r#"        "Resource": "*""#,
            "      }",
            "    ]",
            "  }",
        ]
    );
}

#[test]
fn json_inside_base64_inside_one_of_several_yaml_documents_is_reached() {
    let manifests = |workers: u32| {
        let settings = base64(&json!({"workers": workers}).to_string());
        let secret =
            format!("kind: Secret\nmetadata:\n  name: app\ndata:\n  settings: {settings}\n");
        json!({"yaml": format!("kind: Namespace\nmetadata:\n  name: shop\n---\n{secret}")})
    };
    let diff = Diff::of_maps(&map(manifests(2)), &map(manifests(4)), &Masking::default());
    assert_eq!(
        lines(&diff),
        [
            "~ yaml:  (YAML)",
            "    --- … 2 entries  (Namespace/shop)",
            "    ---  (Secret/app)",
            "    kind: Secret",
            "    metadata: … 1 entry",
            "    data:",
            "      settings: {  (base64, JSON)",
            r#"-       "workers": 2"#,
            r#"+       "workers": 4"#,
            "      }",
        ]
    );
    assert_eq!(diff.rows(&Folding::default())[8].path.to_string(), "yaml[1].data.settings.workers");
}

#[test]
fn a_difference_that_parsing_would_lose_is_shown_as_text() {
    assert_eq!(
        between(json!({"p": r#"{"a":1,"b":2}"#}), json!({"p": r#"{"b":2,"a":1}"#})),
        [r#"~ p: "{\"a\":1,\"b\":2}" → "{\"b\":2,\"a\":1}"  (the same data, written differently)"#]
    );
    assert_eq!(
        between(json!({"p": "#cloud-config\na: 1\n"}), json!({"p": "#other\na: 2\n"})),
        ["~ p:", "-   #cloud-config", "-   a: 1", "+   #other", "+   a: 2"]
    );
    assert_eq!(
        between(json!({"p": "[9007199254740993]"}), json!({"p": "[9007199254740992]"}))[1..3],
        ["-   9007199254740993", "+   9007199254740992"]
    );
}

#[test]
fn words_that_only_look_encoded_are_left_alone() {
    for text in ["password", "administrator123", "{not json", "note: one line", "0123456789abcdef"]
    {
        assert_eq!(between(json!({}), json!({"p": text})), [format!("+ p: {text:?}")]);
    }
}

#[test]
fn nesting_without_end_stops_being_decoded() {
    let deep = (0..12).fold("text that is wrapped".to_owned(), |text, _| base64(&text));
    assert_eq!(between(json!({}), json!({"p": deep}))[0].matches("base64").count(), 8);
    assert_eq!(
        between(json!({}), json!({"p": "[".repeat(100_000)}))[0],
        "+ p:  (long lines are cut into pieces)"
    );
}
