use proptest::prelude::*;
use serde_json::json;

use super::*;

/// The text for the resource on the line that has `Queue`, and what could not be written into it.
fn rewritten(name: &str, text: &str, given: Json, wanted: Json) -> (String, Vec<String>) {
    let program = Program::parse(name, text).unwrap().unwrap();
    let marker = if name.ends_with("yaml") { "jobs:" } else { "Queue(" };
    let line = text.lines().position(|line| line.contains(marker)).unwrap_or(0) + 1;
    let [given, wanted] =
        [given, wanted].map(|json| Value::from(json).as_object().unwrap().clone());
    let rewrites =
        program.rewrites(&Declaration { line, type_token: "aws:sqs/queue:Queue" }, &given, &wanted);
    let mut edits = Vec::new();
    let mut others = Vec::new();
    for rewrite in &rewrites {
        others.extend(rewrite.shared.iter().map(|(name, uses)| format!("{name} has {uses} uses")));
        others.extend(rewrite.edits.as_ref().err().map(|why| format!("{}: {why}", rewrite.path)));
        for edit in rewrite.edits.iter().flatten() {
            match edit {
                Edit::Config { key, new, .. } => {
                    others.push(format!("config {key} = {}", new.to_masked_json()))
                }
                _ if edits.contains(&edit) => {}
                _ => edits.push(edit),
            }
        }
    }
    (program.edited(&edits).unwrap(), others)
}

#[test]
fn python_keeps_its_comments_quotes_and_line_ends() {
    let text = "\
RETENTION: int = 60  # a minute
jobs = aws.sqs.Queue(
    'jobs',  # the name
    delay_seconds=5,
    message_retention_seconds=RETENTION,
    policy=json.dumps({\"Actions\": [\"a\", \"c\"], \"On\": True}),
    max_message_size=config.get_int(\"size\") or 1024,
    name=f\"{prefix}-jobs\",
    tags={
        'team': 'a',  # ours
        'old': 'x',
        'last': 'y'  # no comma
    },
)
";
    let given = json!({"delaySeconds": 5, "messageRetentionSeconds": 60, "maxMessageSize": 2048, "name": "p-jobs",
        "policy": r#"{"Actions":["a","c"],"On":true}"#, "tags": {"team": "a", "old": "x", "last": "y"}});
    let wanted = json!({"delaySeconds": 9, "messageRetentionSeconds": 90, "maxMessageSize": 4096, "name": "q-jobs",
        "policy": r#"{"Actions":["a","b","c"],"On":false}"#, "fifoQueue": true,
        "tags": {"team": "b", "last": "y", "new": "it's \"so\""}});
    let expected = "\
RETENTION: int = 90  # a minute
jobs = aws.sqs.Queue(
    'jobs',  # the name
    delay_seconds=9,
    message_retention_seconds=RETENTION,
    policy=json.dumps({\"Actions\": [\"a\", \"b\", \"c\"], \"On\": False}),
    max_message_size=config.get_int(\"size\") or 1024,
    name=f\"{prefix}-jobs\",
    tags={
        'team': 'b',  # ours
        'last': 'y',  # no comma
        \"new\": \"it's \\\"so\\\"\",
    },
    fifo_queue=True,
)
";
    for newline in ["\n", "\r\n"] {
        let (text, others) =
            rewritten("main.py", &text.replace('\n', newline), given.clone(), wanted.clone());
        assert_eq!(text, expected.replace('\n', newline));
        assert_eq!(others, ["config size = 4096", "name: the program computes it"]);
    }
}

#[test]
fn typescript_follows_constants_and_adds_what_is_missing() {
    let text = "const delay = 5; // short\nconst tags = { team: `a` } as const;\n\
                new aws.sqs.Queue(\"jobs\", { delaySeconds: delay, tags /* ours */ }, { protect: true });\n\
                new Other(\"b\", { wait: delay * 2, delay: 1 });\n";
    let given = json!({"delaySeconds": 5, "tags": {"team": "a"}});
    let wanted = json!({"delaySeconds": 6, "tags": {"team": "${b}", "cost-centre": "7"}});
    let (result, others) = rewritten("index.ts", text, given, wanted);
    assert_eq!(
        result,
        text.replace("= 5", "= 6").replace("`a`", "\"${b}\", \"cost-centre\": \"7\"")
    );
    assert_eq!(others, ["delay has 2 uses"]);

    let (result, _) =
        rewritten("index.ts", "new Queue('jobs');", json!({}), json!({"tags": {"a": "b"}}));
    assert_eq!(result, "new Queue('jobs', { tags: { a: \"b\" } });");
}

#[test]
fn what_a_script_computes_is_left_alone() {
    for argument in [
        "size=base + 1",
        "size=n",
        "size=5",
        "**rest",
        "size=[x for x in y][0]",
        "size=2 if a else 3",
    ] {
        let text = format!("n = 1\nn = 2\nQueue('jobs', {argument})\n");
        let (result, others) = rewritten("main.py", &text, json!({"size": 2}), json!({"size": 7}));
        assert_eq!((result, others.len()), (text, 1), "{argument}");
    }
}

#[test]
fn yaml_keeps_its_comments_and_its_references() {
    let text = "\
variables:
  delay: 5 # short
resources:
  jobs: # ours
    type: aws:sqs:Queue
    properties:
      delay: ${delay}
      image: shop:${release}
      arn: ${other.arn}
      rules: |
        vpc: ${other.id}
        port: 443
      policy:
        fn::toJSON:
          Action: [get] # for now
      tags:
        team: a # the owner
        old: x
  other:
    type: a:b:C
";
    let given = json!({"delay": 5, "image": "shop:1", "arn": "a", "rules": "vpc: v-1\nport: 443\n",
        "policy": r#"{"Action":["get"]}"#, "tags": {"team": "a", "old": "x"}});
    let wanted = json!({"delay": 6, "image": "shop:2", "arn": "b", "rules": "vpc: v-1\nport: 443\nport: 22\n",
        "policy": r#"{"Action":["get","put"]}"#, "tags": {"team": "${b}", "fn::readFile": "/etc/passwd"}});
    let (result, others) = rewritten("Pulumi.yaml", text, given, wanted);
    let expected = text
        .replace("5 #", "6 #")
        .replace("443\n", "443\n        port: 22\n")
        .replace("[get]", "[get, put]")
        .replace("team: a", "team: $${b}")
        .replace("        old: x\n", "");
    assert_eq!(result, expected);
    assert_eq!(
        others,
        [
            "arn: the program computes it",
            "config release = \"2\"",
            "tags[\"fn::readFile\"]: the program computes it"
        ]
    );
}

proptest! {
    #[test]
    fn no_script_is_too_odd_to_read(text in r#"Queue\(([a-c"'`{}\[\](),:=#/*.\\\n é1-]|const |Args|dumps){0,40}"#) {
        for name in ["a.py", "a.ts"] {
            let program = Program::parse(name, &text).unwrap().unwrap();
            let [given, wanted] = [json!({"a": 1, "b": [1]}), json!({"a": 2, "b": [], "c": {"d": "e"}})]
                .map(|json| Value::from(json).as_object().unwrap().clone());
            let rewrites = program.rewrites(&Declaration { line: 1, type_token: "a:b:Queue" }, &given, &wanted);
            prop_assert!(!rewrites.is_empty());
        }
    }
}
