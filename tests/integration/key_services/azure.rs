//! Whose token goes to Key Vault and to Blob Storage. Microsoft Entra ID, the metadata service
//! and both of those are one stand-in, whose tokens say where they came from.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::prelude::*;
use ring::digest::{SHA256, digest};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::support::servers::{StandIn, certify};
use crate::support::{Sandbox, tools};

#[derive(Default)]
struct Azure {
    /// The tokens that the vault and the storage account were shown.
    bearers: BTreeSet<String>,
    /// What the metadata service says in place of a token.
    refusal: Option<(StatusCode, &'static str)>,
    assertion: String,
}

async fn answer(
    State(azure): State<Arc<Mutex<Azure>>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    if uri.path().starts_with("/keys/") && !headers.contains_key("authorization") {
        let challenge = r#"Bearer authorization="https://login.example/vaults-own", resource="x""#;
        return (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response();
    }
    answer_with_token(&azure, &uri, &headers, &body).into_response()
}

fn answer_with_token(
    azure: &Mutex<Azure>,
    uri: &Uri,
    headers: &HeaderMap,
    body: &str,
) -> (StatusCode, String) {
    let mut azure = azure.lock().unwrap();
    let fields = format!("{}&{body}", uri.query().unwrap_or_default());
    let fields: HashMap<_, _> = url::form_urlencoded::parse(fields.as_bytes()).collect();
    let source = match uri.path() {
        "/acme/oauth2/v2.0/token" => match fields.get("client_assertion") {
            None if fields["grant_type"] == "password" => {
                assert_eq!([&fields["username"], &fields["password"]], ["op", "a&b"]);
                "user"
            }
            None if fields["client_secret"] == "expired" => {
                let refusal = json!({"error_description": "expired\r\nTrace ID: 1"});
                return (StatusCode::UNAUTHORIZED, refusal.to_string());
            }
            None => "secret",
            Some(assertion) if assertion == "federated" => "workload",
            Some(assertion) => {
                azure.assertion = assertion.to_string();
                "certificate"
            }
        },
        "/metadata/identity/oauth2/token" => match azure.refusal {
            Some((status, text)) => return (status, text.into()),
            None if !headers.contains_key("metadata") => {
                return (StatusCode::BAD_REQUEST, "{}".into());
            }
            None => "machine",
        },
        "/app-service" if headers["x-identity-header"] == "proof" => "app-service",
        "/shell" if headers["metadata"] == "true" => "shell",
        _ => {
            azure.bearers.insert(headers["authorization"].to_str().unwrap().to_owned());
            return (StatusCode::FORBIDDEN, String::new());
        }
    };
    let audience = fields.get("scope").or(fields.get("resource")).unwrap();
    let token = format!("{source} for {}", audience.trim_end_matches("/.default"));
    (StatusCode::OK, json!({"access_token": token, "expires_in": 3600}).to_string())
}

/// A script that prints `answer`, with the audience from its arguments in the place of `%s`.
fn tool(answer: &str) -> String {
    format!(
        r#"for word; do case $word in https:*) scope=$word; esac; done; printf '{answer}' "${{scope%/.default}}""#
    )
}

pub fn az(token: &str) -> String {
    tool(
        &json!({"accessToken": token, "tokenType": "Bearer", "expires_on": 4_000_000_000_u64})
            .to_string(),
    )
}

struct Machine {
    sandbox: Sandbox,
    azure: Arc<Mutex<Azure>>,
    url: String,
    server: StandIn,
}

impl Machine {
    /// It has a managed identity, and both tools are logged in.
    fn start() -> Self {
        let azure = Arc::<Mutex<Azure>>::default();
        let server = StandIn::serve(Router::new().fallback(answer).with_state(azure.clone()));
        let (url, mut sandbox) = (format!("http://127.0.0.1:{}", server.port), Sandbox::new());
        sandbox.env("AZURE_POD_IDENTITY_AUTHORITY_HOST", &url).unset("AZURE_TOKEN_CREDENTIALS");
        sandbox.env("AZURE_AUTHORITY_HOST", &url).env("PLUMB_AZURE_KEY_VAULT_ENDPOINT", &url);
        sandbox.write("Pulumi.yaml", "name: shop\nruntime: yaml\n");
        sandbox.script("bin/az", &az("az for %s"));
        sandbox.script(
            "bin/azd",
            &tool(r#"{"token": "azd for %s", "expiresOn": "2099-01-01T00:00:00Z"}"#),
        );
        let bin = sandbox.path("bin");
        sandbox.add_to_path(bin);
        Self { sandbox, azure, url, server }
    }

    fn commands(&self) -> [String; 2] {
        let blobs = format!(
            "azblob://state?storage_account=acme&protocol=http&domain=127.0.0.1:{}",
            self.server.port
        );
        let vault = "azurekeyvault://acme.vault.azure.net/keys/shop";
        [format!("login '{blobs}'"), format!("stack init dev --secrets-provider {vault}")]
    }

    #[track_caller]
    fn acts_as(&self, source: &str) {
        for command in self.commands() {
            self.sandbox.run(&command).failure();
        }
        let expected = ["https://storage.azure.com", "https://vault.azure.net"]
            .map(|audience| format!("Bearer {source} for {audience}"));
        assert_eq!(std::mem::take(&mut self.azure.lock().unwrap().bearers), expected.into());
    }

    #[track_caller]
    fn is_refused(&self, reason: &str) {
        for command in self.commands() {
            self.sandbox.run(&command).failure().stderr_has(reason);
        }
        assert_eq!(self.azure.lock().unwrap().bearers.len(), 0);
    }

    fn metadata_refuses(&self, status: StatusCode, text: &'static str) {
        self.azure.lock().unwrap().refusal = Some((status, text));
    }
}

#[test]
fn the_first_source_that_is_set_up_serves_the_vault_and_the_blobs() {
    let mut machine = Machine::start();
    machine.acts_as("machine");
    machine.sandbox.env("MSI_ENDPOINT", format!("{}/shell", machine.url));
    machine.acts_as("shell");
    machine.sandbox.env("IDENTITY_ENDPOINT", format!("{}/app-service", machine.url));
    machine.sandbox.env("IDENTITY_HEADER", "proof");
    machine.acts_as("app-service");
    machine.sandbox.write("token", "federated\n");
    machine.sandbox.env("AZURE_TENANT_ID", "acme").env("AZURE_CLIENT_ID", "app");
    machine.sandbox.env("AZURE_FEDERATED_TOKEN_FILE", "token");
    machine.acts_as("workload");
    machine.sandbox.env("AZURE_USERNAME", "op").env("AZURE_PASSWORD", "a&b");
    machine.acts_as("user");
    machine.sandbox.env("AZURE_CLIENT_SECRET", "hush");
    machine.acts_as("secret");
    machine.sandbox.env("AZURE_CLIENT_SECRET", "expired");
    machine.is_refused("refused the credentials: expired");

    for (selection, source) in [("dev", "az"), ("WorkloadIdentityCredential", "workload")] {
        machine.sandbox.env("AZURE_TOKEN_CREDENTIALS", selection);
        machine.acts_as(source);
    }
    machine.sandbox.env("AZURE_TOKEN_CREDENTIALS", "production");
    machine.is_refused("AZURE_TOKEN_CREDENTIALS is \"production\"");
}

#[test]
fn the_tools_serve_a_machine_that_has_no_identity() {
    let mut machine = Machine::start();
    machine.metadata_refuses(StatusCode::NOT_FOUND, "another cloud's page");
    machine.acts_as("az");
    machine.metadata_refuses(StatusCode::BAD_REQUEST, r#"{"error_description": "not assigned"}"#);
    machine.acts_as("az");
    machine.sandbox.env("AZURE_CLIENT_ID", "mistyped");
    machine.is_refused("not assigned");
    machine.sandbox.unset("AZURE_CLIENT_ID");

    // One that is logged in does not give way to the next.
    machine.sandbox.script("bin/az", r#"echo '{"accessToken": "old", "tokenType": "Bearer"}'"#);
    machine.is_refused("az has to be 2.54 or newer");
    machine.sandbox.script("bin/az", "echo 'logged out' >&2; exit 1");
    machine.acts_as("azd");
    machine.sandbox.script("bin/azd", "exit 1");
    machine.is_refused("az failed: logged out");
}

#[test]
fn a_certificate_signs_the_login() {
    let mut machine = Machine::start();
    let Some(()) = certify(&machine.sandbox) else { return };
    let sandbox = &mut machine.sandbox;
    let pem = ["authority.crt", "server.key", "server.crt"].map(|name| sandbox.read(name));
    sandbox.write("app.pem", format!("\u{feff}{}", pem.concat().replace('\n', "\r\n")));
    sandbox.env("AZURE_TENANT_ID", "acme").env("AZURE_CLIENT_ID", "app");
    sandbox.env("AZURE_CLIENT_CERTIFICATE_PATH", "app.pem");
    machine.acts_as("certificate");

    let assertion = machine.azure.lock().unwrap().assertion.clone();
    let parts = assertion.split('.').map(|part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap());
    let parts: Vec<_> = parts.collect();
    let [header, claims] = [0, 1].map(|at| serde_json::from_slice::<Value>(&parts[at]).unwrap());
    let certificate = CertificateDer::from_pem_slice(pem[2].as_bytes()).unwrap();
    let thumbprint = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, &certificate));
    assert_eq!(header, json!({"alg": "PS256", "typ": "JWT", "x5t#S256": thumbprint}));
    assert_eq!(claims["aud"], format!("{}/acme/oauth2/v2.0/token", machine.url));
    assert_eq!([&claims["iss"], &claims["sub"]], ["app", "app"]);
    machine.sandbox.write("signed", assertion.rsplit_once('.').unwrap().0);
    machine.sandbox.write("signature", &parts[2]);
    let verify = "dgst -sha256 -sigopt rsa_padding_mode:pss -prverify server.key \
                  -signature signature signed";
    tools::run(machine.sandbox.tool("openssl").args(verify.split_whitespace()));

    for (file, reason) in
        [("server.crt", "no unencrypted private key"), ("server.key", "no certificate")]
    {
        machine.sandbox.env("AZURE_CLIENT_CERTIFICATE_PATH", file);
        machine.is_refused(reason);
    }
}

#[test]
fn az_is_asked_for_the_tenant_that_the_vault_names() {
    let mut machine = Machine::start();
    machine.sandbox.env("AZURE_TOKEN_CREDENTIALS", "AzureCliCredential");
    machine.sandbox.script("bin/az", &format!("echo $@ > $HOME/asked; {}", az("az for %s")));
    let [_, vault] = machine.commands();
    machine.sandbox.run(&vault).failure();
    assert!(machine.sandbox.read("../home/asked").contains("--tenant vaults-own"));
}
