//! A plugin that serves gRPC.

use tonic::transport::Channel;
use tonic::{Response, Status};

use super::{Launch, Launcher, Process};
use crate::model::{Error, Result};
use crate::rpc;

pub(crate) struct Server {
    name: String,
    channel: Channel,
    /// Absent if someone else started the plugin.
    process: Option<Process>,
}

impl Server {
    /// Starts a plugin, which prints its port.
    pub async fn start(launcher: &Launcher, name: String, launch: Launch) -> Result<Self> {
        let (process, line) = Process::spawn_server(&name, launch, launcher.output()).await?;
        let port: u16 = line.parse().map_err(|_| {
            Error::other(format!("{name} printed {line:?} where its port was expected"))
                .with_hint("a plugin must print nothing to standard output before its port")
        })?;
        Ok(Self { process: Some(process), ..Self::attach(name, &format!("127.0.0.1:{port}"))? })
    }

    pub fn attach(name: String, address: &str) -> Result<Self> {
        Ok(Self { name, channel: rpc::connect(address)?, process: None })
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

    /// Awaits a call, for no longer than the process lives.
    pub async fn answer<T>(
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
        call: impl Future<Output = Result<Response<T>, Status>>,
    ) -> Result<T> {
        match self.answer(call).await {
            Ok(answer) => Ok(answer),
            Err(status) => Err(self.explain(&status).await),
        }
    }

    /// [`Self::ask`] for a call that a plugin need not implement.
    pub async fn ask_optional<T>(
        &self,
        call: impl Future<Output = Result<Response<T>, Status>>,
    ) -> Result<Option<T>> {
        match self.answer(call).await {
            Ok(answer) => Ok(Some(answer)),
            Err(status) if status.code() == tonic::Code::Unimplemented => Ok(None),
            Err(status) => Err(self.explain(&status).await),
        }
    }

    pub async fn explain(&self, status: &Status) -> Error {
        if !rpc::is_lost(status) {
            return Error::other(rpc::describe(status));
        }
        let obituary = match &self.process {
            Some(process) => process.obituary().await,
            None => None,
        };
        let silence = || format!("no answer from {}: {}", self.name, status.message());
        Error::other(obituary.unwrap_or_else(silence))
    }

    pub async fn stop(&self) {
        if let Some(process) = &self.process {
            process.stop().await;
        }
    }
}
