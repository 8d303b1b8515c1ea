//! With a proxy set, what is meant for this machine stays on it.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use base64::prelude::*;

use super::servers::StandIn;
use super::site::{Kind, Site};
use crate::plugins::site;
use crate::support::Sandbox;
use crate::support::servers::certify;

/// Refuses everything, and notes each request with the login that it came with.
struct WebProxy {
    requests: Arc<Mutex<Vec<String>>>,
    server: StandIn,
}

impl WebProxy {
    fn start() -> Self {
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let noted = requests.clone();
        let refuse = async move |uri: Uri, headers: HeaderMap| {
            let login = headers.get("proxy-authorization").map_or("", |it| it.to_str().unwrap());
            noted.lock().unwrap().push(format!("{uri} {login}"));
            StatusCode::FORBIDDEN
        };
        Self { requests, server: StandIn::serve(Router::new().fallback(refuse)) }
    }

    fn configure(&self, sandbox: &mut Sandbox) {
        for name in ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"] {
            sandbox.env(name, format!("http://me:p%40ss@127.0.0.1:{}", self.server.port));
        }
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

#[test]
fn a_backend_on_loopback_is_reached_directly_and_any_other_through_the_proxy() {
    let proxy = WebProxy::start();
    for kind in [Kind::Cloud, Kind::Gcs] {
        let site = Site::start(kind).unwrap();
        let mut machine = site.machine();
        proxy.configure(&mut machine);
        machine.run("stack ls --all").success();
    }
    assert_eq!(proxy.requests(), [""; 0]);

    let mut machine = Sandbox::new();
    proxy.configure(&mut machine);
    machine.env("PULUMI_ACCESS_TOKEN", "pul-hush").run("login http://cloud.invalid").failure();
    let login = BASE64_STANDARD.encode("me:p@ss");
    assert_eq!(proxy.requests(), [format!("http://cloud.invalid/api/user Basic {login}")]);
    machine.env("STORAGE_EMULATOR_HOST", "storage.invalid").run("login gs://state").failure();
    assert!(proxy.requests()[1].starts_with("http://storage.invalid/"));
}

#[test]
fn programs_and_plugins_call_plumb_directly() {
    let proxy = WebProxy::start();
    let python = Sandbox::python("from yard import Crate\nCrate('a')\n");
    let node = Sandbox::node("index.js", "new (require('./yard').Crate)('a', {});\n");
    for mut sandbox in [python, node].into_iter().flatten() {
        proxy.configure(&mut sandbox);
        sandbox.up().success();
        assert!(sandbox.names().contains(&"a".to_owned()));
    }
    assert_eq!(proxy.requests(), [""; 0]);
}

#[test]
fn aws_is_asked_for_keys_through_the_proxy() {
    let (proxy, mut machine) = (WebProxy::start(), Sandbox::new());
    proxy.configure(&mut machine);
    machine.write("token", "federated");
    machine.env("AWS_WEB_IDENTITY_TOKEN_FILE", "token").env("AWS_REGION", "us-east-1");
    machine.env("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/deployer");
    machine.env("AWS_ENDPOINT_URL", "http://aws.invalid").run("login s3://state").failure();
    assert!(proxy.requests()[0].starts_with("http://aws.invalid/ Basic"), "{:?}", proxy.requests());
}

#[test]
fn aws_is_trusted_by_the_bundle_that_is_named() {
    let mut machine = Sandbox::new();
    let Some(()) = certify(&machine) else { return };
    let site = site::Site::start(Some(&machine.path("")), |_| site::Answer::Status(403));
    machine.env("AWS_ACCESS_KEY_ID", "id").env("AWS_SECRET_ACCESS_KEY", "hush");
    machine.env("AWS_REGION", "us-east-1");
    let login = format!("login 's3://state?endpoint=https://{}&use_path_style=true'", site.host);
    machine.env("AWS_CA_BUNDLE", "stranger.crt").run(&login).failure();
    assert_eq!(site.paths(), [""; 0]);
    machine.env("AWS_CA_BUNDLE", "authority.crt").run(&login).failure();
    assert!(site.paths()[0].starts_with("/state"));
}
