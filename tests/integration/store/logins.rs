//! Which service gets the token, and what a login leaves in the file that Pulumi shares.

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
