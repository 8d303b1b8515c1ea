//! A Terraform provider's process, and calls to it.

use std::path::Path;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use prost::Message;
use tokio::time::timeout;
use tonic::client::Grpc;
use tonic::transport::Channel;
use tonic::{Request, Status};
use tonic_prost::ProstCodec;

use super::wire::Empty;
use crate::model::{Context, Error, Result};
use crate::plugin::{Launch, Launcher, Process, Waits, private_folder};
use crate::provider::CallError;
use crate::rpc;

/// Tells a provider that it was started as a plugin. It is the same for all, and no secret.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const START_TIMEOUT: Duration = Duration::from_secs(120);
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Five = 5,
    Six = 6,
}

#[derive(Clone, Copy, Debug)]
pub enum Method {
    Schema,
    ValidateProvider,
    Configure,
    ValidateResource,
    ValidateData,
    Upgrade,
    Read,
    Plan,
    Apply,
    Import,
    ReadData,
    CallFunction,
    Stop,
}

impl Method {
    fn name(self, protocol: Protocol) -> &'static str {
        let renamed = |five, six| if protocol == Protocol::Five { five } else { six };
        match self {
            Self::Schema => renamed("GetSchema", "GetProviderSchema"),
            Self::ValidateProvider => renamed("PrepareProviderConfig", "ValidateProviderConfig"),
            Self::Configure => renamed("Configure", "ConfigureProvider"),
            Self::ValidateResource => {
                renamed("ValidateResourceTypeConfig", "ValidateResourceConfig")
            }
            Self::ValidateData => renamed("ValidateDataSourceConfig", "ValidateDataResourceConfig"),
            Self::Stop => renamed("Stop", "StopProvider"),
            Self::Upgrade => "UpgradeResourceState",
            Self::Read => "ReadResource",
            Self::Plan => "PlanResourceChange",
            Self::Apply => "ApplyResourceChange",
            Self::Import => "ImportResourceState",
            Self::ReadData => "ReadDataSource",
            Self::CallFunction => "CallFunction",
        }
    }
}

pub struct Client {
    pub protocol: Protocol,
    grpc: Grpc<Channel>,
    process: Process,
    stopped: AtomicBool,
    waits: Waits,
}

impl Client {
    pub async fn start(name: &str, binary: &Path, launcher: &Launcher) -> Result<Self> {
        // The connection has no TLS.
        let sockets = private_folder()?;
        let mut command = launcher.command(binary);
        let own_log = format!("TF_LOG_PROVIDER_{}", name.replace('-', "_").to_uppercase());
        command
            .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
            .env("PLUGIN_PROTOCOL_VERSIONS", "5,6")
            .env("PLUGIN_UNIX_SOCKET_DIR", sockets.path())
            .env_remove("PLUGIN_CLIENT_CERT")
            // Providers trace every call by default, secrets included, at 40% of their time.
            .envs([("TF_LOG_SDK", "off"), (&own_log, "off")]);
        let output = launcher.output(|_| {});

        let name = format!("the Terraform provider {name}");
        let mut launch = Launch { scratch: Some(sockets.into()), ..command.into() };
        if let Some(supply) = launcher.supply() {
            supply.provide_plugin(&name, &mut launch);
        }
        let waits = launcher.waits.clone();
        let starting = waits.for_start(&name, Process::spawn_server(&name, launch, output));
        let (process, greeting) = timeout(START_TIMEOUT, starting)
            .await
            .map_err(|_| Error::other(format!("{name} did not say where it listens")))??;
        let Some((protocol, address)) = handshake(&greeting) else {
            let greeting = process.reject_handshake().await;
            let problem =
                format!("{name} answered {greeting:?}, which is no handshake plumb knows");
            return Err(Error::other(problem)
                .with_hint("it must be a Terraform provider that speaks protocol 5 or 6"));
        };
        let grpc = Grpc::new(rpc::connect(&address)?).max_decoding_message_size(rpc::MESSAGE_LIMIT);
        tokio::spawn(drain_output(grpc.clone()));
        Ok(Self { protocol, grpc, process, stopped: AtomicBool::new(false), waits })
    }

    /// Fails with [`CallError::Lost`] if no answer came.
    pub async fn try_call<R>(
        &self,
        method: Method,
        request: impl Message + 'static,
    ) -> Result<R, CallError>
    where
        R: Message + Default + 'static,
    {
        if matches!(method, Method::Apply) && self.stopped.load(Ordering::SeqCst) {
            return Err(Error::other("cancelled before the provider was asked").into());
        }
        let name = method.name(self.protocol);
        let path = format!("/tfplugin{}.Provider/{name}", self.protocol as u8);
        let call = Box::pin(unary(self.grpc.clone(), &path, request));
        let answer = match method {
            // A change may take long, and is shown as a step.
            Method::Apply => call.await,
            _ => self.waits.for_answer(self.process.name(), name, call).await,
        };
        match answer {
            Ok(response) => Ok(response),
            Err(status) if rpc::is_lost(&status) => {
                Err(CallError::Lost(self.explain_silence(&status).await))
            }
            Err(status) => {
                Err(Error::other(format!("{}: {}", self.process.name(), status.message())).into())
            }
        }
    }

    /// For a call that changes nothing, so that a missing answer is just a failure.
    pub async fn call<R>(&self, method: Method, request: impl Message + 'static) -> Result<R>
    where
        R: Message + Default + 'static,
    {
        self.try_call(method, request).await.map_err(|error| match error {
            CallError::Refused(error) | CallError::Lost(error) => error,
            CallError::Partial { reasons, .. } => Error::other(reasons.join("\n")),
        })
    }

    /// A provider ends the calls that are running, but would take later ones as usual.
    pub async fn stop(&self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = self.call::<Empty>(Method::Stop, Empty {}).await;
    }

    async fn explain_silence(&self, status: &Status) -> Error {
        let name = self.process.name();
        let text = match timeout(EXIT_TIMEOUT, self.process.wait()).await {
            Ok(Some(exit)) => format!("{name} ended ({exit})"),
            _ => format!("the connection to {name} broke: {}", status.message()),
        };
        Error::other(self.process.quote(text))
    }

    /// Providers ignore an interrupt, and end instead of answering this call.
    pub async fn close(&self) {
        let ended = async {
            let _ = unary::<Empty>(self.grpc.clone(), "/plugin.GRPCController/Shutdown", Empty {})
                .await;
            self.process.wait().await
        };
        let is_orderly = !self.process.has_ended() && !self.stopped.load(Ordering::SeqCst);
        if timeout(EXIT_TIMEOUT, ended).await.is_ok() && is_orderly {
            self.process.background_jobs().release();
        }
        self.process.kill().await;
    }
}

async fn unary<R>(
    mut grpc: Grpc<Channel>,
    path: &str,
    request: impl Message + 'static,
) -> Result<R, Status>
where
    R: Message + Default + 'static,
{
    let path = path.parse().map_err(|_| Status::internal("invalid method name"))?;
    grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
    Ok(grpc.unary(Request::new(request), path, ProstCodec::default()).await?.into_inner())
}

/// What a provider prints goes into a pipe that only this call empties. Unread, it would block.
async fn drain_output(mut grpc: Grpc<Channel>) -> Result<()> {
    let failed = "cannot read the provider's output";
    grpc.ready().await.context(failed)?;
    let path = "/plugin.GRPCStdio/StreamStdio".parse().context(failed)?;
    let codec = ProstCodec::<Empty, Empty>::default();
    let mut prints =
        grpc.server_streaming(Request::new(Empty {}), path, codec).await.context(failed)?;
    while prints.get_mut().message().await.context(failed)?.is_some() {}
    Ok(())
}

/// Reads a line such as `1|5|unix|/tmp/plugin1|grpc|`.
fn handshake(line: &str) -> Option<(Protocol, String)> {
    let fields: Vec<_> = line.split('|').collect();
    let ["1", protocol, network, address, "grpc", ..] = fields[..] else { return None };
    let protocol = match protocol {
        "5" => Protocol::Five,
        "6" => Protocol::Six,
        _ => return None,
    };
    match network {
        "unix" => Some((protocol, format!("unix:{address}"))),
        "tcp" => Some((protocol, address.to_owned())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_protocols_5_and_6_over_grpc_are_accepted() {
        assert_eq!(handshake("1|6|unix|/tmp/p|grpc|"), Some((Protocol::Six, "unix:/tmp/p".into())));
        for other in ["1|4|unix|/tmp/p|grpc|", "1|5|unix|/tmp/p|netrpc|", "50051", ""] {
            assert_eq!(handshake(other), None);
        }
    }
}
