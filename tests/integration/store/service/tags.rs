//! The tags that Pulumi Cloud and policies get from a project, against the stand-in.

use serde_json::{Value, json};

use crate::store::cloud::Cloud;
use crate::store::site::{Kind, Site, file};
use crate::support::tools;

const PACK: &str = r#"
from pulumi_policy import *

def tagged(args, report):
    report(f"team {args.stack_tags.get('team')}, owner {args.stack_tags.get('owner')}")

PolicyPack("guard", [StackValidationPolicy("tagged", "Tags.", tagged)])
"#;

fn tags(site: &Site) -> Value {
    site.server::<Cloud>().service().stacks["acme/shop/dev"].tags.clone()
}

fn program(tags: &Value) -> Value {
    json!({"config": {"pulumi:tags": {"value": tags}}, "resources": {"a": file("a", &[])}})
}

#[test]
fn they_come_from_the_project_its_repository_and_every_layer_of_config() {
    let Some(git) = tools::require("git") else { return };
    let site = Site::start(Kind::Cloud).unwrap();
    let shop = site.machine();
    tools::run(shop.tool(&git).args(["init", ".."]));
    let remote = "https://me:hush@github.com/acme/infra.git";
    tools::run(shop.tool(&git).args(["remote", "add", "origin", remote]));
    shop.program("shop", program(&json!({"team": "web"})));
    shop.run("stack init dev").success();
    let mut expected = json!({
        "pulumi:project": "shop", "pulumi:runtime": "yaml", "team": "web",
        "vcs:kind": "github.com", "vcs:owner": "acme", "vcs:repo": "infra", "vcs:root": "project",
    });
    assert_eq!(tags(&site), expected);

    shop.run("stack tag set owner ops").success();
    expected["owner"] = "ops".into();
    shop.write("Pulumi.dev.yaml", "environment: [shop/base]\n");
    // An update that waits for its turn has started before its config is known.
    for (zone, flags) in [("eu", ""), ("us", "--lock-timeout 1m")] {
        let values = json!({"pulumiConfig": {"pulumi:tags": {"zone": zone}}});
        site.server::<Cloud>().service().environments.values.insert("shop/base".into(), values);
        shop.run(&format!("up --yes --skip-preview {flags}")).success();
        expected["zone"] = zone.into();
        assert_eq!(tags(&site), expected);
    }

    shop.write("Pulumi.dev.yaml", "config: {pulumi:tags: {team: data, tier: 1}}\n");
    for line in ["preview", "up --yes --skip-preview"] {
        shop.run(line).failure().stderr_has(r#""tier" in pulumi:tags is not a string"#);
    }
    assert_eq!(tags(&site), expected);

    shop.write("Pulumi.dev.yaml", "config: {pulumi:tags: data}\n");
    shop.follow("config set --path", &shop.run("preview").failure(), &["team", "data"]).success();
    shop.up().success();
    assert_eq!(tags(&site)["team"], "data");
}

#[test]
fn a_policy_sees_those_that_the_update_will_set() {
    let Some(sdk) = tools::python_sdk() else { return };
    let site = Site::start(Kind::Cloud).unwrap();
    let shop = site.project("shop", program(&json!({"team": "web"})));
    let manifest = json!({"runtime": {"name": "python", "options": {"virtualenv": sdk}}});
    shop.write("guard/PulumiPolicy.yaml", manifest.to_string());
    shop.write("guard/__main__.py", PACK);
    shop.run("stack tag set owner ops").success();
    shop.program("shop", program(&json!({"team": "data"})));
    shop.run("preview --policy-pack guard").success().stdout_has("team data, owner ops");
    assert_eq!(tags(&site)["team"], "web");
}
