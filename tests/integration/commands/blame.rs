//! Who changed a value, and what else the history has on record.

use serde_json::{Value, json};

use super::{file, rewrite, shop, urn};

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn a_value_is_followed_through_a_refresh_and_a_rename() {
    let program = |name: &str, content: &str, other: &str| {
        let sign = file("sign", content).replacen("sign", name, 1);
        format!("resources:\n{sign}{}", file("other", other))
    };
    let sandbox = shop("");
    for (content, other, message) in
        [("a", "1", "First"), ("a", "2", "Other"), ("b", "2", "Second")]
    {
        rewrite(&sandbox, &program("sign", content, other));
        sandbox.run(&format!("up --yes --message {message}")).success();
    }
    sandbox.write("sign.txt", "c");
    sandbox.run("refresh --yes --message Adopt").success();
    sandbox.run("state rename sign board --yes").success();

    let blame = sandbox.run("blame board content --json").success().json();
    assert_eq!(column(&blame, "version"), json!([4, 3, 1]));
    assert_eq!(column(&blame, "message"), json!(["Adopt", "Second", "First"]));
    assert_eq!(column(&blame, "old"), json!(["b", "a", null]));
    assert_eq!(column(&blame, "new"), json!(["c", "b", "a"]));
    assert!(blame[0]["who"].is_string() && blame[0]["when"].is_string(), "{blame}");
    assert_eq!(column(&sandbox.run("blame board --json").json(), "version"), json!([5, 4, 3, 1]));
    sandbox.run("blame board").success().stdout_has(r#"content: "a" → "b""#);

    let unknown = sandbox.run("blame board colour").failure();
    sandbox.follow("state get", &unknown, &["board"]).success();
    sandbox.follow("stack", &sandbox.run("blame nothing").failure(), &[]).success();
}

#[test]
fn a_secret_is_masked_and_told_from_one_that_was_only_encrypted_anew() {
    let config = "config: {token: {type: string, secret: true}}\n";
    let mut sandbox = shop(&format!("{config}resources:\n{}", file("key", "${token}")));
    for token in ["hush-token-1", "hush-token-1", "hush-token-2"] {
        sandbox.run(&format!("config set --secret token {token}")).success();
        sandbox.up().success();
    }
    let blame = sandbox.run("blame key content --json").success().never_says("hush").json();
    assert_eq!((column(&blame, "version"), &blame[0]["old"]), (json!([3, 1]), &json!("[secret]")));
    sandbox
        .run("blame key content --show-secrets")
        .stdout_has(r#""hush-token-1" → "hush-token-2""#);
    sandbox.unset("PULUMI_CONFIG_PASSPHRASE").run("blame key").success().never_says("hush");
}

#[test]
fn the_history_has_the_author_the_build_config_changes_skips_and_errors() {
    let failing =
        "  check: {type: plumb:Command, properties: {create: 'echo no room >&2; exit 3'}}\n";
    let mut sandbox = shop(&format!("resources:\n{}", file("one", "1")));
    sandbox.run("config set-all --plaintext zone=north --secret token=hush-token-1").success();
    sandbox.up().success();
    sandbox.run("config set-all --plaintext zone=south --secret token=hush-token-2").success();
    rewrite(&sandbox, &format!("resources:\n{}{failing}", file("one", "2")));
    let Some(()) = sandbox.commit("Move south") else { return };
    sandbox.env("GITLAB_CI", "true").env("CI_PIPELINE_ID", "4711");
    sandbox.run(&format!("up --yes --exclude {}", urn("one"))).failure();

    let details = sandbox.run("stack history --details").success().never_says("hush").stdout;
    for fact in [
        "Operator",
        "4711",
        "shop:zone: north → south",
        "shop:token: [secret] → [secret]",
        "no room",
    ] {
        assert!(details.contains(fact), "{fact}: {details}");
    }
    for (text, versions) in [
        ("NO ROOM", json!([2])),
        ("skipped one", json!([2])),
        ("north", json!([2, 1])),
        ("hush", json!([])),
    ] {
        let found =
            sandbox.run(&format!("stack history --json --search '{text}'")).success().json();
        assert_eq!(column(&found, "number"), versions, "{text}");
    }
}
