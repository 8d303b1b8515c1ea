//! Looks up objects that exist already: for a read, or for the `import` option.

use std::sync::Arc;

use jiff::Timestamp;

use super::planner::{Planned, Planner};
use crate::engine::context::RunContext;
use crate::engine::program::Goal;
use crate::engine::properties::{keep_secrecy, mark_secret_outputs};
use crate::engine::providers::{ConfiguredProvider, Handler};
use crate::engine::state::{Links, Old, storable};
use crate::engine::stop::Stop;
use crate::model::{
    Action, Error, PropertyMap, Reason, ReplaceOrder, Resource, Result, Step, same_properties,
};
use crate::provider::{Live, ReadRequest};

impl Planner<'_> {
    pub(super) async fn plan_read(
        &self,
        goal: &Goal,
        old: Option<&Old>,
        links: &Links,
    ) -> Result<Planned, Stop> {
        let wanted = &goal.record;
        let before = old.map(|old| &old.record);
        let handler = self.handler(wanted, links).await?;
        let mut found = wanted.clone();
        if let Some(configured) = handler.configured()
            && !wanted.id.is_empty()
        {
            let given = Some(&wanted.inputs);
            let live = look_up(self.run, configured, &mut found, &wanted.id, given, given).await?;
            found.id = live.id;
            found.outputs = live.outputs;
        }
        mark_secret_outputs(&mut found);
        self.run.reporter.learn_secrets(&found.outputs);
        if let Some(old) = before {
            let is_same = same_properties(&old.inputs, &found.inputs)
                && same_properties(&old.outputs, &found.outputs);
            found.created = old.created;
            found.modified = if is_same { old.modified } else { Some(Timestamp::now()) };
        }
        let managed = before.filter(|old| !old.external && !old.pending_replacement);
        let (action, reason) = match managed {
            None => (Action::Read, None),
            Some(old) if old.id == wanted.id || old.id == found.id => (Action::Release, None),
            Some(old) => {
                self.check_replaceable(&wanted.urn, Some(old))?;
                (Action::Replace(ReplaceOrder::CreateFirst), Some(Reason::OtherObject))
            }
        };
        let found = Some(Arc::new(found));
        let step = Step {
            old: before.cloned(),
            new: found.clone(),
            reason,
            provider_settings: handler.provider_settings(),
            ..Step::new(wanted.urn.clone(), action)
        };
        Ok(Planned { step, handler, found, refusal: None })
    }

    /// The object that the `import` option names, unless it has been imported already.
    pub(super) async fn find_import(
        &self,
        wanted: &Resource,
        old: Option<&Old>,
        handler: &Handler,
    ) -> Result<Option<Arc<Resource>>, Stop> {
        let (Some(id), Some(configured)) = (&wanted.import_id, handler.configured()) else {
            return Ok(None);
        };
        let is_imported =
            |old: &Resource| !old.external && old.import_id.as_ref().unwrap_or(&old.id) == id;
        if old.is_some_and(|old| is_imported(&old.record)) {
            return Ok(None);
        }
        Ok(Some(Arc::new(read_for_import(self.run, configured, wanted, id, None).await?)))
    }
}

/// `wanted`, with the inputs and outputs of the object `id`.
pub async fn read_for_import(
    run: &RunContext,
    configured: &ConfiguredProvider,
    wanted: &Resource,
    id: &str,
    known: Option<&PropertyMap>,
) -> Result<Resource, Stop> {
    let mut found = wanted.clone();
    let live = look_up(run, configured, &mut found, id, None, known).await?;
    found.inputs = live
        .inputs
        .ok_or_else(|| Error::other("its provider cannot import resources of this type"))?;
    found.id = live.id;
    found.outputs = live.outputs;
    found.created = Some(Timestamp::now());
    found.modified = Some(Timestamp::now());
    found.refresh_before_update = live.refresh_before_update;
    keep_secrecy(&mut found.inputs, &wanted.inputs);
    mark_secret_outputs(&mut found);
    run.reporter.scrubber.learn_record(&found);
    Ok(found)
}

pub async fn look_up(
    run: &RunContext,
    configured: &ConfiguredProvider,
    record: &mut Resource,
    id: &str,
    inputs: Option<&PropertyMap>,
    outputs: Option<&PropertyMap>,
) -> Result<Live, Stop> {
    let timeout = record.custom_timeouts.read;
    let request = ReadRequest { urn: &record.urn, id, inputs, outputs, timeout, old_views: &[] };
    let found = run.scheduler.query(configured.read(request, &run.reporter)).await?;
    let (mut live, problems) =
        found.ok_or_else(|| Error::other(format!("resource '{id}' does not exist")))?;
    storable::check_found(&live)?;
    record.init_errors = problems;
    if live.id.is_empty() {
        id.clone_into(&mut live.id);
    }
    Ok(live)
}
