//! Config values and environments that are missing or misplaced.

use super::shop;
use crate::console::terminal::Terminal;
use crate::support::Sandbox;

#[track_caller]
fn value(sandbox: &Sandbox, key: &str) -> String {
    sandbox.run(&format!("config get -s prod {key}")).success().stdout.trim_end().to_owned()
}

#[test]
fn what_a_project_declares_is_set() {
    let sandbox = shop("config: {my size: {type: integer}, key: {type: string, secret: true}}");
    sandbox.run("config set -s prod key plain").success();
    let preview = || sandbox.run("preview -s prod");
    let mut console = Terminal::open(&sandbox, "-s prod");
    console.sees("VALUE --stack prod`").quit();
    sandbox.follow("config set", &preview().failure(), &["3"]).success();
    sandbox.follow("config set --secret", &preview().failure(), &["hush-1"]).success();
    preview().success();
    assert_eq!(value(&sandbox, "'my size'"), "3");

    sandbox.run("config set -s prod --path tags.team blue").success();
    sandbox.retry_with("--path", "config get -s prod tags.team").success().stdout_has("blue");
}

#[test]
fn a_secret_is_stored_listed_and_copied() {
    let sandbox = shop("");
    let set = "config set -s prod password 1415fc1f4eaeb5e096ee58c1480016638fff29bf";
    sandbox.retry_with("--plaintext", set).success();
    assert!(sandbox.read("Pulumi.prod.yaml").contains("1415fc"));
    sandbox.retry_with("--secret", set).success();
    let prod = sandbox.read("Pulumi.prod.yaml");
    assert!(!prod.contains("1415fc"));

    let listed = sandbox.run("config -s prod --json").success().stdout;
    let lacking = sandbox.run(&format!("config set-all -s prod --json '{listed}'")).failure();
    sandbox.follow("config --json --show-secrets", &lacking, &[]).success().stdout_has("1415fc");

    let pasted = &prod[prod.find("config:").unwrap()..];
    sandbox.write("Pulumi.dev.yaml", sandbox.read("Pulumi.dev.yaml") + pasted);
    let sealed = sandbox.run("config get password").failure();
    sandbox.follow("config cp --dest", &sealed, &["password", "prod", "dev"]).success();
    sandbox.run("config get password").success().stdout_has("1415fc");
}

#[test]
fn an_environment_is_made_filled_and_imported() {
    let sandbox = shop("");
    let missing = sandbox.run("env get shop/base -s prod").failure();
    sandbox.follow("env init", &missing, &["shop/base"]).success();
    sandbox.follow("env ls", &missing, &[]).success().stdout_has("shop/base");
    sandbox.write("base.yaml", "values: {pulumiConfig: {size: 1}}\n");
    sandbox.retry_with("--file base.yaml", "env edit shop/base").success();
    sandbox.retry_with("--string", "env set shop/base pulumiConfig.text '[a'").success();
    sandbox.retry_with("--yaml", "env set shop/base pulumiConfig.map 'a: 1\nb: 2'").success();

    sandbox.run("config env add shop/base -s prod --yes").success();
    let not_imported = sandbox.run("config env rm shop/other -s prod --yes").failure();
    sandbox.follow("config env ls", &not_imported, &[]).success().stdout_has("shop/base");
    assert_eq!([value(&sandbox, "text"), value(&sandbox, "--path map.b")], ["[a", "2"]);
}
