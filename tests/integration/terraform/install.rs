//! Where providers come from, and what is said when they cannot.

use std::fs;
use std::io::Cursor;

use serde_json::json;

use super::registry::{PLATFORMS, Registry, Signer, archive};
use super::{binary, files_below, project};

/// Its directory says that each of its two files has nearly 4 GiB.
fn oversized_archive() -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in ["a", "b"] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    }
    let mut bytes = zip.finish().unwrap().into_inner();
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(b"PK\x01\x02") {
            bytes[at + 24..at + 28].copy_from_slice(&(u32::MAX - 1).to_le_bytes());
        }
    }
    bytes
}

#[test]
fn a_provider_is_downloaded_verified_and_recorded_as_pulumi_does() {
    let (Some(mut sandbox), Some(archive)) = (project("yaml # plain"), archive("")) else { return };
    let Some(signer) = Signer::new("ed25519 sign never") else { return };
    let registry = Registry::start(&archive, &signer);
    let dice = registry.dice();
    let add = format!("package add terraform-provider {dice} '~> 1.0' --include random_pet");
    let serve = |path: &str, page: &[u8]| registry.serve(path, page);

    sandbox.run(&add).failure().stderr_has("put the registry's token in TF_TOKEN_");
    registry.log_in(&mut sandbox);
    serve("/files/dice.zip", b"tampered with");
    sandbox.run(&add).failure().stderr_has(".zip has the checksum");
    serve("/files/dice.zip", &archive);
    let huge = vec![b' '; (64 << 20) + 1];
    for path in ["/files/SUMS", "/v1/acme/dice/versions"] {
        let page = serve(path, &huge);
        sandbox.run(&add).failure().stderr_has("larger than 64 MiB");
        serve(path, &page);
    }
    assert_eq!(files_below(&sandbox.root().join("home/.pulumi/dynamic_tf_plugins")).len(), 0);
    assert!(!sandbox.read("Pulumi.yaml").contains("packages"));

    sandbox.run(&add).success().stderr_has("Downloading the Terraform provider dice 1.2.0");
    let project = sandbox.read("Pulumi.yaml");
    let recorded = "# plain\npackages:\n  dice:\n    source: terraform-provider\n    version: 1.1.1\n    parameters:\n";
    assert!(project.contains(recorded) && project.ends_with("- random_pet\n"), "{project}");

    sandbox
        .run(&format!("package add terraform-provider {dice} 2.0.0"))
        .failure()
        .stderr_has("404");
    sandbox
        .run(&format!("package add terraform-provider {dice} '> 2'"))
        .failure()
        .stderr_has("no version that fits");
    registry.clear();
    let schema = sandbox.run("package get-schema dice").success().json();
    assert_eq!(
        Vec::from_iter(schema["resources"].as_object().unwrap().keys()),
        ["dice:index/pet:Pet"]
    );
    sandbox.write("Main.yaml", "resources: {pet: {type: dice:Pet}}");
    sandbox.up().success();
    let provider = sandbox.resource("default_1_2_0");
    assert_eq!(
        (&provider["type"], &provider["inputs"]["version"]),
        (&json!("pulumi:providers:dice"), &json!("1.2.0"))
    );
    assert_eq!(provider["inputs"]["__internal"]["name"], "terraform-provider");
}

#[test]
fn a_recorded_provider_starts_beside_the_program_but_is_not_downloaded_on_a_guess() {
    let (Some(mut sandbox), Some(archive)) = (project("yaml"), archive("\ntouch started")) else {
        return;
    };
    let Some(signer) = Signer::new("ed25519 sign never") else { return };
    let registry = Registry::start(&archive, &signer);
    registry.log_in(&mut sandbox);
    sandbox.run(&format!("package add terraform-provider {} 1.2.0", registry.dice())).success();
    sandbox.write("Main.yaml", "resources: {pet: {type: dice:Pet}}");
    sandbox.up().success();

    // This program never asks for the provider, and goes on only once that has started.
    fs::remove_file(sandbox.path("started")).unwrap();
    fs::remove_file(sandbox.path("Main.yaml")).unwrap();
    sandbox.write("Pulumi.yaml", "name: shop\nruntime: {name: go, options: {binary: ./wait}}\n");
    sandbox.script("wait", "until [ -e started ]; do sleep 0.01; done\nsleep $PAUSE\nexit 3");
    sandbox.env("PAUSE", "0").run("preview").failure().stdout_has("exited with code 3");

    let installed = sandbox.root().join("home/.pulumi/dynamic_tf_plugins");
    fs::remove_dir_all(&installed).unwrap();
    sandbox.env("PAUSE", "1").run("preview").failure().never_says("Downloading");
    assert!(!installed.exists());
}

#[test]
fn a_mirror_may_hold_archives() {
    let (Some(mut sandbox), Some(archive)) = (project("yaml"), archive("")) else { return };
    let mirror = sandbox.path("mirror");
    sandbox.env("PLUMB_TERRAFORM_MIRROR", &mirror);
    let get_schema = |archive: &[u8]| {
        for platform in PLATFORMS {
            let name = format!("terraform-provider-dice_1.2.0_{platform}.zip");
            sandbox.write(mirror.join("registry.opentofu.org/acme/dice").join(name), archive);
        }
        sandbox.run("package get-schema terraform-provider acme/dice")
    };
    get_schema(&oversized_archive()).failure().stderr_has("holds more than 4 GiB");
    assert_eq!(get_schema(&archive).success().json()["version"], "1.2.0");
}

#[test]
fn the_schema_has_pulumis_names_and_is_asked_for_once() {
    let (Some(sandbox), Some(tls)) = (project("yaml"), binary("tls")) else { return };
    sandbox.script(
        "terraform-provider-tls",
        &format!("echo started >> starts; exec '{}'", tls.display()),
    );
    let get = |flags: &str| {
        sandbox
            .run(&format!("package get-schema terraform-provider ./terraform-provider-tls {flags}"))
    };
    let schema = get("").success().json();
    let cert = &schema["resources"]["tls:index/selfSignedCert:SelfSignedCert"];
    assert_eq!(
        cert["requiredInputs"],
        json!(["allowedUses", "privateKeyPem", "validityPeriodHours"])
    );
    assert_eq!(cert["inputProperties"]["privateKeyPem"]["secret"], true);
    assert_eq!(cert["inputProperties"]["dnsNames"]["items"], json!({"type": "string"}));
    assert!(cert["properties"]["id"].is_null() && cert["inputProperties"]["certPem"].is_null());
    assert!(schema["types"]["tls:index/SelfSignedCertSubject:SelfSignedCertSubject"].is_object());
    assert!(
        schema["functions"]["tls:index/getPublicKey:getPublicKey"]["outputs"]["properties"]["id"]
            .is_object()
    );

    get("-- --exclude tls_private_kye").failure().stderr_has("did you mean tls_private_key?");
    assert_eq!(sandbox.read("starts"), "started\n");
    for cached in files_below(&sandbox.root().join("home"))
        .iter()
        .filter(|it| it.extension().is_some_and(|e| e == "pb"))
    {
        fs::write(cached, &fs::read(cached).unwrap()[..100]).unwrap();
    }
    assert_eq!(get("").success().json(), schema);
    assert_eq!(sandbox.read("starts"), "started\nstarted\n");
}

#[test]
fn what_is_not_a_provider_is_said_to_be_none() {
    let Some(sandbox) = project("yaml") else { return };
    let add = || sandbox.run("package add terraform-provider ./terraform-provider-x").failure();
    add().stderr_has("cannot find the Terraform provider");
    sandbox.write("terraform-provider-x", "");
    add().stderr_has("it must be an executable file");
    sandbox
        .run("package add hashicorp/x")
        .failure()
        .stderr_has("write `terraform-provider hashicorp/x`");
    sandbox.script("terraform-provider-x", "echo '1|4|unix|/nowhere|netrpc|'; sleep 600");
    add().stderr_has("which is no handshake plumb knows");
    sandbox.script("terraform-provider-x", "echo 'no licence' >&2; exit 3");
    add().stderr_has("no licence");
    assert_eq!(sandbox.read("Pulumi.yaml"), "name: shop\nruntime: yaml\n");
}
