//! Generated SDKs pass their language's checker, catch a mistake, and deploy.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::prelude::*;
use serde_json::json;

use super::{planned, project, python_project};
use crate::packages::{link_node_modules, use_go};
use crate::support::{Outcome, Running, Sandbox, tools};

const ADD: &str = "package add --no-install terraform-provider hashicorp/tls 4.3.0";

fn run(sandbox: &Sandbox, program: impl AsRef<Path>, arguments: &str) -> Outcome {
    Running::start(sandbox.tool(program.as_ref()).args(arguments.split(' '))).finish()
}

/// Writes `sdk/<language>` for a schema of names that clash and of shapes that are rare.
fn generate_awkward(sandbox: &Sandbox, language: &str) {
    sandbox.write("awkward.json", include_str!("../../fixtures/terraform/sdk/awkward.json"));
    sandbox.run(&format!("package gen-sdk awkward.json --language {language}")).success();
}

/// Writes `marked/<language>` for a schema with secret inputs, of which its provider knows nothing.
fn generate_marked(sandbox: &Sandbox, language: &str) {
    sandbox.write("marked.json", include_str!("../../fixtures/terraform/sdk/marked.json"));
    sandbox
        .run(&format!("package gen-sdk marked.json --language {language} --out marked"))
        .success();
}

fn deploy(sandbox: &mut Sandbox) {
    sandbox.env("TUNING_FAST", "false").env("TUNING_LEVEL", "0").env("TUNING_RATIO", "9");
    sandbox.up().success();
    let outputs = sandbox.outputs();
    assert_eq!([&outputs["name"], &outputs["algorithm"]], ["shop", "ED25519"]);
    assert!(outputs["key"].as_str().unwrap().starts_with("-----BEGIN"));
    assert_eq!(sandbox.run("stack output --json").success().json()["key"], "[secret]");
    assert!(sandbox.resource("key")["provider"].as_str().unwrap().contains("providers:tls::own::"));

    assert!(!sandbox.state().to_string().contains("hush"));
    let state = sandbox.run("stack export --show-secrets").success().json();
    let resources = state["deployment"]["resources"].as_array().unwrap();
    let command = resources.iter().find(|it| it["type"] == "plumb:index:Command").unwrap();
    let inputs = command["inputs"].as_object().unwrap().values();
    assert_eq!(
        Vec::from_iter(inputs.map(|input| &input["plaintext"])),
        [r#"{"A":"hush"}"#, r#""hush""#, r#"{"apiKey":"hush"}"#]
    );
    follow_the_schema(sandbox);
}

/// Its defaults, its aliases and what it says to replace on.
fn follow_the_schema(sandbox: &mut Sandbox) {
    assert_eq!(sandbox.resource("note")["inputs"], json!({"path": "note.txt", "content": "hello"}));
    assert_eq!(
        sandbox.resource("tuned")["inputs"]["keepers"],
        json!({"fast": false, "level": 0, "ratio": 0, "limits": {"most": 7}})
    );

    let state = sandbox.run("stack export").success().stdout;
    sandbox.write("former.json", state.replace("plumb:index:File", "plumb:disk:Note"));
    sandbox.run("stack import --file former.json").success();
    let changes = planned(sandbox.env("NOTE", "bye"));
    assert!(changes.len() == 1 && changes[0].starts_with("replace note"), "{changes:?}");

    let refused = sandbox.env("TUNING_LEVEL", "hush").run("preview").failure();
    refused.stdout_has("the environment variable TUNING_LEVEL is not a valid int");
}

#[test]
fn python() {
    let Some((mut sandbox, _)) = python_project() else { return };
    sandbox.write("requirements.txt", "pulumi\n");
    sandbox.write("__main__.py", include_str!("../../fixtures/terraform/sdk/__main__.py"));
    sandbox.run(ADD).success().stderr_has("Import it as pulumi_tls");
    assert_eq!(sandbox.read("requirements.txt"), "pulumi\nsdks/tls\n");
    generate_marked(&sandbox, "python");
    sandbox.env("PYTHONPATH", "sdks/tls:marked/python");
    sandbox.env("MYPYPATH", "sdks/tls:marked/python:sdk/python");
    deploy(&mut sandbox);

    let mypy = |files: &str| run(&sandbox, "mypy", &format!("--disallow-incomplete-defs {files}"));
    generate_awkward(&sandbox, "python");
    mypy("-p pulumi_tls -p pulumi_awk_ward -m __main__").success();
    sandbox.edit("__main__.py", "common_name\"", "commonName\"");
    mypy("-m __main__").failure().stdout_has("__main__.py:");
}

#[test]
fn typescript() {
    let (Some(mut sandbox), Some(installed)) = (project("nodejs"), tools::node_sdk()) else {
        return;
    };
    sandbox.write("package.json", r#"{"name": "shop", "main": "index.ts"}"#);
    sandbox.write("index.ts", include_str!("../../fixtures/terraform/sdk/index.ts"));
    sandbox.run(ADD).success();
    assert!(sandbox.read("package.json").contains(r#""@pulumi/tls":"#));
    link_node_modules(&sandbox, "", &["tls"]).unwrap();
    generate_marked(&sandbox, "nodejs");
    deploy(&mut sandbox);

    generate_awkward(&sandbox, "nodejs");
    sandbox.edit("index.ts", "dnsNames: [\"shop.test\"]", "dnsNames: 5");
    let flags = "--noEmit --strict --allowJs --checkJs --module node16 --target es2022 \
                 index.ts sdks/tls/support.js sdk/nodejs/index.d.ts";
    let checked = run(&sandbox, installed.join("node_modules/.bin/tsc"), flags).failure();
    let ours = checked
        .stdout
        .lines()
        .filter(|line| line.starts_with("index.ts") || line.starts_with("sdk"));
    assert_eq!(
        Vec::from_iter(ours.map(|line| line.split(": ").next().unwrap())),
        ["index.ts(9,3)"],
        "{checked}"
    );
}

#[test]
fn go() {
    let Some(mut sandbox) = project("go") else { return };
    let Some(go) = use_go(&mut sandbox) else { return };
    sandbox.write("main.go", include_str!("../../fixtures/terraform/sdk/main.go"));
    sandbox.run(ADD).success().stderr_has("plumb install");
    generate_marked(&sandbox, "go");
    generate_awkward(&sandbox, "go");
    let mut modules = vec!["github.com/pulumi/pulumi-terraform-provider/sdks/go/tls/v4".to_owned()];
    for folder in ["marked/go", "sdk/go"] {
        let manifest = sandbox.read(format!("{folder}/go.mod"));
        let module = manifest.lines().find_map(|line| line.strip_prefix("module ")).unwrap();
        run(&sandbox, &go, &format!("mod edit -replace {module}=./{folder}")).success();
        modules.push(module.to_owned());
    }
    tools::run(Command::new(&go).args(["mod", "tidy"]).current_dir(sandbox.path("")));
    deploy(&mut sandbox);

    let packages = modules.join("/... ");
    run(&sandbox, &go, &format!("mod edit -require {}@v2.0.0", modules[2])).success();
    run(&sandbox, &go, &format!("vet ./... {packages}/...")).success();
}

#[test]
fn an_sdk_that_pulumi_generated_stays_until_the_provider_changes() {
    let Some(sandbox) = project("yaml") else { return };
    sandbox.run(ADD).success();
    let source = r#"{"remote":{"url":"registry.opentofu.org/hashicorp/tls","version":"4.3.0"}}"#;
    let stays = |source: &str| {
        fs::remove_dir_all(sandbox.path("sdks/tls")).unwrap();
        let notice =
            "# *** Do not edit by hand unless you're certain you know what you are doing! ***";
        sandbox.write("sdks/tls/pulumi_tls/__init__.py", notice);
        let manifest = json!({"parameterization": {"value": BASE64_STANDARD.encode(source)}});
        sandbox.write("sdks/tls/.gitattributes", "* linguist-generated\n");
        sandbox.write("sdks/tls/pulumi_tls/pulumi-plugin.json", manifest.to_string());
        sandbox.run("install").success();
        sandbox.path("sdks/tls/pulumi_tls").exists()
    };
    assert!(stays(source) && !stays(&source.replace("4.3.0", "4.2.0")));
}

#[test]
fn only_a_generated_folder_is_overwritten() {
    let Some(sandbox) = project("yaml") else { return };
    let generate = |flags: &str| {
        sandbox.run(&format!("package gen-sdk terraform-provider hashicorp/random {flags}"))
    };
    generate("").success();
    assert!(sandbox.path("sdk/python/pulumi_random/pet.py").exists());
    sandbox.write("sdk/python/pulumi_random/mine.py", "keep me");
    generate("--include random_id").success();
    assert_eq!(sandbox.read("sdk/python/pulumi_random/mine.py"), "keep me");
    assert!(!sandbox.path("sdk/python/pulumi_random/pet.py").exists());
    assert!(!sandbox.read("sdk/nodejs/index.d.ts").contains("class Pet"));

    sandbox.write("mine/go/notes.txt", "keep me");
    sandbox.write("mine/go/.gitattributes", "* linguist-generated\n");
    generate("--language go --out mine").failure().stderr_has("it holds other files");
    assert_eq!(sandbox.read("mine/go/notes.txt"), "keep me");
    generate("--language java").failure().stderr_has("cannot generate an SDK for java");
}
