//! Who checks and diffs a resource: its provider, the provider that it is, or nobody.

use std::sync::Arc;

use super::ledger::Links;
use super::properties::{differences, ignore_changes};
use super::providers::{Session, settings};
use super::run::Run;
use crate::model::{Error, PropertyChange, PropertyMap, Resource, Result, Seed, Urn};
use crate::provider::{
    Autonaming, CheckFailure, CheckRequest, Checked, Diff, DiffRequest, Provider,
};

pub enum Handler {
    Component,
    /// A provider resource, with a process that has not been configured.
    Provider(Arc<dyn Provider>),
    Managed(Session),
}

impl Run {
    pub async fn handler(&self, record: &Resource, links: &Links) -> Result<Handler> {
        let handler = async {
            match &record.provider {
                _ if record.is_provider() => {
                    self.providers.launch_for(record).await.map(Handler::Provider)
                }
                Some(provider) => {
                    let slot = self.provider_slot(links.get(&provider.urn).copied())?;
                    self.providers.session(&slot).await.map(Handler::Managed)
                }
                None => Ok(Handler::Component),
            }
        };
        self.scheduler.unless_halted(handler).await?
    }
}

impl Handler {
    pub fn session(&self) -> Option<&Session> {
        if let Self::Managed(session) = self { Some(session) } else { None }
    }

    pub fn process(&self) -> Option<Arc<dyn Provider>> {
        if let Self::Provider(process) = self { Some(process.clone()) } else { None }
    }

    pub fn provider_settings(&self) -> PropertyMap {
        self.session()
            .map(|session| settings::without_internal(&session.record.inputs))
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
            Self::Managed(session) => {
                let autonaming = autonaming.filter(|_| session.supports_autonaming);
                session.provider.check(CheckRequest { urn, olds, news, seed, autonaming }).await
            }
            Self::Provider(process) => {
                let (olds, bare) =
                    (&settings::without_internal(olds), &settings::without_internal(news));
                let request = CheckRequest { urn, olds, news: bare, seed, autonaming: None };
                let mut checked = process.check_config(request).await?;
                for key in [settings::VERSION, settings::INTERNAL] {
                    checked
                        .inputs
                        .extend(news.get(key).map(|value| (key.to_owned(), value.clone())));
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
            Self::Managed(session) => {
                (session.provider.diff(request(&old.inputs, news)).await?, &old.inputs, news)
            }
            Self::Provider(process) => {
                (old_settings, new_settings) =
                    (settings::without_internal(&old.inputs), settings::without_internal(news));
                (
                    process.diff_config(request(&old_settings, &new_settings)).await?,
                    &old.outputs,
                    &new_settings,
                )
            }
        };
        match diff.changed {
            Some(true) => Ok(diff),
            Some(false) => Ok(Diff { changes: Vec::new(), ..diff }),
            None => {
                let mut after = after.clone();
                ignore_changes(&mut after, before, ignored);
                let mut changes = differences(before, &after, self.session().is_none());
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
