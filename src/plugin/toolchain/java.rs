//! Java, with Maven or Gradle, or as a jar.

use std::path::Path;

use tokio::process::Command;

use super::requirement::Requirement;
use super::{Code, Role};
use crate::model::{Diagnostic, Error, PackageSpec, Result, Severity};
use crate::plugin::Launch;

/// The SDK's own program, which prints the providers that the libraries beside it ask for.
const LISTER: &str = "com.pulumi.bootstrap.internal.Main";
const OTHER_BUILDS: &str = "plumb builds with Maven and Gradle; with any other tool, build a jar \
                            and name it in the runtime option `binary`";

#[derive(Clone, Copy)]
enum Builder {
    Maven,
    Gradle,
}

pub(super) fn launch(code: Code<'_>, role: Role) -> Result<Launch> {
    if let Some(jar) = code.prebuilt()? {
        let mut java = java(code)?;
        java.arg("-jar").arg(jar);
        return Ok(java.into());
    }
    if role != Role::Program {
        return Err(Error::other(format!("{} names no jar", code.sources.root.display()))
            .with_hint("plumb runs a Java plugin from the jar in the runtime option `binary`"));
    }
    let (builder, mut command) = builder(code)?;
    match builder {
        Builder::Maven => command.args(["compile", "exec:java"]),
        Builder::Gradle => command.arg("run"),
    };
    Ok(command.into())
}

pub(super) async fn install(code: Code<'_>) -> Result<()> {
    if code.option("binary")?.is_some() {
        return Ok(());
    }
    let (builder, mut command) = builder(code)?;
    match builder {
        Builder::Maven => command.arg("compile"),
        Builder::Gradle => command.arg("classes"),
    };
    code.launcher.run("the Java build", command).await
}

/// The build has to take its main class from the property `mainClass`, as Pulumi's templates do.
pub(super) async fn packages(code: Code<'_>) -> Result<Vec<PackageSpec>> {
    let command = if let Some(jar) = code.prebuilt()? {
        let mut java = java(code)?;
        java.arg("-cp").arg(jar).args([LISTER, "packages"]);
        java
    } else {
        let (builder, mut command) = builder(code)?;
        match builder {
            Builder::Maven => command
                .args(["compile", "exec:java", "-DmainArgs=packages"])
                .arg(format!("-DmainClass={LISTER}")),
            Builder::Gradle => {
                command.args(["run", "--args=packages"]).arg(format!("-PmainClass={LISTER}"))
            }
        };
        command
    };
    let said = code.launcher.capture("the Java build", command).await;
    let listed = said.and_then(|said| {
        said.lines()
            .find_map(parse_list)
            .ok_or_else(|| Error::other("the Java build printed no list"))
    });
    let listed = listed.unwrap_or_else(|why| {
        let message =
            format!("the providers cannot be listed, so each is found on first use: {why}");
        code.launcher.log(Diagnostic::new(Severity::Warning, None, message));
        Vec::new()
    });
    Ok(listed.into_iter().filter_map(|required| required.package(None, None)).collect())
}

/// Maven puts colour codes around the list, even in batch mode.
fn parse_list(line: &str) -> Option<Vec<Requirement>> {
    let text = line.trim_start_matches("\u{1b}[0m");
    serde_json::Deserializer::from_str(text).into_iter().next()?.ok()
}

fn java(code: Code<'_>) -> Result<Command> {
    code.tool("java", "a Java runtime")
}

/// Quiet, the tools still print compile errors and all that the program writes.
fn builder(code: Code<'_>) -> Result<(Builder, Command)> {
    let (builder, mut command) = find_builder(code)?;
    match builder {
        Builder::Maven => command.args(["--batch-mode", "--quiet"]),
        Builder::Gradle => command.args(["--console=plain", "--quiet"]),
    };
    Ok((builder, command))
}

/// The option `use-executor` names the tool. Otherwise the build files do, and a wrapper script
/// is preferred to the tool on the `PATH`.
fn find_builder(code: Code<'_>) -> Result<(Builder, Command)> {
    let directory = &code.sources.directory;
    if let Some(named) = code.option("use-executor")? {
        let file = Path::new(named).file_name().unwrap_or_default().to_string_lossy();
        let builder = match &*file {
            "mvn" | "mvnw" | "mvnd" => Builder::Maven,
            "gradle" | "gradlew" => Builder::Gradle,
            _ => {
                return Err(Error::other(format!("plumb cannot build Java with {named}"))
                    .with_hint(OTHER_BUILDS));
            }
        };
        let local = directory.join(named);
        let command = if local.is_file() { code.command(local) } else { code.tool(named, named)? };
        return Ok((builder, command));
    }
    let gradle = ["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"];
    let (builder, wrapper, tool, product) = if directory.join("pom.xml").exists() {
        (Builder::Maven, "mvnw", "mvn", "Maven")
    } else if gradle.iter().any(|file| directory.join(file).exists()) {
        (Builder::Gradle, "gradlew", "gradle", "Gradle")
    } else {
        return Err(Error::other(format!("{} has no Java build file", directory.display()))
            .with_hint(OTHER_BUILDS));
    };
    let command = match code.folder_with(wrapper) {
        Some(folder) => code.command(folder.join(wrapper)),
        None => code.tool(tool, product)?,
    };
    Ok((builder, command))
}
