//! Whose token goes to Cloud KMS. Google's token servers, the metadata server and Cloud KMS are one
//! stand-in, whose tokens say where they came from.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::servers::{StandIn, certify};
use crate::support::{Sandbox, tools};

const INIT: &str =
    "stack init dev --secrets-provider gcpkms://projects/p/locations/l/keyRings/r/cryptoKeys/k";
const IMPERSONATION: &str =
    "/v1/projects/-/serviceAccounts/deployer@acme.example:generateAccessToken";

#[derive(Default)]
struct Google {
    /// The token that Cloud KMS was shown.
    bearer: Option<String>,
    /// How many more calls fail for a moment.
    outages: usize,
}

async fn answer(
    State(google): State<Arc<Mutex<Google>>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let mut google = google.lock().unwrap();
    if google.outages > 0 {
        google.outages -= 1;
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    let bearer = || headers["authorization"].to_str().unwrap().replace("Bearer ", "");
    let token = match uri.path() {
        "/exchange" => {
            let form: HashMap<_, _> = url::form_urlencoded::parse(body.as_bytes()).collect();
            if form["subject_token"] == "expired" {
                let refusal = json!({"error": "invalid_grant", "error_description": "too old"});
                return (StatusCode::BAD_REQUEST, axum::Json(refusal)).into_response();
            }
            format!("federated-{}", form["subject_token"])
        }
        "/refresh" => "user".to_owned(),
        "/computeMetadata/v1/instance/service-accounts/default/token" => "machine".to_owned(),
        IMPERSONATION => {
            let token = format!("deployer-for-{}", bearer());
            let answer = json!({"accessToken": token, "expireTime": "2099-01-01T00:00:00Z"});
            return axum::Json(answer).into_response();
        }
        _ => {
            google.bearer = Some(bearer());
            return StatusCode::FORBIDDEN.into_response();
        }
    };
    let answer = json!({
        "access_token": token, "token_type": "Bearer", "expires_in": 3600,
        "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
    });
    ([("metadata-flavor", "Google")], axum::Json(answer)).into_response()
}

struct Machine {
    sandbox: Sandbox,
    google: Arc<Mutex<Google>>,
    url: String,
    server: StandIn,
}

impl Machine {
    fn start() -> Self {
        let google = Arc::<Mutex<Google>>::default();
        let server = StandIn::serve(Router::new().fallback(answer).with_state(google.clone()));
        let host = format!("127.0.0.1:{}", server.port);
        let url = format!("http://{host}");
        let mut sandbox = Sandbox::new();
        sandbox.env("GCE_METADATA_HOST", host);
        sandbox.env("CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS", &url);
        sandbox.write("Pulumi.yaml", "name: shop\nruntime: yaml\n");
        Self { sandbox, google, url, server }
    }

    #[track_caller]
    fn token(&self) -> String {
        self.sandbox.run(INIT).failure().stderr_has("useToEncrypt");
        self.google.lock().unwrap().bearer.take().unwrap()
    }

    /// Federated with the token in the file `subject`.
    fn external_account(&self) -> Value {
        json!({
            "type": "external_account",
            "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/a/providers/b",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": format!("{}/exchange", self.url),
            "credential_source": {"file": self.sandbox.path("subject")},
        })
    }
}

#[test]
fn the_first_source_that_is_set_up_gives_the_token() {
    let mut machine = Machine::start();
    assert_eq!(machine.token(), "machine");

    let refresh = format!("{}/refresh", machine.url);
    let mut user = json!({
        "type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c",
        "token_uri": refresh, "token_url": refresh,
    });
    let login = "../home/.config/gcloud/application_default_credentials.json";
    machine.sandbox.write(login, user.to_string());
    assert_eq!(machine.token(), "user");

    let impersonation_url = format!("{}{IMPERSONATION}", machine.url);
    let impersonated = json!({
        "type": "impersonated_service_account", "source_credentials": user,
        "service_account_impersonation_url": impersonation_url,
    });
    machine.sandbox.write("file.json", impersonated.to_string());
    machine.sandbox.env("GOOGLE_APPLICATION_CREDENTIALS", "file.json");
    assert_eq!(machine.token(), "deployer-for-user");
    user["type"] = "external_account_authorized_user".into();
    user.as_object_mut().unwrap().remove("token_uri");
    machine.sandbox.write("file.json", user.to_string());
    assert_eq!(machine.token(), "user");

    machine.sandbox.env("GOOGLE_OAUTH_ACCESS_TOKEN", "given");
    assert_eq!(machine.token(), "given");

    let mut account = machine.external_account();
    machine.sandbox.write("subject", "ci");
    machine.sandbox.env("GOOGLE_CREDENTIALS", account.to_string());
    machine.google.lock().unwrap().outages = 2;
    assert_eq!(machine.token(), "federated-ci");
    account["service_account_impersonation_url"] = impersonation_url.into();
    machine.sandbox.env("GOOGLE_CREDENTIALS", account.to_string());
    assert_eq!(machine.token(), "deployer-for-federated-ci");
}

#[test]
fn a_source_that_fails_does_not_give_way_to_the_machine() {
    let mut machine = Machine::start();
    machine.sandbox.write("subject", "expired");
    let bucket = format!("login 'gs://state?universe_domain=localhost:{}'", machine.server.port);
    for (credentials, reason) in [
        (machine.external_account().to_string(), "too old"),
        ("hunter2".to_owned(), "GOOGLE_CREDENTIALS is not JSON"),
        (r#"{"type": "other"}"#.to_owned(), r#"the type "other""#),
        (r#"{"type": "service_account", "private_key": "hunter2"}"#.to_owned(), "client_email"),
    ] {
        machine.sandbox.env("GOOGLE_CREDENTIALS", credentials);
        for command in [INIT, &bucket] {
            let run = machine.sandbox.run(command).failure();
            let run = run.stderr_has("no Google credentials").stderr_has(reason);
            assert!(!run.stderr.contains("hunter2"), "{}", run.stderr);
        }
    }
    assert_eq!(machine.google.lock().unwrap().bearer, None);
}

#[test]
fn a_token_for_this_machine_never_goes_to_a_proxy() {
    let mut machine = Machine::start();
    machine.sandbox.env("ALL_PROXY", "http://127.0.0.1:1");
    assert_eq!(machine.token(), "machine");

    machine.sandbox.write("subject", "ci");
    let account = machine.external_account().to_string();
    machine.sandbox.env("GOOGLE_CREDENTIALS", account);
    machine.sandbox.run(INIT).failure().stderr_has("add 127.0.0.1 to NO_PROXY");
    machine.sandbox.env("NO_PROXY", "127.0.0.1");
    assert_eq!(machine.token(), "federated-ci");
}

#[test]
fn a_service_account_signs_its_own_token() {
    let mut machine = Machine::start();
    let Some(()) = certify(&machine.sandbox) else { return };
    let key = json!({
        "type": "service_account", "project_id": "acme", "client_email": "deployer@acme.example",
        "private_key_id": "1", "private_key": machine.sandbox.read("server.key"),
    });
    machine.sandbox.env("GOOGLE_CREDENTIALS", key.to_string());

    let token = machine.token();
    let (signed, signature) = token.rsplit_once('.').unwrap();
    let claims = BASE64_URL_SAFE_NO_PAD.decode(signed.split_once('.').unwrap().1).unwrap();
    let claims: Value = serde_json::from_slice(&claims).unwrap();
    assert_eq!(claims["iss"], "deployer@acme.example");
    assert_eq!(claims["scope"], "https://www.googleapis.com/auth/cloud-platform");
    machine.sandbox.write("signed", signed);
    machine.sandbox.write("signature", BASE64_URL_SAFE_NO_PAD.decode(signature).unwrap());
    let verify = "dgst -sha256 -prverify server.key -signature signature signed";
    tools::run(machine.sandbox.tool("openssl").args(verify.split_whitespace()));
}
