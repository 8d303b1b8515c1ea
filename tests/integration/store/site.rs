//! A backend of any kind with its server, and projects that keep their state there.

use std::any::Any;
use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::cloud::{self, Cloud};
use super::gcs;
use super::proxy::Proxy;
use super::servers::{self, Azurite, BUCKET, Postgres, StandIn};
use crate::support::servers::Moto;
use crate::support::{Running, Sandbox};

pub const UP: &str = "up --yes --skip-preview";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Disk,
    S3,
    Azure,
    Gcs,
    Postgres,
    Cloud,
}

pub struct Site {
    pub kind: Kind,
    pub variables: Vec<(&'static str, String)>,
    /// Every request passes through it. `None` for a disk.
    proxy: Option<Proxy>,
    server: Box<dyn Any>,
}

impl Site {
    pub fn start(kind: Kind) -> Option<Self> {
        fn parts<S: Any>(port: impl Fn(&S) -> u16, server: S) -> (u16, Box<dyn Any>) {
            (port(&server), Box::new(server))
        }
        let (port, server) = match kind {
            Kind::Disk => parts(|_| 0, TempDir::new().unwrap()),
            Kind::S3 => {
                parts(|it: &Moto| url::Url::parse(&it.url).unwrap().port().unwrap(), servers::s3()?)
            }
            Kind::Azure => parts(|it: &Azurite| it.port, Azurite::start()?),
            Kind::Gcs => parts(|it: &StandIn| it.port, gcs::start()),
            Kind::Postgres => parts(|it: &Postgres| it.port, Postgres::start(None)?),
            Kind::Cloud => parts(|it: &Cloud| it.server.port, Cloud::start()),
        };
        let proxy = (kind != Kind::Disk).then(|| Proxy::to(port));
        let host = format!("127.0.0.1:{}", proxy.as_ref().map_or(0, |proxy| proxy.port));
        let account = Azurite::ACCOUNT;
        let (url, others) = match kind {
            Kind::Disk => {
                (format!("file://{}", server.downcast_ref::<TempDir>()?.path().display()), vec![])
            }
            Kind::S3 => (
                format!("s3://{BUCKET}/team?endpoint={host}&disableSSL=true&region=us-east-1"),
                vec![("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "test")],
            ),
            Kind::Azure => (
                format!(
                    "azblob://{BUCKET}/team?storage_account={account}&protocol=http&domain={host}"
                ),
                vec![("AZURE_STORAGE_KEY", Azurite::KEY)],
            ),
            Kind::Gcs => (format!("gs://{BUCKET}/team"), vec![("STORAGE_EMULATOR_HOST", &*host)]),
            Kind::Postgres => (
                format!("postgres://operator@{host}/postgres?sslmode=disable"),
                vec![("PGPASSWORD", Postgres::PASSWORD)],
            ),
            Kind::Cloud => (format!("http://{host}"), vec![("PULUMI_ACCESS_TOKEN", cloud::TOKEN)]),
        };
        let others = others.into_iter().map(|(name, value)| (name, value.to_owned()));
        let variables = others.chain([("PULUMI_BACKEND_URL", url)]).collect();
        Some(Self { kind, variables, proxy, server })
    }

    pub fn proxy(&self) -> &Proxy {
        self.proxy.as_ref().unwrap()
    }

    pub fn server<S: Any>(&self) -> &S {
        self.server.downcast_ref().unwrap()
    }

    pub fn organization(&self) -> &str {
        if self.kind == Kind::Cloud { "acme" } else { "organization" }
    }

    /// A machine of its own, which shares nothing but the backend with any other.
    pub fn machine(&self) -> Sandbox {
        let mut sandbox = Sandbox::new();
        for (name, value) in &self.variables {
            sandbox.env(name, value);
        }
        sandbox
    }

    /// A new project with the stack `dev`, on a machine of its own.
    pub fn project(&self, name: &str, body: Value) -> Sandbox {
        let sandbox = self.machine();
        sandbox.program(name, body);
        sandbox.run("stack init dev").success();
        sandbox
    }

    /// A checkout of the same project on another machine.
    pub fn colleague(&self, of: &Sandbox) -> Sandbox {
        let sandbox = self.machine();
        for file in ["Pulumi.yaml", "Pulumi.dev.yaml"] {
            fs::copy(of.path(file), sandbox.path(file)).ok();
        }
        sandbox.run("stack select dev").success();
        sandbox
    }
}

/// A resource that is the file `cloud/<name>`.
pub fn file(name: &str, after: &[&str]) -> Value {
    let after: Vec<_> = after.iter().map(|name| format!("${{{name}}}")).collect();
    json!({
        "type": "plumb:File",
        "properties": {"path": format!("cloud/{name}"), "content": name},
        "options": {"dependsOn": after},
    })
}

/// Creates `before`, and then `gate`, which waits for [`Sandbox::open_gate`], and then `after`.
pub fn gated() -> Value {
    let wait = "touch waiting; until test -e open; do sleep 0.05; done";
    let gate = json!({
        "type": "plumb:Command", "properties": {"create": wait}, "options": {"dependsOn": ["${before}"]},
    });
    json!({"resources": {"before": file("before", &[]), "gate": gate, "after": file("after", &["gate"])}})
}

impl Sandbox {
    /// Writes a YAML project whose other keys are in `body`.
    pub(super) fn program(&self, name: &str, mut body: Value) {
        (body["name"], body["runtime"]) = (name.into(), "yaml".into());
        self.write("Pulumi.yaml", format!("{body:#}"));
        fs::create_dir_all(self.path("cloud")).unwrap();
    }

    /// Starts an update of a [`gated`] program, and returns when it is at the gate.
    pub(super) fn up_to_gate(&self) -> Running {
        let mut run = self.start(UP);
        run.until("the gate is reached", || self.path("waiting").exists());
        run
    }

    pub(super) fn open_gate(&self) {
        self.write("open", "");
    }

    /// The [`file`] resources that exist.
    pub(super) fn files(&self) -> BTreeSet<String> {
        let entries = fs::read_dir(self.path("cloud")).unwrap().flatten();
        let names = entries.map(|entry| entry.file_name().into_string().unwrap());
        names.filter(|name| !name.starts_with('.')).collect()
    }

    /// Such as `creating a`.
    pub(super) fn pending(&self) -> Vec<String> {
        pending_in(&self.state())
    }
}

pub fn name_of(resource: &Value) -> &str {
    resource["urn"].as_str().unwrap().rsplit("::").next().unwrap()
}

pub fn pending_in(state: &Value) -> Vec<String> {
    let operations = state["pending_operations"].as_array().into_iter().flatten();
    operations
        .map(|it| format!("{} {}", it["type"].as_str().unwrap(), name_of(&it["resource"])))
        .collect()
}
