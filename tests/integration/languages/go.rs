//! Go on its stock SDK.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use super::{deploy_break_and_edit, destroy};
use crate::support::{Sandbox, tools};

const GO_MODULE: &str = include_str!("../../fixtures/go/go.mod");
const GO_PROGRAM: &str = include_str!("../../fixtures/go/main.go");

/// Makes `folder` a module with the SDK and a program.
pub fn add_sdk(sandbox: &mut Sandbox, folder: &str) -> Option<()> {
    let go = tools::require("go")?;
    let module = tools::cached("go-sdk", &[GO_MODULE, GO_PROGRAM], |folder| {
        fs::write(folder.join("go.mod"), GO_MODULE).unwrap();
        fs::write(folder.join("main.go"), GO_PROGRAM).unwrap();
        tools::run(Command::new(&go).args(["mod", "tidy"]).current_dir(folder));
    });
    for file in ["go.mod", "go.sum", "main.go"] {
        fs::copy(module.join(file), sandbox.path(folder).join(file)).unwrap();
    }
    for cache in ["GOMODCACHE", "GOCACHE"] {
        let folder = Command::new(&go).args(["env", cache]).output().unwrap().stdout;
        sandbox.env(cache, String::from_utf8(folder).unwrap().trim());
    }
    sandbox.env("GOPROXY", "off");
    Some(())
}

#[test]
fn a_go_program_is_built_and_deployed() {
    let Some(mut sandbox) = Sandbox::project("go") else { return };
    let Some(()) = add_sdk(&mut sandbox, ".") else { return };
    deploy_break_and_edit(
        &sandbox,
        "main.go",
        "pulumi.Int(1)",
        "./main.go:21:32: undefined: nonsense",
    );

    let last_build = || {
        let builds = fs::read_dir(sandbox.path("../home/.pulumi/plumb/builds")).unwrap();
        Vec::from_iter(builds.map(|file| file.unwrap().metadata().unwrap().ino()))
    };
    let linked = last_build();
    sandbox.run("preview --expect-no-changes").success();
    assert_eq!((linked.len(), &linked), (1, &last_build()), "it was linked again");

    sandbox
        .write("Pulumi.yaml", "name: shop\nruntime: {name: go, options: {buildTarget: built}}\n");
    sandbox.run("preview").success();
    sandbox.write("Pulumi.yaml", "name: shop\nruntime: {name: go, options: {binary: built}}\n");
    fs::remove_file(sandbox.path("main.go")).unwrap();
    sandbox.run("preview --expect-no-changes").success();
    sandbox.run("config set quit true").success();
    sandbox.up().failure().stdout_has("ended early");
    destroy(&sandbox);
}

#[test]
fn a_binary_without_its_sources_keeps_the_versions_of_its_providers() {
    let Some(go) = tools::require("go") else { return };
    let Some(sandbox) = Sandbox::project("{name: go, options: {binary: shop}}") else { return };
    let sdk = "github.com/pulumi/pulumi-yard/sdk";
    sandbox.write("../source/sdk/go.mod", format!("module {sdk}\n"));
    sandbox.write("../source/sdk/yard.go", "package yard\n");
    sandbox.write(
        "../source/go.mod",
        format!("module shop\nrequire {sdk} v1.0.0\nreplace {sdk} => ./sdk\n"),
    );
    let main =
        r#"func main() { if exec.Command("python3", "program.py").Run() != nil { panic(1) } }"#;
    sandbox.write(
        "../source/main.go",
        format!("package main\nimport (\"os/exec\"; _ \"{sdk}\")\n{main}"),
    );
    let mut build = Command::new(go);
    build.args(["build", "-buildvcs=false", "-o"]).arg(sandbox.path("shop"));
    tools::run(build.current_dir(sandbox.path("../source")));
    sandbox.write("program.py", include_str!("../../fixtures/plugins/bare_program.py"));
    sandbox.write("script", "a signal");
    sandbox.script("../home/.pulumi/plugins/resource-yard-v2.0.0/pulumi-resource-yard", "exit 1");

    sandbox.up().success();
    assert!(sandbox.resource("a")["provider"].as_str().unwrap().contains("::default_1_0_0::"));
    assert_eq!(sandbox.run("plugin ls --project --json").success().json()[0]["version"], "1.0.0");
    // A script names no modules, so the state's version stays.
    sandbox.script("shop", "exec python3 program.py");
    sandbox.run("preview --expect-no-changes").success();
}
