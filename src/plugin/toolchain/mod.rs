//! Builds, starts and inspects code in each language that plumb runs without a language plugin.

mod dotnet;
mod go;
mod go_binary;
mod java;
mod node;
mod python;
mod requirement;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use tempfile::TempDir;
use tokio::process::Command;

pub(super) use self::python::Interpreters;
use super::{Launch, Launcher};
use crate::input::{self, Limit};
use crate::model::{Context, Error, PackageSpec, Result};
use crate::project::{Project, Runtime};
use crate::yaml::{Document, Fault};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    Node,
    Go,
    Java,
    Dotnet,
}

/// What a folder of code is started as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Program,
    /// The SDK's provider for the resources that a program defines itself.
    DynamicProvider,
    Provider,
    PolicyPack,
}

/// A folder of code and its runtime: a program, a plugin or a policy pack.
#[derive(Clone, Debug)]
pub(crate) struct Sources {
    pub runtime: Runtime,
    /// The folder of the file that names the runtime. Paths in options are relative to it.
    pub root: PathBuf,
    pub directory: PathBuf,
    /// A file in `directory`, or `.`.
    pub entry: String,
    /// A plugin has a virtual environment of its own, even if it names none.
    is_plugin: bool,
}

impl Sources {
    pub fn of_project(project: &Project) -> Result<Self> {
        let runtime = project.runtime.clone().ok_or_else(|| {
            Error::other(format!("{} names no runtime", project.path.display()))
                .with_hint("add a line such as `runtime: python`")
        })?;
        Self::new(runtime, project.root(), project.main.as_deref())
    }

    /// Reads a `PulumiPlugin.yaml`.
    pub fn of_manifest(path: &Path) -> Result<Self> {
        Ok(Self { is_plugin: true, ..Self::of_document(path, &Document::read(path)?)? })
    }

    /// Takes `runtime` and `main` from the document at `path`.
    pub fn of_document(path: &Path, document: &Document) -> Result<Self> {
        let missing = || Error::other(format!("{} names no runtime", path.display()));
        let placed = |fault: Fault| document.error(fault.position, fault.message);
        let runtime = document.root.get("runtime").ok_or_else(missing)?;
        let runtime = Runtime::from_node(runtime).map_err(placed)?;
        let path = std::path::absolute(path).with_context(|| path.display())?;
        let main = document.root.text_at("main").map_err(placed)?;
        Self::new(runtime, path.parent().unwrap_or(&path), main.as_deref())
    }

    fn new(runtime: Runtime, root: &Path, main: Option<&str>) -> Result<Self> {
        let main: PathBuf = root.join(main.unwrap_or_default()).components().collect();
        let found = fs::metadata(&main).with_context(|| format!("main: {}", main.display()))?;
        let (directory, entry) = match (found.is_dir(), main.parent(), main.file_name()) {
            (false, Some(parent), Some(file)) => (parent.to_owned(), file.display().to_string()),
            _ => (main, ".".to_owned()),
        };
        Ok(Self { runtime, root: root.to_owned(), directory, entry, is_plugin: false })
    }

    pub fn is_yaml(&self) -> bool {
        self.runtime.name == "yaml"
    }

    /// `None` for a runtime that needs a language plugin.
    pub fn language(&self) -> Option<Language> {
        match self.runtime.name.as_str() {
            "python" => Some(Language::Python),
            "nodejs" | "bun" => Some(Language::Node),
            "go" => Some(Language::Go),
            "java" => Some(Language::Java),
            "dotnet" => Some(Language::Dotnet),
            _ => None,
        }
    }

    /// Builds the code if need be. The caller adds the arguments that the role takes.
    pub async fn launch(&self, launcher: &Launcher, role: Role) -> Result<Launch> {
        let code = Code { sources: self, launcher };
        match self.known_language()? {
            Language::Python => python::launch(code, role).await,
            Language::Node => node::launch(code, role),
            Language::Go => go::launch(code, role).await,
            Language::Java | Language::Dotnet if launcher.debugging().label(role).is_some() => {
                Err(Error::other(format!("plumb attaches no debugger to {}", self.runtime.name))
                    .with_hint(
                        "have the code wait for one itself, and leave out --attach-debugger",
                    ))
            }
            Language::Java => java::launch(code, role),
            Language::Dotnet => dotnet::launch(code).await,
        }
    }

    /// Whether its interpreter runs nothing of the user's until it is told to.
    pub fn can_start_ahead(&self, launcher: &Launcher) -> bool {
        let code = Code { sources: self, launcher };
        match self.language() {
            Some(Language::Python) => python::can_start_ahead(code),
            Some(Language::Node) => node::can_start_ahead(code),
            _ => false,
        }
    }

    /// Whether the SDK compiles it as it runs.
    pub fn is_typescript(&self, launcher: &Launcher) -> bool {
        self.language() == Some(Language::Node)
            && node::is_typescript(Code { sources: self, launcher }).unwrap_or(false)
    }

    /// Installs the code's libraries with its language's package manager.
    pub async fn install(&self, launcher: &Launcher) -> Result<()> {
        let code = Code { sources: self, launcher };
        match self.known_language()? {
            Language::Python => python::install(code).await,
            Language::Node => node::install(code).await,
            Language::Go => go::install(code).await,
            Language::Java => java::install(code).await,
            Language::Dotnet => dotnet::install(code).await,
        }
    }

    /// The providers that the installed libraries ask for.
    pub async fn packages(&self, launcher: &Launcher) -> Result<Vec<PackageSpec>> {
        let code = Code { sources: self, launcher };
        match self.known_language()? {
            Language::Python => python::packages(code).await,
            Language::Node => node::packages(code).await,
            Language::Go => go::packages(code).await,
            Language::Java => java::packages(code).await,
            Language::Dotnet => Ok(dotnet::packages(code).await),
        }
    }

    /// For a Go program that was built elsewhere, the providers whose SDKs are linked into it.
    pub async fn linked_packages(&self, launcher: &Launcher) -> Result<Option<Vec<PackageSpec>>> {
        if self.language() != Some(Language::Go) {
            return Ok(None);
        }
        let Some(binary) = (Code { sources: self, launcher }).prebuilt()? else { return Ok(None) };
        let sdks = go_binary::provider_sdks(binary).await?;
        Ok(Some(sdks.into_iter().map(|sdk| sdk.package).collect()))
    }

    /// The version of Pulumi's SDK that a .NET program was built with, if the build has noted it.
    pub fn dotnet_sdk(&self, launcher: &Launcher) -> Option<semver::Version> {
        dotnet::sdk_version(Code { sources: self, launcher })
    }

    fn known_language(&self) -> Result<Language> {
        self.language().ok_or_else(|| {
            let root = self.root.display();
            let runtime = &self.runtime.name;
            Error::other(format!("{root}: plumb runs no plugins or policy packs in {runtime}"))
                .with_hint("it runs them in python, nodejs, bun, go, java and dotnet")
        })
    }
}

/// What each language's functions work on.
#[derive(Clone, Copy)]
struct Code<'a> {
    sources: &'a Sources,
    launcher: &'a Launcher,
}

impl<'a> Code<'a> {
    fn option(self, name: &str) -> Result<Option<&'a str>> {
        match self.sources.runtime.options.get(name) {
            None | Some(serde_json::Value::Null) => Ok(None),
            Some(serde_json::Value::String(text)) => {
                Ok(Some(text.as_str()).filter(|t| !t.is_empty()))
            }
            Some(other) => {
                Err(Error::other(format!("the runtime option {name} must be text, not {other}")))
            }
        }
    }

    fn flag(self, name: &str) -> Result<Option<bool>> {
        match self.sources.runtime.options.get(name) {
            None | Some(serde_json::Value::Null) => Ok(None),
            Some(serde_json::Value::Bool(flag)) => Ok(Some(*flag)),
            Some(other) => Err(Error::other(format!(
                "the runtime option {name} must be true or false, not {other}"
            ))),
        }
    }

    fn choice(self, name: &str, choices: &[&str]) -> Result<Option<&'a str>> {
        match self.option(name)? {
            Some(other) if !choices.contains(&other) => {
                Err(Error::other(format!("the runtime option {name} cannot be {other:?}"))
                    .with_hint(format!("choose from {}", choices.join(", "))))
            }
            chosen => Ok(chosen),
        }
    }

    /// The file that the option `binary` names.
    fn prebuilt(self) -> Result<Option<PathBuf>> {
        let Some(name) = self.option("binary")? else { return Ok(None) };
        let nearby = [&self.sources.directory, &self.sources.root].map(|folder| folder.join(name));
        let found = nearby.into_iter().find(|path| path.is_file());
        found.or_else(|| self.launcher.which(name)).map(Some).ok_or_else(|| {
            Error::other(format!("the runtime option binary names {name}, which does not exist"))
                .with_hint("build it first, or remove the option to have plumb build the program")
        })
    }

    fn command(self, executable: impl AsRef<OsStr>) -> Command {
        let mut command = self.launcher.command(executable);
        command.current_dir(&self.sources.directory);
        command
    }

    /// A command for a tool on the `PATH`. `product` is what to install if there is none.
    fn tool(self, name: &str, product: &str) -> Result<Command> {
        self.launcher.which(name).map(|path| self.command(path)).ok_or_else(|| {
            Error::other(format!("{name} is not on the PATH")).with_hint(format!(
                "install {product}, which {} needs",
                self.sources.root.display()
            ))
        })
    }

    /// The nearest folder, from the code's own upwards, that holds `file`.
    fn folder_with(self, file: &str) -> Option<&'a Path> {
        self.sources.directory.ancestors().find(|folder| folder.join(file).exists())
    }
}

/// `None` unless the file is there and has this shape, as with most libraries it is not.
fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_str(&input::read_text(path, Limit::WRITTEN).ok()?).ok()
}

fn scratch() -> Result<TempDir> {
    TempDir::with_prefix("plumb-").context("cannot make a temporary folder")
}

/// Adds the first of plumb's own `scripts` to a command's arguments. The others lie beside it.
fn with_scripts(mut command: Command, scripts: &[(&str, &str)]) -> Result<Launch> {
    let scratch = scratch()?;
    for (name, text) in scripts {
        let path = scratch.path().join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    command.args(scripts.first().map(|(name, _)| scratch.path().join(name)));
    Ok(Launch { scratch: Some(scratch.into()), ..command.into() })
}

/// A file of `assets/bootstrap`, with its name.
macro_rules! script {
    ($name:literal) => {
        ($name, include_str!(concat!("../../../assets/bootstrap/", $name)))
    };
}
use script;
