//! A plugin that serves gRPC.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tonic::transport::Channel;
use tonic::{Response, Status};

use super::{BackgroundJobs, Launch, Launcher, Process, Waits};
use crate::model::{Diagnostic, Error, Event, Result, Severity};
use crate::rpc;

pub(crate) struct Server {
    name: String,
    channel: Channel,
    /// Absent if someone else started the plugin.
    process: Option<Process>,
    is_stopping: Arc<AtomicBool>,
    jobs: BackgroundJobs,
    waits: Waits,
}

impl Server {
    /// Starts a plugin that runs the user's own code, and shows what it prints.
    pub async fn start(launcher: &Launcher, name: String, launch: Launch) -> Result<Self> {
        Self::spawn(launcher, name, launch, Severity::Info).await
    }

    /// Starts a plugin whose output may hold secrets that plumb does not know, such as its
    /// credentials. It is passed on as debug messages, and quoted if the plugin fails.
    pub async fn start_quietly(launcher: &Launcher, name: String, launch: Launch) -> Result<Self> {
        Self::spawn(launcher, name, launch, Severity::Debug).await
    }

    async fn spawn(
        launcher: &Launcher,
        name: String,
        launch: Launch,
        severity: Severity,
    ) -> Result<Self> {
        // Python answers the interrupt that stops it with a traceback, which tells nobody anything.
        let is_stopping = Arc::<AtomicBool>::default();
        let (stopping, logger) = (is_stopping.clone(), launcher.clone());
        let output = launcher.output(move |line| {
            let severity =
                if stopping.load(Ordering::Relaxed) { Severity::Debug } else { severity };
            logger.tell(Event::Diagnostic(Diagnostic::new(severity, None, line)));
        });
        let starting = Process::spawn_server(&name, launch, output);
        let (process, line) = launcher.waits.for_start(&name, starting).await?;
        let Ok(port) = line.parse::<u16>() else {
            let line = process.reject_handshake().await;
            let problem = format!("{name} printed {line:?} where its port was expected");
            return Err(Error::other(process.quote(problem))
                .with_hint("a plugin must print nothing to standard output before its port"));
        };
        let channel = rpc::connect(&format!("127.0.0.1:{port}"))?;
        Ok(Self {
            name,
            channel,
            process: Some(process),
            is_stopping,
            jobs: launcher.jobs.clone(),
            waits: launcher.waits.clone(),
        })
    }

    pub fn attach(launcher: &Launcher, name: String, address: &str) -> Result<Self> {
        Ok(Self {
            name,
            channel: rpc::connect(address)?,
            process: None,
            is_stopping: Arc::default(),
            jobs: BackgroundJobs::default(),
            waits: launcher.waits.clone(),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn channel(&self) -> Channel {
        self.channel.clone()
    }

    pub fn is_attached(&self) -> bool {
        self.process.is_none()
    }

    pub fn has_ended(&self) -> bool {
        self.process.as_ref().is_some_and(Process::has_ended)
    }

    /// [`Self::slow_answer`] to a call that should be quick. If it is not, the user is told.
    pub async fn answer<T>(
        &self,
        method: &str,
        call: impl Future<Output = Result<Response<T>, Status>>,
    ) -> Result<T, Status> {
        self.waits.for_answer(&self.name, method, Box::pin(self.slow_answer(call))).await
    }

    /// Awaits a call, for no longer than the process lives.
    pub async fn slow_answer<T>(
        &self,
        call: impl Future<Output = Result<Response<T>, Status>>,
    ) -> Result<T, Status> {
        let Some(process) = &self.process else { return call.await.map(Response::into_inner) };
        tokio::select! {
            biased;
            answer = call => answer.map(Response::into_inner),
            _ = process.wait() => Err(Status::from_error(Error::other("it has ended").into())),
        }
    }

    /// [`Self::answer`], with a failure put into words.
    pub async fn ask<T>(
        &self,
        method: &str,
        call: impl Future<Output = Result<Response<T>, Status>>,
    ) -> Result<T> {
        match self.answer(method, call).await {
            Ok(answer) => Ok(answer),
            Err(status) => Err(self.explain(&status).await),
        }
    }

    /// [`Self::ask`] for a call that a plugin need not implement.
    pub async fn ask_optional<T>(
        &self,
        method: &str,
        call: impl Future<Output = Result<Response<T>, Status>>,
    ) -> Result<Option<T>> {
        match self.answer(method, call).await {
            Ok(answer) => Ok(Some(answer)),
            Err(status) if status.code() == tonic::Code::Unimplemented => Ok(None),
            Err(status) => Err(self.explain(&status).await),
        }
    }

    pub async fn explain(&self, status: &Status) -> Error {
        if !rpc::is_lost(status) {
            return Error::other(rpc::describe(status));
        }
        let silence = format!("no answer from {}: {}", self.name, status.message());
        let Some(process) = &self.process else { return Error::other(silence) };
        Error::other(process.describe_exit().await.unwrap_or_else(|| process.quote(silence)))
    }

    /// A plugin that has crashed, or that does not end when asked, takes its descendants along.
    pub async fn stop(&self) {
        let Some(process) = &self.process else { return };
        self.is_stopping.store(true, Ordering::Relaxed);
        if !process.has_ended() && process.interrupt().await {
            self.jobs.keep(process.background_jobs());
        } else {
            process.kill().await;
        }
    }
}
