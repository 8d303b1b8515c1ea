//! A private registry on loopback, whose releases are signed by gpg.

use std::collections::HashMap;
use std::fs;
use std::io::{Cursor, Write};
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::binary;
use crate::support::servers::StandIn;
use crate::support::{Sandbox, tools};

pub const PLATFORMS: [&str; 4] = ["darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64"];
pub const RELEASE: &str = "/v1/acme/dice/1.2.0/download";

/// So long ago that a key which lasts a year has expired.
const SIGNING_DAY: &str = "20200101T000000!";

/// A binary that hands over to the real provider, which keeps an archive small.
pub fn script(remark: &str) -> Option<String> {
    Some(format!("#!/bin/sh\n# {remark}\nexec '{}'\n", binary("random")?.display()))
}

pub fn archive(remark: &str) -> Option<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("terraform-provider-dice_v1.2.0", zip::write::SimpleFileOptions::default())
        .unwrap();
    zip.write_all(script(remark)?.as_bytes()).unwrap();
    Some(zip.finish().unwrap().into_inner())
}

/// A keyring with one key.
pub struct Signer {
    home: TempDir,
}

impl Signer {
    /// `key` is gpg's algorithm, usage and lifetime, such as `ed25519 sign never`.
    pub fn new(key: &str) -> Option<Self> {
        tools::require("gpg")?;
        let signer = Self { home: TempDir::new().unwrap() };
        signer.gpg(&format!("--quick-generate-key releases@acme.example {key}"));
        Some(signer)
    }

    pub fn add_subkey(&self, key: &str) {
        self.gpg(&format!("--quick-add-key {} {key}", self.fingerprint()));
    }

    pub fn revoke(&self) {
        let prepared =
            self.home.path().join(format!("openpgp-revocs.d/{}.rev", self.fingerprint()));
        let armed = fs::read_to_string(prepared).unwrap().replace(":-----BEGIN", "-----BEGIN");
        fs::write(self.home.path().join("revocation"), armed).unwrap();
        self.gpg("--import revocation");
    }

    pub fn keys(&self) -> Value {
        let armor = String::from_utf8(self.gpg("--armor --export")).unwrap();
        json!({"gpg_public_keys": [{"ascii_armor": armor}]})
    }

    pub fn sign(&self, document: &[u8]) -> Vec<u8> {
        fs::write(self.home.path().join("document"), document).unwrap();
        self.gpg("--output - --detach-sign document")
    }

    fn fingerprint(&self) -> String {
        let listing = String::from_utf8(self.gpg("--list-keys --with-colons")).unwrap();
        listing.lines().find_map(|line| line.strip_prefix("fpr:")).unwrap().replace(':', "")
    }

    fn gpg(&self, arguments: &str) -> Vec<u8> {
        let mut command = Command::new("gpg");
        command.env("GNUPGHOME", self.home.path()).current_dir(self.home.path());
        command.args(["--batch", "--passphrase", "", "--faked-system-time", SIGNING_DAY]);
        let output = command.args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }
}

impl Drop for Signer {
    fn drop(&mut self) {
        let mut command = Command::new("gpgconf");
        command.env("GNUPGHOME", self.home.path()).args(["--kill", "gpg-agent"]).output().ok();
    }
}

/// It has `acme/dice` 1.2.0. Its files take no token, and its first answer is a 503.
pub struct Registry {
    server: StandIn,
    pages: Arc<Mutex<HashMap<String, Vec<u8>>>>,
}

impl Registry {
    pub fn start(archive: &[u8], signer: &Signer) -> Self {
        let pages = Arc::<Mutex<HashMap<String, Vec<u8>>>>::default();
        let (served, is_busy) = (pages.clone(), Arc::new(Mutex::new(true)));
        let answer = move |uri: Uri, headers: HeaderMap| async move {
            if std::mem::take(&mut *is_busy.lock().unwrap()) {
                return Err(StatusCode::SERVICE_UNAVAILABLE);
            }
            let token = headers.get("authorization").map(|token| token.to_str().unwrap());
            if token != (!uri.path().starts_with("/files/")).then_some("Bearer sesame") {
                return Err(StatusCode::UNAUTHORIZED);
            }
            let pages = served.lock().unwrap();
            let found = pages.iter().find(|(path, _)| uri.path().starts_with(*path));
            found.map(|(_, page)| page.clone()).ok_or(StatusCode::NOT_FOUND)
        };
        let registry = Self { server: StandIn::serve(Router::new().fallback(answer)), pages };
        let versions = ["1.1.0", "1.2.0", "2.0.0"].map(|version| json!({"version": version}));
        registry.serve("/.well-known/terraform.json", json!({"providers.v1": "/v1/"}).to_string());
        registry.serve("/v1/acme/dice/versions", json!({"versions": versions}).to_string());
        registry.publish(archive, signer);
        registry
    }

    /// The same archive stands for every platform.
    pub fn publish(&self, archive: &[u8], signer: &Signer) {
        let checksum = hex::encode(digest(&SHA256, archive));
        let names = PLATFORMS.map(|platform| format!("dice_{platform}.zip"));
        let list: String = names.iter().map(|name| format!("{checksum}  {name}\n")).collect();
        let release = json!({
            "filename": format!("dice_{}.zip", platform()),
            "download_url": "/files/dice.zip",
            "shasums_url": "/files/SUMS",
            "shasums_signature_url": "/files/signature",
            "shasum": checksum,
            "signing_keys": signer.keys(),
        });
        self.serve(RELEASE, release.to_string());
        self.serve("/files/signature", signer.sign(list.as_bytes()));
        self.serve("/files/SUMS", list);
        self.serve("/files/dice.zip", archive);
    }

    /// Returns what it served there before.
    pub fn serve(&self, path: &str, page: impl Into<Vec<u8>>) -> Vec<u8> {
        self.pages.lock().unwrap().insert(path.into(), page.into()).unwrap_or_default()
    }

    pub fn set(&self, field: &str, value: Value) {
        let mut release: Value = serde_json::from_slice(&self.serve(RELEASE, "")).unwrap();
        release[field] = value;
        self.serve(RELEASE, release.to_string());
    }

    pub fn clear(&self) {
        self.pages.lock().unwrap().clear();
    }

    /// The provider's address.
    pub fn dice(&self) -> String {
        format!("127.0.0.1:{}/acme/dice", self.server.port)
    }

    pub fn log_in(&self, sandbox: &mut Sandbox) {
        sandbox.env(&format!("TF_TOKEN_127_0_0_1_{}", self.server.port), "sesame");
    }
}

pub fn platform() -> &'static str {
    let is_linux = usize::from(cfg!(target_os = "linux"));
    PLATFORMS[2 * is_linux + usize::from(cfg!(target_arch = "aarch64"))]
}
