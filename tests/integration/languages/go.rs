//! Go on its stock SDK.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use super::{deploy_break_and_edit, destroy};
use crate::support::{Sandbox, tools};

const GO_MODULE: &str = include_str!("../../fixtures/go/go.mod");
const GO_PROGRAM: &str = include_str!("../../fixtures/go/main.go");

#[test]
fn a_go_program_is_built_and_deployed() {
    let Some(go) = tools::require("go") else { return };
    let module = tools::cached("go-sdk", &[GO_MODULE, GO_PROGRAM], |folder| {
        fs::write(folder.join("go.mod"), GO_MODULE).unwrap();
        fs::write(folder.join("main.go"), GO_PROGRAM).unwrap();
        tools::run(Command::new(&go).args(["mod", "tidy"]).current_dir(folder));
    });
    let Some(mut sandbox) = Sandbox::project("go") else { return };
    for file in ["go.mod", "go.sum", "main.go"] {
        fs::copy(module.join(file), sandbox.path(file)).unwrap();
    }
    for cache in ["GOMODCACHE", "GOCACHE"] {
        let folder = Command::new(&go).args(["env", cache]).output().unwrap().stdout;
        sandbox.env(cache, String::from_utf8(folder).unwrap().trim());
    }
    sandbox.env("GOPROXY", "off");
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
    sandbox.up().failure().says("ended early");
    destroy(&sandbox);
}
