//! Tells whether the Java SDK ran a program to its end.
//!
//! The SDK sends no signal, and exits with the same code as a program that quits inside an `apply`.
//! But it makes its first `Runner.Result` only once every task has finished or one has failed, and
//! a JVM can log each class as it is first used.

use std::fs;

use tempfile::TempDir;

use crate::model::{Context, Result};
use crate::plugin::{Launch, Launcher};

/// Reaches the program's JVM through Maven, Gradle and their wrappers alike.
const OPTIONS: &str = "JDK_JAVA_OPTIONS";
const LOG_OPTION: &str = "-Xlog:class+init=info:file=";
const SDK_STARTED: &str = "Initializing 'com/pulumi/deployment/internal/DeploymentImpl'";
const SDK_FINISHED: &str = "Initializing 'com/pulumi/deployment/internal/Runner$Result'";

/// A folder with a file for each JVM that the build starts.
pub(super) struct ClassLog(TempDir);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reached {
    /// The JVM keeps no such log.
    Unknown,
    Start,
    End,
}

impl ClassLog {
    pub fn ask_for(launch: &mut Launch, launcher: &Launcher) -> Result<Self> {
        let folder = TempDir::with_prefix("plumb-").context("cannot make a temporary folder")?;
        let given = launcher.variable(OPTIONS).unwrap_or_default();
        let files = folder.path().join("%p");
        let options = format!("{given} '{LOG_OPTION}\"{}\":none:filecount=0'", files.display());
        launch.command.env(OPTIONS, options.trim_start());
        Ok(Self(folder))
    }

    /// Whether this line of output is `java` repeating the option.
    pub fn is_echo(line: &str) -> bool {
        line.contains(OPTIONS) && line.contains(LOG_OPTION)
    }

    pub fn reached(&self) -> Reached {
        let files = fs::read_dir(self.0.path()).into_iter().flatten().flatten();
        let reached = files.map(|file| {
            let bytes = fs::read(file.path()).unwrap_or_default();
            let log = String::from_utf8_lossy(&bytes);
            if log.contains(SDK_FINISHED) {
                Reached::End
            } else if log.contains(SDK_STARTED) {
                Reached::Start
            } else {
                Reached::Unknown
            }
        });
        reached.max().unwrap_or(Reached::Unknown)
    }
}
