//! Requests that make no step of their own: functions and methods.

use super::defaults::DefaultProviders;
use super::goal::{package_of, plain_inputs};
use super::transforms::Transforms;
use crate::asset;
use crate::engine::context::RunContext;
use crate::engine::providers::{BUILTIN_PACKAGE, ConfiguredProvider, GET_RESOURCE, Providers};
use crate::engine::state::{DeclarationStatus, SharedState};
use crate::engine::stop::Stop;
use crate::model::{
    Context, Error, Instances, NameMap, PROVIDER_TYPE_PREFIX, PackageSpec, PropertyMap,
    ProviderRef, Resource, Result, Urn, Value,
};
use crate::provider::{CallRequest, Returned};
use crate::runtime::Invocation;

fn not_called() -> Returned {
    Returned { unknown: true, ..Returned::default() }
}

pub struct Calls<'a> {
    pub run: &'a RunContext,
    pub state: &'a SharedState,
    pub providers: &'a Providers,
    pub transforms: &'a Transforms,
    pub defaults: DefaultProviders<'a>,
}

impl Calls<'_> {
    pub async fn invoke(&self, mut invocation: Invocation) -> Result<Returned, Stop> {
        let package = package_of(&invocation.token).to_owned();
        let inherited =
            self.state.inherited_from(invocation.parent.as_ref()).providers.get(&package).cloned();
        invocation.provider = invocation.provider.or(inherited);
        invocation.args = plain_inputs(&invocation.args, &mut NameMap::new());
        let transforms = self.transforms.of_invokes.lock().clone();
        for transform in transforms {
            transform.apply(&mut invocation).await.context("a transform failed")?;
        }
        self.providers.undecrypted.check(&invocation.args)?;
        self.run.reporter.learn_secrets(&invocation.args);
        asset::hash_all(&mut invocation.args, &self.run.program_directory).await?;

        let configured = self.provider_for(&invocation).await?;
        if invocation.token == GET_RESOURCE {
            return Ok(self.get_resource(&invocation.args)?);
        }
        let Some(configured) = configured else { return Ok(not_called()) };
        if !self.all_exist(&invocation.depends_on) {
            return Ok(not_called());
        }
        let call =
            configured.provider.invoke(&invocation.token, &invocation.args, self.run.info.preview);
        let answer = self.run.scheduler.invoke(call).await?;
        let returned = answer.with_context(|| format!("invoking {}", invocation.token))?;
        self.run.reporter.learn_secrets(&returned.values);
        Ok(returned)
    }

    pub async fn call(&self, mut invocation: Invocation) -> Result<Returned, Stop> {
        if let Some(Value::Reference(receiver)) = invocation.args.get("__self__") {
            let own = if invocation.token.starts_with(PROVIDER_TYPE_PREFIX) {
                Some(ProviderRef {
                    urn: receiver.urn.clone(),
                    id: receiver.id.clone().unwrap_or_default(),
                })
            } else {
                let inherited = self.state.inherited_from(Some(&receiver.urn));
                inherited.providers.get(package_of(&invocation.token)).cloned()
            };
            invocation.provider = invocation.provider.or(own);
        }
        let Some(configured) = self.provider_for(&invocation).await? else {
            return Ok(not_called());
        };
        let Invocation { token, args, mut arg_dependencies, .. } = invocation;
        self.providers.undecrypted.check(&args)?;
        self.run.reporter.learn_secrets(&plain_inputs(&args, &mut arg_dependencies));
        let request = CallRequest {
            run: &self.run.info,
            token: &token,
            args: &args,
            arg_dependencies: &arg_dependencies,
        };
        let returned = self.run.scheduler.unless_halted(configured.provider.call(request)).await?;
        let mut returned =
            returned.map_err(|error| error.during(format_args!("calling {token}")))?;
        returned.values = plain_inputs(&returned.values, &mut returned.dependencies);
        self.run.reporter.learn_secrets(&returned.values);
        Ok(returned)
    }

    async fn provider_for(
        &self,
        invocation: &Invocation,
    ) -> Result<Option<ConfiguredProvider>, Stop> {
        let Self { run, state, providers, .. } = self;
        if let Some(provider) = &invocation.provider {
            return provider_if_created(run, state, providers, Some(provider)).await;
        }
        let mut package = invocation.package.clone();
        if package.plugin.is_empty() {
            package.plugin = package_of(&invocation.token).to_owned();
        }
        if package.plugin == BUILTIN_PACKAGE {
            package = PackageSpec::named(BUILTIN_PACKAGE);
        }
        let _busy = run.scheduler.busy();
        let default = self.defaults.get(package).await?;
        provider_if_created(run, state, providers, Some(&default)).await
    }

    /// Whether these resources, and everything below the components among them, have been created.
    fn all_exist(&self, urns: &[Urn]) -> bool {
        let tables = self.state.read();
        let ledger = &tables.ledger;
        let mut roots = Vec::new();
        for declaration in urns.iter().filter_map(|urn| tables.declarations.get(urn)) {
            if declaration.status.is_missing() {
                return false;
            }
            roots.extend(declaration.instance);
        }
        let below = Instances::reach(roots, |id| ledger.members(id));
        let mut records = below.into_iter().filter_map(|id| ledger.record(id));
        records.all(|record| !record.custom || !record.id.is_empty())
    }

    fn get_resource(&self, args: &PropertyMap) -> Result<Returned> {
        let urn: Urn = args.get("urn").and_then(Value::as_str).unwrap_or_default().parse()?;
        let tables = self.state.read();
        let unknown = || Error::other(format!("unknown resource {urn}"));
        let declaration = tables.declarations.get(&urn).ok_or_else(unknown)?;
        let absent = Resource::new(urn.clone());
        let record =
            declaration.instance.and_then(|id| tables.ledger.record(id)).map_or(&absent, |r| r);
        let provider = record.provider.as_ref().map(ProviderRef::to_string).unwrap_or_default();
        let values = [
            ("urn", urn.as_str().into()),
            ("id", record.id.as_str().into()),
            ("provider", provider.into()),
            ("state", record.outputs.clone().into()),
        ];
        let values = values.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        Ok(Returned { values, ..Returned::default() })
    }
}

/// `None` if the provider was not created.
pub(super) async fn provider_if_created(
    run: &RunContext,
    state: &SharedState,
    providers: &Providers,
    provider: Option<&ProviderRef>,
) -> Result<Option<ConfiguredProvider>, Stop> {
    let mut instance = None;
    if let Some(provider) = provider {
        let tables = state.read();
        if tables.declarations.status(&provider.urn).is_some_and(DeclarationStatus::is_missing) {
            return Ok(None);
        }
        instance = tables.declarations.provider(&tables.ledger, provider);
    }
    let slot = providers.slot(instance)?;
    Ok(Some(run.scheduler.unless_cancelled(providers.configured(&slot)).await??))
}
