//! Editing, mending and replacing a state.

use serde_json::{Value, json};

use super::{NOTES, UP, declare, deployed, export, has, urn};
use crate::support::Sandbox;

/// Writes the state of `prod`, with a change, to `edited.json`.
fn write_edited(sandbox: &Sandbox, change: impl FnOnce(&mut Vec<Value>)) {
    let mut state = export(sandbox);
    change(state["deployment"]["resources"].as_array_mut().unwrap());
    sandbox.write("edited.json", state.to_string());
}

#[test]
fn an_edit_that_is_refused_has_a_way_on_and_one_that_is_made_a_way_back() {
    let sandbox = deployed(NOTES);
    let deleted = sandbox.retry_with("--target-dependents", "state delete notes -s prod --yes");
    assert!(!has(&sandbox, "index"));
    sandbox.follow("state restore", &deleted.success(), &[]).success();
    assert!(has(&sandbox, "index"));

    sandbox.run("state protect index -s prod --yes").success();
    let protected = sandbox.run("destroy -s prod --yes").failure();
    sandbox.follow("state unprotect", &protected, &[&urn("index")]).success();
    sandbox.run("destroy -s prod --preview-only").success();

    let root = "urn:pulumi:prod::shop::pulumi:pulumi:Stack::shop-prod";
    let refused = sandbox.run(&format!("state rename {root} live -s prod --yes")).failure();
    sandbox.follow("stack rename", &refused, &["live"]).success();
    sandbox.run("stack export -s live").success().stdout_has("Stack::shop-live");
}

#[test]
fn a_move_that_is_refused_is_cleared_in_its_source() {
    let sandbox = deployed("resources: {id: {type: plumb:RandomUuid}}");
    sandbox.up().success();
    let taken = sandbox.run("state move id --source prod --dest dev --yes").failure();
    sandbox.follow("state rename", &taken, &["id", "other"]).success();
    sandbox.run("state move other --source prod --dest dev --yes").success();
    assert_eq!(sandbox.names(), ["id", "other"]);

    let job = "{type: plumb:Command, properties: {create: 'true', delete: touch deleted}}";
    declare(&sandbox, &format!("resources: {{job: {job}}}"));
    sandbox.run(UP).success();
    sandbox.write("../store/Pulumi.yaml", "name: store\nruntime: yaml\n");
    sandbox.run("stack init dev -C ../store").success();
    let line = "state move job --source prod --dest organization/store/dev --yes";
    sandbox.follow("state delete", &sandbox.run(line).failure(), &["job"]).success();
    sandbox.run("stack export -s prod").success().never_says("::job");
    assert!(!sandbox.path("deleted").exists());
}

#[test]
fn a_state_that_is_invalid_or_unreadable_is_mended() {
    let sandbox = deployed(NOTES);
    let import = "stack import -s prod --file edited.json";
    sandbox.write("edited.json", r#"{"version": 3}"#);
    let good = sandbox.follow("stack export", &sandbox.run(import).failure(), &[]).success();
    sandbox.write("good.json", good.stdout);

    write_edited(&sandbox, |resources| resources.reverse());
    sandbox.retry_with("--force", import).success();
    sandbox.follow("state repair", &sandbox.run("preview -s prod").failure(), &[]).success();
    sandbox.run("preview -s prod --expect-no-changes").success();

    sandbox.write("../backend/.pulumi/stacks/shop/prod.json", "{");
    let unreadable = sandbox.run("stack export -s prod").failure();
    sandbox.follow("stack import --file", &unreadable, &["good.json"]).success();
    assert!(has(&sandbox, "index"));

    write_edited(&sandbox, |resources| {
        let mut copy = resources.last().unwrap().clone();
        copy["id"] = json!("old.txt");
        copy["delete"] = json!(true);
        resources.push(copy);
    });
    sandbox.run(import).success();
    sandbox.retry_with("--id old.txt", "state delete index -s prod --yes").success();
    sandbox.run("preview -s prod --expect-no-changes").success();
}

#[test]
fn what_pulumi_has_and_plumb_lacks_has_a_substitute() {
    let mut sandbox = deployed(&format!("{NOTES}  token: {{ fn::secret: hush-token }}"));
    sandbox.run("stack select prod").success();
    let migrate = sandbox.run("stack migrate").failure();
    let exported = sandbox.follow("stack export --show-secrets", &migrate, &[]).success();
    sandbox.follow("drift", &sandbox.run("stack drift").failure(), &[]).success();
    let events = sandbox.run("stack events").failure();
    sandbox.follow_flag("--event-log", &events, "preview", "events.json").success();
    assert!(sandbox.read("events.json").contains("summaryEvent"));
    let tracing = sandbox.run("preview --tracing file:trace").failure();
    sandbox.follow_flag("--verbose", &tracing, "preview --logtostderr", "").stderr_has("DEBUG");

    sandbox.write("moving.json", exported.stdout);
    std::fs::remove_file(sandbox.path("Pulumi.prod.yaml")).unwrap();
    let backend = format!("file://{}/tmp", sandbox.root().display());
    sandbox.env("PULUMI_BACKEND_URL", backend).env("PULUMI_CONFIG_PASSPHRASE", "another");
    sandbox.run("stack init prod").success();
    sandbox.follow("stack import --file", &migrate, &["moving.json"]).success();
    assert_eq!(sandbox.outputs()["token"], "hush-token");
}
