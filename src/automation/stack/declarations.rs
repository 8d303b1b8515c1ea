//! The code for what an import adopted.

use std::collections::{BTreeSet, HashMap};

use crate::automation::workspace::packages::Packages;
use crate::blocking;
use crate::codegen::Language;
use crate::codegen::program::{self, Variables};
use crate::engine::plugin_of;
use crate::model::{Plan, Resource, Result, Snapshot};

/// `state` has the providers that the plan does not.
pub(super) async fn of_import(
    plan: &Plan,
    state: &Snapshot,
    packages: &Packages,
    (variables, language): (Variables, Language),
) -> Result<String> {
    let adopted = plan.steps().filter(|step| step.is_change()).filter_map(|step| step.new.clone());
    let is_declared = |record: &Resource| {
        // YAML has no components of its own.
        let is_component = !record.custom && !record.urn.is_root_stack();
        record.is_cloud_object() || is_component && language != Language::Yaml
    };
    let records: Vec<_> = adopted.filter(|record| is_declared(record)).collect();

    let planned = plan.steps().filter_map(|step| step.new.as_ref());
    let known = state.resources.iter().chain(planned).filter(|record| record.is_provider());
    let providers: HashMap<_, _> = known.map(|provider| (&provider.urn, provider)).collect();
    let mut needed = BTreeSet::new();
    for record in records.iter().filter(|_| language != Language::Yaml) {
        let provider = record.provider.as_ref().and_then(|it| providers.get(&it.urn));
        needed.extend(provider.map(|provider| plugin_of(provider)).transpose()?.map(|it| it.0));
    }
    let mut schemas = Vec::new();
    for package in needed {
        schemas.push(packages.parsed_schema(&package).await?);
    }
    blocking::run(move || {
        let records: Vec<_> = records.iter().map(AsRef::as_ref).collect();
        program::declare(&records, &schemas, &variables, language)
    })
    .await
}
