//! Default providers, which the engine declares on first use.

use super::{BUILTIN_PACKAGE, settings};
use crate::engine::goal::Goal;
use crate::engine::run::Run;
use crate::model::{
    Context, Error, Operation, PROVIDER_TYPE_PREFIX, PackageSpec, ProviderRef, Resource, Result,
    Urn,
};

const DISABLED: &str = "pulumi:disable-default-providers";

impl Run {
    pub async fn default_provider(&self, package: PackageSpec) -> Result<ProviderRef> {
        let package = self.providers.complete(package);
        let type_token = format!("{PROVIDER_TYPE_PREFIX}{}", package.package());
        let urn = self.info.stack.urn(None, &type_token, &settings::default_name(&package));
        let declared = self.providers.running().defaults.entry(urn.clone()).or_default().clone();
        declared.get_or_init(|| self.declare_default(&urn, &package)).await.clone()?;

        let books = self.books();
        let instance =
            books.roster.get(&urn).map_or_else(|| books.ledger.live(&urn), |d| d.instance);
        let id = instance.and_then(|id| books.ledger.record(id)).map(|record| record.id.clone());
        Ok(ProviderRef { urn, id: id.unwrap_or_default() })
    }

    async fn declare_default(&self, urn: &Urn, package: &PackageSpec) -> Result<()> {
        self.check_default_is_allowed(package.package())?;
        // An import adds resources and changes none, so it takes a provider as it finds it.
        if self.operation == Operation::Import && self.books().ledger.live(urn).is_some() {
            return Ok(());
        }
        let mut record = Resource { custom: true, ..Resource::new(urn.clone()) };
        record.inputs = settings::from_config(&self.info.config, package.package());
        settings::name_plugin(&mut record.inputs, package, &Default::default());
        // Reported here, once, rather than by each resource that was waiting for it.
        let declared = Box::pin(self.declare(Goal::new(record))).await;
        declared.map(drop).map_err(|error| self.abort(None, &error))
    }

    pub fn check_default_is_allowed(&self, package: &str) -> Result<()> {
        let list = self.info.config.get(DISABLED).map(|value| value.reveal_text());
        let Some(list) = list.filter(|list| !list.is_empty() && package != BUILTIN_PACKAGE) else {
            return Ok(());
        };
        let disabled: Vec<String> = serde_json::from_str(&list)
            .with_context(|| format!("{DISABLED} must be a list of package names"))?;
        if disabled.iter().any(|name| name.trim() == "*" || name.trim() == package) {
            return Err(Error::other(format!("the default provider for '{package}' is disabled"))
                .with_hint(format!(
                    "give the resource an explicit provider, or change {DISABLED}"
                )));
        }
        Ok(())
    }
}
