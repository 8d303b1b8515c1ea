//! Downloads from a server on loopback.

mod sources;

use std::fs;

use ring::digest::{SHA256, digest};
use serde_json::json;

use super::site::{Answer, Site};
use crate::support::servers::certify;
use crate::support::{Sandbox, tarball};

const CACHE: &str = "../home/.pulumi/plugins";

fn archive(name: &str, script: &str) -> Vec<u8> {
    tarball(&[(&format!("pulumi-resource-{name}"), &format!("#!/bin/sh\n{script}\n"))])
}

/// Answers `/whole/...` with the archive, `/half/...` with half of it, and all else with 404.
fn serving(archive: Vec<u8>) -> (Site, String) {
    let site = Site::start(None, move |request| match request.path.split('/').nth(1) {
        Some("whole") => Answer::Whole(archive.clone()),
        Some("half") => Answer::Half(archive.clone()),
        _ => Answer::Status(404),
    });
    let url = format!("http://{}", site.host);
    (site, url)
}

fn installed(sandbox: &Sandbox) -> Vec<String> {
    let listed = sandbox.run("plugin ls --json").success().json();
    let label =
        |it: &serde_json::Value| format!("{} {}", it["name"], it["version"]).replace('"', "");
    listed.as_array().unwrap().iter().map(label).collect()
}

#[test]
fn a_missing_provider_is_downloaded_on_first_use() {
    let Some(mut sandbox) = Sandbox::project("yaml") else { return };
    let (site, url) = serving(archive("yard", &sandbox.yard().launcher().unwrap()));
    let resource = "{type: 'yard:index:Crate', options: {version: 1.2.0}}";
    sandbox
        .write("Pulumi.yaml", format!("name: shop\nruntime: yaml\nresources:\n  a: {resource}\n"));
    sandbox.env("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES", format!(".*={url}/whole/${{VERSION}}"));
    sandbox.up().failure().stdout_has("plumb plugin install resource yard 1.2.0");

    sandbox.unset("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION");
    sandbox.run("up --yes").success().stderr_has("Downloading resource plugin yard 1.2.0");
    assert_eq!(sandbox.names(), ["a"]);
    assert_eq!(installed(&sandbox), ["yard 1.0.0", "yard 1.2.0"]);
    let [request] = &site.paths()[..] else { panic!("{:?}", site.paths()) };
    assert!(request.starts_with("/whole/1.2.0/pulumi-resource-yard-v1.2.0-"), "{request}");

    sandbox.run("plugin rm --all --yes").success();
    sandbox.run("install").success();
    assert_eq!(installed(&sandbox), ["yard 1.2.0"]);
}

#[test]
fn a_failed_install_says_why_and_leaves_nothing() {
    let (sandbox, (_site, url)) = (Sandbox::new(), serving(archive("dock", "")));
    let install = |rest: &str| sandbox.run(&format!("plugin install resource {rest}")).failure();
    install(&format!("dock 1.0.0 --server {}/gone", url.replace("://", "://me:hush-hush@")))
        .stderr_has(&format!("download {url}/gone/pulumi-resource-dock-v1.0.0-"))
        .stderr_has(".pulumi/plugins/resource-dock-v1.0.0")
        .never_says("hush-hush");
    install(&format!("dock 1.0.0 --server {url}/half")).stderr_has("the download broke off");
    install(&format!("dock 1.0.0 --server {url}/whole --checksum abcd")).stderr_has("not abcd");
    install(&format!("pier 1.0.0 --server {url}/whole"))
        .stderr_has("neither pulumi-resource-pier nor");
    install(&format!("dock --server {url}/whole")).stderr_has("has no list of versions");

    let left = fs::read_dir(sandbox.path(CACHE)).unwrap().map(|entry| entry.unwrap().path());
    let left: Vec<_> = left.filter(|path| path.extension().unwrap() != "lock").collect();
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn installs_at_the_same_time_download_once_over_what_a_crash_left() {
    let (sandbox, archive) = (Sandbox::new(), archive("dock", "echo whole"));
    let checksum = hex::encode(digest(&SHA256, &archive));
    let (site, url) = serving(archive);
    sandbox.write(format!("{CACHE}/resource-dock-v1.0.0/half"), "");
    sandbox.write(format!("{CACHE}/resource-dock-v1.0.0.partial"), "");
    assert!(installed(&sandbox).is_empty());

    let line =
        format!("plugin install resource dock v1.0.0 --server {url}/whole --checksum {checksum}");
    for install in [(); 4].map(|()| sandbox.start(&line)) {
        install.finish().success();
    }
    assert_eq!(site.paths().len(), 1);
    assert_eq!(installed(&sandbox), ["dock 1.0.0"]);
    assert!(!sandbox.path(format!("{CACHE}/resource-dock-v1.0.0/half")).exists());
}

#[test]
fn plugins_are_installed_from_files_and_removed_by_range() {
    let sandbox = Sandbox::new();
    sandbox.write("dock.tar.gz", archive("dock", ""));
    for version in ["1.0.0", "1.5.0", "2.0.0"] {
        sandbox
            .run(&format!("plugin install resource dock {version} --file dock.tar.gz"))
            .success();
    }
    assert_eq!(sandbox.run("plugin rm --yes").code, 2);
    assert_eq!(sandbox.run("plugin rm resource dock").code, 2);
    sandbox.run("plugin rm resource dock <2.0.0 --yes").success();
    assert_eq!(installed(&sandbox), ["dock 2.0.0"]);
    sandbox.run("plugin ls").success().stdout_has("dock  resource  2.0.0");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "SSL_CERT_FILE does not say whom to trust there")]
fn releases_come_from_github_and_gitlab_with_a_token_where_one_is_needed() {
    let mut sandbox = Sandbox::new();
    let Some(()) = certify(&sandbox) else { return };
    let (mut wanted_name, mut is_busy) = (String::new(), true);
    let site = Site::start(Some(&sandbox.path("")), move |request| {
        let release = |release: serde_json::Value| Answer::Whole(release.to_string().into());
        let parts: Vec<_> = request.path.split('/').skip(1).collect();
        match (&parts[..], request.token.as_deref()) {
            _ if std::mem::take(&mut is_busy) => Answer::Status(503),
            (["repos", "acme", "pulumi-dock", "releases", "latest"], None)
            | (["api", "v4", "projects", "7", "releases", "permalink", "latest"], Some("lab")) => {
                release(json!({"tag_name": "v1.4.0"}))
            }
            (["acme", "pulumi-dock", "releases", "download", "v1.4.0", _], None)
            | (["assets", "1"], Some("hub")) => Answer::Whole(archive("dock", "")),
            (["api", "v4", "projects", "7", "releases", "v1.4.0", "downloads", _], Some("lab")) => {
                Answer::Whole(archive("pier", ""))
            }
            (["acme", "private", "releases", "download", _, name], None) => {
                wanted_name = name.to_string();
                Answer::Status(404)
            }
            (["repos", "acme", "private", "releases", "tags", "v2.0.0"], Some("hub")) => {
                let url = format!("https://{}/assets/1", request.host);
                release(
                    json!({"tag_name": "v2.0.0", "assets": [{"name": wanted_name, "url": url}]}),
                )
            }
            (["repos", "acme", "huge", "releases", "latest"], _) => {
                Answer::Whole(vec![b' '; (64 << 20) + 1])
            }
            _ => Answer::Status(404),
        }
    });
    let host = &site.host;
    let public = format!("plugin install resource dock --server github://{host}/acme");
    sandbox.env("SSL_CERT_FILE", "stranger.crt").run(&public).failure().stderr_has("UnknownIssuer");
    sandbox.env("SSL_CERT_FILE", "authority.crt").run(&public).success();
    sandbox
        .run(&format!("{public}/huge").replace("dock", "quay"))
        .failure()
        .stderr_has("than 64 MiB");

    let private =
        format!("plugin install resource dock 2.0.0 --server github://{host}/acme/private");
    sandbox.run(&private).failure().stderr_has("404");
    sandbox.env("GITHUB_TOKEN", "hub").run(&private).success();
    sandbox.env("GITLAB_TOKEN", "lab");
    sandbox.run(&format!("plugin install resource pier --server gitlab://{host}/7")).success();
    assert_eq!(installed(&sandbox), ["dock 1.4.0", "dock 2.0.0", "pier 1.4.0"]);
}

#[test]
fn a_download_that_breaks_off_is_tried_again() {
    let (sandbox, archive) = (Sandbox::new(), archive("dock", ""));
    let mut breaks = 0..2;
    let site = Site::start(None, move |_| match breaks.next() {
        Some(_) => Answer::Half(archive.clone()),
        None => Answer::Whole(archive.clone()),
    });
    sandbox
        .run(&format!("plugin install resource dock 1.0.0 --server http://{}", site.host))
        .success();
    assert_eq!((installed(&sandbox), site.paths().len()), (vec!["dock 1.0.0".into()], 3));
}
