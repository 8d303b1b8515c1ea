//! Default providers, which the engine declares on first use.

use super::goal::Goal;
use crate::engine::context::RunContext;
use crate::engine::declare::Declarer;
use crate::engine::providers::{BUILTIN_PACKAGE, Providers, settings};
use crate::engine::state::SharedState;
use crate::engine::stop::Stop;
use crate::model::{
    Context, Error, Operation, PROVIDER_TYPE_PREFIX, PackageSpec, ProviderRef, Resource, Result,
    Urn,
};

const DISABLED: &str = "pulumi:disable-default-providers";

pub struct DefaultProviders<'a> {
    pub run: &'a RunContext,
    pub state: &'a SharedState,
    pub providers: &'a Providers,
    pub declarer: Declarer<'a>,
}

impl DefaultProviders<'_> {
    pub async fn get(&self, package: PackageSpec) -> Result<ProviderRef, Stop> {
        let package = self.providers.complete(package);
        let type_token = format!("{PROVIDER_TYPE_PREFIX}{}", package.package());
        let urn = self.run.info.stack.urn(None, &type_token, &settings::default_name(&package));
        let declared = self.providers.default_declaration(&urn);
        declared.get_or_init(|| self.declare(&urn, &package)).await.clone()?;

        let tables = self.state.read();
        let instance =
            tables.declarations.get(&urn).map_or_else(|| tables.ledger.live(&urn), |d| d.instance);
        let id = instance.and_then(|id| tables.ledger.record(id)).map(|record| record.id.clone());
        Ok(ProviderRef { urn, id: id.unwrap_or_default() })
    }

    async fn declare(&self, urn: &Urn, package: &PackageSpec) -> Result<(), Stop> {
        self.check_allowed(package.package())?;
        // An import adds resources and changes none, so it takes a provider as it finds it.
        if self.run.operation == Operation::Import && self.state.read().ledger.live(urn).is_some() {
            return Ok(());
        }
        let mut record = Resource { custom: true, ..Resource::new(urn.clone()) };
        record.inputs = settings::from_config(&self.run.info.config, package.package());
        settings::name_plugin(&mut record.inputs, package, &Default::default());
        // Reported here, once, rather than by each resource that was waiting for it.
        let declared = Box::pin(self.declarer.declare(Goal::new(record))).await;
        declared.map(drop).map_err(|stop| self.run.abort(None, stop))
    }

    pub fn check_allowed(&self, package: &str) -> Result<()> {
        let list = self.run.info.config.get(DISABLED).map(|value| value.reveal_text());
        let Some(list) = list.filter(|list| !list.is_empty() && package != BUILTIN_PACKAGE) else {
            return Ok(());
        };
        let disabled: Vec<String> = serde_json::from_str(&list)
            .with_context(|| format!("{DISABLED} must be a list of package names"))?;
        if disabled.iter().any(|name| name.trim() == "*" || name.trim() == package) {
            let problem = format!("the default provider for '{package}' is disabled");
            let hint = format!("give the resource an explicit provider, or change {DISABLED}");
            return Err(Error::other(problem).with_hint(hint));
        }
        Ok(())
    }
}
