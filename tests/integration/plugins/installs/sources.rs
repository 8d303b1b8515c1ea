//! Checksums, and the sources that a project gives for its packages.

use std::fs;

use ring::digest::{SHA256, digest};

use super::{CACHE, archive, serving};
use crate::support::{Running, Sandbox, tools};

const NO_DOWNLOADS: &str = "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION";

fn checksum(archive: &[u8]) -> String {
    hex::encode(digest(&SHA256, archive))
}

fn declare(sandbox: &Sandbox, package: &str) {
    let resources = "resources: {a: {type: 'yard:index:Crate'}}";
    let project =
        format!("name: shop\nruntime: yaml\npackages: {{yard: {package}}}\n{resources}\n");
    sandbox.write("Pulumi.yaml", project);
}

#[test]
fn an_installed_plugin_is_held_to_a_checksum_and_to_a_file() {
    let (sandbox, first, second) = (Sandbox::new(), archive("dock", "one"), archive("dock", "two"));
    sandbox.write("first.tgz", &first);
    sandbox.write("second.tgz", &second);
    let (site, url) = serving(first.clone());
    let install = |flags: &str| sandbox.run(&format!("plugin install resource dock 1.0.0 {flags}"));
    let [right, wrong] =
        [&first, &second].map(|it| format!("--server {url}/whole --checksum {}", checksum(it)));

    install("--file first.tgz").success();
    install("--file first.tgz").success();
    install("--file second.tgz")
        .failure()
        .stderr_has("differs from the archive")
        .stderr_has("--reinstall");
    install(&right).success();
    install(&wrong).failure().stderr_has(&format!("had the checksum {}", checksum(&first)));
    assert_eq!(site.paths().len(), 0);

    // As Pulumi installs it.
    let folder = format!("{CACHE}/resource-dock-v1.0.0");
    fs::remove_file(sandbox.path(format!("{folder}/.plumb-receipt.json"))).unwrap();
    install(&wrong).failure().stderr_has("cannot verify the installed resource plugin dock");
    install(&right).success();
    install(&right).success();
    assert_eq!(site.paths().len(), 2);

    sandbox.script(format!("{folder}/pulumi-resource-dock"), "swapped");
    install(&right).failure().stderr_has("pulumi-resource-dock differs from the archive");
    install(&format!("{right} --reinstall")).success();
    install(&right).success();
}

#[test]
fn a_checksum_in_the_project_or_the_state_is_checked_before_the_plugin_starts() {
    let Some(mut sandbox) = Sandbox::project("yaml") else { return };
    let genuine = archive("yard", &sandbox.yard().launcher().unwrap());
    let (_site, url) = serving(genuine.clone());
    let sums = |sum: &str| {
        let platforms = ["linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64"];
        format!("{{{}}}", platforms.map(|platform| format!("\"{platform}\": \"{sum}\"")).join(", "))
    };
    let package = |version: &str, sum: &str| {
        let source = format!("source: yard, version: {version}, pluginDownloadURL: '{url}/whole'");
        format!("{{{source}, checksums: {}}}", sums(sum))
    };
    let (right, wrong) = (checksum(&genuine), checksum(b"another"));

    declare(&sandbox, &package("1.0.0", &right));
    sandbox.up().failure().stdout_has("cannot verify the installed").stdout_has(NO_DOWNLOADS);
    sandbox.unset(NO_DOWNLOADS);
    for version in ["1.0.0", "1.2.0"] {
        declare(&sandbox, &package(version, &wrong));
        sandbox.run("preview").failure().stdout_has(&format!("not {wrong}"));
        for command in ["install", "package get-schema yard"] {
            sandbox.run(command).failure().stderr_has(&format!("not {wrong}"));
        }
    }
    declare(&sandbox, &package("1.2.0", "abcd"));
    sandbox.up().failure().stdout_has("is not a SHA-256");
    declare(&sandbox, &package("1.2.0", &right));
    sandbox.up().success();

    let mut state = sandbox.run("stack export").success().json();
    for resource in state["deployment"]["resources"].as_array_mut().unwrap() {
        if resource["type"] == "pulumi:providers:yard" {
            let sums = serde_json::from_str(&sums(&wrong)).unwrap();
            resource["inputs"]["__internal"]["pluginChecksums"] = sums;
        }
    }
    sandbox.script("bin/pulumi-resource-yard", "touch ran");
    let (folder, path) = (sandbox.path("bin"), sandbox.environment()["PATH"].clone());
    sandbox.add_to_path(folder).run("preview").failure().stdout_has("the one on the PATH");
    assert!(!sandbox.path("ran").exists());

    sandbox.write("state.json", state.to_string());
    sandbox.env("PATH", path).run("stack import --file state.json").success();
    declare(&sandbox, "yard");
    sandbox.run("destroy --yes").failure().stdout_has(&format!("not {wrong}"));
}

#[test]
fn a_package_comes_from_its_source_and_never_from_a_namesake() {
    let (Some(mut sandbox), Some(git)) = (Sandbox::project("yaml"), tools::require("git")) else {
        return;
    };
    let run_git = |sandbox: &Sandbox, line: &str| {
        let mut command = sandbox.tool(&git);
        command.args([
            "-C",
            "../acme/all.git",
            "-c",
            "user.name=op",
            "-c",
            "user.email=op@acme.example",
        ]);
        Running::start(command.args(line.split(' '))).finish().success().stdout
    };
    let commit = |sandbox: &Sandbox, remark: &str| {
        let (note, provider) = (sandbox.path("started"), sandbox.yard().launcher().unwrap());
        let body = format!("echo {remark} > '{}'\n{provider}", note.display());
        sandbox.script("../acme/all.git/yard/pulumi-resource-yard", &body);
        for line in ["init", "add .", "commit -m change"] {
            run_git(sandbox, line);
        }
        run_git(sandbox, "rev-parse --short HEAD")
    };
    commit(&sandbox, "tagged");
    run_git(&sandbox, "tag v1.0.0");
    let untagged = commit(&sandbox, "untagged");
    let rewrite =
        format!("[url \"{}/\"]\ninsteadOf = https://git.invalid/\n", sandbox.root().display());
    sandbox.write("../home/.gitconfig", rewrite);
    sandbox.unset(NO_DOWNLOADS);

    for (version, started) in
        [("", "tagged"), ("@v1.0.0", "tagged"), (&format!("@{}", untagged.trim()), "untagged")]
    {
        declare(&sandbox, &format!("git.invalid/acme/all/yard{version}"));
        sandbox.up().success();
        assert_eq!(sandbox.read("started").trim(), started);
    }
    assert!(
        sandbox.path(format!("{CACHE}/resource-git.invalid_acme_all.git_yard-v1.0.0")).is_dir()
    );

    declare(&sandbox, "acme/yard@2.0.0");
    sandbox.run("install").failure().stderr_has("cannot look acme/yard up in Pulumi's registry");
}
