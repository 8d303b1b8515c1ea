//! What is particular to PostgreSQL: Pulumi's table, passwords and TLS.

use base64::prelude::*;
use serde_json::json;

use super::servers::Postgres;
use crate::support::servers::certify;
use crate::support::{Running, Sandbox};

#[test]
fn state_is_in_pulumis_table_and_the_server_is_checked_as_sslmode_says() {
    let mut shop = Sandbox::new();
    let Some(()) = certify(&shop) else { return };
    let tls = (shop.read("server.crt"), shop.read("server.key"));
    let Some(server) = Postgres::start(Some((&tls.0, &tls.1))) else { return };
    shop.program("shop", json!({}));

    let mut attempt = |password: &str, host: &str, parameters: &str, command: &str| {
        let url = format!(
            "postgres://operator:{password}@{host}:{}/postgres?table=team_state&{parameters}",
            server.port
        );
        shop.env("PULUMI_BACKEND_URL", url).run(command).never_says("hush")
    };
    let password = Postgres::PASSWORD.replace('/', "%2F");
    attempt(&password, "127.0.0.1", "", "stack init dev").success();
    assert_eq!(
        attempt("hush-wrong", "127.0.0.1", "", "stack ls")
            .stderr_has("password authentication failed")
            .code,
        3
    );
    let mut list = |host, parameters| attempt(&password, host, parameters, "stack ls");
    list("localhost", "sslmode=verify-full&sslrootcert=authority.crt").success().stdout_has("dev");
    list("127.0.0.1", "sslmode=verify-full&sslrootcert=authority.crt")
        .failure()
        .stderr_has("not valid for name");
    list("127.0.0.1", "sslmode=verify-ca&sslrootcert=authority.crt").success();
    list("127.0.0.1", "sslmode=verify-ca&sslrootcert=stranger.crt")
        .failure()
        .stderr_has("UnknownIssuer");

    // This address reaches the same server, and is not one of loopback.
    list("0.0.0.0", "").failure().stderr_has("UnknownIssuer").stderr_has("sslrootcert=FILE");
    list("0.0.0.0", "sslrootcert=authority.crt").failure().stderr_has("not valid for name");
    list("0.0.0.0", "sslmode=require").success();
    list("localhost", "sslrootcert=system").failure().stderr_has("UnknownIssuer");
    list("localhost", "sslrootcert=system&sslmode=require").failure().stderr_has("verify-full");
    for (authority, is_trusted) in [("stranger.crt", false), ("authority.crt", true)] {
        shop.write("../home/.postgresql/root.crt", shop.read(authority));
        let url = format!("postgres://operator:{password}@127.0.0.1:{}/postgres", server.port);
        let listed = shop.env("PULUMI_BACKEND_URL", url + "?sslmode=require").run("stack ls");
        assert_eq!(listed.code == 0, is_trusted, "{authority}: {}", listed.stderr);
    }

    let sql = "SELECT data->>'data' FROM team_state WHERE key = 'postgres/.pulumi/meta.yaml'";
    let stored = Running::start(server.tool("psql").args(["-Atc", sql])).finish().success().stdout;
    assert_eq!(BASE64_STANDARD.decode(stored.trim()).unwrap(), b"version: 1\n");
}
