//! Downloads from a server on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use flate2::write::GzEncoder;
use ring::digest::{SHA256, digest};

use crate::support::Sandbox;

const CACHE: &str = "../home/.pulumi/plugins";

fn archive(name: &str, script: &str) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    let script = format!("#!/bin/sh\n{script}\n");
    let mut header = tar::Header::new_gnu();
    header.set_mode(0o755);
    header.set_size(script.len() as u64);
    builder.append_data(&mut header, format!("pulumi-resource-{name}"), script.as_bytes()).unwrap();
    builder.into_inner().unwrap().finish().unwrap()
}

/// Answers `/whole/...` with the archive, `/half/...` with half of it, and all else with 404.
struct Site {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    fn serving(archive: Vec<u8>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap();
                log.lock().unwrap().push(path.to_owned());
                let (status, length, body) = match path.split('/').nth(1) {
                    Some("whole") => (200, archive.len(), &archive[..]),
                    Some("half") => (200, archive.len(), &archive[..archive.len() / 2]),
                    _ => (404, 0, &[][..]),
                };
                let head = format!(
                    "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"
                );
                stream.write_all(&[head.as_bytes(), body].concat()).ok();
            }
        });
        Self { url, requests }
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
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
    let site = Site::serving(archive("yard", &sandbox.yard().launcher().unwrap()));
    let resource = "{type: 'yard:index:Crate', options: {version: 1.2.0}}";
    sandbox
        .write("Pulumi.yaml", format!("name: shop\nruntime: yaml\nresources:\n  a: {resource}\n"));
    sandbox
        .env("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES", format!(".*={}/whole/${{VERSION}}", site.url));
    sandbox.up().failure().says("plumb plugin install resource yard 1.2.0");

    sandbox.unset("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION");
    sandbox.run("up --yes").success().says("Downloading resource plugin yard 1.2.0");
    assert_eq!(sandbox.names(), ["a"]);
    assert_eq!(installed(&sandbox), ["yard 1.0.0", "yard 1.2.0"]);
    let [request] = &site.requests()[..] else { panic!("{:?}", site.requests()) };
    assert!(request.starts_with("/whole/1.2.0/pulumi-resource-yard-v1.2.0-"), "{request}");

    sandbox.run("plugin rm --all --yes").success();
    sandbox.run("install").success();
    assert_eq!(installed(&sandbox), ["yard 1.2.0"]);
}

#[test]
fn a_failed_install_says_why_and_leaves_nothing() {
    let (sandbox, site) = (Sandbox::new(), Site::serving(archive("dock", "")));
    let install = |rest: &str| sandbox.run(&format!("plugin install resource {rest}")).failure();
    let url = &site.url;
    install(&format!("dock 1.0.0 --server {}/gone", url.replace("://", "://me:hush-hush@")))
        .says(&format!("download {url}/gone/pulumi-resource-dock-v1.0.0-"))
        .says(".pulumi/plugins/resource-dock-v1.0.0")
        .never_says("hush-hush");
    install(&format!("dock 1.0.0 --server {url}/half")).says("the download broke off");
    install(&format!("dock 1.0.0 --server {url}/whole --checksum abcd")).says("not abcd");
    install(&format!("pier 1.0.0 --server {url}/whole")).says("neither pulumi-resource-pier nor");
    install(&format!("dock --server {url}/whole")).says("has no list of versions");

    let left = fs::read_dir(sandbox.path(CACHE)).unwrap().map(|entry| entry.unwrap().path());
    let left: Vec<_> = left.filter(|path| path.extension().unwrap() != "lock").collect();
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn installs_at_the_same_time_download_once_over_what_a_crash_left() {
    let (sandbox, archive) = (Sandbox::new(), archive("dock", "echo whole"));
    let checksum = hex::encode(digest(&SHA256, &archive));
    let site = Site::serving(archive);
    sandbox.write(format!("{CACHE}/resource-dock-v1.0.0/half"), "");
    sandbox.write(format!("{CACHE}/resource-dock-v1.0.0.partial"), "");
    assert!(installed(&sandbox).is_empty());

    let line = format!(
        "plugin install resource dock v1.0.0 --server {}/whole --checksum {checksum}",
        site.url
    );
    for install in [(); 4].map(|()| sandbox.start(&line)) {
        install.finish().success();
    }
    assert_eq!(site.requests().len(), 1);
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
    sandbox.run("plugin ls").success().says("dock  resource  2.0.0");
}
