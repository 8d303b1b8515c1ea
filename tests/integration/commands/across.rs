//! `search` and `stack diff --against`.

use std::fs;

use super::{rewrite, shop};
use crate::console::terminal::{ESC, Terminal};
use crate::runs::reviewer;
use crate::support::{Sandbox, files_below};

const PROGRAM: &str = r#"
config: { size: { type: string }, token: { type: string, secret: true } }
resources:
  suffix: { type: plumb:RandomUuid }
  database: { type: plumb:File, properties: { path: 'db-${pulumi.stack}-${suffix.result}', content: 'Size "${size}"' } }
  key: { type: plumb:File, properties: { path: 'key-${pulumi.stack}', content: '${token}' } }
outputs:
  database: ${database.path}
  size: ${size}
"#;

/// `dev` is selected.
fn dev_and_prod() -> Sandbox {
    let sandbox = shop(PROGRAM);
    sandbox.run("stack init prod --no-select").success();
    for (stack, size) in [("dev", "small"), ("prod", "large")] {
        sandbox.run(&format!("config set -s {stack} size {size}")).success();
        sandbox.run(&format!("config set -s {stack} --secret token hush-{size}-1")).success();
        sandbox.run(&format!("up --yes -s {stack}")).success();
    }
    sandbox
}

fn found(sandbox: &Sandbox, text: &str) -> Vec<String> {
    let hits = sandbox.run(&format!("search --json '{text}'")).success().json();
    let line = |hit: &serde_json::Value| {
        format!("{} {} {}", hit["stack"], hit["name"], hit["matches"][0]["path"])
    };
    hits.as_array()
        .unwrap()
        .iter()
        .map(|hit| line(hit).replace(['"'], "").replace("organization/shop/", ""))
        .collect()
}

#[test]
fn a_search_finds_names_types_ids_and_values_in_every_stack_and_no_secret() {
    let sandbox = dev_and_prod();
    let anywhere = reviewer(&sandbox);
    assert_eq!(found(&anywhere, "SUFFIX"), ["dev suffix name", "prod suffix name"]);
    assert_eq!(found(&anywhere, "RandomUuid"), ["dev suffix type", "prod suffix type"]);
    assert_eq!(found(&anywhere, "key-prod"), ["prod key id"]);
    assert_eq!(found(&anywhere, "size \"large\""), ["prod database inputs.content"]);
    assert_eq!(found(&anywhere, "urn:pulumi:dev::shop::plumb:index:File::key"), ["dev key urn"]);
    let ciphertext =
        sandbox.resource("key")["inputs"]["content"]["ciphertext"].as_str().unwrap().to_owned();
    for text in ["hush", "ciphertext", &ciphertext[5..20], "urn:pulumi"] {
        assert_eq!(found(&sandbox, text), [""; 0], "{text}");
    }
    assert_eq!(anywhere.run("search ' '").code, 2);
}

#[test]
fn a_repeated_search_sees_each_change_and_goes_on_past_a_broken_stack() {
    let sandbox = dev_and_prod();
    assert_eq!(found(&sandbox, "size \"small").len(), 1);
    sandbox.run("up --yes -c size=large").success();
    assert_eq!(found(&sandbox, "size \"small"), [""; 0]);

    let cache = || files_below(&sandbox.root().join("home/.pulumi/plumb/search-1"));
    fs::write(&cache()[0], "damaged").unwrap();
    assert_eq!(found(&sandbox, "size \"large").len(), 2);
    fs::write(sandbox.root().join("backend/.pulumi/stacks/shop/dev.json"), "{").unwrap();
    let partial = sandbox.run("search database").failure().stdout_has("shop/prod");
    partial.stderr_has("organization/shop/dev: ").stderr_has("1 stack could not be searched");
    sandbox.run("stack rm dev --force --yes").success();
    assert_eq!((found(&sandbox, "size \"large").len(), cache().len()), (1, 1));
}

#[test]
fn two_stacks_differ_only_in_what_was_meant_to() {
    let mut sandbox = dev_and_prod();
    rewrite(
        &sandbox,
        &PROGRAM.replace("outputs:", "  replica: { type: plumb:RandomUuid }\noutputs:"),
    );
    sandbox.run("up --yes -s prod").success();
    insta::assert_snapshot!(sandbox.run("stack diff -s dev --against prod").success().stdout);
    sandbox.run("stack diff --against dev").success().stdout_has("No differences.");
    sandbox.run("stack diff --against prod --show-secrets").success().stdout_has("hush-large-1");
    assert_eq!(sandbox.run("stack diff --against missing").code, 6);

    sandbox.unset("PULUMI_CONFIG_PASSPHRASE");
    let blind = sandbox.run("stack diff --against prod").success();
    blind.stderr_has("the secrets of dev are not compared").stdout_has("may be the same");
    let outside = reviewer(&sandbox)
        .run("stack diff -s organization/shop/dev --against organization/shop/prod");
    outside.success().stderr_has("the config is not compared").stdout_has("replica");
}

#[test]
fn the_console_searches_and_compares() {
    let sandbox = dev_and_prod();
    let mut console = Terminal::open(&sandbox, "");
    console.sees("Review the update").press("*").sees("Search every stack").answer("key-prod");
    console
        .sees("shop/prod  key")
        .sees("inputs.path")
        .press("=")
        .sees("other stack's name")
        .answer("prod");
    console.sees("From dev to prod  4 results").find("key").sees("[secret] → [secret]").press(ESC);
    assert!(!console.transcript().contains("hush"));
    assert_eq!(console.quit(), 0);
}
