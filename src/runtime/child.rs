//! A program that plumb starts itself: Python, Node, Go, Java or .NET.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::class_log::{ClassLog, Reached};
use super::module_notes::ModuleNotes;
use super::server::{CallTracker, ended_early, unproven_end};
use super::{Monitor, Program, unless_stopped};
use crate::blocking;
use crate::model::{Diagnostic, Error, ErrorKind, Result, Severity};
use crate::plugin::{Language, Launch, Launcher, Process, Role, Sources, Supply};
use crate::provider::RunInfo;
use crate::rpc;

/// The SDKs' exit code for a failure that they have logged.
const REPORTED: i32 = 32;
/// The exit codes of plumb's bootstraps, under which zero means that the program quit half-way.
const CUT_OFF: i32 = 98;
const FINISHED: i32 = 99;
/// The first .NET SDK that signals a program's end.
const SIGNALLING_DOTNET_SDK: semver::Version = semver::Version::new(3, 85, 0);

pub(super) struct ChildProgram {
    pub launcher: Launcher,
    pub sources: Sources,
    pub tracker: Arc<CallTracker>,
}

/// Where a bootstrap lists its modules, and where it has its types checked.
#[derive(Clone, Default)]
struct Helpers {
    notes: Option<PathBuf>,
    type_checker: Option<serde_json::Value>,
}

/// How a program ended that did not fail.
enum End {
    Proven,
    /// Nothing tells it from an early exit. This is the error for an update that would delete.
    Unproven(Error),
}

#[async_trait]
impl Program for ChildProgram {
    async fn run(
        &self,
        info: &RunInfo,
        monitor: Arc<dyn Monitor>,
        stop: CancellationToken,
    ) -> Result<()> {
        let building = self.sources.launch(&self.launcher, Role::Program);
        let mut launch = unless_stopped(&stop, building).await?;
        let mut class_log = None;
        if self.sources.language() == Some(Language::Java) {
            class_log = Some(ClassLog::ask_for(&mut launch, &self.launcher)?);
        }
        let status = if let Some(supply) = self.supply() {
            self.run_in_spare(launch, &supply, info, &monitor, &stop).await?
        } else {
            self.pass_settings(&mut launch, info, Helpers::default());
            self.run_process(launch, &monitor, &stop).await?
        };
        let end = self.classify_exit(status, class_log).await;
        if let End::Unproven(refusal) = end.map_err(|error| self.tracker.mark_if_reported(error))? {
            monitor.doubt_end(refusal);
        }
        unless_stopped(&stop, self.tracker.confirm_complete()).await
    }
}

impl ChildProgram {
    /// Even a run that keeps nothing is faster with its types checked in another process.
    fn supply(&self) -> Option<Arc<Supply>> {
        let Self { launcher, sources, .. } = self;
        match launcher.supply() {
            _ if !sources.can_start_ahead(launcher) => None,
            None if sources.is_typescript(launcher) => launcher.supply_for_one_run(),
            supply => supply.cloned(),
        }
    }

    /// In a new interpreter, if there is no spare or what that has loaded has changed.
    async fn run_in_spare(
        &self,
        mut launch: Launch,
        supply: &Arc<Supply>,
        info: &RunInfo,
        monitor: &Arc<dyn Monitor>,
        stop: &CancellationToken,
    ) -> Result<Option<ExitStatus>> {
        let mut notes = ModuleNotes::new(supply.clone())?;
        let mut helpers = Helpers { notes: Some(notes.path().to_owned()), type_checker: None };
        if self.sources.is_typescript(&self.launcher) {
            helpers.type_checker = supply.type_checker(&launch).map(|socket| {
                json!({"address": socket.to_string_lossy(), "is_kept": supply.outlasts_job()})
            });
        }
        supply.provide_interpreter(&mut launch);
        loop {
            let anew = launch.again();
            self.pass_settings(&mut launch, info, helpers.clone());
            let status = tokio::select! {
                status = self.run_process(launch, monitor, stop) => status?,
                never = notes.follow() => match never {},
            };
            let was_outdated = notes.finish();
            if !was_outdated {
                return Ok(status);
            }
            launch = anew;
        }
    }

    async fn run_process(
        &self,
        launch: Launch,
        monitor: &Arc<dyn Monitor>,
        stop: &CancellationToken,
    ) -> Result<Option<ExitStatus>> {
        let logger = monitor.clone();
        let output = self.launcher.output(move |line| {
            if !ClassLog::is_echo(line) {
                logger.log(Diagnostic::new(Severity::Info, None, line));
            }
        });
        let process = Process::spawn("the program", launch, output)?;
        let status = unless_stopped(stop, process.wait().map(Ok)).await;
        if status.is_ok() {
            self.launcher.jobs.keep(process.background_jobs());
        } else {
            process.interrupt().await;
            process.kill().await;
        }
        status
    }

    fn has_bootstrap(&self) -> bool {
        matches!(self.sources.language(), Some(Language::Python | Language::Node))
    }

    /// Tells the program which run it is part of.
    fn pass_settings(&self, launch: &mut Launch, info: &RunInfo, helpers: Helpers) {
        let (config, secret_keys) = rpc::config_texts(&info.config);
        let settings = json!({
            "monitor": info.address,
            "engine": info.address,
            "organization": info.stack.organization,
            "project": info.stack.project,
            "stack": info.stack.stack,
            "root_directory": self.sources.root.to_string_lossy(),
            "dry_run": info.preview,
            "parallel": info.parallel.min(i32::MAX as usize),
        });
        if self.has_bootstrap() {
            // Unlike a variable, a pipe takes config of any size.
            let entry = &self.sources.entry;
            let run = json!({
                "settings": settings, "config": config, "secret_keys": secret_keys, "entry": entry,
                "notes": helpers.notes.as_deref().map(Path::to_string_lossy),
                "type_checker": helpers.type_checker,
            });
            launch.input = format!("{run}\n").into_bytes();
            return;
        }
        for (name, value) in settings.as_object().into_iter().flatten() {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            launch.command.env(format!("PULUMI_{}", name.to_uppercase()), text);
        }
        launch
            .command
            .env("PULUMI_CONFIG", json!(config).to_string())
            .env("PULUMI_CONFIG_SECRET_KEYS", json!(secret_keys).to_string())
            .env("PULUMI_PWD", &self.sources.directory)
            .env("PULUMI_QUERY_MODE", "false");
    }

    async fn classify_exit(
        &self,
        status: Option<ExitStatus>,
        class_log: Option<ClassLog>,
    ) -> Result<End> {
        let status = status.ok_or_else(|| Error::other("the program has vanished"))?;
        match status.code() {
            Some(0) if self.tracker.has_signalled() => Ok(End::Proven),
            Some(0) => {
                let reached = match class_log {
                    Some(log) => Some(blocking::run(move || log.reached()).await),
                    None => None,
                };
                self.classify_silent_exit(reached)
            }
            Some(FINISHED) if self.has_bootstrap() => Ok(End::Proven),
            Some(CUT_OFF) if self.has_bootstrap() => {
                Err(ended_early("one of its calls to plumb broke off"))
            }
            Some(REPORTED) => Err(Error::new(ErrorKind::Reported, "the program failed")),
            Some(code) => Err(Error::other(format!("the program exited with code {code}"))),
            None => Err(Error::other(format!("the program was killed ({status})"))),
        }
    }

    /// For a program that exited with code 0, and did not signal its end.
    fn classify_silent_exit(&self, reached: Option<Reached>) -> Result<End> {
        let quit = Err(ended_early("it exited with code 0 before its end"));
        let unproven = |why, remedy| Ok(End::Unproven(unproven_end(why, remedy)));
        if self.has_bootstrap() || self.tracker.is_signal_missing() {
            return quit;
        }
        let language = self.sources.language();
        if language == Some(Language::Go) {
            let remedy = "upgrade github.com/pulumi/pulumi/sdk/v3 to 3.182.0 or newer";
            return unproven("its SDK is too old to signal its end", remedy);
        }
        // In Java and .NET any logged error is a failure, whose code `main` can discard.
        if self.tracker.has_logged_error() {
            return Err(Error::other("the program failed, although it exited with code 0"));
        }
        match reached {
            Some(Reached::End) => Ok(End::Proven),
            Some(Reached::Start) => quit,
            Some(Reached::Unknown) => unproven(
                "its JVM did not log which classes it used",
                "run it on a HotSpot JVM, and let JDK_JAVA_OPTIONS reach that",
            ),
            None if self.sources.dotnet_sdk(&self.launcher) >= Some(SIGNALLING_DOTNET_SDK) => quit,
            None => unproven(
                "it did not signal its end",
                "use version 3.85.0 or newer of the package Pulumi, and let it run to its end",
            ),
        }
    }
}
