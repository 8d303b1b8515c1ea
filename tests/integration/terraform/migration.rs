//! Stacks that come from Terraform, and programs written for Pulumi's own builds of providers.

use base64::prelude::*;
use serde_json::json;

use super::{OpenTofu, assert_in_no_file, planned, project, python_project, yaml_project};

const CONFIGURATION: &str = r#"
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
    let (Some(mut sandbox), Some(tofu)) = (project("yaml"), OpenTofu::install()) else { return };
    let tofu = OpenTofu::init(tofu, &mut sandbox, CONFIGURATION);
    tofu.run(&sandbox, "apply -auto-approve");
    let password = tofu.run(&sandbox, "output -raw password").stdout;

    let state = tofu.folder.path().join("terraform.tfstate");
    let import = format!("import --from terraform {}", state.display());
    sandbox
        .run(&format!("{import} --yes"))
        .failure()
        .stderr_has("plumb package add terraform-provider");
    sandbox.run("package add terraform-provider hashicorp/random").success();
    sandbox
        .run(&format!("{import} --preview-only"))
        .success()
        .stderr_has("terraform_data.marker is left out");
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
    // As PowerShell saves the output of `terraform state pull`.
    let text = format!("\u{feff}{}\r\n", json!({"version": 4, "resources": [resource]}));
    sandbox.write("old.tfstate", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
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

/// In the form that Pulumi's `terraform-provider` plugin saves: each null has a secret in the delta.
/// The default of `special` stands for those that Pulumi's published builds add.
#[test]
fn a_stack_that_pulumis_plugin_made_opens_without_changes() {
    let program =
        "resources: {word: {type: random:String, properties: {length: 4, keepers: {aB: c}}}}";
    let Some(sandbox) = yaml_project(&["random 3.9.0"], program) else { return };
    let urn = |type_token: &str, name: &str| format!("urn:pulumi:dev::shop::{type_token}::{name}");
    let (stack, provider) =
        (urn("pulumi:pulumi:Stack", "shop-dev"), urn("pulumi:providers:random", "default_3_9_0"));
    let source = r#"{"remote":{"url":"registry.opentofu.org/hashicorp/random","version":"3.9.0"}}"#;
    let plugin = json!({
        "name": "terraform-provider", "version": "1.1.1", "parameterization": BASE64_STANDARD.encode(source),
    });
    let unset = json!({
        "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270",
        "plaintext": r#"{"replace":{"raw":null}}"#,
    });
    let outputs = json!({
        "__meta": r#"{"schema_version":"2"}"#,
        "__pulumi_raw_state_delta": {"obj": {"ps": {"keepers": {"map": {}}, "overrideSpecial": unset}}},
        "id": "abcd", "result": "abcd", "length": 4, "keepers": {"aB": "c"},
        "lower": true, "upper": true, "number": true, "numeric": true, "special": false,
        "minLower": 0, "minUpper": 0, "minNumeric": 0, "minSpecial": 0,
    });
    let resources = json!([
        {"urn": stack, "custom": false, "type": "pulumi:pulumi:Stack"},
        {
            "urn": provider, "custom": true, "id": "1", "type": "pulumi:providers:random",
            "inputs": {"__internal": plugin, "version": "3.9.0"}, "outputs": {"version": "3.9.0"},
        },
        {
            "urn": urn("random:index/string:String", "word"), "custom": true, "id": "abcd",
            "type": "random:index/string:String", "parent": stack, "provider": format!("{provider}::1"),
            "inputs": {"length": 4, "keepers": {"aB": "c"}, "special": false, "__defaults": ["special"]},
            "outputs": outputs,
        },
    ]);
    let state = json!({"version": 3, "deployment": {"resources": resources}});
    sandbox.write("pulumi.json", state.to_string());
    sandbox.run("stack import --file pulumi.json").success();
    sandbox.run("up --yes --expect-no-changes").success();
    sandbox.run("refresh --yes --expect-no-changes").success();
    sandbox.edit("Main.yaml", "aB: c", "aB: d");
    assert_eq!(planned(&sandbox), ["replace word keepers.aB!"]);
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
fn stock_sdks_run_on_terraform_binaries_when_mapped_unless_the_project_names_a_plugin() {
    let Some((mut sandbox, packages)) = python_project() else { return };
    sandbox.write("__main__.py", STOCK_PROGRAM);
    sandbox.run("preview").failure().stdout_has("is not installed");
    sandbox
        .run("package map . hashicorp/random")
        .failure()
        .stderr_has("describes no Pulumi package");
    for name in ["random", "tls"] {
        let map = format!("package map {}/pulumi_{name} hashicorp/{name}", packages.display());
        sandbox
            .run(&map)
            .success()
            .stdout_has("matched\n  0 only in the SDK\n  0 only in the provider");
    }
    sandbox.up().success();
    let outputs = sandbox.outputs();
    assert_eq!(
        (outputs["pet"].as_str().unwrap().split('-').count(), &outputs["subject"]),
        (3, &outputs["pet"])
    );
    assert_eq!(sandbox.resource("pet")["type"], "random:index/randomPet:RandomPet");
    assert_eq!(planned(&sandbox), [""; 0]);
    assert!(sandbox.read("terraform-lock.json").contains("hashicorp/tls"));

    let installed = "../home/.pulumi/plugins/resource-random-v4.21.4/pulumi-resource-random";
    for plugin in [installed, "bin/pulumi-resource-tls"] {
        sandbox.script(plugin, "echo 'the installed plugin' >&2; exit 1");
    }
    let folder = sandbox.path("bin");
    assert_eq!(planned(sandbox.add_to_path(folder)), [""; 0]);

    sandbox.edit("terraform-mappings/tls.json", "\"version\": 1", "\"version\": 2");
    sandbox.run("preview").failure().stdout_has("its format is version 2");
    let named = "plugins: {providers: [{name: tls, path: bin}]}\n";
    sandbox.write("Pulumi.yaml", sandbox.read("Pulumi.yaml") + named);
    sandbox.run("preview").failure().stdout_has("the installed plugin");
}
