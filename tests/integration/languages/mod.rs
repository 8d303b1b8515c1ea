//! Programs in each language, on the stock SDKs.

mod bun;
mod bursts;
mod debuggers;
mod dotnet;
mod endings;
mod external;
pub mod go;
mod java;
mod node;
mod python;
mod yaml;

use serde_json::json;

use crate::support::Sandbox;

/// Deploys a program, breaks it, edits it and deploys it again. `size` is how it writes its 1.
fn deploy_break_and_edit(sandbox: &Sandbox, file: &str, size: &str, complaint: &str) {
    let program = sandbox.read(file);
    sandbox.run("config set --secret note hush-hush").success();
    sandbox.up().success();
    assert_eq!(sandbox.outputs(), json!({"label": "crate a-1"}));
    assert!(!sandbox.state().to_string().contains("hush-hush"));

    sandbox.write(file, program.replace(size, "nonsense"));
    sandbox.up().failure().stdout_has(complaint);

    sandbox.write(file, program.replace(size, &size.replace('1', "2")));
    sandbox.up().success();
    assert_eq!(sandbox.yard().objects()["a-1"], json!({"note": "hush-hush", "size": 2}));
}

fn destroy(sandbox: &Sandbox) {
    sandbox.run("destroy --yes --skip-preview").success();
    assert_eq!(sandbox.yard().calls(), ["create a", "update a", "delete a"]);
}
