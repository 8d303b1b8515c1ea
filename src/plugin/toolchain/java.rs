//! Java, with Maven or Gradle, or as a jar.

use std::path::Path;

use tokio::process::Command;

use super::{Code, Role};
use crate::model::{Error, Result};
use crate::plugin::Launch;

#[derive(Clone, Copy)]
enum Builder {
    Maven,
    Gradle,
}

pub(super) fn launch(code: Code<'_>, role: Role) -> Result<Launch> {
    if let Some(jar) = code.prebuilt()? {
        let mut java = code.tool("java", "a Java runtime")?;
        java.arg("-jar").arg(jar);
        return Ok(java.into());
    }
    if role != Role::Program {
        return Err(Error::other(format!("{} names no jar", code.sources.root.display()))
            .with_hint("plumb runs a Java plugin from the jar in the runtime option `binary`"));
    }
    let (builder, mut command) = builder(code)?;
    // Quiet, they still print compile errors and all that the program writes.
    match builder {
        Builder::Maven => command.args(["--batch-mode", "--quiet", "compile", "exec:java"]),
        Builder::Gradle => command.args(["--console=plain", "--quiet", "run"]),
    };
    Ok(command.into())
}

pub(super) async fn install(code: Code<'_>) -> Result<()> {
    if code.option("binary")?.is_some() {
        return Ok(());
    }
    let (builder, mut command) = builder(code)?;
    match builder {
        Builder::Maven => command.args(["--batch-mode", "--quiet", "compile"]),
        Builder::Gradle => command.args(["--console=plain", "--quiet", "classes"]),
    };
    code.launcher.run("the Java build", command).await
}

/// The option `use-executor` names the tool. Otherwise the build files do, and a wrapper script
/// is preferred to the tool on the `PATH`.
fn builder(code: Code<'_>) -> Result<(Builder, Command)> {
    let directory = &code.sources.directory;
    if let Some(named) = code.option("use-executor")? {
        let file = Path::new(named).file_name().unwrap_or_default().to_string_lossy();
        let builder = match &*file {
            "mvn" | "mvnw" | "mvnd" => Builder::Maven,
            "gradle" | "gradlew" => Builder::Gradle,
            _ => return Err(Error::other(format!("plumb cannot build Java with {named}"))),
        };
        let local = Some(directory.join(named)).filter(|path| path.is_file());
        return Ok((
            builder,
            local.map_or_else(|| code.tool(named, named), |it| Ok(code.command(it)))?,
        ));
    }
    let gradle = ["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"];
    let (builder, wrapper, tool, product) = if directory.join("pom.xml").exists() {
        (Builder::Maven, "mvnw", "mvn", "Maven")
    } else if gradle.iter().any(|file| directory.join(file).exists()) {
        (Builder::Gradle, "gradlew", "gradle", "Gradle")
    } else {
        return Err(Error::other(format!("{} has no Java build file", directory.display()))
            .with_hint(
                "add pom.xml or build.gradle, or name a jar in the runtime option `binary`",
            ));
    };
    let command = match code.folder_with(wrapper) {
        Some(folder) => code.command(folder.join(wrapper)),
        None => code.tool(tool, product)?,
    };
    Ok((builder, command))
}
