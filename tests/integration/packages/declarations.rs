//! The code that `import` writes is the program of what it imported.

use serde_json::json;

use super::{link_node_modules, use_go};
use crate::support::{Sandbox, tools};

/// Text that would be code if it were pasted in.
const HOSTILE: &str = "a \"quote\" \\ `tick` ${x} {y} %s\nnext\u{1b}[0m é";

/// Imports into `file` a crate, a second one that names it, and a child of the first.
fn import(sandbox: &Sandbox, file: &str) {
    let objects = [
        ("lid-7", json!({"note": "base-12", "size": 2.5})),
        ("base-12", json!({"note": HOSTILE, "tags": {"for-class": ["a", 1, true]}})),
        ("strap-3", json!({"zone": "north"})),
    ];
    for (id, inputs) in objects {
        sandbox.write(format!("../yard/objects/{id}"), inputs.to_string());
    }
    let kind = "yard:index:Crate";
    let resources = json!({"resources": [
        {"type": kind, "name": "2nd lid", "id": "lid-7", "version": "1.0.0"},
        {"type": kind, "name": "class", "id": "base-12", "version": "1.0.0"},
        {"type": kind, "name": "strap", "id": "strap-3", "version": "1.0.0", "parent": "class"},
    ]});
    sandbox.write("import.json", resources.to_string());
    sandbox.run(&format!("import --yes --file import.json --out {file}")).success();
}

#[track_caller]
fn assert_is_the_program(sandbox: &Sandbox, file: &str) {
    let code = sandbox.read(file);
    assert!(!code.contains("base-12") && !code.contains('\u{1b}'), "{code}");
    let run = sandbox.run("up --yes --expect-no-changes");
    assert_eq!(run.code, 0, "{code}\n{run}");
    assert_eq!(sandbox.yard().calls(), [""; 0]);
    let base = sandbox.resource("class");
    assert_eq!((&base["inputs"]["note"], &base["protect"]), (&json!(HOSTILE), &json!(true)));
    assert_eq!(sandbox.resource("2nd lid")["dependencies"], json!([base["urn"]]));
    assert_eq!(sandbox.resource("strap")["parent"], base["urn"]);
}

#[test]
fn in_yaml() {
    let Some(sandbox) = Sandbox::project("yaml") else { return };
    import(&sandbox, "Main.yaml");
    assert_is_the_program(&sandbox, "Main.yaml");
}

#[test]
fn in_python() {
    let Some(mut sandbox) = Sandbox::project("python") else { return };
    sandbox.run("package add --no-install yard").success();
    import(&sandbox, "__main__.py");
    assert_is_the_program(sandbox.env("PYTHONPATH", "sdks/yard"), "__main__.py");
}

#[test]
fn in_typescript() {
    let Some(sandbox) = Sandbox::project("nodejs") else { return };
    sandbox.write("package.json", r#"{"name": "shop", "main": "index.ts"}"#);
    sandbox.run("package add --no-install yard").success();
    let Some(()) = link_node_modules(&sandbox, "", &["yard"]) else { return };
    import(&sandbox, "index.ts");
    assert_is_the_program(&sandbox, "index.ts");
}

#[test]
fn in_go() {
    let Some(mut sandbox) = Sandbox::project("go") else { return };
    let Some(go) = use_go(&mut sandbox) else { return };
    sandbox.run("package add --no-install yard").success();
    import(&sandbox, "main.go");
    tools::run(std::process::Command::new(go).args(["mod", "tidy"]).current_dir(sandbox.path("")));
    assert_is_the_program(&sandbox, "main.go");
}
