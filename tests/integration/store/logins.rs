//! Which service gets the token, and what a login leaves in the file that Pulumi shares.

use base64::prelude::*;
use serde_json::{Value, json};

use super::cloud::{Cloud, TOKEN};
use crate::support::Sandbox;

const CREDENTIALS: &str = "../home/.pulumi/credentials.json";

fn url_of(cloud: &Cloud) -> String {
    format!("http://127.0.0.1:{}", cloud.server.port)
}

/// No backend is named. What goes astray all the same ends at `stray`.
fn machine(stray: &Cloud) -> Sandbox {
    let mut machine = Sandbox::new();
    machine.unset("PULUMI_BACKEND_URL").env("HTTPS_PROXY", url_of(stray));
    machine
}

#[test]
fn the_token_goes_to_the_service_that_is_named() {
    let (named, other) = (Cloud::start(), Cloud::start());
    let backend_of =
        |machine: &Sandbox| machine.run("whoami --json").success().json()["url"].clone();
    let mut machine = machine(&other);
    machine.env("PULUMI_API", url_of(&named) + "/");
    machine.run("whoami").failure().stderr_has(&format!("not logged in to {}", url_of(&named)));
    assert_eq!(backend_of(machine.env("PULUMI_ACCESS_TOKEN", TOKEN)), url_of(&named));

    // The token of an earlier login stays with its service, and this one with PULUMI_API.
    machine.run(&format!("login {}", url_of(&other))).success();
    assert_eq!(backend_of(&machine), url_of(&named));
    assert_eq!(backend_of(machine.unset("PULUMI_ACCESS_TOKEN")), url_of(&other));

    machine.env("PULUMI_ACCESS_TOKEN", TOKEN).run("login --local").success();
    assert_eq!(backend_of(&machine), "file://~");
    assert_eq!(backend_of(machine.env("PULUMI_BACKEND_URL", url_of(&other))), url_of(&other));
}

#[test]
fn a_first_login_without_a_url_is_to_pulumi_cloud() {
    let cloud = Cloud::start();
    let machine = machine(&cloud);
    machine.run("login").failure().stderr_has("not logged in to https://api.pulumi.com");
    assert!(!machine.path(CREDENTIALS).exists());
}

#[test]
fn a_new_token_gets_a_new_account() {
    let cloud = Cloud::start();
    let (mut machine, url) = (machine(&cloud), url_of(&cloud));
    machine.env("PULUMI_ACCESS_TOKEN", TOKEN);
    let account_after_login = |saved_token: &str| {
        let account = json!({
            "accessToken": saved_token, "refreshToken": "theirs",
            "tokenInformation": {"expiresAt": "2999-01-01T00:00:00Z"},
        });
        machine.write(CREDENTIALS, json!({"accounts": {&url: account}}).to_string());
        machine.run(&format!("login {url}")).success();
        machine.read(CREDENTIALS).parse::<Value>().unwrap()["accounts"][&url].clone()
    };
    assert_eq!(account_after_login(TOKEN)["refreshToken"], "theirs");
    assert_eq!(
        account_after_login("pul-old"),
        json!({"accessToken": TOKEN, "username": "operator", "organizations": ["acme"]})
    );
}

#[test]
fn an_oidc_token_is_exchanged_for_an_access_token() {
    let cloud = Cloud::start();
    let (machine, url) = (machine(&cloud), url_of(&cloud));
    let claims = json!({"aud": "urn:pulumi:org:acme"}).to_string();
    let token = format!("e30.{}.signed", BASE64_URL_SAFE_NO_PAD.encode(claims));
    machine.write("token", format!("{token}\r\n"));
    let login = format!("login {url} --oidc-token file://{}", machine.path("token").display());
    machine.run(&format!("{login} --oidc-org other")).failure().stderr_has("acme, not other");
    machine.run(&format!("{login} --oidc-team web --oidc-expiration 10m")).success();
    machine.run("whoami").success().stdout_has("operator");
    assert_eq!(
        json!(cloud.service().grants),
        json!([{
            "audience": "urn:pulumi:org:acme",
            "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
            "requested_token_type": "urn:pulumi:token-type:access_token:team",
            "scope": "team:web",
            "subject_token_type": "urn:ietf:params:oauth:token-type:id_token",
            "subject_token": token,
            "expiration": "600",
        }])
    );
}

#[test]
fn an_expired_token_is_refreshed_once_and_saved() {
    let cloud = Cloud::start();
    let (machine, url) = (machine(&cloud), url_of(&cloud));
    let list_with = |refresh_token: &str| {
        let account = json!({"accessToken": "pul-expired", "refreshToken": refresh_token});
        machine
            .write(CREDENTIALS, json!({"current": url, "accounts": {&url: account}}).to_string());
        machine.run("stack ls --all").code
    };
    assert_eq!((list_with("revoked"), list_with("fresh")), (3, 0));
    assert_eq!(cloud.service().grants.len(), 2);
    let saved = &machine.read(CREDENTIALS).parse::<Value>().unwrap()["accounts"][&url];
    assert_eq!([&saved["accessToken"], &saved["refreshToken"]], [TOKEN, "fresher"]);
}
