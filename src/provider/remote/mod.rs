//! A provider in another process, spoken to over gRPC.

mod calls;
mod changes;
mod components;
mod lifecycle;
mod restore;
mod starter;
mod views;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use tokio::sync::OnceCell;
use tonic::transport::Channel;

pub(super) use self::starter::Starter;
use self::views::Views;
use crate::model::{Context, PackageSpec, Parameterization, Result};
use crate::plugin::Server;
use crate::rpc::pulumi::resource_provider_client::ResourceProviderClient;
use crate::rpc::{self, Dialect, MESSAGE_LIMIT, pulumi};

pub(super) struct RemoteProvider {
    server: Server,
    parameterization: Option<Parameterization>,
    /// From the handshake or, for an older provider, from its answer to Configure.
    features: OnceLock<Features>,
    schema: OnceCell<Arc<str>>,
    views: Arc<Views>,
    closed: AtomicBool,
}

#[derive(Clone, Copy)]
struct Features {
    dialect: Dialect,
    preview: bool,
    autonaming: bool,
}

impl RemoteProvider {
    /// Shakes hands with a plugin that has just started, and gives it its parameters.
    async fn connect(
        server: Server,
        package: &PackageSpec,
        folder: Option<String>,
        views: Arc<Views>,
    ) -> Result<Self> {
        let provider = Self {
            server,
            parameterization: package.parameterization.clone(),
            features: OnceLock::new(),
            schema: OnceCell::new(),
            views,
            closed: AtomicBool::new(false),
        };
        let outcome = provider.handshake(folder).await;
        outcome.with_context(|| format!("cannot start {}", provider.server.name()))?;
        Ok(provider)
    }

    async fn handshake(&self, folder: Option<String>) -> Result<()> {
        let server = &self.server;
        let address = self.views.address();
        let request = pulumi::ProviderHandshakeRequest {
            engine_address: address.to_owned(),
            root_directory: folder.clone(),
            program_directory: folder,
            configure_with_urn: true,
            supports_views: true,
            supports_refresh_before_update: true,
            invoke_with_preview: true,
            loader_target: Some(address.to_owned()),
            accepts_byte_string: true,
        };
        if let Some(answer) =
            server.ask_optional("Handshake", self.client().handshake(request)).await?
        {
            self.features.get_or_init(|| Features {
                dialect: Dialect {
                    secrets: answer.accept_secrets,
                    references: answer.accept_resources,
                    outputs: answer.accept_outputs,
                    bytes: answer.accepts_byte_string,
                    asset_contents: true,
                },
                preview: true,
                autonaming: answer.supports_autonaming_configuration,
            });
        }
        if server.is_attached() {
            let request = pulumi::PluginAttach { address: address.to_owned() };
            server.ask("Attach", self.client().attach(request)).await?;
        }
        if let Some(parameters) = self.parameterization.clone() {
            let value = pulumi::parameterize_request::Parameters::Value(parameters.into());
            let request = pulumi::ParameterizeRequest { parameters: Some(value) };
            server.ask("Parameterize", self.client().parameterize(request)).await?;
        }
        Ok(())
    }

    /// The version that the plugin says it is.
    async fn version(&self) -> Option<String> {
        let info =
            self.server.answer("GetPluginInfo", self.client().get_plugin_info(())).await.ok()?;
        rpc::non_empty(info.version.trim_start_matches('v').to_owned())
    }

    fn client(&self) -> ResourceProviderClient<Channel> {
        ResourceProviderClient::new(self.server.channel()).max_decoding_message_size(MESSAGE_LIMIT)
    }

    fn features(&self) -> Features {
        let least = Features { dialect: Dialect::PLAIN, preview: false, autonaming: false };
        self.features.get().copied().unwrap_or(least)
    }

    /// For resources and functions. Only components and methods take output values.
    fn dialect(&self) -> Dialect {
        Dialect { outputs: false, ..self.features().dialect }
    }
}
