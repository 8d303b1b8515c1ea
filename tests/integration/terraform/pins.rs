//! Signatures, and the versions and hashes that a project pins.

use std::fs;

use serde_json::{Value, json};

use super::registry::{PLATFORMS, Registry, Signer, archive, platform, script};
use super::{OpenTofu, project, yaml_project};
use crate::support::Sandbox;

const LOCK: &str = "terraform-lock.json";
const CACHE: &str = "../home/.pulumi/dynamic_tf_plugins";

/// A project with a program on `dice`, which it has yet to add.
fn with_registry() -> Option<(Sandbox, Registry, Signer)> {
    let (mut sandbox, signer) = (project("yaml")?, Signer::new("ed25519 sign never")?);
    let registry = Registry::start(&archive("genuine")?, &signer);
    registry.log_in(&mut sandbox);
    let mirror = sandbox.path("../mirror");
    sandbox.env("PLUMB_TERRAFORM_MIRROR", mirror);
    sandbox.write("Main.yaml", "resources: {pet: {type: dice:Pet}}");
    Some((sandbox, registry, signer))
}

fn become_another_machine(sandbox: &Sandbox) {
    for folder in [CACHE, "../home/.pulumi/plumb", "../mirror"] {
        fs::remove_dir_all(sandbox.path(folder)).ok();
    }
}

fn put_binary(sandbox: &Sandbox, folder: &str, remark: &str) {
    let body = script(remark).unwrap();
    let body = body.strip_prefix("#!/bin/sh\n").unwrap().trim_end();
    sandbox.script(format!("{folder}/terraform-provider-dice_v1.2.0"), body);
}

fn lock(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read(LOCK)).unwrap()
}

#[test]
fn a_download_needs_checksums_that_a_key_of_the_registry_has_signed() {
    let Some((mut sandbox, registry, signer)) = with_registry() else { return };
    let (genuine, get) = (
        archive("genuine").unwrap(),
        format!("package get-schema terraform-provider {} 1.2.0", registry.dice()),
    );
    let stranger = Signer::new("ed25519 sign never").unwrap();
    for (field, value, refusal) in [
        ("shasums_url", Value::Null, "where to get the release's checksums"),
        ("shasums_signature_url", json!(""), "where to get the release's signature"),
        ("signing_keys", json!({"gpg_public_keys": null}), "gives no key"),
        ("signing_keys", stranger.keys(), "not signed by a key that the registry gives"),
        ("shasum", json!("00"), "is not among the release's own"),
    ] {
        registry.publish(&genuine, &signer);
        registry.set(field, value);
        sandbox.run(&get).failure().stderr_has(refusal);
    }
    let signature = registry.serve("/files/signature", "");
    registry.publish(&archive("swapped").unwrap(), &signer);
    registry.serve("/files/signature", signature);
    sandbox.run(&get).failure().stderr_has("not signed by a key");
    registry.publish(&genuine, &signer);
    signer.revoke();
    registry.set("signing_keys", signer.keys());
    sandbox.run(&get).failure().stderr_has("not signed by a key");
    assert!(!sandbox.path(CACHE).exists());

    // Like HashiCorp's: an RSA key that only certifies, with a subkey that signs.
    let expired = Signer::new("rsa2048 cert never").unwrap();
    expired.add_subkey("rsa2048 sign 1y");
    registry.publish(&genuine, &expired);
    sandbox
        .env("OPENTOFU_ENFORCE_GPG_EXPIRATION", "true")
        .run(&get)
        .failure()
        .stderr_has("has expired");
    sandbox.unset("OPENTOFU_ENFORCE_GPG_EXPIRATION").run(&get).success().stderr_has("has expired");
}

#[test]
fn the_cache_mirrors_and_downloads_are_held_to_the_pin() {
    let Some((sandbox, registry, signer)) = with_registry() else { return };
    let dice = registry.dice();
    sandbox
        .run(&format!("package add terraform-provider {dice} '~> 1.0'"))
        .success()
        .never_says("warning");
    assert!(sandbox.read("Pulumi.yaml").ends_with("- 1.2.0\n"));
    let pinned = sandbox.read(LOCK);
    let archives = &lock(&sandbox)["providers"][&dice]["releases"]["1.2.0"]["archives"];
    assert_eq!(Vec::from_iter(archives.as_object().unwrap().keys()), PLATFORMS);

    let build = format!("{dice}/1.2.0/{}", platform());
    put_binary(&sandbox, &format!("{CACHE}/{build}"), "swapped");
    sandbox.run("preview").failure().stdout_has("does not match terraform-lock.json");

    become_another_machine(&sandbox);
    registry.publish(&archive("swapped").unwrap(), &signer);
    put_binary(&sandbox, &format!("../mirror/{build}"), "swapped");
    let packed = format!("../mirror/{dice}/terraform-provider-dice_1.2.0_{}.zip", platform());
    sandbox.write(&packed, archive("swapped").unwrap());
    let (what, why) = ("the registry's archive for ", "does not match");
    sandbox.run("preview").failure().stdout_has(what).stdout_has(why);
    for command in ["install", "package lock"] {
        sandbox.run(command).failure().stderr_has(what).stderr_has(why);
    }
    assert_eq!(sandbox.read(LOCK), pinned);

    registry.clear();
    put_binary(&sandbox, &format!("../mirror/{build}"), "genuine");
    sandbox.up().success().never_says("warning");
}

#[test]
fn another_platform_is_held_to_the_signed_checksum_or_has_to_be_pinned() {
    let Some((sandbox, registry, _signer)) = with_registry() else { return };
    let dice = registry.dice();
    let build = format!("../mirror/{dice}/1.2.0/{}", platform());
    let pin_elsewhere = |hashes: Value| {
        let providers = json!({&dice: {"releases": {"1.2.0": hashes}}});
        sandbox.write(LOCK, json!({"version": 1, "providers": providers}).to_string());
        become_another_machine(&sandbox);
    };
    sandbox.run(&format!("package add terraform-provider {dice} 1.2.0")).success();
    let archives = lock(&sandbox)["providers"][&dice]["releases"]["1.2.0"]["archives"].take();

    pin_elsewhere(json!({"archives": archives}));
    sandbox.script(format!("{build}/terraform-provider-dice"), "touch ran; exit 1");
    sandbox.run("preview").success().stderr_has("Downloading");
    sandbox.run("preview").success().never_says("Downloading");
    assert!(!sandbox.path("ran").exists());

    for command in ["package lock", "package lock --from-mirrors"] {
        pin_elsewhere(json!({"contents": {"plan9_386": "h1:AAAA"}}));
        put_binary(&sandbox, &build, "genuine");
        sandbox.run("install").failure().stderr_has(&format!("has no hash for {}", platform()));
        sandbox.run(command).success();
        sandbox.run("preview").success();
        assert!(sandbox.read(LOCK).contains("plan9_386"));
    }
}

#[test]
fn a_project_without_pins_runs_and_is_pinned_to_the_version_of_its_sdk() {
    let Some((sandbox, registry, _signer)) = with_registry() else { return };
    let dice = registry.dice();
    registry.clear();
    let mirror = |version: &str| format!("../mirror/{dice}/{version}/{}", platform());
    put_binary(&sandbox, &mirror("1.2.0"), "genuine");
    sandbox
        .run(&format!("package add terraform-provider {dice}"))
        .success()
        .stderr_has("package lock");
    sandbox.edit("Pulumi.yaml", "- 1.2.0", "- '~> 1.0'");
    for file in [LOCK, "sdks/dice/.plumb-sdk.json"] {
        fs::remove_file(sandbox.path(file)).unwrap();
    }
    put_binary(&sandbox, &mirror("1.3.0"), "newer");

    sandbox.up().success().stdout_has("1.2.0 is not in terraform-lock.json");
    sandbox.run("install").success();
    assert_eq!(lock(&sandbox)["providers"][&dice]["constraints"], json!({"~> 1.0": "1.2.0"}));
    fs::remove_dir_all(sandbox.path("sdks")).unwrap();
    sandbox.run("install").success();
    sandbox.run("up --yes --expect-no-changes").success().never_says("warning");
    assert!(sandbox.path("sdks/dice/dice-1.2.0.yaml").exists());

    sandbox.edit(LOCK, "\"version\": 1", "\"version\": 2");
    sandbox.run("preview").failure().stdout_has("its format is version 2");
}

#[test]
fn the_hash_of_the_contents_is_opentofus() {
    let (Some(mut sandbox), Some(tofu)) = (yaml_project(&["random"], ""), OpenTofu::install())
    else {
        return;
    };
    let tofu = OpenTofu::init(tofu, &mut sandbox, "");
    let theirs = fs::read_to_string(tofu.folder.path().join(".terraform.lock.hcl")).unwrap();
    let pins = &lock(&sandbox)["providers"]["registry.opentofu.org/hashicorp/random"];
    let ours = pins["releases"]["3.9.0"]["contents"][platform()].as_str().unwrap();
    assert!(theirs.contains(ours), "{ours} is not in {theirs}");
}
