//! States at and past the limits, where a backend has its own way with them.

use serde_json::{Value, json};

use super::cloud::Cloud;
use super::site::{Kind, Site, file};

#[test]
fn a_state_that_is_too_deep_is_replaced_on_pulumi_cloud() {
    let site = Site::start(Kind::Cloud).unwrap();
    let shop = site.project("shop", json!({"resources": {"a": file("a", &[])}}));
    shop.up().success();
    shop.run("stack export --file good.json").success();
    {
        let mut service = site.server::<Cloud>().service();
        let export = &mut service.stacks.get_mut("acme/shop/dev").unwrap().export;
        let deep = (0..200).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
        export["deployment"]["resources"][0]["outputs"] = json!({"deep": deep});
    }
    shop.run("preview")
        .failure()
        .stderr_has("more than 127 levels")
        .stderr_has("plumb stack import");
    shop.run("stack import --file good.json").success();
    shop.run("preview --expect-no-changes").success();
}

#[test]
fn a_large_state_is_copied_in_parts_on_azure() {
    let Some(site) = Site::start(Kind::Azure) else { return };
    let shop = site.project("shop", json!({}));
    let padding = "0123456789".repeat(850_000);
    shop.write("large.json", format!(r#"{{"version": 3, "deployment": {{"more": "{padding}"}}}}"#));
    shop.run("stack import --file large.json").success();
    assert!(shop.run("stack export --version 1").success().stdout.contains(&padding));
}
