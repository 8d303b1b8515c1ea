//! Real storage servers on loopback, each stopped when it is dropped.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use base64::prelude::*;
use nix::sys::signal::Signal;
use nix::unistd::Uid;
use ring::hmac;
use tempfile::TempDir;

pub use crate::support::servers::StandIn;
use crate::support::servers::{Moto, free_port_pair, http};
use crate::support::{Running, tools};

pub const BUCKET: &str = "state";

/// moto's S3, with the bucket [`BUCKET`].
pub fn s3() -> Option<Moto> {
    let moto = Moto::start()?;
    let (status, answer) = http("PUT", &format!("{}/{BUCKET}", moto.url), &[], "").unwrap();
    assert_eq!(status, 200, "{answer}");
    Some(moto)
}

/// Azure Blob Storage, with the container [`BUCKET`].
pub struct Azurite {
    pub port: u16,
    _server: Running,
    _folder: TempDir,
}

impl Azurite {
    pub const ACCOUNT: &str = "acme";
    pub const KEY: &str = "bm90IGEgcmVhbCBrZXk=";

    pub fn start() -> Option<Self> {
        let script =
            tools::npm("azurite", &["azurite@3.35.0"])?.join("node_modules/.bin/azurite-blob");
        let (port, folder, account) = (free_port_pair(), TempDir::new().unwrap(), Self::ACCOUNT);
        let mut command = Command::new(script);
        command.current_dir(&folder).env("AZURITE_ACCOUNTS", format!("{account}:{}", Self::KEY));
        command.args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string()]);
        command.args(["--inMemoryPersistence", "--disableTelemetry", "--silent"]);
        let mut server = Running::start(&mut command);
        server.until("it listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());

        let now = jiff::Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
        let version = "2021-08-06";
        let resource = format!("/{account}/{account}/{BUCKET}\nrestype:container");
        let signed =
            format!("PUT{}x-ms-date:{now}\nx-ms-version:{version}\n{resource}", "\n".repeat(12));
        let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(Self::KEY).unwrap());
        let signature = BASE64_STANDARD.encode(hmac::sign(&key, signed.as_bytes()));
        let authorization = format!("SharedKey {account}:{signature}");
        let headers =
            [("x-ms-date", &*now), ("x-ms-version", version), ("authorization", &authorization)];
        let url = format!("http://127.0.0.1:{port}/{account}/{BUCKET}?restype=container");
        let (status, answer) = http("PUT", &url, &headers, "").unwrap();
        assert_eq!(status, 201, "{answer}");
        Some(Self { port, _server: server, _folder: folder })
    }
}

/// Has the database `postgres` and the user `operator`.
pub struct Postgres {
    pub port: u16,
    prefix: PathBuf,
    server: Option<Running>,
    _folder: TempDir,
}

impl Postgres {
    pub const PASSWORD: &str = "hush/db";

    /// `tls` is the text of the server's certificate and key.
    pub fn start(tls: Option<(&str, &str)>) -> Option<Self> {
        let prefix = tools::conda("postgresql", &["postgresql=18.6"])?;
        let folder = TempDir::new().unwrap();
        // The server will not run as root, so there it gets a user namespace with another name.
        let launcher: &[&str] = match Uid::effective().is_root() {
            true => tools::require("unshare").map(|_| &["unshare", "--map-user=nobody"])?,
            false => &["env"],
        };
        let private = |name: &str, text: &str| {
            let path = folder.path().join(name);
            let draft = tempfile::NamedTempFile::new_in(&folder).unwrap();
            draft.persist(&path).unwrap().write_all(text.as_bytes()).unwrap();
            path.display().to_string()
        };
        let tool = |name: &str| {
            let mut command = Command::new(launcher[0]);
            command.args(&launcher[1..]).arg(prefix.join("bin").join(name)).args(["-D", "data"]);
            command.env("LC_ALL", "C").current_dir(&folder);
            command
        };
        let password = private("password", Self::PASSWORD);
        tools::run(tool("initdb").args([
            "-U",
            "operator",
            "-A",
            "scram-sha-256",
            "--no-sync",
            "--pwfile",
            &password,
        ]));

        let (port, mut command) = (free_port_pair(), tool("postgres"));
        command.args(["-h", "127.0.0.1", "-k", "", "-F", "-p", &port.to_string()]);
        if let Some((certificate, key)) = tls {
            command
                .arg("-l")
                .arg(format!("--ssl_cert_file={}", private("server.crt", certificate)));
            command.arg(format!("--ssl_key_file={}", private("server.key", key)));
        }
        let mut server = Running::start(&mut command);
        let status = folder.path().join("data/postmaster.pid");
        server.until("it is ready", || {
            fs::read_to_string(&status).is_ok_and(|it| it.contains("ready"))
        });
        Some(Self { port, prefix, server: Some(server), _folder: folder })
    }

    /// A program that came with the server, such as `psql`.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(self.prefix.join("bin").join(name));
        command.env_clear().env("PGHOST", "127.0.0.1").env("PGPORT", self.port.to_string());
        command
            .env("PGUSER", "operator")
            .env("PGPASSWORD", Self::PASSWORD)
            .env("PGDATABASE", "postgres");
        command
    }
}

/// Killed outright, it would leave its workers and shared memory behind.
impl Drop for Postgres {
    fn drop(&mut self) {
        if let Some(server) = self.server.take() {
            server.signal(Signal::SIGQUIT);
            server.finish();
        }
    }
}
