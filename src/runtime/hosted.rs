//! A program that someone else runs for plumb: a `pulumi-language-*` plugin, or an Automation API
//! client with an inline program.

use std::sync::Arc;

use async_trait::async_trait;
use futures::TryFutureExt;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;

use super::server::{CallTracker, unproven_end};
use super::{Monitor, Program, unless_stopped};
use crate::model::{Diagnostic, Error, ErrorKind, PackageSpec, Result, Severity};
use crate::plugin::{Kind, Launcher, Lines, Server, Sources, Wanted};
use crate::provider::RunInfo;
use crate::rpc::pulumi::language_runtime_client::LanguageRuntimeClient;
use crate::rpc::{self, Dialect, MESSAGE_LIMIT, Serving, pulumi};

pub(super) struct HostedProgram {
    pub launcher: Launcher,
    pub sources: Sources,
    pub tracker: Arc<CallTracker>,
    /// The address of the client that holds an inline program.
    pub client: Option<String>,
}

#[async_trait]
impl Program for HostedProgram {
    async fn run(
        &self,
        info: &RunInfo,
        monitor: Arc<dyn Monitor>,
        stop: CancellationToken,
    ) -> Result<()> {
        let (host, arguments) = match &self.client {
            Some(address) => {
                let server =
                    Server::attach(&self.launcher, "the Automation API client".into(), address)?;
                // An inline program has no other way to learn the engine's address.
                (LanguageHost::new(server, &self.sources)?, vec![info.address.clone()])
            }
            None => {
                let starting = LanguageHost::start(&self.launcher, &self.sources, &info.address);
                (unless_stopped(&stop, starting).await?, Vec::new())
            }
        };
        let running = host.run(info, arguments, self.launcher.debugging().of_program());
        let running = running.map_err(|error| self.tracker.mark_if_reported(error));
        let ran = unless_stopped(&stop, running).await;
        host.server.stop().await;
        ran?;
        // A plugin reports success for a program that exits with code 0 half-way. An inline program
        // that exits takes its client along, which then reports nothing.
        if self.client.is_none() && self.tracker.is_signal_missing() {
            let why = "its SDK did not signal its end";
            monitor.doubt_end(unproven_end(why, "let it run to its end rather than exit"));
        }
        unless_stopped(&stop, self.tracker.confirm_complete()).await
    }
}

pub(super) struct LanguageHost {
    server: Server,
    program: pulumi::ProgramInfo,
}

impl LanguageHost {
    fn new(server: Server, sources: &Sources) -> Result<Self> {
        let options = sources.runtime.options.iter();
        let options = options.map(|(name, value)| (name.clone(), value.clone().into())).collect();
        let program = pulumi::ProgramInfo {
            root_directory: sources.root.display().to_string(),
            program_directory: sources.directory.display().to_string(),
            entry_point: sources.entry.clone(),
            options: Some(Dialect::PLAIN.encode(&options)?),
        };
        Ok(Self { server, program })
    }

    async fn start(launcher: &Launcher, sources: &Sources, engine: &str) -> Result<Self> {
        let runtime = &sources.runtime.name;
        let name = format!("the {runtime} language plugin");
        let server = if let Some(port) = launcher.debug_port("PULUMI_DEBUG_LANGUAGES", runtime)? {
            Server::attach(launcher, name, &format!("127.0.0.1:{port}"))?
        } else {
            let plugin = launcher.locate(&Wanted::new(Kind::Language, runtime, None)?)?;
            let plugin = plugin.ok_or_else(|| {
                Error::other(format!("there is no plugin for the runtime {runtime:?}")).with_hint(
                    format!(
                        "python, nodejs, bun, go, java, dotnet and yaml are built in; for this one, \
                         put pulumi-language-{runtime} on the PATH"
                    ),
                )
            })?;
            Server::start(launcher, name, plugin.launch(launcher, engine).await?).await?
        };
        let host = Self::new(server, sources)?;
        let request = pulumi::HandshakeRequest {
            engine_address: engine.to_owned(),
            root_directory: Some(host.program.root_directory.clone()),
            program_directory: Some(host.program.program_directory.clone()),
        };
        host.server.ask_optional("Handshake", host.client().handshake(request)).await?;
        Ok(host)
    }

    /// Starts the plugin outside a run.
    pub async fn start_alone(launcher: &Launcher, sources: &Sources) -> Result<(Self, Serving)> {
        let serving = launcher.serve_engine().await?;
        Ok((Self::start(launcher, sources, serving.address()).await?, serving))
    }

    fn client(&self) -> LanguageRuntimeClient<Channel> {
        LanguageRuntimeClient::new(self.server.channel()).max_decoding_message_size(MESSAGE_LIMIT)
    }

    async fn run(&self, info: &RunInfo, args: Vec<String>, attach_debugger: bool) -> Result<()> {
        let (config, config_secret_keys) = rpc::config_texts(&info.config);
        let request = pulumi::RunRequest {
            organization: info.stack.organization.clone(),
            project: info.stack.project.clone(),
            stack: info.stack.stack.clone(),
            pwd: self.program.program_directory.clone(),
            program: self.program.entry_point.clone(),
            args,
            config,
            config_secret_keys,
            dry_run: info.preview,
            parallel: info.parallel.try_into().unwrap_or(i32::MAX),
            monitor_address: info.address.clone(),
            loader_target: info.address.clone(),
            attach_debugger,
            info: Some(self.program.clone()),
        };
        let answer = match self.server.slow_answer(self.client().run(request)).await {
            Ok(answer) => answer,
            Err(status) => return Err(self.server.explain(&status).await),
        };
        match rpc::non_empty(answer.error) {
            Some(message) => Err(Error::other(message)),
            None if answer.bail => Err(Error::new(ErrorKind::Reported, "the program failed")),
            None => Ok(()),
        }
    }

    pub async fn packages(&self) -> Result<Vec<PackageSpec>> {
        let server = &self.server;
        let info = Some(self.program.clone());
        let request = pulumi::RequiredPackagesRequest { info: info.clone() };
        let answer = server
            .ask_optional("GetRequiredPackages", self.client().get_required_packages(request))
            .await?;
        let dependencies = if let Some(answer) = answer {
            answer.packages
        } else {
            let request = pulumi::RequiredPluginsRequest {
                pwd: self.program.program_directory.clone(),
                program: self.program.entry_point.clone(),
                info,
            };
            let answer = server
                .ask_optional("GetRequiredPlugins", self.client().get_required_plugins(request))
                .await?;
            answer.unwrap_or_default().plugins
        };
        let providers = dependencies.into_iter().filter(|it| it.kind == Kind::Resource.as_str());
        let package = |it: pulumi::Dependency| PackageSpec {
            plugin: it.name,
            version: rpc::non_empty(it.version.trim_start_matches('v').to_owned()),
            download_url: rpc::non_empty(it.server),
            checksums: it.checksums,
            parameterization: it.parameterization.map(Into::into),
        };
        Ok(providers.map(package).collect())
    }

    pub async fn install(&self, launcher: &Launcher) -> Result<()> {
        let directory = self.program.program_directory.clone();
        let request = pulumi::InstallRequest { directory, info: Some(self.program.clone()) };
        let started = self
            .server
            .ask_optional("InstallDependencies", self.client().install_dependencies(request))
            .await?;
        let Some(mut output) = started else { return Ok(()) };
        let log = |line: &str| launcher.log(Diagnostic::new(Severity::Info, None, line));
        let mut stdout = Lines::new(launcher.scrubber());
        let mut stderr = Lines::new(launcher.scrubber());
        let ended = loop {
            match output.message().await {
                Ok(Some(written)) => {
                    stdout.push(&written.stdout, log);
                    stderr.push(&written.stderr, log);
                    tokio::task::yield_now().await;
                }
                Ok(None) => break Ok(()),
                Err(status) => break Err(self.server.explain(&status).await),
            }
        };
        stdout.finish(log);
        stderr.finish(log);
        ended
    }
}
