//! Java on its stock SDK: built by Maven, built by Gradle, and as a jar.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{deploy_break_and_edit, destroy};
use crate::support::{Sandbox, tools};

const POM: &str = include_str!("../../fixtures/java/pom.xml");
const FILE: &str = "src/main/java/shop/App.java";
const PROGRAM: &str = include_str!("../../fixtures/java/src/main/java/shop/App.java");
/// These runs are too short for the optimising compiler to pay.
const QUICK_START: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";

/// A project without a build file, and a Maven repository that has all that it needs.
fn project() -> Option<(Sandbox, PathBuf)> {
    let maven = tools::require("mvn")?;
    let fetched = tools::cached("java-sdk", &[POM], |folder| {
        fs::write(folder.join("pom.xml"), POM).unwrap();
        fs::create_dir_all(folder.join(FILE).parent().unwrap()).unwrap();
        fs::write(folder.join(FILE), PROGRAM).unwrap();
        let fetch = ["-B", "-Dmaven.repo.local=repository", "-Dexec.skip", "compile", "exec:java"];
        tools::run(Command::new(maven).args(fetch).current_dir(folder));
    });
    let mut sandbox = Sandbox::project("java")?;
    if let Some(home) = std::env::var_os("JAVA_HOME") {
        sandbox.env("JAVA_HOME", home);
    }
    sandbox.write(FILE, PROGRAM);
    // What a provider's SDK has in its jar.
    let requirement = r#"{"resource": true, "name": "yard", "version": "1.0.0"}"#;
    sandbox.write("src/main/resources/com/pulumi/yard/plugin.json", requirement);
    Some((sandbox, fetched.join("repository")))
}

fn use_maven(sandbox: &mut Sandbox, repository: &Path) {
    sandbox.write("pom.xml", POM);
    sandbox
        .write(".mvn/maven.config", format!("-o\n-Dmaven.repo.local={}\n", repository.display()));
    sandbox.env("MAVEN_OPTS", QUICK_START);
}

#[track_caller]
fn assert_asks_for_the_yard(sandbox: &Sandbox) {
    assert_eq!(sandbox.run("plugin ls --project --json").success().json()[0]["name"], "yard");
}

#[test]
fn maven_builds_a_program() {
    let Some((mut sandbox, repository)) = project() else { return };
    sandbox.up().failure().stdout_has("has no Java build file");
    use_maven(&mut sandbox, &repository);
    assert_asks_for_the_yard(&sandbox);
    sandbox.script("mvnw", r#"echo "$@" >> builds; exec mvn "$@""#);
    deploy_break_and_edit(&sandbox, FILE, "Output.of(1)", "App.java:[14,40] cannot find symbol");
    destroy(&sandbox);
    // One for each update, and none to list the providers.
    assert_eq!(sandbox.read("builds"), "--batch-mode --quiet compile exec:java\n".repeat(3));

    sandbox.script("mvnw", "echo no such goal; exit 1");
    sandbox
        .run("plugin ls --project")
        .success()
        .stderr_has("cannot be listed")
        .stderr_has("no such goal");
}

#[test]
fn a_program_that_ends_inside_an_apply_deletes_nothing() {
    let Some((mut sandbox, repository)) = project() else { return };
    use_maven(&mut sandbox, &repository);
    sandbox.write("pom.xml", POM.replace("shop.App", "shop.Late"));
    sandbox.write("src/main/java/shop/Late.java", include_str!("../../fixtures/java/Late.java"));
    sandbox.up().success().never_says("JDK_JAVA_OPTIONS");
    for (ending, complaint) in
        [("exit", "ended early"), ("throw", "although it exited with code 0")]
    {
        sandbox.run(&format!("config set ending {ending}")).success();
        sandbox.up().failure().stdout_has(complaint);
        assert_eq!(sandbox.names(), ["late"]);
    }
    sandbox.run("config set ending proper").success();
    sandbox
        .run("up --yes --skip-preview --debug")
        .success()
        .stdout_has("debug: nothing to declare");
    assert!(sandbox.names().is_empty());
}

#[test]
#[ignore = "long"]
fn gradle_builds_a_program_and_its_jar_runs_alone() {
    let gradle = tools::conda("gradle", &["gradle=9.3.1"]);
    let Some((gradle, (mut sandbox, repository))) = gradle.zip(project()) else { return };
    sandbox.add_to_path(gradle.join("bin")).unset("JAVA_HOME");
    // On two cores, the SDK's waiting loop takes the only worker that Java 25 would give it.
    let workers = "-Djava.util.concurrent.ForkJoinPool.common.parallelism=3";
    sandbox.env("JAVA_TOOL_OPTIONS", format!("{workers} {QUICK_START}"));
    sandbox.write("build.gradle", include_str!("../../fixtures/java/build.gradle"));
    let properties = format!(
        "repository=file://{}\norg.gradle.daemon=false\norg.gradle.jvmargs={QUICK_START}\n",
        repository.display()
    );
    sandbox.write("gradle.properties", properties);
    let home = sandbox.root().join("home/gradle");
    sandbox.env("GRADLE_USER_HOME", home);
    assert_asks_for_the_yard(&sandbox);
    deploy_break_and_edit(&sandbox, FILE, "Output.of(1)", "App.java:14: error: cannot find symbol");

    tools::run(sandbox.tool(gradle.join("bin/gradle")).arg("jar"));
    fs::remove_file(sandbox.path("build.gradle")).unwrap();
    let runtime = "{name: java, options: {binary: build/libs/shop.jar}}";
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: {runtime}\n"));
    assert_asks_for_the_yard(&sandbox);
    sandbox.run("preview --expect-no-changes").success();
    sandbox.run("config set quit true").success();
    sandbox.up().failure().stdout_has("ended early");
    destroy(&sandbox);
}
