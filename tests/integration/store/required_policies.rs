//! The policy packs that an organization on Pulumi Cloud requires, against the stand-in.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::routing::get;
use serde_json::json;

use super::cloud::Cloud;
use super::servers::StandIn;
use super::site::{Kind, Site, file};
use crate::support::{tarball, tools};

const PACK: &str = r#"
import os
from pulumi_policy import *

def named(args, report):
    if args.name in args.get_config()["names"]:
        report(f"{args.name} is reserved by {args.get_config()['owner']} in {os.environ['ZONE']}")

schema = PolicyConfigSchema({"names": {"type": "array"}, "owner": {"type": "string"}}, ["owner"])
PolicyPack("guard", [ResourceValidationPolicy("named", "Names.", named, config_schema=schema)])
"#;

#[test]
fn a_pack_is_fetched_once_and_run_with_its_settings_and_environments() {
    let Some(sdk) = tools::python_sdk() else { return };
    let manifest =
        json!({"runtime": {"name": "python", "options": {"virtualenv": sdk}}}).to_string();
    let pack = tarball(&[("package/PulumiPolicy.yaml", &manifest), ("package/__main__.py", PACK)]);
    let downloads = Arc::new(AtomicUsize::new(0));
    let count = downloads.clone();
    let download = async move || {
        count.fetch_add(1, Ordering::Relaxed);
        pack
    };
    let packs = StandIn::serve(Router::new().route("/guard.tgz", get(download)));

    let site = Site::start(Kind::Cloud).unwrap();
    let cloud = site.server::<Cloud>();
    let environment = json!({
        "policyConfig": {"guard:named": {"owner": {"fn::secret": "hush-team"}, "names": ["a"]}},
        "environmentVariables": {"ZONE": "eu"},
    });
    cloud.service().environments.values.insert("guard/base".into(), environment);
    cloud.service().required_policies.push(json!({
        "name": "guard", "version": 1, "versionTag": "1.0.0", "environments": ["guard/base"],
        "packLocation": format!("http://127.0.0.1:{}/guard.tgz", packs.port),
        "config": {
            "named": {"enforcementLevel": "mandatory", "names": ["admin"]},
            "retired": {"enforcementLevel": "advisory"},
        },
    }));
    let shop = site.project("shop", json!({"resources": {"a": file("a", &[])}}));
    shop.up().success();

    shop.program("shop", json!({"resources": {"a": file("a", &[]), "admin": file("admin", &[])}}));
    shop.run("preview").failure().stdout_has("admin is reserved by [secret] in eu [guard/named]");
    shop.up().failure().stdout_has("admin is reserved");
    assert_eq!(Vec::from_iter(shop.files()), ["a"]);
    assert_eq!(downloads.load(Ordering::Relaxed), 1);
    let events = json!(cloud.service().updates.last().unwrap().events).to_string();
    assert!(events.contains("policyEvent") && !events.contains("hush-team"), "{events}");
    shop.run("destroy --yes --skip-preview").success();
}

#[test]
fn a_pack_that_cannot_be_run_stops_the_update() {
    for is_old in [false, true] {
        let site = Site::start(Kind::Cloud).unwrap();
        let cloud = site.server::<Cloud>();
        cloud.service().is_old = is_old;
        let shop = site.project("shop", json!({"resources": {"a": file("a", &[])}}));
        let location = format!("http://127.0.0.1:{}/packs/absent.tgz", cloud.server.port);
        let pack =
            json!({"name": "guard", "version": 1, "versionTag": "1.0.0", "packLocation": location});
        cloud.service().required_policies.push(pack);
        shop.run("preview").failure().stderr_has("guard");
        shop.up().failure().stderr_has("guard");
        assert_eq!(shop.files().len(), 0);
    }
}

#[test]
fn a_pack_that_only_audits_stops_nothing() {
    let site = Site::start(Kind::Cloud).unwrap();
    let cloud = site.server::<Cloud>();
    let shop = site.project("shop", json!({"resources": {"a": file("a", &[])}}));
    let location = format!("http://127.0.0.1:{}/packs/absent.tgz", cloud.server.port);
    let pack = json!({"name": "audit", "version": 1, "packLocation": location});
    cloud.service().audited_policies.push(pack);
    shop.run("up --yes").success();
    assert_eq!(Vec::from_iter(shop.files()), ["a"]);
}
