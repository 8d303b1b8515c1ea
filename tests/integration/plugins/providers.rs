use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use super::{crates, declare};
use crate::support::Sandbox;

const CACHED: &str = "../home/.pulumi/plugins/resource-yard-v1.0.0";

#[test]
fn a_refusal_a_partial_failure_and_a_death_leave_different_states() {
    let Some(sandbox) = crates("a: {size: 1}") else { return };
    sandbox.yard().fault("create a", "fail");
    sandbox.up().failure().stdout_has("the yard will not create a");
    assert!(sandbox.names().is_empty());
    assert!(sandbox.state()["pending_operations"].is_null());

    sandbox.yard().fault("create a", "partial");
    sandbox.up().failure().stdout_has("the lid is stuck");
    let a = sandbox.resource("a");
    assert_eq!((&a["id"], &a["initErrors"]), (&json!("a-1"), &json!(["the lid is stuck"])));

    declare(&sandbox, "a: {size: 1}\nb: {note: '${a.id}'}");
    sandbox.yard().fault("create b", "die");
    sandbox
        .up()
        .failure()
        .stdout_has("the yard provider ended (exit status: 7)")
        .stdout_has("on fire");
    let pending = &sandbox.state()["pending_operations"][0];
    assert_eq!(pending["type"], "creating");
    assert!(pending["resource"]["urn"].as_str().unwrap().ends_with("::b"));
}

#[test]
fn a_provider_without_secrets_gets_them_plain_and_they_come_back_marked() {
    let Some(sandbox) = crates("a: {tags: {key: {'fn::secret': hush-hush}, owner: me}}") else {
        return;
    };
    sandbox.yard().fault("configure", "plain");
    sandbox.run("up --yes --refresh").success().never_says("hush-hush");
    sandbox.run("refresh --yes --skip-preview").success();
    assert_eq!(sandbox.yard().objects()["a-1"]["tags"]["key"], "hush-hush");
    assert_eq!(sandbox.resource("a")["outputs"]["tags"]["owner"], "me");
    assert!(!sandbox.state().to_string().contains("hush-hush"));
}

#[test]
fn a_refused_input_is_named_only_as_far_as_it_is_not_secret() {
    let Some(sandbox) = crates("a: {tags: {open: 1, keys: {'fn::secret': {hush: 1}}}}") else {
        return;
    };
    sandbox.yard().fault("check a", "tags.open");
    sandbox.run("preview").failure().stdout_has("tags.open is not valid: it does not fit");
    sandbox.yard().fault("check a", "tags.keys.hush");
    let refusal = "tags.keys is not valid: inside this secret: it does not fit";
    sandbox.run("preview").failure().stdout_has(refusal).never_says("hush");
}

#[test]
fn missing_settings_are_named_with_the_command_that_sets_them() {
    let Some(sandbox) = crates("a: {}") else { return };
    sandbox.yard().fault("configure", "strict");
    let up = sandbox.up().failure();
    up.stdout_has("yard:region: where the crates go")
        .stdout_has("plumb config set yard:region VALUE");
}

#[test]
fn views_follow_what_the_provider_publishes() {
    let Some(sandbox) = crates("a: {parts: [lid, base]}") else { return };
    sandbox.up().success();
    assert_eq!(sandbox.resource("lid")["viewOf"], sandbox.resource("a")["urn"]);
    declare(&sandbox, "a: {parts: [base, handle]}");
    sandbox.up().success();
    assert_eq!(sandbox.names(), ["a", "base", "handle"]);
    sandbox.run("destroy --yes --skip-preview").success();
    assert!(sandbox.names().is_empty());
}

#[test]
fn the_project_wins_over_the_path_and_the_path_over_the_cache() {
    let Some(mut sandbox) = crates("a: {}") else { return };
    let tools = sandbox.path("../tools");
    sandbox.script(format!("{CACHED}/pulumi-resource-yard"), "echo from the cache >&2; exit 1");
    sandbox.script("../tools/pulumi-resource-yard", "echo from the path");
    sandbox.script("local/pulumi-resource-yard", "echo from the project >&2; exit 1");
    sandbox.up().failure().stdout_has("from the cache");
    sandbox.add_to_path(tools);
    sandbox.up().failure().stdout_has(r#"printed "from the path" where its port was expected"#);
    sandbox.env("PULUMI_IGNORE_AMBIENT_PLUGINS", "true");
    sandbox.up().failure().stdout_has("from the cache");
    let plugins = "plugins: {providers: [{name: yard, path: local}]}\n";
    sandbox.write("Pulumi.yaml", sandbox.read("Pulumi.yaml") + plugins);
    sandbox.up().failure().stdout_has("from the project");
}

#[test]
fn a_provider_under_a_debugger_is_used_and_left_running() {
    let Some(mut sandbox) = crates("a: {}") else { return };
    std::fs::remove_dir_all(sandbox.path(CACHED)).unwrap();
    let mut launch = sandbox.tool("/bin/sh");
    launch.args(["-c", &sandbox.yard().launcher().unwrap()]).stdout(Stdio::piped());
    let mut provider = launch.spawn().unwrap();
    let port = BufReader::new(provider.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    let outcome = sandbox.env("PULUMI_DEBUG_PROVIDERS", format!("other:1,yard:{port}")).up();
    let ended = provider.try_wait().unwrap();
    provider.kill().unwrap();
    provider.wait().unwrap();
    outcome.success();
    assert_eq!((ended, sandbox.yard().calls()), (None, vec!["create a".to_owned()]));
}

#[test]
fn a_package_is_parameterized_and_a_provider_gets_renamed_variables() {
    let program = r#"
import pulumi
from pulumi.runtime.proto import resource_pb2 as pb

parameters = pb.Parameterization(name="dock", version="2.0.0", value=b"pier 9")
request = pb.RegisterPackageRequest(name="yard", version="1.0.0", parameterization=parameters)

async def dock():
    return pulumi.runtime.settings.get_monitor().RegisterPackage(request).ref

pulumi.CustomResource("dock:index:Crate", "a", {}, package_ref=dock())
pulumi.export("dock", pulumi.runtime.invoke_output("dock:index:echo", {}, package_ref=dock())["parameter"])

north = pulumi.ProviderResource("yard", "north", {}, pulumi.ResourceOptions(env_var_mappings={"NORTH": "YARD_REGION"}))
pulumi.export("region", pulumi.runtime.invoke_output("yard:index:echo", {}, pulumi.InvokeOptions(provider=north))["region"])
"#;
    let Some(mut sandbox) = Sandbox::python(program) else { return };
    sandbox.env("NORTH", "tundra").up().success();
    assert_eq!(sandbox.outputs(), json!({"dock": "pier 9", "region": "tundra"}));
    assert!(sandbox.resource("a")["provider"].as_str().unwrap().contains(":dock::default_2_0_0::"));
    // Now the parameters can only come from the state.
    sandbox.run("destroy --yes --skip-preview").success();
    assert!(sandbox.yard().objects().is_empty());
}

#[test]
fn a_source_plugin_constructs_a_component_and_serves_its_method() {
    let program = r#"
import pulumi
from yard import Crate
note = pulumi.Output.secret(Crate("a").id)
pallet = pulumi.ComponentResource("pallets:index:Pallet", "p", {"note": note, "label": None}, remote=True)
Crate("b", note=pallet.label)
pulumi.export("weight", pulumi.runtime.call("pallets:index:Pallet/weigh", {"__self__": pallet, "crates": 2}, pallet)["weight"])
"#;
    let Some(sandbox) = Sandbox::python(program) else { return };
    sandbox.add_pallets();
    sandbox.up().success();

    assert_eq!(sandbox.yard().calls(), ["create a", "create p-crate", "create b"]);
    let inside = sandbox.resource("p-crate");
    assert_eq!(inside["parent"], sandbox.resource("p")["urn"]);
    assert_eq!(inside["dependencies"], json!([sandbox.resource("a")["urn"]]));
    assert!(inside["inputs"]["note"]["ciphertext"].is_string());
    assert_eq!(sandbox.outputs(), json!({"weight": 20}));
}
