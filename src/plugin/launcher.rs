//! The surroundings in which children start: folder, environment, and where their output goes.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::process::Command;

use super::toolchain::Interpreters;
use super::{BackgroundJobs, Cache, Launch, Output, Process, Stream, Waits};
use crate::model::{
    Diagnostic, Error, Event, EventSink, Progress, Result, Scrubber, Severity, is_truthy,
};
use crate::project::{Home, Project};
use crate::rpc::{self, Listener, Serving};

#[derive(Clone)]
pub(crate) struct Launcher {
    cache: Cache,
    project: Option<Arc<Project>>,
    directory: PathBuf,
    /// Laid over plumb's own.
    environment: Arc<BTreeMap<String, String>>,
    events: EventSink,
    scrubber: Scrubber,
    pub(super) interpreters: Interpreters,
    pub jobs: BackgroundJobs,
    pub waits: Waits,
}

impl Launcher {
    pub fn new(
        home: &Home,
        project: Option<Arc<Project>>,
        events: EventSink,
        scrubber: Scrubber,
    ) -> Self {
        let directory = match &project {
            Some(project) => project.program_directory(),
            None => env::current_dir().unwrap_or_else(|_| ".".into()),
        };
        Self {
            cache: Cache::new(home),
            project,
            directory,
            environment: Arc::default(),
            waits: Waits::new(events.clone()),
            events,
            scrubber,
            interpreters: Interpreters::default(),
            jobs: BackgroundJobs::default(),
        }
    }

    #[must_use]
    pub fn with_environment(mut self, variables: BTreeMap<String, String>) -> Self {
        Arc::make_mut(&mut self.environment).extend(variables);
        self
    }

    pub fn cache(&self) -> &Cache {
        &self.cache
    }

    pub fn project(&self) -> Option<&Arc<Project>> {
        self.project.as_ref()
    }

    /// The folder of the project file.
    pub fn root(&self) -> &Path {
        self.project.as_ref().map_or(&self.directory, |project| project.root())
    }

    /// The program's folder, where children start.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// The variables that children get on top of plumb's own.
    pub fn environment(&self) -> &BTreeMap<String, String> {
        &self.environment
    }

    /// A variable as a child would see it. One that is empty counts as unset.
    pub fn variable(&self, name: &str) -> Option<String> {
        let value = self.environment.get(name).cloned().or_else(|| env::var(name).ok());
        value.filter(|value| !value.is_empty())
    }

    pub(super) fn is_enabled(&self, switch: &str) -> bool {
        self.variable(switch).is_some_and(|value| is_truthy(&value))
    }

    /// Looks for an executable on the `PATH`.
    pub fn which(&self, name: &str) -> Option<PathBuf> {
        which::which_in(name, self.variable("PATH"), &self.directory).ok()
    }

    pub fn command(&self, executable: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(executable);
        command.current_dir(&self.directory).envs(self.environment.iter());
        command.envs(crate::http::loopback_exemptions(|name| self.variable(name)));
        command
    }

    pub fn log(&self, mut diagnostic: Diagnostic) {
        diagnostic.message = self.scrubber.scrub(&diagnostic.message).into_owned();
        (self.events)(Event::Diagnostic(diagnostic));
    }

    pub fn progress(&self, progress: Progress) {
        (self.events)(Event::Progress(progress));
    }

    /// Passes each line on as a message.
    pub fn output(&self, severity: Severity) -> Output {
        let launcher = self.clone();
        Arc::new(move |_, line| launcher.log(Diagnostic::new(severity, None, line)))
    }

    /// An engine for children that have nothing to ask of it but to take their messages.
    pub async fn serve_engine(&self) -> Result<Serving> {
        let launcher = self.clone();
        let routes = rpc::engine_routes(Arc::new(move |diagnostic| launcher.log(diagnostic)));
        Ok(Listener::bind().await?.serve(routes))
    }

    /// Runs a tool to its end, showing its output as it comes.
    pub async fn run(&self, name: &str, launch: impl Into<Launch>) -> Result<()> {
        match Process::spawn(name, launch, self.output(Severity::Info))?.wait().await {
            Some(status) if status.success() => Ok(()),
            Some(status) => Err(Error::other(format!("{name} failed ({status})"))),
            None => Err(Error::other(format!("{name} failed"))),
        }
    }

    /// Runs a tool to its end and returns its standard output. If it fails, the error holds all
    /// that it wrote, so that a compiler is heard in its own words.
    pub async fn capture(&self, name: &str, launch: impl Into<Launch>) -> Result<String> {
        let lines = Arc::<Mutex<Vec<(Stream, String)>>>::default();
        let written = lines.clone();
        let output: Output = Arc::new(move |stream, line| {
            written.lock().push((stream, line));
        });
        let status = Process::spawn(name, launch, output)?.wait().await;
        let succeeded = status.is_some_and(|status| status.success());
        let lines = lines.lock();
        let wanted = lines.iter().filter(|(stream, _)| !succeeded || *stream == Stream::Stdout);
        let text = wanted.map(|(_, line)| line.as_str()).collect::<Vec<_>>().join("\n");
        if succeeded {
            Ok(text)
        } else {
            Err(Error::other(format!("{name} failed:\n{}", self.scrubber.scrub(text.trim_end()))))
        }
    }
}
