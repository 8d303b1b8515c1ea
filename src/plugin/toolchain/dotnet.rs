//! .NET.

use tokio::process::Command;

use super::Code;
use crate::model::Result;
use crate::plugin::Launch;

fn dotnet(code: Code<'_>) -> Result<Command> {
    code.tool(code.option("use-executor")?.unwrap_or("dotnet"), "the .NET SDK")
}

pub(super) async fn launch(code: Code<'_>) -> Result<Launch> {
    let command = match code.prebuilt()? {
        Some(library) if library.extension().is_some_and(|extension| extension == "dll") => {
            let mut dotnet = dotnet(code)?;
            dotnet.arg(library);
            dotnet
        }
        Some(executable) => code.command(executable),
        None => {
            install(code).await?;
            let mut dotnet = dotnet(code)?;
            let project = code.sources.directory.join(&code.sources.entry);
            dotnet.args(["run", "--no-build", "--project"]).arg(project).arg("--");
            dotnet
        }
    };
    Ok(command.into())
}

pub(super) async fn install(code: Code<'_>) -> Result<()> {
    if code.option("binary")?.is_some() {
        return Ok(());
    }
    let mut build = dotnet(code)?;
    build.args(["build", "-nologo", &code.sources.entry]);
    code.launcher.capture("dotnet build", build).await.map(drop)
}
