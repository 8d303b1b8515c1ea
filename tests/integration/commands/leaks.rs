//! The ways in which Pulumi has leaked a secret or lost a key.

use std::fs;

use serde_json::json;

use super::{NOTES, deployed};
use crate::support::{Sandbox, files_below};

#[test]
fn no_route_through_a_program_leaves_a_secret_in_plain_text() {
    let program = r#"
import pulumi
from pulumi import ResourceOptions
from pulumi.dynamic import CreateResult, Resource, ResourceProvider
from yard import Crate

password = pulumi.Config().require_secret("password")
provider = pulumi.ProviderResource("yard", "p", {"region": password}, ResourceOptions(version="1.0.0"))
crate = Crate("a", ResourceOptions(provider=provider, additional_secret_outputs=["id"]), note=password)
pulumi.export("resource", crate)
Crate("b", ResourceOptions(id="outside", additional_secret_outputs=["size"]))
echo = pulumi.runtime.invoke_output("yard:index:echo", {"said": password})
pulumi.export("echo", echo.apply(lambda answer: answer["said"]))
password.apply(lambda text: print("the last line is", text.splitlines()[-1]))

captured = pulumi.Config().require("password")

class Capturing(ResourceProvider):
    def create(self, props):
        return CreateResult(str(len(captured)), {})

class Dynamic(Resource):
    pass

Dynamic(Capturing(), "dynamic", {})
"#;
    let Some(sandbox) = Sandbox::python(program) else { return };
    // This provider takes no secrets, and so hands every one back unmarked.
    sandbox.yard().fault("configure", "plain");
    sandbox.write("../yard/objects/outside", r#"{"size": "hush-outside"}"#);
    let password = "hush-first\nhush-second";
    sandbox.run(&format!("config set -v 9 --secret password '{password}'")).success();

    let flags = "--diff --debug --verbose 9 --event-log events.json";
    for command in ["preview --save-plan plan.json", "up --yes", "refresh --yes", "up --yes --json"]
    {
        sandbox.run(&format!("{command} {flags}")).success().never_says("hush-");
        for folder in ["project", "backend", "home", "tmp"] {
            let mut leaks = files_below(&sandbox.root().join(folder));
            leaks
                .retain(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).contains("hush-"));
            assert!(leaks.is_empty(), "{command} left a secret in {leaks:?}");
        }
    }
    let preview = sandbox.run("preview").success();
    preview.stdout_has("an ID cannot be made secret").stdout_has("the last line is [secret]");
    assert_eq!(sandbox.outputs()["echo"], password);
    assert!(sandbox.resource("b")["outputs"]["size"]["ciphertext"].is_string());
    assert!(sandbox.resource("dynamic")["inputs"]["__provider"]["ciphertext"].is_string());
}

#[test]
fn a_value_that_looks_like_a_secret_is_refused_without_being_repeated() {
    let sandbox = deployed(NOTES);
    let set = sandbox.run("config set apiToken x9Qz4LmT7vKp2WcN8rYb");
    set.failure().stderr_has("--secret").never_says("x9Qz");
}

#[test]
fn a_stack_file_that_has_lost_its_key_leaves_the_state_under_its_own() {
    let sandbox = deployed(NOTES);
    let key = sandbox.state()["secrets_providers"].clone();
    assert_eq!(key["type"], json!("passphrase"));
    for command in ["refresh --yes", "destroy --yes --target **::index"] {
        sandbox.write("Pulumi.dev.yaml", "");
        sandbox.run(command).success();
        assert_eq!(sandbox.state()["secrets_providers"], key);
    }
    assert_eq!(sandbox.outputs()["token"], "hush-token-1");
}
