//! A program that plumb starts itself: Python, Node, Go, Java or .NET.

use std::process::ExitStatus;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::server::{Attendance, ended_early};
use super::{Monitor, Program, unless_stopped};
use crate::model::{Diagnostic, Error, ErrorKind, Result, Severity};
use crate::plugin::{Language, Launch, Launcher, Output, Process, Role, Sources};
use crate::provider::RunInfo;
use crate::rpc;

/// The SDKs' exit code for a failure that they have logged.
const REPORTED: i32 = 32;
/// The exit codes of plumb's bootstraps, under which zero means that the program quit half-way.
const CUT_OFF: i32 = 98;
const FINISHED: i32 = 99;

pub(super) struct ChildProgram {
    pub launcher: Launcher,
    pub sources: Sources,
    pub attendance: Arc<Attendance>,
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
        self.brief(&mut launch, info);
        let output: Output =
            Arc::new(move |_, line| monitor.log(Diagnostic::new(Severity::Info, None, line)));
        let process = Process::spawn("the program", launch, output)?;
        let ended = unless_stopped(&stop, process.wait().map(Ok)).await;
        if ended.is_err() {
            process.stop().await;
        }
        // Anything that the program left running could keep its calls open.
        drop(process);
        self.judge(ended?).map_err(|error| self.attendance.blame(error))?;
        unless_stopped(&stop, self.attendance.confirm_complete()).await
    }
}

impl ChildProgram {
    fn has_bootstrap(&self) -> bool {
        matches!(self.sources.language(), Some(Language::Python | Language::Node))
    }

    /// Tells the program which run it is part of.
    fn brief(&self, launch: &mut Launch, info: &RunInfo) {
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
            });
            launch.input = run.to_string().into_bytes();
            return;
        }
        for (name, value) in settings.as_object().into_iter().flatten() {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            launch.command.env(format!("PULUMI_{}", name.to_uppercase()), text);
        }
        (launch.command.env("PULUMI_CONFIG", json!(config).to_string()))
            .env("PULUMI_CONFIG_SECRET_KEYS", json!(secret_keys).to_string())
            .env("PULUMI_PWD", &self.sources.directory)
            .env("PULUMI_QUERY_MODE", "false");
    }

    fn judge(&self, status: Option<ExitStatus>) -> Result<()> {
        let status = status.ok_or_else(|| Error::other("the program has vanished"))?;
        let quit = if self.has_bootstrap() {
            !self.attendance.has_signalled()
        } else {
            self.sources.language() == Some(Language::Go) && self.attendance.owes_signal()
        };
        match (status.code(), self.has_bootstrap()) {
            (Some(0), _) if quit => Err(ended_early("it exited with code 0 before its end")),
            (Some(0), _) | (Some(FINISHED), true) => Ok(()),
            (Some(CUT_OFF), true) => Err(ended_early("one of its calls to plumb broke off")),
            (Some(REPORTED), _) => Err(Error::new(ErrorKind::Reported, "the program failed")),
            (Some(code), _) => Err(Error::other(format!("the program exited with code {code}"))),
            (None, _) => Err(Error::other(format!("the program was killed ({status})"))),
        }
    }
}
