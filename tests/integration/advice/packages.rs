//! Plugins and Terraform providers that a project lacks.

use std::fs;

use ring::digest::{SHA256, digest};
use serde_json::json;

use crate::plugins::site::{Answer, Site};
use crate::support::{Sandbox, tarball};
use crate::terraform;

#[test]
fn a_missing_plugin_is_installed_from_where_the_program_says() {
    let Some(sandbox) = Sandbox::project("yaml") else { return };
    let launcher = format!("#!/bin/sh\n{}\n", sandbox.yard().launcher().unwrap());
    let archive = tarball(&[("pulumi-resource-yard", &launcher)]);
    sandbox.write("yard.tgz", &archive);
    let checksum = hex::encode(digest(&SHA256, &archive));
    let site = Site::start(None, move |_| Answer::Whole(archive.clone()));
    let options = format!("{{version: 1.2.0, pluginDownloadURL: 'http://{}/a b'}}", site.host);
    sandbox
        .write("Main.yaml", format!("resources: {{a: {{type: yard:Crate, options: {options}}}}}"));
    sandbox.follow("plugin install --server", &sandbox.up().failure(), &[]).success();
    sandbox.run("preview").success();

    sandbox.write("other.tgz", tarball(&[("pulumi-resource-yard", "other")]));
    let install = "plugin install resource yard 1.2.0 --file other.tgz";
    sandbox.retry_with("--reinstall", install).success();
    let plugin = "../home/.pulumi/plugins/resource-yard-v1.2.0/pulumi-resource-yard";
    assert_eq!(sandbox.read(plugin), "other");

    // The installed 1.0.0 has no receipt, so only its archive can show that it has this checksum.
    let platforms = ["linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64"];
    let checksums = platforms.map(|it| format!("{it}: '{checksum}'")).join(", ");
    let package = format!("{{source: yard, version: 1.0.0, checksums: {{{checksums}}}}}");
    sandbox.write(
        "Pulumi.yaml",
        format!("name: shop\nruntime: yaml\npackages: {{yard: {package}}}\n"),
    );
    sandbox.write("Main.yaml", "resources: {a: {type: yard:Crate}}");
    let unchecked = sandbox.run("preview").failure();
    let values = ["resource", "yard", "1.0.0", "yard.tgz"];
    sandbox.follow("plugin install --file", &unchecked, &values).success();
    sandbox.run("preview").success();
}

#[test]
fn a_plugin_without_a_server_of_its_own_is_installed_by_name() {
    let mut sandbox = Sandbox::new();
    let site = Site::start(None, |_| Answer::Whole(tarball(&[("pulumi-resource-dock", "")])));
    sandbox.env("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES", format!(".*=http://{}", site.host));
    let program = "resources: {a: {type: dock:Crate, options: {version: 1.2.0}}}";
    super::declare(&sandbox, program);
    sandbox.run("stack init dev").success();
    sandbox.follow("plugin install", &sandbox.run("preview").failure(), &[]).success();
    sandbox.run("plugin ls").success().stdout_has("dock");
}

#[test]
fn a_terraform_provider_is_added_installed_looked_into_and_mapped() {
    let Some(sandbox) = terraform::project("yaml") else { return };
    let resource = json!({
        "mode": "managed", "type": "random_pet", "name": "pet",
        "provider": "provider[\"registry.terraform.io/hashicorp/random\"]",
        "instances": [{"status": "tainted", "attributes": {"id": "a-b", "length": 2, "separator": "-"}}],
    });
    sandbox.write("old.tfstate", json!({"version": 4, "resources": [resource]}).to_string());
    let import = "import --from terraform old.tfstate --yes --skip-preview --protect=false";
    sandbox.follow("package add", &sandbox.run(import).failure(), &["3.9.0"]).success();
    sandbox.follow("state taint", &sandbox.run(import).success(), &["pet"]).success();

    sandbox.write("Main.yaml", "resources: {pet: {type: random:Pet}}");
    fs::remove_file(sandbox.path("terraform-lock.json")).unwrap();
    let unpinned = sandbox.run("preview").success().stdout_has("replace");
    sandbox.follow("install", &unpinned, &[]).success();
    assert!(sandbox.path("terraform-lock.json").exists());

    let unknown = sandbox.run("import random:index/x:Nothing a b --yes").failure();
    let schema =
        sandbox.follow("package get-schema", &unknown, &["random"]).success().stdout_has("Pet");

    sandbox.write("schema.json", schema.stdout);
    sandbox.write("Pulumi.yaml", "name: shop\nruntime: yaml\n");
    fs::remove_dir_all(sandbox.path("sdks")).unwrap();
    let mapped = sandbox.run("package map schema.json hashicorp/random").success();
    let file = mapped.stderr.lines().find_map(|line| line.strip_prefix("Wrote ")).unwrap();
    sandbox.write(file, r#"{"version": 99}"#);
    let newer = sandbox.run("preview").failure();
    sandbox.follow("package map", &newer, &["schema.json", "hashicorp/random"]).success();
    sandbox.run("preview").success();
}

#[test]
fn a_policy_pack_is_passed_with_or_without_settings() {
    let pack = r#"
from pulumi_policy import *
tell = lambda _, report: report("looked")
PolicyPack("rules", [StackValidationPolicy("seen", "Looks.", tell)])
"#;
    let Some(sandbox) = Sandbox::project("yaml") else { return };
    sandbox.write("rules/PulumiPolicy.yaml", "runtime: python\n");
    sandbox.write("rules/__main__.py", pack);
    let lacking = sandbox.run("policy enable").failure();
    sandbox
        .follow_flag("--policy-pack", &lacking, "preview", "rules")
        .success()
        .stdout_has("looked");
    sandbox.write("rules.json", "{}");
    let line = "preview --policy-pack rules --policy-pack-config rules.json --policy-pack rules";
    sandbox.retry_with("--policy-pack-config ''", line).success().stdout_has("looked");
}

#[test]
fn a_package_is_located_and_a_member_is_chosen() {
    let sandbox = Sandbox::new();
    let resources = serde_json::json!({"dock:north:Pier": {}, "dock:south:Pier": {}});
    let schema = serde_json::json!({"name": "dock", "resources": resources});
    sandbox.write("dock.json", schema.to_string());
    let chosen = sandbox.retry_with("--module south", "package info dock.json --resource Pier");
    chosen.success().stdout_has("dock:south:Pier");
    let located = sandbox.retry_with("--server http://127.0.0.1:1", "package info acme/dock@1.0.0");
    located.failure().stderr_has("plumb plugin install resource dock");
    let missing = sandbox.run("gen-markdown").failure();
    sandbox.follow("man", &missing, &[]).success();
}
