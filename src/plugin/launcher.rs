//! The surroundings in which children start: folder, environment, and where their output goes.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::process::Command;

use super::toolchain::Interpreters;
use super::{
    BackgroundJobs, Cache, Debugging, Excerpt, Installer, Launch, Output, Process, Spares, Supply,
    Waits,
};
use crate::input::Limit;
use crate::model::{
    Context, Diagnostic, Error, Event, EventSink, Progress, Result, Scrubber, Severity, is_truthy,
};
use crate::project::{Home, PackageSource, Project};
use crate::rpc::{self, Listener, Serving};

const NO_SPARES: &str = "PLUMB_NO_SPARES";

/// Generates the SDKs of the packages that a launcher's project names.
type GenerateSdks = fn(Launcher) -> BoxFuture<'static, Result<()>>;

#[derive(Clone)]
pub(crate) struct Launcher {
    cache: Cache,
    project: Option<Arc<Project>>,
    directory: PathBuf,
    files_directory: Option<PathBuf>,
    /// Laid over plumb's own.
    environment: Arc<BTreeMap<String, String>>,
    events: EventSink,
    scrubber: Scrubber,
    pub(super) interpreters: Interpreters,
    pub(super) generate_sdks: Option<GenerateSdks>,
    /// The folders of the plugins whose installation has led here, each needing the next.
    pub(super) installing: Vec<PathBuf>,
    debugging: Debugging,
    supply: Option<Arc<Supply>>,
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
            files_directory: None,
            environment: Arc::default(),
            waits: Waits::new(events.clone()),
            events,
            scrubber,
            interpreters: Interpreters::default(),
            generate_sdks: None,
            installing: Vec::new(),
            debugging: Debugging::default(),
            supply: None,
            jobs: BackgroundJobs::default(),
        }
    }

    /// Lets a plugin that uses other packages be installed with their SDKs.
    #[must_use]
    pub fn with_sdks(self, generate: GenerateSdks) -> Self {
        Self { generate_sdks: Some(generate), ..self }
    }

    #[must_use]
    pub fn with_project(self, project: Project) -> Self {
        Self { directory: project.program_directory(), project: Some(Arc::new(project)), ..self }
    }

    /// As if the project file had this entry.
    #[must_use]
    pub fn with_package(mut self, name: &str, entry: PackageSource) -> Self {
        if let Some(project) = &mut self.project {
            Arc::make_mut(project).packages.insert(name.to_owned(), entry);
        }
        self
    }

    #[must_use]
    pub fn with_debugging(self, debugging: Debugging) -> Self {
        Self { debugging, ..self }
    }

    #[must_use]
    pub fn with_spares(self, spares: Option<&Spares>, is_preview_of_job: bool) -> Self {
        Self { supply: spares.and_then(|it| self.supply_from(it, is_preview_of_job)), ..self }
    }

    /// A process that waits for a debugger is never started ahead.
    fn supply_from(&self, spares: &Spares, is_preview_of_job: bool) -> Option<Arc<Supply>> {
        let is_wanted = self.debugging == Debugging::default() && !self.is_enabled(NO_SPARES);
        is_wanted.then(|| spares.supply(&self.directory, is_preview_of_job))
    }

    /// One that has no spares and starts none, but can run a type checker.
    pub fn supply_for_one_run(&self) -> Option<Arc<Supply>> {
        self.supply_from(&Spares::for_one_job(), false)
    }

    pub fn supply(&self) -> Option<&Arc<Supply>> {
        self.supply.as_ref()
    }

    /// For starting the provider plugin of this name.
    #[must_use]
    pub fn for_plugin(self, name: &str) -> Self {
        Self { debugging: self.debugging.for_plugin(name), ..self }
    }

    pub fn debugging(&self) -> &Debugging {
        &self.debugging
    }

    #[must_use]
    pub fn with_environment(mut self, variables: BTreeMap<String, String>) -> Self {
        Arc::make_mut(&mut self.environment).extend(variables);
        self
    }

    /// For a program that runs from a temporary checkout, whose managed files are not in that.
    #[must_use]
    pub fn with_files_in(self, files_directory: Option<PathBuf>) -> Self {
        Self { files_directory, ..self }
    }

    /// For a provider whose objects are files.
    #[must_use]
    pub fn among_files(self) -> Self {
        Self { directory: self.files_directory().to_owned(), ..self }
    }

    pub fn files_directory(&self) -> &Path {
        self.files_directory.as_ref().unwrap_or(&self.directory)
    }

    pub fn cache(&self) -> &Cache {
        &self.cache
    }

    pub fn installer(&self) -> Installer<'_> {
        Installer::new(self)
    }

    pub fn project(&self) -> Option<&Arc<Project>> {
        self.project.as_ref()
    }

    pub fn scrubber(&self) -> &Scrubber {
        &self.scrubber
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

    pub(super) fn tell(&self, event: Event) {
        (self.events)(event);
    }

    pub fn progress(&self, progress: Progress) {
        (self.events)(Event::Progress(progress));
    }

    pub fn output(&self, take: impl Fn(&str) + Send + Sync + 'static) -> Output {
        Output { scrubber: self.scrubber.clone(), take: Arc::new(take) }
    }

    /// Passes each line on as a message.
    pub(super) fn output_as(&self, severity: Severity) -> Output {
        let events = self.events.clone();
        self.output(move |line| events(Event::Diagnostic(Diagnostic::new(severity, None, line))))
    }

    /// An engine for children that have nothing to ask of it but to take their messages.
    pub async fn serve_engine(&self) -> Result<Serving> {
        let launcher = self.clone();
        let routes = rpc::engine_routes(Arc::new(move |diagnostic| launcher.log(diagnostic)));
        Ok(Listener::bind().await?.serve(routes))
    }

    /// Runs a tool to its end, showing its output as it comes.
    pub async fn run(&self, name: &str, launch: impl Into<Launch>) -> Result<()> {
        match Process::spawn(name, launch, self.output_as(Severity::Info))?.wait().await {
            Some(status) if status.success() => Ok(()),
            Some(status) => Err(Error::other(format!("{name} failed ({status})"))),
            None => Err(Error::other(format!("{name} failed"))),
        }
    }

    /// Runs a tool to its end. Only if it fails is its output shown, in the error.
    pub async fn run_quietly(&self, name: &str, launch: impl Into<Launch>) -> Result<()> {
        self.run_copying(name, launch.into(), |_| {}).await
    }

    /// As [`Self::run_quietly`], and returns the tool's standard output, which is not masked.
    pub async fn capture(&self, name: &str, launch: impl Into<Launch>) -> Result<String> {
        let limit = Limit::WRITTEN;
        let stdout = Arc::<Mutex<Vec<u8>>>::default();
        let written = stdout.clone();
        let copy = move |chunk: &[u8]| {
            let mut written = written.lock();
            if limit.allows(written.len() as u64) {
                written.extend_from_slice(chunk);
            }
        };
        self.run_copying(name, launch.into(), copy).await?;
        let stdout = stdout.lock();
        limit.check(stdout.len() as u64).with_context(|| format!("the output of {name}"))?;
        Ok(String::from_utf8_lossy(&stdout).trim_end_matches(['\n', '\r']).to_owned())
    }

    async fn run_copying(
        &self,
        name: &str,
        launch: Launch,
        copy: impl FnMut(&[u8]) + Send + 'static,
    ) -> Result<()> {
        let excerpt = Arc::new(Mutex::new(Excerpt::for_tool()));
        let written = excerpt.clone();
        let output = self.output(move |line| written.lock().push(line));
        let status = Process::spawn_copying(name, launch, output, copy)?.wait().await;
        if status.as_ref().is_some_and(ExitStatus::success) {
            return Ok(());
        }
        let text = excerpt.lock().lines().join("\n");
        Err(Error::other(format!("{name} failed:\n{}", self.scrubber.scrub(text.trim_end()))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn captured(script: &str) -> Result<String> {
        let scrubber = Scrubber::default();
        scrubber.learn_text("499\n500\n501");
        let launcher = Launcher::new(&Home::from_env()?, None, Arc::new(drop), scrubber);
        let mut command = launcher.command("/bin/sh");
        command.args(["-c", script]);
        launcher.capture("it", command).await
    }

    #[tokio::test]
    async fn what_a_tool_answers_is_not_masked() {
        assert_eq!(captured("seq 499 501; echo noise >&2").await.unwrap(), "499\n500\n501");
    }

    #[tokio::test]
    async fn a_failed_tool_is_quoted_at_both_ends_and_masked_before_the_cut() {
        let error = captured("seq 100000 >&2; exit 1").await.unwrap_err();
        assert!(error.message().contains("\n498\n[secret]\n502\n[lines left out]\n99501\n"));
    }
}
