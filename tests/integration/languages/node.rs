use serde_json::json;

use crate::support::Sandbox;

const PRELUDE: &str =
    "const pulumi = require('@pulumi/pulumi');\nconst { Crate } = require('./yard');\n";

fn javascript(program: &str) -> Option<Sandbox> {
    Sandbox::node("index.js", &format!("{PRELUDE}{program}"))
}

#[test]
fn a_javascript_program_uses_config_transforms_and_hooks() {
    let program = r#"
const config = new pulumi.Config();
pulumi.runtime.registerResourceTransform(({ name, props, opts }) => ({ props: { ...props, tags: name }, opts }));
const going = new pulumi.ResourceHook("going", ({ id }) => console.log("going", id));
if (!config.getBoolean("empty")) {
    let deep = "bottom";
    for (let level = 0; level < 60; level++) deep = { deep };
    exports.deep = deep;
    exports.label = new Crate("a", { note: config.requireSecret("note") }, { hooks: { afterDelete: [going] } }).label;
    new Crate("left-out").label.apply((label) => console.log("left-out has", label));
}
"#;
    let Some(sandbox) = javascript(program) else { return };
    sandbox.run("config set --secret note hush-hush").success();
    let up = sandbox.run("up --yes --skip-preview --exclude **::left-out");
    up.success().never_says("left-out has");
    let outputs = sandbox.outputs();
    assert_eq!(outputs["label"], "crate a-1");
    assert_eq!(outputs.pointer(&"/deep".repeat(61)).unwrap(), "bottom");
    assert_eq!(sandbox.yard().objects()["a-1"], json!({"note": "hush-hush", "tags": "a"}));
    assert!(!sandbox.state().to_string().contains("hush-hush"));

    sandbox.run("config set empty true").success();
    sandbox.up().success().stdout_has("going a-1");
    assert!(sandbox.yard().objects().is_empty());
}

#[test]
fn a_typescript_program_is_checked_and_deployed() {
    let Some(mut sandbox) = Sandbox::node("index.ts", "export const size: number = 'large';\n")
    else {
        return;
    };
    let options = json!({"strict": true, "target": "es2020", "module": "nodenext", "types": []});
    sandbox.write("tsconfig.json", json!({"compilerOptions": options}).to_string());
    sandbox.up().failure().stdout_has("index.ts(1,14): error TS2322");

    let program = r#"
import * as pulumi from "@pulumi/pulumi";
const crate: pulumi.CustomResource = new pulumi.CustomResource("yard:index:Crate", "a", { size: 1 });
export const id = crate.id;
"#;
    sandbox.write("index.ts", program);
    // Checking against the SDK's own types takes several seconds more.
    sandbox.env("PULUMI_NODEJS_TRANSPILE_ONLY", "true");
    sandbox.up().success();
    assert_eq!(sandbox.outputs(), json!({"id": "a-1"}));
}

#[test]
fn a_program_that_ends_early_deletes_nothing() {
    let Some(sandbox) = javascript("new Crate('a');") else { return };
    sandbox.up().success();
    for (ending, message) in [
        // The SDK notices this one itself, because the stack is still waiting for the program.
        ("process.exit(0);", "promises were still active"),
        ("pulumi.output(1).apply(() => { throw new Error('no more'); });", "Error: no more"),
        ("new Crate('a', { size: new Promise(() => {}) });", "promises"),
        // What the SDK does when a call is answered CANCELLED or UNAVAILABLE.
        (
            "setTimeout(() => require('@pulumi/pulumi/runtime/settings').terminateRpcs(), 500);",
            "ended early",
        ),
    ] {
        sandbox.write("index.js", format!("{PRELUDE}{ending}"));
        sandbox.up().failure().stdout_has(message);
    }
    assert_eq!(sandbox.yard().calls(), ["create a"]);
    assert_eq!(sandbox.names(), ["a"]);
}

#[test]
fn a_dynamic_provider_manages_a_file() {
    let program = r#"
const notes = {
    async create({ text }) {
        require("fs").writeFileSync("note.txt", text);
        return { id: "note.txt", outs: { text } };
    },
    async delete(id) {
        require("fs").rmSync(id);
    },
};
new pulumi.dynamic.Resource(notes, "note", { text: pulumi.secret("hush-hush") });
"#;
    let Some(sandbox) = javascript(program) else { return };
    sandbox.up().success();
    assert_eq!(sandbox.read("note.txt"), "hush-hush");
    assert!(!sandbox.state().to_string().contains("hush-hush"));
    sandbox.run("destroy --yes --skip-preview").success();
    assert!(!sandbox.path("note.txt").exists());
}

#[test]
fn a_missing_sdk_is_named() {
    let Some(sandbox) = javascript("") else { return };
    std::fs::remove_file(sandbox.path("node_modules")).unwrap();
    sandbox.up().failure().stdout_has("Add @pulumi/pulumi to the dependencies");
}

#[test]
fn options_and_lock_files_choose_how_a_project_is_installed() {
    let mut sandbox = Sandbox::new();
    let tools = sandbox.path("../tools");
    sandbox.add_to_path(tools);
    for tool in ["yarn", "pnpm", "node"] {
        sandbox.script(format!("../tools/{tool}"), &format!(r#"echo {tool} was told to "$@""#));
    }
    sandbox.write("package.json", "{}");
    sandbox.write("pnpm-lock.yaml", "");
    let under = |options: &str, command: &str| {
        let runtime = format!("{{name: nodejs, options: {{{options}}}}}");
        sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: {runtime}\n"));
        sandbox.run(command)
    };
    under("packagemanager: auto", "install").success().stderr_has("pnpm was told to install");
    under("packagemanager: yarn", "install").success().stderr_has("yarn was told to install");
    under("production: true", "install")
        .success()
        .stderr_has("pnpm was told to install --production");
    sandbox.run("stack init dev").success();
    under("typescript: 'false'", "preview").failure().stdout_has("must be true or false");

    // As an editor on Windows saves it.
    let manifest =
        json!({"name": "@pulumi/dock", "version": "1.2.3", "pulumi": {"resource": true}});
    sandbox.write("node_modules/@pulumi/dock/package.json", format!("\u{feff}{manifest}"));
    assert_eq!(sandbox.run("about --json").success().json()["plugins"][0]["version"], "1.2.3");
}

#[test]
fn debug_messages_are_shown_on_request_but_not_the_secrets_in_the_sdks_own() {
    let program = r#"
const pulumi = require("@pulumi/pulumi");
pulumi.log.debug("so far so good");
const crate = new (require("./yard").Crate)("a", { note: pulumi.secret("hush" + "-hush") });
"#;
    let Some(sandbox) = Sandbox::node("index.js", program) else { return };
    sandbox
        .run("preview --debug")
        .success()
        .stdout_has("debug: so far so good")
        .never_says("hush-");
}
