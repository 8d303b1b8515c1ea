//! Go and Java on their stock SDKs, and the .NET launch against a stand-in for `dotnet`.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::{Sandbox, tools};

const GO_MODULE: &str = include_str!("../../fixtures/go/go.mod");
const GO_PROGRAM: &str = include_str!("../../fixtures/go/main.go");
const POM: &str = include_str!("../../fixtures/java/pom.xml");
const JAVA_FILE: &str = "src/main/java/shop/App.java";
const JAVA_PROGRAM: &str = include_str!("../../fixtures/java/src/main/java/shop/App.java");

/// Deploys a program, breaks it, edits it and deploys it again. `size` is how it writes its 1.
fn deploy_break_and_edit(sandbox: &Sandbox, file: &str, size: &str, complaint: &str) {
    let program = sandbox.read(file);
    sandbox.run("config set --secret note hush-hush").success();
    sandbox.up().success();
    assert_eq!(sandbox.outputs(), json!({"label": "crate a-1"}));
    assert!(!sandbox.state().to_string().contains("hush-hush"));

    sandbox.write(file, program.replace(size, "nonsense"));
    sandbox.up().failure().says(complaint);

    sandbox.write(file, program.replace(size, &size.replace('1', "2")));
    sandbox.up().success();
    assert_eq!(sandbox.yard().objects()["a-1"], json!({"note": "hush-hush", "size": 2}));
}

fn destroy(sandbox: &Sandbox) {
    sandbox.run("destroy --yes --skip-preview").success();
    assert_eq!(sandbox.yard().calls(), ["create a", "update a", "delete a"]);
}

#[test]
#[ignore = "long"]
fn a_go_program_is_built_and_deployed() {
    let Some(go) = tools::require("go") else { return };
    let module = tools::cached("go-sdk", &[GO_MODULE, GO_PROGRAM], |folder| {
        fs::write(folder.join("go.mod"), GO_MODULE).unwrap();
        fs::write(folder.join("main.go"), GO_PROGRAM).unwrap();
        tools::run(Command::new(&go).args(["mod", "tidy"]).current_dir(folder));
    });
    let Some(mut sandbox) = Sandbox::project("{name: go, options: {buildTarget: built}}") else {
        return;
    };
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

    sandbox.write("Pulumi.yaml", "name: shop\nruntime: {name: go, options: {binary: built}}\n");
    fs::remove_file(sandbox.path("main.go")).unwrap();
    sandbox.run("preview --expect-no-changes").success();
    sandbox.run("config set quit true").success();
    sandbox.up().failure().says("ended early");
    destroy(&sandbox);
}

#[test]
#[ignore = "long"]
fn a_java_program_is_built_by_maven_and_deployed() {
    let Some(maven) = tools::require("mvn") else { return };
    let fetched = tools::cached("java-sdk", &[POM], |folder| {
        fs::write(folder.join("pom.xml"), POM).unwrap();
        fs::create_dir_all(folder.join(JAVA_FILE).parent().unwrap()).unwrap();
        fs::write(folder.join(JAVA_FILE), JAVA_PROGRAM).unwrap();
        let fetch = ["-B", "-Dmaven.repo.local=repository", "-Dexec.skip", "compile", "exec:java"];
        tools::run(Command::new(maven).args(fetch).current_dir(folder));
    });
    let Some(mut sandbox) = Sandbox::project("java") else { return };
    let repository = fetched.join("repository");
    sandbox
        .write(".mvn/maven.config", format!("-o\n-Dmaven.repo.local={}\n", repository.display()));
    sandbox.env("MAVEN_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
    if let Some(home) = std::env::var_os("JAVA_HOME") {
        sandbox.env("JAVA_HOME", home);
    }
    sandbox.write("pom.xml", POM);
    sandbox.write(JAVA_FILE, JAVA_PROGRAM);
    deploy_break_and_edit(
        &sandbox,
        JAVA_FILE,
        "Output.of(1)",
        "App.java:[14,40] cannot find symbol",
    );
    destroy(&sandbox);
}

#[test]
fn dotnet_is_given_what_its_sdk_reads() {
    let Some(mut sandbox) = Sandbox::project("dotnet") else { return };
    let tools = sandbox.path("../tools");
    sandbox.add_to_path(tools);
    sandbox.script("../tools/dotnet", r#"echo "$@" >> calls; env | grep ^PULUMI_ > variables"#);
    sandbox.run("config set size 1").success();
    // The stand-in declares no stack, which must not pass for an empty program.
    sandbox.run("preview --parallel 3").failure().says("ended early");

    let project = sandbox.root().join("project");
    let project = project.display();
    assert_eq!(
        sandbox.read("calls"),
        format!("build -nologo .\nrun --no-build --project {project}/. --\n")
    );
    let variables = sandbox.read("variables");
    for expected in [
        "PULUMI_MONITOR=127.0.0.1:",
        "PULUMI_ENGINE=127.0.0.1:",
        "PULUMI_ORGANIZATION=organization\n",
        "PULUMI_PROJECT=shop\n",
        "PULUMI_STACK=dev\n",
        "PULUMI_DRY_RUN=true\n",
        "PULUMI_PARALLEL=3\n",
        "PULUMI_QUERY_MODE=false\n",
        "PULUMI_CONFIG={\"shop:size\":\"1\"}\n",
        &format!("PULUMI_ROOT_DIRECTORY={project}\n"),
        &format!("PULUMI_PWD={project}\n"),
    ] {
        assert!(variables.contains(expected), "{expected} is not in\n{variables}");
    }
}
