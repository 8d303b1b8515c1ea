//! Where the keys for S3 come from. moto plays S3 and STS; SSO and a container's credential
//! service are stand-ins.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde_json::json;

use super::servers::{BUCKET, StandIn};
use super::site::{Kind, Site};
use crate::support::Sandbox;
use crate::support::servers::Moto;

const LATER: &str = "2999-01-01T00:00:00Z";

fn sign_on_service() -> StandIn {
    let role_keys = async |headers: HeaderMap| {
        let token = headers["x-amz-sso_bearer_token"].to_str().unwrap();
        let keys = json!({
            "accessKeyId": format!("sso-{token}"), "secretAccessKey": "hush", "sessionToken": "hush",
            "expiration": 32_472_144_000_000_u64,
        });
        Json(json!({"roleCredentials": keys}))
    };
    let renewal = json!({"accessToken": "renewed", "expiresIn": 3600});
    let container = json!({
        "AccessKeyId": "container", "SecretAccessKey": "hush", "Token": "hush", "Expiration": LATER,
    });
    let routes = Router::new()
        .route("/federation/credentials", get(role_keys))
        .route("/token", post(Json(renewal)))
        .route("/container", get(Json(container)))
        .fallback(StatusCode::FORBIDDEN);
    StandIn::serve(routes)
}

/// Writes what `aws sso login` leaves behind.
fn sign_on(machine: &Sandbox, token: serde_json::Value) {
    let name = hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, b"acme"));
    machine.write(format!("../home/.aws/sso/cache/{name}.json"), token.to_string());
}

#[test]
fn keys_and_the_endpoint_come_from_where_the_aws_cli_takes_them() {
    let Some(site) = Site::start(Kind::S3) else { return };
    let service = sign_on_service();
    let stand_in = format!("http://127.0.0.1:{}", service.port);
    let used = Arc::<Mutex<BTreeSet<String>>>::default();
    let seen = used.clone();
    site.proxy().spoil(move |request| {
        let key = request.split_once("credential=")?.1.split('/').next()?;
        seen.lock().unwrap().insert(key.to_owned());
        None
    });
    let key_used_by = |machine: &Sandbox| {
        machine.run("stack ls --all").success();
        Vec::from_iter(std::mem::take(&mut *used.lock().unwrap())).join(" ")
    };

    let mut machine = Sandbox::new();
    machine.env("AWS_ENDPOINT_URL_STS", &site.server::<Moto>().url);
    // With the proxy, a request that misses its endpoint ends at the stand-in too.
    for name in ["AWS_ENDPOINT_URL_SSO", "AWS_ENDPOINT_URL_SSO_OIDC", "HTTPS_PROXY"] {
        machine.env(name, &stand_in);
    }
    machine.script(
        "keys",
        r#"echo '{"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "hush"}'"#,
    );
    machine.write("token", "a web identity");
    let role = "role_arn = arn:aws:iam::123456789012:role/deployer";
    let profiles = [
        ("default", String::new()),
        ("plain", "aws_access_key_id = plain\naws_secret_access_key = hush".into()),
        ("process", "credential_process = ./keys".into()),
        ("role", format!("{role}\nsource_profile = plain")),
        ("orphan", format!("{role}\nsource_profile = absent")),
        ("settings", String::new()),
        ("web", format!("{role}\nweb_identity_token_file = token")),
        ("sso", "sso_session = acme\nsso_account_id = 123456789012\nsso_role_name = ops".into()),
    ];
    let profiles = profiles.map(|(name, keys)| {
        format!("[profile {name}]\nregion = us-east-1\nservices = local\n{keys}\n")
    });
    let shared = format!(
        "[services local]\ns3 =\n  endpoint_url = http://127.0.0.1:{}\n\
         [sso-session acme]\nsso_region = us-east-1\nsso_start_url = {stand_in}\n",
        site.proxy().port
    );
    machine.write("../home/.aws/config", profiles.concat() + &shared);

    let url = format!("s3://{BUCKET}/team");
    machine.env("PULUMI_BACKEND_URL", &url);
    machine.run("stack ls --all").failure().stderr_has("no AWS credentials");
    machine.env("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{stand_in}/container"));
    assert_eq!(key_used_by(&machine), "container");
    assert_eq!(key_used_by(machine.env("AWS_PROFILE", "settings")), "container");

    // What was named and cannot be used does not give way to the container's role.
    let refuses = |machine: &Sandbox, reason: &str| {
        assert_eq!(machine.run("stack ls --all").stderr_has(reason).code, 3);
        assert_eq!(used.lock().unwrap().len(), 0);
    };
    refuses(machine.env("AWS_PROFILE", "plian"), r#"AWS_PROFILE names the AWS profile "plian""#);
    refuses(machine.env("AWS_PROFILE", "orphan"), "absent");
    machine.unset("AWS_PROFILE");
    refuses(machine.env("AWS_DEFAULT_PROFILE", "plian"), "which does not exist");
    machine.unset("AWS_DEFAULT_PROFILE");
    refuses(machine.env("AWS_WEB_IDENTITY_TOKEN_FILE", "token"), "AWS_ROLE_ARN is not");

    // A web identity in variables goes before a profile there.
    machine.env("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/deployer");
    assert!(key_used_by(machine.env("AWS_PROFILE", "plain")).starts_with("asia"));
    machine.unset("AWS_WEB_IDENTITY_TOKEN_FILE").unset("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    for name in ["plain", "process"] {
        assert_eq!(key_used_by(machine.env("AWS_PROFILE", name)), name);
    }
    for name in ["role", "web"] {
        assert!(key_used_by(machine.env("AWS_PROFILE", name)).starts_with("asia"));
    }

    machine.env("AWS_PROFILE", "sso");
    let mut token = json!({"accessToken": "first", "expiresAt": LATER, "region": "us-east-1"});
    sign_on(&machine, token.clone());
    assert_eq!(key_used_by(&machine), "sso-first");
    token["expiresAt"] = "2020-01-01T00:00:00Z".into();
    sign_on(&machine, token.clone());
    assert_eq!(machine.run("stack ls --all").stderr_has("aws sso login").code, 3);
    for field in ["refreshToken", "clientId", "clientSecret"] {
        token[field] = "hush".into();
    }
    token["registrationExpiresAt"] = LATER.into();
    sign_on(&machine, token);
    assert_eq!(key_used_by(&machine), "sso-renewed");

    // Keys in variables go before a profile there, but not before one in the URL.
    machine.env("AWS_ACCESS_KEY_ID", "variable").env("AWS_SECRET_ACCESS_KEY", "hush");
    assert_eq!(key_used_by(&machine), "variable");
    assert_eq!(key_used_by(machine.env("PULUMI_BACKEND_URL", url + "?profile=sso")), "sso-renewed");
}
