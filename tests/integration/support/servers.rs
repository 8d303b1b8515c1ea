//! Real servers on loopback, each started for one test and stopped with it.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use axum::Router;
use serde_json::Value;
use tempfile::TempDir;

use super::{Running, Sandbox, tools};

/// AWS, played by moto.
pub struct Moto {
    pub url: String,
    /// An interpreter that has boto3.
    pub python: PathBuf,
    _server: Server,
}

impl Moto {
    pub fn start() -> Option<Self> {
        let prefix = tools::pip("moto", &["moto[server]==5.2.7"])?;
        let server =
            Server::start(prefix.join("bin/moto_server"), "/moto-api/", |command, port| {
                command.args(["-H", "127.0.0.1", "-p", &port.to_string()]);
                command.env("MOTO_EC2_LOAD_DEFAULT_AMIS", "false");
            });
        Some(Self { url: server.url.clone(), python: prefix.join("bin/python"), _server: server })
    }

    /// Makes this the AWS of every command in the sandbox.
    pub fn configure(&self, sandbox: &mut Sandbox) {
        sandbox.env("AWS_ENDPOINT_URL", &self.url).env("AWS_REGION", "us-east-1");
        sandbox.env("AWS_ACCESS_KEY_ID", "test").env("AWS_SECRET_ACCESS_KEY", "test");
    }

    /// Calls a service that speaks JSON, with a target such as `TrentService.CreateKey`.
    #[track_caller]
    pub fn call(&self, service: &str, target: &str, input: &Value) -> Value {
        let scope = format!("test/20260101/us-east-1/{service}/aws4_request");
        let headers = [
            ("authorization", &*format!("AWS4-HMAC-SHA256 Credential={scope}, Signature=0")),
            ("content-type", "application/x-amz-json-1.1"),
            ("x-amz-target", target),
        ];
        post_json(&self.url, &headers, input)
    }
}

/// HashiCorp Vault in its development mode.
pub struct Vault {
    pub url: String,
    _server: Server,
}

impl Vault {
    pub const ROOT_TOKEN: &str = "test-root";

    pub fn start() -> Option<Self> {
        let prefix = tools::conda("vault", &["vault=2.0.1"])?;
        // This mount is the last thing that the server sets up.
        let ready = "/v1/secret/config";
        let server = Server::start(prefix.join("bin/vault"), ready, |command, port| {
            command.args(["server", "-dev", "-dev-no-store-token"]);
            command.arg(format!("-dev-root-token-id={}", Self::ROOT_TOKEN));
            command.arg(format!("-dev-listen-address=127.0.0.1:{port}"));
        });
        Some(Self { url: server.url.clone(), _server: server })
    }

    pub fn configure(&self, sandbox: &mut Sandbox) {
        sandbox.env("VAULT_ADDR", &self.url).env("VAULT_TOKEN", Self::ROOT_TOKEN);
    }

    /// `path` is below `/v1/`.
    #[track_caller]
    pub fn write(&self, path: &str, body: &Value) -> Value {
        post_json(&format!("{}/v1/{path}", self.url), &[("x-vault-token", Self::ROOT_TOKEN)], body)
    }
}

/// A stand-in of our own, served from this process.
pub struct StandIn {
    pub port: u16,
    _runtime: tokio::runtime::Runtime,
}

impl StandIn {
    pub fn serve(routes: Router) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        runtime.spawn(async { axum::serve(listener, routes).await });
        Self { port, _runtime: runtime }
    }
}

struct Server {
    url: String,
    _process: Running,
    _home: TempDir,
}

impl Server {
    /// Waits until `ready_path` answers with success.
    fn start(program: PathBuf, ready_path: &str, set_up: impl FnOnce(&mut Command, u16)) -> Self {
        let (port, home) = (free_port_pair(), TempDir::new().unwrap());
        let mut command = Command::new(program);
        command.env_clear().env("HOME", home.path()).env("PATH", "/usr/bin:/bin");
        set_up(&mut command, port);
        let (url, mut process) = (format!("http://127.0.0.1:{port}"), Running::start(&mut command));
        process.until("the server answers", || {
            let token = [("x-vault-token", Vault::ROOT_TOKEN)];
            http("GET", &format!("{url}{ready_path}"), &token, "").is_ok_and(|it| it.0 == 200)
        });
        Self { url, _process: process, _home: home }
    }
}

/// A free port with a free one above it, which Vault takes too. They lie below the range that the
/// system hands out by itself, so nothing else takes them in the meantime.
pub fn free_port_pair() -> u16 {
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let random = || 10_000 + (uuid::Uuid::new_v4().as_u128() % 10_000) as u16 * 2;
    std::iter::repeat_with(random).find(|port| is_free(*port) && is_free(port + 1)).unwrap()
}

#[track_caller]
fn post_json(url: &str, headers: &[(&str, &str)], body: &Value) -> Value {
    let (status, answer) = http("POST", url, headers, &body.to_string()).unwrap();
    assert!((200..300).contains(&status), "{url} answered {status}: {answer}");
    serde_json::from_str(&answer).unwrap_or_default()
}

#[expect(deprecated, reason = "plumb itself uses ring")]
pub fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Writes `<name>.crt` and `<name>.key` for `authority`, for `stranger`, and for `server`, which is
/// `localhost` on the word of `authority`.
pub fn certify(sandbox: &Sandbox) -> Option<()> {
    let openssl = tools::require("openssl")?;
    let issued = "-CA authority.crt -CAkey authority.key -addext basicConstraints=CA:FALSE \
                  -addext subjectAltName=DNS:localhost";
    for (name, more) in [("authority", ""), ("stranger", ""), ("server", issued)] {
        let line = format!(
            "req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"
        );
        tools::run(sandbox.tool(&openssl).args(line.split_whitespace()));
    }
    Some(())
}

/// The status and body of the answer. Not for use inside an async test.
pub fn http(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> reqwest::Result<(u16, String)> {
    let _ = crypto().install_default();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let mut request = client.request(method.parse().unwrap(), url).body(body.to_owned());
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let response = request.send().await?;
        Ok((response.status().as_u16(), response.text().await?))
    })
}
