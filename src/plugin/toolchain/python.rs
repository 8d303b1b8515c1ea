//! Python, with pip, uv or poetry.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use serde::Deserialize;
use tokio::process::Command;
use tokio::sync::Mutex;

use super::requirement::Requirement;
use super::{Code, Role, script, with_scripts};
use crate::input::{self, Limit};
use crate::model::{Context, Diagnostic, Error, PackageSpec, Result, Severity};
use crate::plugin::Launch;
use crate::plugin::debugging::{Debugger, Tool};
use crate::plugin::spares::Listing;

const BOOTSTRAP: [(&str, &str); 2] = [script!("run_program.py"), script!("plumb_spare.py")];
/// Lies in a new virtual environment until that has been filled.
const UNFINISHED: &str = ".plumb-unfinished";

/// The virtual environment of each folder of code, or `None` for the system's Python. Finding one
/// runs uv or poetry, which is done once.
#[derive(Clone, Default)]
pub(crate) struct Interpreters(Arc<Mutex<HashMap<PathBuf, Option<PathBuf>>>>);

#[derive(Clone, Copy, PartialEq)]
enum Manager {
    Pip,
    Uv,
    Poetry,
}

pub(super) async fn launch(code: Code<'_>, role: Role) -> Result<Launch> {
    let mut python = python(code).await?;
    // Unbuffered, or a plugin's port and a program's output would be held back.
    python.arg("-u");
    if let Some(debugger) = Debugger::wanted(code.launcher, role, Tool::Debugpy)? {
        python.args(["-Xfrozen_modules=off", "-m", "debugpy", "--wait-for-client", "--listen"]);
        python.arg(debugger.address);
    }
    match role {
        Role::Program => {
            check_types(code).await?;
            return with_scripts(python, &BOOTSTRAP);
        }
        Role::DynamicProvider => python.args(["-m", "pulumi.dynamic"]),
        Role::PolicyPack => python.args(["-m", "pulumi.policy"]),
        Role::Provider if code.sources.directory.join("__main__.py").exists() => {
            python.arg(&code.sources.directory)
        }
        Role::Provider => python.args(["-m", "pulumi.run.plugin", &distribution_name(code)?]),
    };
    Ok(python.into())
}

/// Python runs a `sitecustomize` as it starts.
pub(super) fn can_start_ahead(code: Code<'_>) -> bool {
    let path = code.launcher.variable("PYTHONPATH").unwrap_or_default();
    let mut folders = env::split_paths(&path).map(|folder| code.sources.directory.join(folder));
    let customizers = ["sitecustomize.py", "sitecustomize", "usercustomize.py"];
    !folders.any(|folder| customizers.iter().any(|name| folder.join(name).exists()))
}

pub(super) async fn install(code: Code<'_>) -> Result<()> {
    match manager(code)? {
        Manager::Uv => code.launcher.run("uv sync", uv(code, &["sync"])?).await,
        Manager::Poetry => code.launcher.run("poetry install", poetry(code, &["install"])?).await,
        Manager::Pip => install_with_pip(code).await,
    }
}

async fn install_with_pip(code: Code<'_>) -> Result<()> {
    let Some(folder) = named_environment(code)? else { return pip_install(code, None).await };
    let marker = folder.join(UNFINISHED);
    if is_environment(&folder) && !marker.exists() {
        return pip_install(code, Some(&folder)).await;
    }
    let activity = format!("creating the virtual environment {}", folder.display());
    code.launcher.log(Diagnostic::new(Severity::Info, None, &activity));
    fs::create_dir_all(&folder).and_then(|()| fs::write(&marker, "")).context(&activity)?;
    let mut create = system_python(code)?;
    create.args(["-m", "venv"]).arg(&folder);
    code.launcher.run_quietly("python -m venv", create).await?;
    pip_install(code, Some(&folder)).await?;
    // Another run may have finished first.
    fs::remove_file(marker).ok();
    Ok(())
}

async fn pip_install(code: Code<'_>, environment: Option<&Path>) -> Result<()> {
    let mut pip = python_in(code, environment)?;
    pip.args(["-m", "pip", "install"]);
    let folders = [&code.sources.directory, &code.sources.root];
    match folders.into_iter().find(|folder| folder.join("requirements.txt").exists()) {
        Some(folder) => pip.args(["-r", "requirements.txt"]).current_dir(folder),
        None if code.sources.directory.join("pyproject.toml").exists() => pip.arg("."),
        None => return Ok(()),
    };
    code.launcher.run("pip install", pip).await
}

pub(super) async fn packages(code: Code<'_>) -> Result<Vec<PackageSpec>> {
    let activity = "listing the installed Python packages";
    let launch = with_scripts(python(code).await?, &[script!("list_packages.py")])?;
    let listing = Listing::begin(&launch);
    let supply = code.launcher.supply().filter(|_| can_start_ahead(code));
    if let Some(packages) = supply.and_then(|supply| supply.recall_packages(&listing)) {
        return Ok(packages);
    }
    let output = code.launcher.capture(activity, launch).await?;
    let Listed { providers, sources } =
        serde_json::from_str(output.lines().last().unwrap_or_default()).context(activity)?;
    let packages: Vec<_> = providers
        .into_iter()
        .filter_map(|(name, version, required)| required.package(Some(&name), Some(&version)))
        .collect();
    if let Some(supply) = supply {
        supply.keep_packages(listing.end(&packages, sources));
    }
    Ok(packages)
}

/// What `list_packages.py` prints.
#[derive(Deserialize)]
struct Listed {
    providers: Vec<(String, String, Requirement)>,
    sources: Vec<PathBuf>,
}

fn manager(code: Code<'_>) -> Result<Manager> {
    Ok(match code.choice("toolchain", &["pip", "uv", "poetry"])? {
        Some("uv") => Manager::Uv,
        Some("poetry") => Manager::Poetry,
        None if code.folder_with("uv.lock").is_some() => Manager::Uv,
        None if code.folder_with("poetry.lock").is_some() => Manager::Poetry,
        _ => Manager::Pip,
    })
}

/// The interpreter, with its virtual environment activated.
async fn python(code: Code<'_>) -> Result<Command> {
    python_in(code, environment(code).await?.as_deref())
}

fn python_in(code: Code<'_>, environment: Option<&Path>) -> Result<Command> {
    let Some(folder) = environment else { return system_python(code) };
    let bin = folder.join("bin");
    let inherited = code.launcher.variable("PATH").unwrap_or_default();
    let path = env::join_paths([bin.clone()].into_iter().chain(env::split_paths(&inherited)));
    let mut python = code.command(bin.join("python"));
    python.env("PATH", path.with_context(|| folder.display())?);
    python.env("VIRTUAL_ENV", folder).env_remove("PYTHONHOME");
    Ok(python)
}

fn system_python(code: Code<'_>) -> Result<Command> {
    match code.launcher.variable("PULUMI_PYTHON_CMD") {
        Some(name) => code.tool(&name, "the Python that PULUMI_PYTHON_CMD names"),
        None if code.launcher.which("python3").is_none()
            && code.launcher.which("python").is_some() =>
        {
            code.tool("python", "Python")
        }
        None => code.tool("python3", "Python 3.10 or newer"),
    }
}

/// Makes and fills the environment if it is missing.
async fn environment(code: Code<'_>) -> Result<Option<PathBuf>> {
    let mut known = code.launcher.interpreters.0.lock().await;
    if let Some(folder) = known.get(&code.sources.directory) {
        return Ok(folder.clone());
    }
    let folder = match manager(code)? {
        Manager::Pip => {
            let folder = named_environment(code)?;
            if folder.as_deref().is_some_and(is_yet_to_be_made) {
                install_with_pip(code).await?;
            }
            folder
        }
        Manager::Uv => {
            if code.folder_with("pyproject.toml").is_some() {
                code.launcher.run_quietly("uv sync", uv(code, &["sync", "--inexact"])?).await?;
            }
            Some(uv_environment(code)?)
        }
        Manager::Poetry => {
            if let Ok(folder) = poetry_environment(code).await {
                Some(folder)
            } else {
                code.launcher.run("poetry install", poetry(code, &["install"])?).await?;
                Some(poetry_environment(code).await?)
            }
        }
    };
    if let Some(missing) = folder.as_ref().filter(|folder| !is_environment(folder)) {
        return Err(Error::other(format!(
            "there is no virtual environment at {}",
            missing.display()
        ))
        .with_hint("run `plumb install` to create it and install the dependencies"));
    }
    known.insert(code.sources.directory.clone(), folder.clone());
    Ok(folder)
}

fn is_environment(folder: &Path) -> bool {
    folder.join("bin/python").exists()
}

/// A folder with anything else in it is someone's, and is not written to unasked.
fn is_yet_to_be_made(folder: &Path) -> bool {
    let is_empty = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
    !folder.exists() || is_empty || folder.join(UNFINISHED).exists()
}

async fn poetry_environment(code: Code<'_>) -> Result<PathBuf> {
    let ask = poetry(code, &["env", "info", "--path"])?;
    Ok(code.launcher.capture("poetry env info", ask).await?.trim().into())
}

fn named_environment(code: Code<'_>) -> Result<Option<PathBuf>> {
    let default = if code.sources.is_plugin { Some("venv") } else { None };
    let name = code.option("virtualenv")?.or(default);
    Ok(name.map(|name| code.sources.root.join(name)))
}

fn uv_environment(code: Code<'_>) -> Result<PathBuf> {
    if let Some(name) = code.option("virtualenv")? {
        return Ok(code.sources.root.join(name));
    }
    let project = code.folder_with("uv.lock").or_else(|| code.folder_with("pyproject.toml"));
    let name = code.launcher.variable("UV_PROJECT_ENVIRONMENT");
    Ok(project.unwrap_or(&code.sources.directory).join(name.as_deref().unwrap_or(".venv")))
}

fn uv(code: Code<'_>, arguments: &[&str]) -> Result<Command> {
    let mut uv = code.tool("uv", "uv")?;
    uv.args(arguments).env_remove("VIRTUAL_ENV");
    if code.option("virtualenv")?.is_some() {
        uv.env("UV_PROJECT_ENVIRONMENT", uv_environment(code)?);
    }
    Ok(uv)
}

fn poetry(code: Code<'_>, arguments: &[&str]) -> Result<Command> {
    let mut poetry = code.tool("poetry", "Poetry")?;
    poetry.args(arguments).arg("--no-ansi");
    Ok(poetry)
}

async fn check_types(code: Code<'_>) -> Result<()> {
    let Some(checker) = code.choice("typechecker", &["mypy", "pyright"])? else { return Ok(()) };
    let mut python = python(code).await?;
    python.args(["-m", checker]);
    let environment = environment(code).await?.unwrap_or_default();
    if checker == "mypy"
        && let Ok(inside) = environment.strip_prefix(&code.sources.directory)
    {
        python.arg("--exclude").arg(format!("^{}/", regex::escape(&inside.to_string_lossy())));
    }
    python.arg(".");
    code.launcher.run_quietly(checker, python).await
}

/// The name of a plugin that is a Python package rather than a script.
fn distribution_name(code: Code<'_>) -> Result<String> {
    let path = code.sources.directory.join("pyproject.toml");
    let text = input::read_optional_text(&path, Limit::WRITTEN)?.ok_or_else(|| {
        let folder = code.sources.directory.display();
        Error::other(format!("{folder} has neither __main__.py nor pyproject.toml"))
    })?;
    let document: toml::Table = toml::from_str(&text).with_context(|| path.display())?;
    let name = document.get("project").and_then(|project| project.get("name")?.as_str());
    name.map(Into::into).ok_or_else(|| Error::other(format!("{} has no name", path.display())))
}
