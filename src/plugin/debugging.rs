//! Starts a program or a plugin so that it waits for a debugger.

use std::net::TcpListener;
use std::path::Path;
use std::str::FromStr;

use serde_json::json;
use tokio::process::Command;

use super::{Launcher, Role};
use crate::model::{Context, DebugTarget, Error, ErrorKind, Event, Result};

/// What is to wait for a debugger. Each part parses from `program`, `plugins`, `plugin=NAME` or `all`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Debugging {
    program: bool,
    every_plugin: bool,
    plugins: Vec<String>,
}

impl FromStr for Debugging {
    type Err = Error;

    /// Takes several parts with commas between them.
    fn from_str(text: &str) -> Result<Self> {
        let mut all = Self::default();
        for part in text.split(',').filter(|part| !part.is_empty()) {
            match (part, part.strip_prefix("plugin=")) {
                ("program", _) => all.program = true,
                ("plugins", _) => all.every_plugin = true,
                ("all", _) => (all.program, all.every_plugin) = (true, true),
                (_, Some(name)) => all.plugins.push(name.to_owned()),
                _ => {
                    return Err(Error::new(ErrorKind::Usage, format!("cannot debug {part:?}"))
                        .with_hint("write program, plugins, plugin=NAME or all"));
                }
            }
        }
        Ok(all)
    }
}

impl Debugging {
    pub(crate) fn of_program(&self) -> bool {
        self.program
    }

    /// Only this plugin is left in it, if it was.
    pub(super) fn for_plugin(&self, name: &str) -> Self {
        let is_wanted = self.every_plugin || self.plugins.iter().any(|it| it == name);
        Self { plugins: Vec::from_iter(is_wanted.then(|| name.to_owned())), ..Self::default() }
    }

    /// What the user knows the process as, if it is to wait.
    pub(super) fn label(&self, role: Role) -> Option<String> {
        match (role, &self.plugins[..]) {
            (Role::Program, _) if self.program => Some("the program".to_owned()),
            (Role::Provider, [name]) => Some(format!("the {name} provider")),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Tool {
    Debugpy,
    Inspector,
    Delve,
}

pub(super) struct Debugger {
    /// `host:port`, on loopback.
    pub address: String,
}

impl Debugger {
    /// Finds a port and says so, if the process is to wait.
    pub fn wanted(launcher: &Launcher, role: Role, tool: Tool) -> Result<Option<Self>> {
        let Some(label) = launcher.debugging().label(role) else { return Ok(None) };
        let free = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
        let (host, port) =
            ("127.0.0.1", free.context("cannot find a port for the debugger")?.port());
        let mut config = match tool {
            Tool::Debugpy => json!({"type": "python", "connect": {"host": host, "port": port}}),
            Tool::Inspector => json!({"type": "node", "port": port, "continueOnAttach": true}),
            Tool::Delve => json!({"type": "go", "mode": "remote", "host": host, "port": port}),
        };
        config["request"] = "attach".into();
        config["name"] = format!("plumb: {label}").into();
        let address = format!("{host}:{port}");
        launcher.tell(Event::Debugging(DebugTarget { label, address: address.clone(), config }));
        Ok(Some(Self { address }))
    }

    /// Runs a Go executable under Delve. Further arguments are the executable's.
    pub fn around(&self, launcher: &Launcher, executable: &Path) -> Result<Command> {
        let delve = launcher.which("dlv").ok_or_else(|| {
            Error::other("dlv is not on the PATH").with_hint("install Delve, Go's debugger")
        })?;
        let mut command = launcher.command(delve);
        // Its own lines would come before a plugin's port.
        command.args(["exec", "--headless", "--api-version=2", "--log-dest=2"]);
        command.arg(format!("--listen={}", self.address)).arg(executable).arg("--");
        Ok(command)
    }
}
