//! The life of resources on the small providers, which speak protocol 5.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{assert_in_no_file, files_below, planned, python_project, yaml_project};

const PROGRAM: &str = r"
resources:
  suffix:
    type: random:Id
    properties: {byteLength: 4}
  password:
    type: random:Password
    properties: {length: 24, special: false}
  key:
    type: tls:PrivateKey
    properties: {algorithm: ED25519}
  cert:
    type: tls:SelfSignedCert
    properties:
      privateKeyPem: ${key.privateKeyPem}
      validityPeriodHours: 24
      earlyRenewalHours: 1
      allowedUses: [server_auth]
      subjects: [{commonName: shop}]
  note:
    type: local:File
    properties: {filename: note.txt, content: 'id ${suffix.hex}'}
variables:
  public:
    fn::invoke:
      function: tls:getPublicKey
      arguments: {privateKeyPem: '${key.privateKeyPem}'}
outputs:
  hex: ${suffix.hex}
  password: ${password.result}
  algorithm: ${public.algorithm}
";

#[test]
fn a_stack_is_created_edited_refreshed_and_destroyed() {
    let Some(sandbox) = yaml_project(&["random 3.9.0", "tls", "local '~> 2.1'"], PROGRAM) else {
        return;
    };
    sandbox.run("up --yes").success();
    let outputs = sandbox.outputs();
    assert_eq!(sandbox.read("note.txt"), format!("id {}", outputs["hex"].as_str().unwrap()));
    assert_eq!(outputs["algorithm"], "ED25519");
    assert_eq!(sandbox.run("stack output --json").success().json()["password"], "[secret]");
    assert_in_no_file(&sandbox, outputs["password"].as_str().unwrap());
    assert_eq!(planned(&sandbox), [""; 0]);

    sandbox.edit("Main.yaml", "byteLength: 4", "byteLength: 6");
    sandbox.edit("Main.yaml", "earlyRenewalHours: 1", "earlyRenewalHours: 2");
    assert_eq!(
        planned(&sandbox),
        ["replace note content!", "replace suffix byteLength!", "update cert earlyRenewalHours"]
    );
    // Made before the old one is deleted, the new file would be deleted in its place.
    sandbox.up().success();
    assert_eq!(sandbox.read("note.txt").len(), "id ".len() + 12);
    assert_eq!(sandbox.outputs()["password"], outputs["password"]);

    sandbox.edit("Main.yaml", "commonName: shop", "commonName: {fn::secret: shop}");
    assert_eq!(planned(&sandbox), ["update cert subjects"]);
    sandbox.up().success();
    assert!(sandbox.resource("cert")["outputs"]["subjects"]["ciphertext"].is_string());
    sandbox.run("refresh --yes --expect-no-changes").success();

    sandbox.write("note.txt", "edited by hand");
    sandbox.run("refresh --yes --skip-preview").success();
    assert_eq!(planned(&sandbox), ["create note"]);
    sandbox.up().success();
    sandbox.run("destroy --yes --skip-preview").success();
    assert!(!sandbox.path("note.txt").exists() && sandbox.names().is_empty());
}

#[test]
fn a_file_survives_a_replacement_that_its_provider_did_not_ask_for() {
    let program = "resources: {note: {type: local:File, properties: {filename: note, content: x}}}";
    let Some(sandbox) = yaml_project(&["local"], program) else { return };
    sandbox.up().success();
    let urn = "urn:pulumi:dev::shop::local:index/file:File::note";
    sandbox
        .run(&format!("up --yes --skip-preview --replace {urn}"))
        .success()
        .stdout_has("1 replaced");
    assert_eq!(sandbox.read("note"), "x");

    // To the provider, a value that only becomes secret is no change.
    let secret = "content: {fn::secret: x}}, options: {replaceOnChanges: [content]}";
    sandbox.edit("Main.yaml", "content: x}", secret);
    sandbox.up().success().stdout_has("1 replaced");
    assert_eq!(sandbox.read("note"), "x");
}

#[test]
fn a_second_entry_of_a_map_that_becomes_secret_is_encrypted() {
    let keepers = "{a: {fn::secret: first-text}, b: second-text}";
    let program =
        format!("resources: {{pet: {{type: random:Pet, properties: {{keepers: {keepers}}}}}}}");
    let Some(sandbox) = yaml_project(&["random"], &program) else { return };
    sandbox.up().success();
    sandbox.edit("Main.yaml", "second-text", "{fn::secret: second-text}");
    sandbox.up().success().stdout_has("1 updated");
    assert!(!sandbox.state().to_string().contains("second-text"));
    assert_eq!(planned(&sandbox), [""; 0]);
}

#[test]
fn assets_and_archives_reach_the_provider_as_files() {
    let program = r#"
import pulumi, pulumi_local as local
local.File("page", filename="copy.txt", source=pulumi.FileAsset("page.txt"))
local.File("site", filename="site.zip", source=pulumi.AssetArchive({"a/b.txt": pulumi.StringAsset("inside")}))
"#;
    let Some((mut sandbox, _)) = python_project() else { return };
    sandbox
        .env("PYTHONPATH", "sdks/local")
        .run("package add terraform-provider hashicorp/local")
        .success();
    sandbox.write("__main__.py", program);
    sandbox.write("page.txt", "first");
    sandbox.up().success();
    let mut site =
        zip::ZipArchive::new(std::fs::File::open(sandbox.path("site.zip")).unwrap()).unwrap();
    assert_eq!(std::io::read_to_string(site.by_name("a/b.txt").unwrap()).unwrap(), "inside");
    assert_eq!(planned(&sandbox), [""; 0]);

    sandbox.write("page.txt", "second");
    assert_eq!(planned(&sandbox), ["replace page source!"]);
    sandbox.up().success();
    assert_eq!(sandbox.read("copy.txt"), "second");
    assert_eq!(files_below(&sandbox.root().join("tmp")).len(), 0);
}

#[test]
fn an_object_is_imported_by_its_id() {
    let Some(sandbox) = yaml_project(&["random"], "") else { return };
    sandbox.run("import random:index/integer:Integer port 15,1,50 --yes").success();
    assert_eq!(sandbox.resource("port")["inputs"], json!({"max": 50, "min": 1}));
    let declared = "type: random:Integer, properties: {min: 1, max: 50}, options: {protect: true}";
    sandbox.write(
        "Main.yaml",
        format!("resources: {{port: {{{declared}}}}}\noutputs: {{port: '${{port.result}}'}}"),
    );
    sandbox.up().success();
    assert_eq!(sandbox.outputs(), json!({"port": 15}));
    sandbox
        .run("import random:index/integer:Integer other nonsense --yes")
        .failure()
        .stdout_has("Invalid import usage");
}

#[test]
fn mistakes_are_named_with_their_paths_and_nearest_names() {
    let Some(sandbox) = yaml_project(&["random", "tls"], "") else { return };
    for (resource, complaint) in [
        ("type: random:Pasword", "random:Password"),
        ("type: random:Id, properties: {byteLenght: 4}", "byteLength"),
        (
            "type: random:Password, properties: {length: 0}",
            "length is not valid: Invalid Attribute Value",
        ),
        (
            "type: tls:SelfSignedCert, properties: {privateKeyPem: x, validityPeriodHours: 1, allowedUses: {'fn::secret': [x]}}",
            "allowedUses is not valid: inside this secret: Invalid Attribute Value",
        ),
        (
            "type: tls:CertRequest, properties: {privateKeyPem: x, ipAddresses: [a], subjects: [{comonName: a}]}",
            "commonName",
        ),
        // An automatic name is dropped on these words of the plugin framework.
        (
            "type: random:String, properties: {length: 1, upper: false, lower: false, special: false, numeric: false}",
            "Invalid Attribute Combination",
        ),
    ] {
        sandbox.write("Main.yaml", format!("resources: {{it: {{{resource}}}}}"));
        sandbox.run("preview").failure().stdout_has(complaint);
    }
    sandbox
        .run("import random:index/uuid:Uuyd x 1 --yes")
        .failure()
        .stdout_has("did you mean random:index/uuid:Uuid?");
    sandbox.write(
        "Main.yaml",
        "resources: {it: {type: tls:PrivateKey, properties: {algorithm: RSA}}}",
    );
    sandbox.run("config set tls:proxi x").success();
    sandbox.run("preview").failure().stdout_has("did you mean proxies?");
}

#[test]
fn a_provider_that_panics_is_quoted_and_nothing_is_lost() {
    // The provider asks Go for a slice of this length.
    let program = "
resources:
  first: {type: random:Id, properties: {byteLength: 4}}
  huge: {type: random:Id, properties: {byteLength: 9000000000000000, prefix: '${first.hex}'}}";
    let Some(sandbox) = yaml_project(&["random"], program) else { return };
    let failed = sandbox.up().failure().stdout_has("the Terraform provider random ended");
    failed.stdout_has("panic: runtime error: makeslice: len out of range");
    assert_eq!(sandbox.names(), ["first"]);
    let pending = &sandbox.state()["pending_operations"][0];
    assert!(pending["resource"]["urn"].as_str().unwrap().ends_with("::huge"), "{pending}");
}

#[test]
fn a_second_interrupt_stops_the_provider() {
    let program = "
resources:
  mark: {type: local:File, properties: {filename: mark, content: x}}
  nap: {type: time:Sleep, properties: {createDuration: 10h}}";
    let Some(sandbox) = yaml_project(&["time", "local"], program) else { return };
    let mut up = sandbox.start("up --yes --skip-preview --event-log events");
    let events = || std::fs::read_to_string(sandbox.path("events")).unwrap_or_default();
    up.until("the nap begins", || events().contains("Sleep::nap") && sandbox.path("mark").exists());
    up.signal(Signal::SIGINT);
    // Two signals that arrive together count as one.
    std::thread::sleep(std::time::Duration::from_secs(2));
    up.signal(Signal::SIGINT);
    up.finish().failure().stderr_has("cancel");
    assert_eq!(sandbox.names(), ["mark"]);
    assert!(sandbox.state()["pending_operations"].is_null());
}

#[test]
fn a_64_bit_number_survives_the_state_a_refresh_and_the_next_update() {
    let program = "resources:
  first: {type: random:Integer, properties: {min: 9007199254740993, max: '9007199254740993'}}
  second: {type: random:Integer, properties: {min: '${first.result}', max: '${exact}'}}
outputs: {result: '${second.result}', id: '${second.id}'}";
    let Some(sandbox) = yaml_project(&["random"], program) else { return };
    sandbox.run("config set exact 9007199254740993").success();
    sandbox.up().failure().stdout_has("`resources.first.properties.min` would not stay");
    sandbox.edit("Main.yaml", "min: 9007199254740993", "min: '9007199254740993'");
    sandbox.up().success();
    sandbox.run("refresh --yes --expect-no-changes").success();
    assert_eq!(planned(&sandbox), [""; 0]);
    assert_eq!(sandbox.outputs(), json!({"result": "9007199254740993", "id": "9007199254740993"}));
}
