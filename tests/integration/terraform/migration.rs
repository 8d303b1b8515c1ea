//! Stacks that come from Terraform, and programs written for Pulumi's own builds of providers.

use serde_json::json;

use super::{assert_in_no_file, edit, planned, project, python_project};
use crate::support::{Running, tools};

const CONFIGURATION: &str = r#"
terraform {
  required_providers {
    random = { source = "registry.terraform.io/hashicorp/random" }
  }
}
resource "random_password" "db" { length = 20 }
resource "random_pet" "host" {
  for_each = toset(["a"])
  keepers  = { key = sensitive("hush-hush") }
}
resource "terraform_data" "marker" {}
output "password" {
  value     = random_password.db.result
  sensitive = true
}
"#;

#[test]
fn a_state_that_opentofu_wrote_is_adopted_without_changes() {
    let (Some(sandbox), Some(tofu)) =
        (project("yaml"), tools::conda("opentofu", &["opentofu=1.11.5"]))
    else {
        return;
    };
    let elsewhere = tempfile::tempdir().unwrap();
    let (state, mirror) = (
        elsewhere.path().join("terraform.tfstate"),
        &sandbox.environment()["PLUMB_TERRAFORM_MIRROR"],
    );
    std::fs::write(elsewhere.path().join("main.tf"), CONFIGURATION).unwrap();
    let tofu = |line: &str| {
        let mut command = sandbox.tool(tofu.join("bin/tofu"));
        command.current_dir(elsewhere.path()).env("CHECKPOINT_DISABLE", "1");
        Running::start(command.args(shlex::split(line).unwrap())).finish().success().stdout
    };
    tofu(&format!("init '-plugin-dir={}'", mirror.display()));
    tofu("apply -auto-approve");
    let password = tofu("output -raw password");

    let import = format!("import --from terraform {}", state.display());
    sandbox.run(&format!("{import} --yes")).failure().says("plumb package add terraform-provider");
    sandbox.run("package add terraform-provider hashicorp/random").success();
    sandbox
        .run(&format!("{import} --preview-only"))
        .success()
        .says("terraform_data.marker is left out");
    assert!(sandbox.names().is_empty());
    sandbox.run(&format!("{import} --yes")).success().never_says("hush-hush");
    assert_eq!(sandbox.names(), ["db", "host-a"]);
    assert_in_no_file(&sandbox, &password);
    assert_in_no_file(&sandbox, "hush-hush");

    let program = "
resources:
  db: {type: random:Password, properties: {length: 20}}
  host-a: {type: random:Pet, properties: {keepers: {key: {fn::secret: hush-hush}}}}
outputs: {password: '${db.result}'}";
    sandbox.write("Main.yaml", program);
    assert_eq!(planned(&sandbox), [""; 0]);
    sandbox.up().success();
    assert_eq!(sandbox.outputs(), json!({"password": password}));
}

#[test]
fn state_from_an_older_provider_is_upgraded() {
    let Some(sandbox) = project("yaml") else { return };
    sandbox.run("package add terraform-provider hashicorp/random").success();
    // Version 1 of this schema called `numeric` by its old name only.
    let attributes = json!({
        "id": "abcd", "result": "abcd", "length": 4, "number": false, "special": true, "upper": true,
        "lower": true, "min_lower": 0, "min_upper": 0, "min_numeric": 0, "min_special": 0,
    });
    let resource = json!({
        "mode": "managed", "type": "random_string", "name": "old",
        "provider": "provider[\"registry.terraform.io/hashicorp/random\"]",
        "instances": [{"schema_version": 1, "attributes": attributes}],
    });
    sandbox.write("old.tfstate", json!({"version": 4, "resources": [resource]}).to_string());
    sandbox.run("import --from terraform old.tfstate --yes --skip-preview").success();
    let old = sandbox.resource("old");
    assert_eq!(
        (&old["outputs"]["numeric"], &old["outputs"]["result"]),
        (&json!(false), &json!("abcd"))
    );
    assert_eq!(old["outputs"]["__meta"], r#"{"schema_version":"2"}"#);
    // It differs from the default, so a program has to say it.
    assert_eq!(old["inputs"]["numeric"], false);
}

const STOCK_PROGRAM: &str = r#"
import pulumi, pulumi_random as random, pulumi_tls as tls
pet = random.RandomPet("pet", length=3)
key = tls.PrivateKey("key", algorithm="ED25519")
request = tls.CertRequest("request", private_key_pem=key.private_key_pem, subject={"common_name": pet.id})
pulumi.export("pet", pet.id)
pulumi.export("subject", request.subject.common_name)
"#;

#[test]
fn stock_sdks_run_on_terraform_binaries_only_when_mapped_and_no_plugin_is_installed() {
    let Some((mut sandbox, packages)) = python_project() else { return };
    sandbox.write("__main__.py", STOCK_PROGRAM);
    sandbox.run("preview").failure().says("is not installed");
    for name in ["random", "tls"] {
        let map = format!("package map {}/pulumi_{name} hashicorp/{name}", packages.display());
        sandbox.run(&map).success().says("matched\n  0 only in the SDK\n  0 only in the provider");
    }
    sandbox.up().success();
    let outputs = sandbox.outputs();
    assert_eq!(
        (outputs["pet"].as_str().unwrap().split('-').count(), &outputs["subject"]),
        (3, &outputs["pet"])
    );
    assert_eq!(sandbox.resource("pet")["type"], "random:index/randomPet:RandomPet");
    assert_eq!(planned(&sandbox), [""; 0]);

    edit(&sandbox, "terraform-mappings/tls.json", "\"version\": 1", "\"version\": 2");
    sandbox.run("preview").failure().says("its format is version 2");
    sandbox.script("bin/pulumi-resource-tls", "echo 'the installed plugin' >&2; exit 1");
    let folder = sandbox.path("bin");
    sandbox.add_to_path(folder).run("preview").failure().says("the installed plugin");
}
