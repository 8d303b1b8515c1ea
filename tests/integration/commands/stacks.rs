//! Stacks, logins and outputs.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use super::{NOTES, deployed, rewrite, transcript};
use crate::support::Sandbox;

#[test]
fn with_nothing_configured_stacks_live_in_the_home_folder() {
    let mut sandbox = Sandbox::new();
    sandbox.unset("PULUMI_BACKEND_URL");
    // Or a login of whoever runs the tests would stop `stack init`.
    let home = sandbox.root().join("home/.pulumi");
    sandbox.env("PULUMI_HOME", home);
    rewrite(&sandbox, "");
    let lines = [
        "stack output",
        "stack init dev",
        "stack init dev",
        "stack select nowhere",
        "login file://../backend",
        "stack select --create prod",
        "stack --show-name",
        "logout",
        "stack --show-name",
        "stack rm",
    ];
    let user = format!(" as {}.", sandbox.run("whoami").stdout.trim());
    insta::assert_snapshot!("logins", transcript(&sandbox, &lines).replace(&user, " as USER."));
    assert!(sandbox.root().join("home/.pulumi/stacks/shop/dev.json").exists());
    assert!(sandbox.root().join("backend/.pulumi/stacks/shop/prod.json").exists());
}

#[test]
fn outputs_need_no_key_and_stay_data_in_a_shell() {
    let program = "outputs:\n  note: \"it's $(touch pwned)\"\n  bad-name: 1\n  \
                   mixed: [1, { fn::secret: hush-inner }]";
    let mut sandbox = deployed(program);
    assert_eq!(sandbox.outputs()["mixed"], json!([1, "hush-inner"]));
    sandbox.unset("PULUMI_CONFIG_PASSPHRASE");
    assert_eq!(sandbox.run("stack output mixed").stdout, "[secret]\n");

    let script = sandbox.run("stack output --shell").stderr_has("\"bad-name\" cannot be").stdout;
    let shell = sandbox.tool("sh").args(["-c", &format!("{script}echo \"$note\"")]).output();
    assert_eq!(shell.unwrap().stdout, b"it's $(touch pwned)\n");
}

#[test]
fn a_renamed_stack_keeps_its_file_its_selection_and_its_past() {
    let sandbox = deployed(NOTES);
    sandbox.run("stack tag set team shop").success();
    sandbox.run("stack rename prod").success();
    assert!(sandbox.path("Pulumi.prod.yaml").exists() && !sandbox.path("Pulumi.dev.yaml").exists());
    assert_eq!(sandbox.run("stack ls --json --tag team=shop").json()[0]["current"], true);
    sandbox.run("state delete index --yes").success();
    sandbox.run("state restore 1 --yes").success();
    sandbox.run("preview --expect-no-changes").success();
}

#[test]
fn a_new_passphrase_opens_the_state_and_the_config() {
    let mut sandbox = deployed(NOTES);
    sandbox.run("config set --secret --path db.password hush-config").success();
    sandbox
        .run("stack change-secrets-provider passphrase")
        .failure()
        .stderr_has("give it on stdin");

    let mut command = sandbox.command("stack change-secrets-provider passphrase");
    let mut change = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    change.stdin.take().unwrap().write_all(b"another\r\n").unwrap();
    assert!(change.wait().unwrap().success());

    sandbox.run("stack output --show-secrets").failure().stderr_has("passphrase");
    sandbox.env("PULUMI_CONFIG_PASSPHRASE", "another");
    assert_eq!(sandbox.outputs()["token"], "hush-token-1");
    assert_eq!(sandbox.run("config get --path db.password").stdout, "hush-config\n");
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    let sandbox = Sandbox::new();
    sandbox.run("completion bash").success().stdout_has("change-secrets-provider");
    sandbox.run("man --dir man").success();
    assert!(sandbox.read("man/plumb-up.1").contains("skip\\-preview"));
}
