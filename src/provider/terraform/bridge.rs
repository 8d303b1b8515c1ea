//! A Terraform provider behind the [`Provider`] trait.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::client::{Client, Method};
use super::convert::{encode_settings, mark_sensitive};
use super::lifecycle::{self, Calls, Converter, Diagnostics, Writer};
use super::schema::{Catalog, Kind, Naming, RawSchemas, SchemaCache, package_schema};
use super::source::Location;
use super::wire;
use crate::blocking;
use crate::model::{Error, PackageSpec, PropertyMap, Result, Urn};
use crate::plugin::{Launcher, private_folder};
use crate::provider::{
    CallError, Capabilities, CheckRequest, Checked, CreateRequest, DeleteRequest, Diff,
    DiffRequest, Live, Provider, ReadRequest, Returned, UpdateRequest, ViewStep,
};

pub struct Bridge {
    package: PackageSpec,
    location: Location,
    binary: PathBuf,
    launcher: Launcher,
    cache: Arc<SchemaCache>,
    catalog: Arc<Catalog>,
    /// Started on first use: a cached schema needs no process.
    client: OnceCell<Client>,
    /// Private. Holds assets while the provider reads them.
    scratch: TempDir,
}

impl Bridge {
    pub(super) async fn open(
        package: &PackageSpec,
        location: Location,
        binary: PathBuf,
        naming: Naming,
        launcher: &Launcher,
    ) -> Result<Self> {
        let scratch = private_folder()?;
        let cache = Arc::new(SchemaCache::of(&binary)?);
        let reader = cache.clone();
        let (raw, client) = match blocking::run(move || reader.load()).await {
            Some(raw) => (raw, None),
            None => {
                let client = Client::start(location.name(), &binary, launcher).await?;
                let raw = RawSchemas::new(ask_for_schemas(&client).await?, client.protocol);
                let writer = cache.clone();
                let store = move || {
                    writer.store(&raw);
                    raw
                };
                (blocking::run(store).await, Some(client))
            }
        };
        let name = package.package().to_owned();
        Ok(Self {
            package: package.clone(),
            location,
            binary,
            launcher: launcher.clone(),
            cache,
            catalog: Arc::new(blocking::run(move || Catalog::new(&name, raw, naming)).await),
            client: OnceCell::new_with(client),
            scratch,
        })
    }

    pub(super) fn location(&self) -> &Location {
        &self.location
    }

    pub(super) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn capabilities(&self) -> wire::ServerCapabilities {
        self.catalog.raw.schemas.capabilities.unwrap_or_default()
    }

    pub(super) async fn client(&self) -> Result<&Client> {
        let start = || async {
            let client = Client::start(self.location.name(), &self.binary, &self.launcher).await?;
            if !self.capabilities().schema_optional {
                ask_for_schemas(&client).await?;
            }
            Ok(client)
        };
        self.client.get_or_try_init(start).await
    }

    async fn calls<'a>(
        &'a self,
        kind: &'a Kind,
        urn: Option<&'a Urn>,
        given: &'a PropertyMap,
    ) -> Result<Calls<'a>> {
        let diagnostics = Diagnostics { kind, launcher: &self.launcher, urn, given };
        Ok(Calls { client: self.client().await?, kind, diagnostics })
    }

    fn converter<'a>(&'a self, kind: &'a Kind) -> Converter<'a> {
        Converter { kind, assets: self.scratch.path(), base: self.launcher.directory() }
    }
}

async fn ask_for_schemas(client: &Client) -> Result<wire::Schemas> {
    let schemas: wire::Schemas = client.call(Method::Schema, wire::Empty {}).await?;
    match schemas.diagnostics.iter().find(|d| d.severity() == wire::diagnostic::Severity::Error) {
        Some(error) => Err(Error::other(format!(
            "the provider has no schema: {} {}",
            error.summary, error.detail
        ))),
        None => Ok(schemas),
    }
}

#[async_trait]
impl Provider for Bridge {
    async fn schema(&self) -> Result<Arc<str>> {
        let cache = self.cache.clone();
        let catalog = self.catalog.clone();
        let package = self.package.clone();
        let translate = move || {
            let names = match &catalog.naming {
                Naming::Mapped(mapping) => mapping.to_json(),
                Naming::Derived(selection) => format!("{selection:?}"),
            };
            cache.translated(&format!("{package:?} {names}"), || package_schema(&catalog, &package))
        };
        Ok(blocking::run(translate).await?.into())
    }

    async fn check_config(&self, request: CheckRequest<'_>) -> Result<Checked> {
        let kind = self.catalog.settings()?;
        let config = encode_settings(kind.object(), request.news, self.scratch.path());
        config.files.write(self.launcher.directory()).await?;
        let failures = if config.failures.is_empty() {
            let calls = self.calls(&kind, Some(request.urn), request.news).await?;
            calls.validate_settings(&config.datum).await?
        } else {
            config.failures
        };
        Ok(Checked { inputs: mark_sensitive(kind.object(), request.news), failures })
    }

    async fn configure(
        &self,
        urn: &Urn,
        _id: &str,
        settings: &PropertyMap,
    ) -> Result<Capabilities> {
        let kind = self.catalog.settings()?;
        let config = encode_settings(kind.object(), settings, self.scratch.path());
        config.files.write(self.launcher.directory()).await?;
        self.calls(&kind, Some(urn), settings).await?.configure(&config.datum).await?;
        Ok(Capabilities { autonaming: true })
    }

    async fn check(&self, request: CheckRequest<'_>) -> Result<Checked> {
        let kind = self.catalog.resource(request.urn.type_token())?;
        let calls = self.calls(&kind, Some(request.urn), request.news).await?;
        lifecycle::check(&calls, self.converter(&kind), request).await
    }

    async fn diff(&self, request: DiffRequest<'_>) -> Result<Diff> {
        let kind = self.catalog.resource(request.urn.type_token())?;
        let calls = self.calls(&kind, Some(request.urn), request.news).await?;
        lifecycle::diff(&calls, self.converter(&kind), request).await
    }

    fn align_sets(
        &self,
        urn: &Urn,
        olds: &PropertyMap,
        news: &PropertyMap,
        ignored: &[String],
    ) -> Result<Option<PropertyMap>> {
        let kind = self.catalog.resource(urn.type_token())?;
        lifecycle::align_sets(&kind, olds, news, ignored).map(Some)
    }

    fn deletes_first(&self, urn: &Urn, olds: &PropertyMap, news: &PropertyMap) -> bool {
        let kind = self.catalog.resource(urn.type_token());
        kind.is_ok_and(|kind| lifecycle::would_keep_its_name(&kind, urn, olds, news))
    }

    async fn create(&self, request: CreateRequest<'_>) -> Result<Live, CallError> {
        let kind = self.catalog.resource(request.urn.type_token())?;
        let calls = self.calls(&kind, Some(request.urn), request.inputs).await?;
        Writer { calls, converter: self.converter(&kind) }.create(request).await
    }

    async fn read(&self, request: ReadRequest<'_>) -> Result<Option<Live>, CallError> {
        let kind = self.catalog.resource(request.urn.type_token())?;
        let nothing = PropertyMap::new();
        let given = request.outputs.or(request.inputs).unwrap_or(&nothing);
        let calls = self.calls(&kind, Some(request.urn), given).await?;
        Ok(lifecycle::read(&calls, self.converter(&kind), request).await?)
    }

    async fn update(&self, request: UpdateRequest<'_>) -> Result<Live, CallError> {
        let kind = self.catalog.resource(request.urn.type_token())?;
        let calls = self.calls(&kind, Some(request.urn), request.news).await?;
        Writer { calls, converter: self.converter(&kind) }.update(request).await
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> Result<Vec<ViewStep>, CallError> {
        let kind = self.catalog.resource(request.urn.type_token())?;
        let calls = self.calls(&kind, Some(request.urn), request.outputs).await?;
        let writer = Writer { calls, converter: self.converter(&kind) };
        writer.delete(request, self.capabilities()).await?;
        Ok(Vec::new())
    }

    async fn invoke(&self, token: &str, args: &PropertyMap, _preview: bool) -> Result<Returned> {
        if let Some(signature) = self.catalog.defined_function(token)? {
            let calls = self.calls(&signature.arguments, None, args).await?;
            let converter = self.converter(&signature.arguments);
            return lifecycle::call_function(&calls, converter, &signature, args).await;
        }
        let kind = self.catalog.data_source(token)?;
        let calls = self.calls(&kind, None, args).await?;
        lifecycle::invoke(&calls, self.converter(&kind), args).await
    }

    async fn cancel(&self) {
        if let Some(client) = self.client.get() {
            client.stop().await;
        }
    }

    async fn close(&self) {
        if let Some(client) = self.client.get() {
            client.close().await;
        }
        // The bridge may be shared beyond the end of the run, and an asset may be a secret.
        let scratch = self.scratch.path().to_owned();
        let _ = blocking::run(|| std::fs::remove_dir_all(scratch)).await;
    }
}
