//! Who checks and diffs a resource: its provider, the provider that it is, or nobody.

use super::handle::ConfiguredProvider;
use super::{ProviderHandle, Providers, settings};
use crate::engine::properties::{Secrecy, differences, ignore_changes};
use crate::engine::state::Links;
use crate::model::{Error, PropertyChange, PropertyMap, Resource, Result, Seed, Urn};
use crate::provider::{Autonaming, CheckFailure, CheckRequest, Checked, Diff, DiffRequest};

pub enum Handler {
    Component,
    /// A provider resource, with a process that has not been configured.
    Provider(ProviderHandle),
    Managed(ConfiguredProvider),
}

impl Handler {
    pub async fn of(record: &Resource, links: &Links, providers: &Providers) -> Result<Self> {
        if record.is_provider() {
            return providers.launch_for(record).await.map(Self::Provider);
        }
        let Some(provider) = &record.provider else { return Ok(Self::Component) };
        let slot = providers.slot(links.get(&provider.urn).copied())?;
        providers.configured(&slot).await.map(Self::Managed)
    }

    pub fn configured(&self) -> Option<&ConfiguredProvider> {
        if let Self::Managed(configured) = self { Some(configured) } else { None }
    }

    pub fn process(&self) -> Option<ProviderHandle> {
        if let Self::Provider(process) = self { Some(process.clone()) } else { None }
    }

    pub fn provider_settings(&self) -> PropertyMap {
        self.configured()
            .map(|configured| settings::without_internal(&configured.record.inputs))
            .unwrap_or_default()
    }

    pub async fn check(
        &self,
        urn: &Urn,
        olds: &PropertyMap,
        news: &PropertyMap,
        seed: &Seed,
        autonaming: Option<&Autonaming>,
    ) -> Result<Checked> {
        match self {
            Self::Component => Ok(Checked { inputs: news.clone(), failures: Vec::new() }),
            Self::Managed(configured) => {
                let autonaming = if configured.supports_autonaming { autonaming } else { None };
                configured.provider.check(CheckRequest { urn, olds, news, seed, autonaming }).await
            }
            Self::Provider(process) => {
                let olds = &settings::without_internal(olds);
                let bare = &settings::without_internal(news);
                let request = CheckRequest { urn, olds, news: bare, seed, autonaming: None };
                let mut checked = process.check_config(request).await?;
                for key in [settings::VERSION, settings::INTERNAL] {
                    if let Some(value) = news.get(key) {
                        checked.inputs.insert(key.to_owned(), value.clone());
                    }
                }
                Ok(checked)
            }
        }
    }

    /// `changed` is always set: where the provider cannot tell, the values are compared here.
    pub async fn diff(
        &self,
        urn: &Urn,
        old: &Resource,
        news: &PropertyMap,
        ignored: &[String],
    ) -> Result<Diff> {
        let request = |old_inputs, news| DiffRequest {
            urn,
            id: &old.id,
            old_inputs,
            old_outputs: &old.outputs,
            news,
            ignore_changes: ignored,
        };
        let (old_settings, new_settings);
        let (diff, before, after) = match self {
            Self::Component => (Diff::default(), &old.inputs, news),
            Self::Managed(configured) => {
                (configured.provider.diff(request(&old.inputs, news)).await?, &old.inputs, news)
            }
            Self::Provider(process) => {
                old_settings = settings::without_internal(&old.inputs);
                new_settings = settings::to_compare(news, &old.inputs);
                let diff = process.diff_config(request(&old_settings, &new_settings)).await?;
                (diff, &old.outputs, &new_settings)
            }
        };
        match diff.changed {
            Some(true) => Ok(diff),
            Some(false) => Ok(Diff { changes: Vec::new(), ..diff }),
            None => {
                let mut after = after.clone();
                ignore_changes(&mut after, before, ignored);
                let secrecy =
                    if self.configured().is_some() { Secrecy::Ignored } else { Secrecy::Counts };
                let mut changes = differences(before, &after, secrecy);
                if changes.is_empty() {
                    return Ok(Diff { changed: Some(false), changes, ..diff });
                }
                // A provider may name what replaces without saying whether anything changed.
                for forcing in diff.changes.iter().filter(|change| change.forces_replace) {
                    force_replace(&mut changes, forcing);
                }
                Ok(Diff { changed: Some(true), changes, ..diff })
            }
        }
    }
}

/// The provider's word counts even for a property that is not among the inputs that differ.
fn force_replace(changes: &mut Vec<PropertyChange>, forcing: &PropertyChange) {
    let mut is_listed = false;
    for change in changes.iter_mut().filter(|change| forcing.path.contains(&change.path)) {
        change.forces_replace = true;
        is_listed = true;
    }
    if !is_listed {
        changes.push(forcing.clone());
    }
}

pub fn invalid_inputs(failures: &[CheckFailure]) -> Error {
    let lines = failures.iter().map(|CheckFailure { property, reason }| match property.as_str() {
        "" => format!("the inputs are not valid: {reason}"),
        _ => format!("the property {property} is not valid: {reason}"),
    });
    Error::other(lines.collect::<Vec<_>>().join("\n"))
}
