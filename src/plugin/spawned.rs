//! A command, and the child that it becomes before anyone listens to that.

use std::ffi::OsStr;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio::sync::mpsc;

use super::group::ProcessGroup;
use crate::model::{Context, Error, Result};

/// A command, and what it needs in order to run.
pub(crate) struct Launch {
    pub command: Command,
    /// Written to the process, whose input is then closed.
    pub input: Vec<u8>,
    /// Holds a script, a binary or a socket made for the occasion.
    pub scratch: Option<Arc<TempDir>>,
    /// The same command, started ahead.
    pub spare: Option<Box<Spawned>>,
}

impl From<Command> for Launch {
    fn from(command: Command) -> Self {
        Self { command, input: Vec::new(), scratch: None, spare: None }
    }
}

impl Launch {
    /// The same command, without its input.
    pub fn again(&self) -> Self {
        self.again_with(|argument| argument)
    }

    pub(super) fn again_with<'a>(&'a self, change: impl Fn(&'a OsStr) -> &'a OsStr) -> Self {
        let model = self.command.as_std();
        let mut command = Command::new(model.get_program());
        command.args(model.get_args().map(change));
        if let Some(folder) = model.get_current_dir() {
            command.current_dir(folder);
        }
        for (name, value) in model.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Self { scratch: self.scratch.clone(), ..command.into() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Command,
    /// Its first line is a handshake, and no output.
    Server,
}

/// What it writes waits in its pipes. It is killed, with its descendants, when dropped.
pub(crate) struct Spawned {
    child: Child,
    group: Arc<ProcessGroup>,
    scratch: Option<Arc<TempDir>>,
    input: Option<mpsc::UnboundedSender<Vec<u8>>>,
}

impl Spawned {
    pub(super) fn new(name: &str, launch: Launch, mode: Mode) -> Result<Self> {
        let Launch { mut command, scratch, .. } = launch;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let group = Arc::new(ProcessGroup::new()?);
        let spawned = match mode {
            Mode::Server => group.spawn_plugin(&mut command),
            Mode::Command => group.spawn(&mut command),
        };
        let mut child = spawned.map_err(|error| cannot_start(name, &command, &error))?;
        let (input, mut chunks) = mpsc::unbounded_channel::<Vec<u8>>();
        if let Some(mut stdin) = child.stdin.take() {
            tokio::spawn(async move {
                while let Some(chunk) = chunks.recv().await {
                    // A process that ends without reading fails with an error of its own.
                    stdin.write_all(&chunk).await.ok();
                }
            });
        }
        Ok(Self { child, group, scratch, input: Some(input) })
    }

    pub(super) fn write(&self, bytes: Vec<u8>) {
        if let Some(input) = &self.input {
            input.send(bytes).ok();
        }
    }

    pub(super) fn close_input(&mut self) {
        self.input = None;
    }

    pub(super) fn give_last_input(
        self,
        bytes: Vec<u8>,
    ) -> (Child, Arc<ProcessGroup>, Option<Arc<TempDir>>) {
        self.write(bytes);
        (self.child, self.group, self.scratch)
    }

    pub(super) fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }
}

/// For sockets, which only this user may reach.
pub(crate) fn private_folder() -> Result<TempDir> {
    /// A socket's path holds about a hundred bytes, of which the names below this take forty.
    const LONGEST_TEMP_DIR: usize = 60;
    let usual = std::env::temp_dir();
    let parent =
        if usual.as_os_str().len() > LONGEST_TEMP_DIR { Path::new("/tmp") } else { &usual };
    let mut builder = tempfile::Builder::new();
    builder.prefix("plumb-").permissions(Permissions::from_mode(0o700));
    builder.tempdir_in(parent).context("cannot make a private temporary folder")
}

fn cannot_start(name: &str, command: &Command, error: &io::Error) -> Error {
    let program = command.as_std().get_program().display();
    let failure = Error::other(format!("cannot start {name}: {program}: {error}"));
    match error.kind() {
        io::ErrorKind::ArgumentListTooLong => failure.with_hint(
            "the stack's config is passed in one environment variable, and is too long for \
             that; move large values into files",
        ),
        _ => failure,
    }
}
