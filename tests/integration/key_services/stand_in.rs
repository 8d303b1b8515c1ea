//! The few calls of Key Vault, Microsoft Entra ID and Cloud KMS that plumb makes, and AWS KMS's
//! refusal, which moto does not give. Only the token `owner` may use a key.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router};
use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::servers::StandIn;

const GOOGLE_KEY: &str = "/v1/projects/acme/locations/global/keyRings/ring/cryptoKeys/shop:";

pub struct Services {
    pub url: String,
    failures: Arc<AtomicUsize>,
    _server: StandIn,
}

impl Services {
    pub fn start() -> Self {
        let failures = Arc::<AtomicUsize>::default();
        let server = StandIn::serve(Router::new().fallback(answer).with_state(failures.clone()));
        Self { url: format!("http://127.0.0.1:{}", server.port), failures, _server: server }
    }

    pub fn fail_next(&self, calls: usize) {
        self.failures.store(calls, Ordering::SeqCst);
    }
}

async fn answer(
    State(failures): State<Arc<AtomicUsize>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, Json<Value>) {
    let error = |status, message| (status, Json(json!({"error": {"message": message}})));
    if failures.try_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)).is_ok() {
        return error(StatusCode::SERVICE_UNAVAILABLE, "try later");
    }
    if headers.contains_key("x-amz-target") {
        let denial = json!({"__type": "AccessDeniedException", "Message": "not authorized"});
        return (StatusCode::BAD_REQUEST, Json(denial));
    }
    if uri == "/acme/oauth2/v2.0/token" {
        let form: HashMap<_, _> = url::form_urlencoded::parse(body.as_bytes()).collect();
        assert_eq!(form["scope"], "https://vault.azure.net/.default");
        let proof = form.get("client_secret").or(form.get("client_assertion"));
        return (StatusCode::OK, Json(json!({"access_token": proof})));
    }
    if headers.get("authorization").is_none_or(|bearer| bearer != "Bearer owner") {
        return error(StatusCode::FORBIDDEN, "permission denied");
    }
    let request: Value = body.parse().unwrap();
    let answer = match uri.to_string().trim_start_matches(GOOGLE_KEY) {
        "encrypt" => json!({"ciphertext": invert(&request["plaintext"], &BASE64_STANDARD)}),
        "decrypt" => json!({"plaintext": invert(&request["ciphertext"], &BASE64_STANDARD)}),
        "/keys/shop/encrypt?api-version=7.4" | "/keys/shop/decrypt?api-version=7.4" => {
            assert_eq!(request["alg"], "RSA-OAEP-256");
            json!({"value": invert(&request["value"], &BASE64_URL_SAFE_NO_PAD)})
        }
        _ => return error(StatusCode::NOT_FOUND, "no such key"),
    };
    (StatusCode::OK, Json(answer))
}

/// Serves as both encryption and decryption.
fn invert(encoded: &Value, alphabet: &impl Engine) -> String {
    let bytes = alphabet.decode(encoded.as_str().unwrap()).unwrap();
    alphabet.encode(bytes.iter().map(|byte| !byte).collect::<Vec<_>>())
}
