//! A project, a backend and a home in a temporary folder, and nothing of the user's own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use super::{Outcome, Running, tools};

pub const PLUMB: &str = env!("CARGO_BIN_EXE_plumb");
pub const PASSPHRASE: &str = "open sesame";

/// Holds `project/`, where commands run, `backend/` and `home/`.
pub struct Sandbox {
    root: PathBuf,
    variables: BTreeMap<String, OsString>,
    _folder: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = TempDir::with_prefix("plumb-test-").unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["project", "backend", "home", "tmp"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        let variables = [
            ("PATH", env::var_os("PATH").unwrap()),
            ("HOME", root.join("home").into()),
            ("TMPDIR", root.join("tmp").into()),
            ("USER", "operator".into()),
            ("LANG", "C.UTF-8".into()),
            ("PULUMI_BACKEND_URL", format!("file://{}/backend", root.display()).into()),
            ("PULUMI_CONFIG_PASSPHRASE", PASSPHRASE.into()),
            ("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true".into()),
            // No test may ask the machine that it runs on for its identity.
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential".into()),
            ("PYTHONDONTWRITEBYTECODE", "1".into()),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value)).into();
        Self { root, variables, _folder: folder }
    }

    /// The project `shop` in a given runtime, with its stack `dev`, and the test provider.
    /// `runtime` is YAML: a name, or a map in flow style.
    pub fn project(runtime: &str) -> Option<Self> {
        let sandbox = Self::new().with_yard()?;
        sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: {runtime}\n"));
        sandbox.run("stack init dev").success();
        Some(sandbox)
    }

    /// A [`Self::project`] on the stock Python SDK. Its program can `from yard import Crate`.
    pub fn python(program: &str) -> Option<Self> {
        let sandbox = Self::project("python")?;
        sandbox.write("yard.py", include_str!("../../fixtures/yard/yard.py"));
        sandbox.write("__main__.py", program);
        Some(sandbox)
    }

    /// A [`Self::project`] on the stock Node SDK. Its program can `require("./yard").Crate`.
    pub fn node(file: &str, program: &str) -> Option<Self> {
        let modules = tools::node_sdk()?.join("node_modules");
        let sandbox = Self::project("nodejs")?;
        std::os::unix::fs::symlink(modules, sandbox.path("node_modules")).unwrap();
        sandbox.write("package.json", format!(r#"{{"name": "shop", "main": "{file}"}}"#));
        sandbox.write("yard.js", include_str!("../../fixtures/yard/yard.js"));
        sandbox.write(file, program);
        Some(sandbox)
    }

    /// The folder that holds `project/`, `backend/` and `home/`.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Paths are relative to the project's folder.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join("project").join(relative)
    }

    pub fn write(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Writes an executable shell script.
    pub fn script(&self, relative: impl AsRef<Path>, body: &str) {
        self.write(&relative, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(relative), fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        let path = self.path(relative);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Replaces text that the file must have.
    #[track_caller]
    pub fn edit(&self, file: &str, from: &str, to: &str) {
        let text = self.read(file);
        assert!(text.contains(from), "{file} lacks {from}");
        self.write(file, text.replace(from, to));
    }

    /// Commits the project but for its `*.txt` files, to a repository that is made if need be.
    pub fn commit(&self, message: &str) -> Option<()> {
        let git = tools::require("git")?;
        let author = ["-c", "user.name=Operator", "-c", "user.email=operator@example.com"];
        self.write(".gitignore", "*.txt\n");
        for arguments in [&["init", "-q"][..], &["add", "-A"], &["commit", "-qm", message]] {
            tools::run(self.tool(&git).args(author).args(arguments));
        }
        Some(())
    }

    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.variables.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    pub fn unset(&mut self, name: &str) -> &mut Self {
        self.variables.remove(name);
        self
    }

    /// Puts a folder first on the `PATH`.
    pub fn add_to_path(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        let folders = [folder.into()].into_iter().chain(env::split_paths(&self.variables["PATH"]));
        self.env("PATH", env::join_paths(folders).unwrap())
    }

    /// All that a command finds in its environment.
    pub fn environment(&self) -> &BTreeMap<String, OsString> {
        &self.variables
    }

    /// Any program, to be run in the project's folder with the sandbox's environment.
    pub fn tool(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).env_clear().envs(self.environment());
        command
    }

    /// plumb with these arguments, split as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.tool(PLUMB);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(&mut self.command(line))
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.start(line).finish()
    }

    /// An update with no preview before it.
    pub fn up(&self) -> Outcome {
        self.run("up --yes --skip-preview")
    }

    /// The selected stack's deployment, with its secrets encrypted.
    #[track_caller]
    pub fn state(&self) -> Value {
        self.run("stack export").success().json()["deployment"].take()
    }

    /// The names in the state, sorted, without the stack itself and its default providers.
    #[track_caller]
    pub fn names(&self) -> Vec<String> {
        let state = self.state();
        let resources = state["resources"].as_array().into_iter().flatten();
        let mut names: Vec<_> = resources
            .filter(|resource| resource["type"] != "pulumi:pulumi:Stack")
            .map(|resource| name_of(resource).to_owned())
            .filter(|name| name != "default" && !name.starts_with("default_"))
            .collect();
        names.sort();
        names
    }

    /// The first entry of the state with this name.
    #[track_caller]
    pub fn resource(&self, name: &str) -> Value {
        let state = self.state();
        let found = state["resources"].as_array().unwrap().iter().find(|it| name_of(it) == name);
        found.unwrap_or_else(|| panic!("{name} is not in the state: {state:#}")).clone()
    }

    /// The stack's outputs, with their secrets.
    #[track_caller]
    pub fn outputs(&self) -> Value {
        self.run("stack output --json --show-secrets").success().json()
    }
}

fn name_of(resource: &Value) -> &str {
    resource["urn"].as_str().unwrap().splitn(4, "::").last().unwrap()
}
