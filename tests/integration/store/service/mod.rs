//! What is particular to Pulumi Cloud, against the stand-in.

mod config;
pub mod journal;
mod tags;

use serde_json::{Value, json};

use super::cloud::{self, Cloud};
use super::site::{Kind, Site, file, gated};
use crate::support::Sandbox;

fn start() -> Site {
    Site::start(Kind::Cloud).unwrap()
}

fn with_secret() -> Value {
    json!({
        "config": {"key": {"type": "string", "secret": true}},
        "resources": {"a": file("a", &[])},
        "outputs": {"key": "${key}"},
    })
}

#[test]
fn a_login_is_saved_and_a_wrong_token_is_refused() {
    let site = start();
    let mut machine = site.machine();
    machine.run("login").success();
    machine.unset("PULUMI_ACCESS_TOKEN").unset("PULUMI_BACKEND_URL");
    machine.run("whoami").success().stdout_has("operator").never_says(cloud::TOKEN);
    assert_eq!(machine.env("PULUMI_ACCESS_TOKEN", "pul-wrong").run("stack ls --all").code, 3);
}

#[test]
fn the_service_gets_events_tags_and_config_and_does_the_encrypting() {
    for is_old in [false, true] {
        let site = start();
        site.server::<Cloud>().service().is_old = is_old;
        let mut shop = site.project("shop", with_secret());
        shop.unset("PULUMI_CONFIG_PASSPHRASE");
        shop.run("config set --secret key hush-1").success();
        shop.run("config set --path pulumi:tags.team web").success();
        shop.run("up --yes").success();
        assert_eq!(shop.outputs(), json!({"key": "hush-1"}));
        // A taint makes it a state of version 4, which an old service does not know.
        shop.run("state taint --yes urn:pulumi:dev::shop::plumb:index:File::a").success();
        shop.run("refresh --yes --skip-preview").success();

        let service = site.server::<Cloud>().service();
        let stack = &service.stacks["acme/shop/dev"];
        let update = stack
            .versions
            .iter()
            .map(|id| &service.updates[*id])
            .find(|it| it.kind == "update")
            .unwrap();
        assert_eq!(
            stack.tags,
            json!({"pulumi:project": "shop", "pulumi:runtime": "yaml", "team": "web"})
        );
        assert_eq!(stack.export["version"], if is_old { 3 } else { 4 });
        assert_eq!(stack.export["deployment"]["secrets_providers"]["type"], "service");
        assert_eq!(update.program["config"]["shop:key"]["secret"], true);
        assert!(update.events[0]["preludeEvent"].is_object(), "{:?}", update.events);
        assert!(
            update
                .events
                .iter()
                .any(|event| event["summaryEvent"]["resourceChanges"]["create"] == 2)
        );
        assert!(
            !json!([stack.export, update.program, update.events]).to_string().contains("hush-1")
        );
        assert_eq!(service.calls.contains(&"batch-encrypt".into()), !is_old);
    }
}

#[test]
fn the_service_opens_environments() {
    let site = start();
    let (cloud, shop) = (site.server::<Cloud>(), site.project("shop", with_secret()));
    let values = json!({
        "pulumiConfig": {"key": {"fn::secret": "hush-2"}},
        "environmentVariables": {"ZONE": "eu"},
        "files": {"NOTE": "a note"},
    });
    cloud.service().environments.values.insert("shop/base".into(), values);
    shop.run("config env add shop/absent --yes").failure().stderr_has("environment was not found");
    shop.run("config env add shop/base --yes")
        .success()
        .stdout_has("[secret]  environment shop/base");
    assert!(cloud.service().environments.opened.is_empty());

    let mut program = with_secret();
    let command = json!({"create": "echo $ZONE $(cat $NOTE) > seen"});
    program["resources"]["b"] = json!({"type": "plumb:Command", "properties": command});
    shop.program("shop", program);
    shop.up().success().never_says("hush-2");
    assert_eq!(shop.outputs(), json!({"key": "hush-2"}));
    assert_eq!(shop.read("seen"), "eu a note\n");
    assert_eq!(shop.run("env open shop/base pulumiConfig.key").success().json(), "hush-2");
    assert_eq!(shop.run("env run acme/shop/base -- printenv ZONE").success().stdout, "eu\n");
    shop.run("env set shop/base a b").failure().stderr_has("pulumi env");
}

#[test]
fn an_environment_is_opened_under_its_own_name_and_shows_secrets_when_asked() {
    let site = start();
    let (cloud, machine) = (site.server::<Cloud>(), site.machine());
    for (name, key) in [("shop/base", "hush-new"), ("shop/base@3", "hush-old")] {
        cloud
            .service()
            .environments
            .values
            .insert(name.into(), json!({"key": {"fn::secret": key}}));
    }
    machine.run("env get shop/base key --value json").success().never_says("hush");
    machine
        .run("env get shop/base key --value json --show-secrets")
        .success()
        .stdout_has("hush-new");
    assert!(cloud.service().environments.subjects.is_empty());

    assert_eq!(machine.run("env open shop/base key").success().json(), "hush-new");
    assert_eq!(machine.run("env open acme/shop/base@3 key").success().json(), "hush-old");
    machine.run("env run shop/base -- true").success();
    assert_eq!(cloud.service().environments.subjects, ["shop/base"; 3]);
}

#[test]
fn a_long_update_renews_its_lease() {
    let site = start();
    let cloud = site.server::<Cloud>();
    cloud.service().lease_seconds = Some(2);
    let shop = site.project("shop", gated());
    let mut run = shop.up_to_gate();
    // By then the first token is no longer good.
    run.until("the lease is renewed twice", || {
        cloud.service().updates.iter().any(|it| it.renewals >= 2)
    });
    cloud.service().lease_seconds = None;
    shop.open_gate();
    run.finish().success();
}

#[test]
fn the_last_summary_says_failed_if_the_update_cannot_be_ended() {
    let site = start();
    let cloud = site.server::<Cloud>();
    let shop = site.project("shop", json!({"resources": {"a": file("a", &[])}}));
    cloud.service().refuses_completion = true;
    shop.up().failure().stderr_has("cannot end the update");
    let events = cloud.service().updates.last().unwrap().events.clone();
    let summary = events.iter().rev().find_map(|event| event.get("summaryEvent")).unwrap();
    assert_eq!(summary["result"], "failed");
    assert!(json!(events).to_string().contains("cannot end the update"));
    assert!(events.iter().enumerate().all(|(index, event)| event["sequence"] == index));
}

#[test]
fn a_plan_that_is_not_applied_leaves_no_update_in_the_history() {
    let site = start();
    let broken = json!({"type": "plumb:RandomId", "properties": {"byteLength": -1}});
    let shop = site.project("shop", json!({"resources": {"a": file("a", &[]), "b": broken}}));
    shop.run("up --yes").failure().stdout_has("byteLength");
    assert_eq!(shop.run("stack history --json").json(), json!([]));
}

#[test]
fn an_update_prints_its_page_unless_told_not_to() {
    let site = start();
    let mut shop = site.project("shop", json!({"resources": {"a": file("a", &[])}}));
    shop.env("PULUMI_CONSOLE_DOMAIN", "app.example");
    shop.up().success().stdout_has("View Live: http://app.example/acme/shop/dev/updates/1");
    shop.run("destroy --yes --suppress-permalink").success().never_says("View Live");
}

#[test]
fn an_export_from_the_service_is_imported_under_another_key() {
    let site = start();
    let shop = site.project("shop", with_secret());
    shop.run("config set --secret key hush-1").success();
    shop.up().success();
    shop.run("login").success();

    let local = Sandbox::new();
    local.program("shop", with_secret());
    local.run("stack init dev").success();
    local.write("state.json", shop.run("stack export").success().stdout);
    local.run("stack import --file state.json").failure().stderr_has("log");
    let credentials = "../home/.pulumi/credentials.json";
    local.write(credentials, shop.read(credentials));
    local.run("stack import --file state.json").success();
    assert_eq!(local.state()["secrets_providers"]["type"], "passphrase");
    assert_eq!(local.outputs(), json!({"key": "hush-1"}));
}

#[test]
fn a_colleagues_preview_is_no_lock() {
    let site = start();
    let shop = site.project("shop", json!({"resources": {"a": file("a", &[])}}));
    for (kind, is_in_the_way) in [("update", true), ("preview", false), ("Pdestroy", false)] {
        site.server::<Cloud>().service().other_operation = Some(kind);
        assert_eq!(shop.up().code != 0, is_in_the_way, "{kind}");
    }
}
