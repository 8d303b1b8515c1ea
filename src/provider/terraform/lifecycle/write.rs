//! Create, update and delete.

use serde_json::{Value as Json, json};

use super::calls::{Plan, State};
use super::{Calls, Converter};
use crate::model::{Error, PropertyMap, Result};
use crate::provider::terraform::convert::{MISSING_ID, decode, id_of, keep_secrets, record};
use crate::provider::terraform::values::{Datum, Type};
use crate::provider::terraform::wire::ServerCapabilities;
use crate::provider::{CallError, CreateRequest, DeleteRequest, Live, UpdateRequest};

const TIMEOUTS: &str = "timeouts";
/// Where older providers keep their timeouts, in nanoseconds, inside the private state.
const PRIVATE_TIMEOUTS: &str = "e2bfb730-ecaa-11e6-8f88-34363bc7c4c0";

/// Changes one object, or predicts the change.
pub struct Writer<'a> {
    pub calls: Calls<'a>,
    pub converter: Converter<'a>,
}

/// The option `customTimeouts`, for one operation.
#[derive(Clone, Copy)]
struct Timeout {
    operation: &'static str,
    seconds: f64,
}

impl Writer<'_> {
    pub async fn create(&self, request: CreateRequest<'_>) -> Result<Live, CallError> {
        let prior = State::default();
        if request.preview {
            return Ok(self.predict(&prior, request.inputs, &[]).await?);
        }
        let timeout = Timeout { operation: "create", seconds: request.timeout };
        let mut outcome = self.write(&prior, request.inputs, &[], timeout).await;
        if let Some(live) = live_in(&mut outcome).filter(|live| live.id.is_empty()) {
            live.id = MISSING_ID.into();
        }
        outcome
    }

    pub async fn update(&self, request: UpdateRequest<'_>) -> Result<Live, CallError> {
        let stored = self.converter.stored(request.id, request.old_outputs)?;
        let prior = self.calls.upgrade(stored).await?;
        let mut outcome = if request.preview {
            Ok(self.predict(&prior, request.news, request.ignore_changes).await?)
        } else {
            let timeout = Timeout { operation: "update", seconds: request.timeout };
            self.write(&prior, request.news, request.ignore_changes, timeout).await
        };
        match &mut outcome {
            Ok(live) => {
                let unchanged = unchanged_outputs(&request, &live.outputs);
                keep_secrets(&mut live.outputs, &unchanged);
            }
            // The state may still hold what the old inputs said.
            Err(CallError::Partial { live, .. }) => {
                keep_secrets(&mut live.outputs, request.old_outputs);
            }
            Err(_) => {}
        }
        outcome
    }

    async fn predict(
        &self,
        prior: &State,
        inputs: &PropertyMap,
        ignored: &[String],
    ) -> Result<Live> {
        let config = self.converter.config_with_files(inputs).await?;
        let State { datum, mut files, .. } =
            self.calls.plan(prior, config.datum, ignored).await?.planned;
        files.extend(&config.files);
        Ok(self.live(&datum, decode(self.converter.kind.object(), &datum, &files), inputs))
    }

    async fn write(
        &self,
        prior: &State,
        inputs: &PropertyMap,
        ignored: &[String],
        timeout: Timeout,
    ) -> Result<Live, CallError> {
        let mut config = self.converter.config_with_files(inputs).await?;
        let own_timeouts = config.datum.get(TIMEOUTS).clone();
        let has_timeout = self.set_timeout(&mut config.datum, timeout);
        let mut plan = self.plan_in_place(prior, config.datum, ignored).await?;
        plan.planned.files.extend(&config.files);

        let (mut state, reasons) =
            if plan.planned.datum.same_as(&prior.datum, &self.converter.kind.ty) {
                (State { private: prior.private.clone(), ..plan.planned }, Vec::new())
            } else {
                self.calls.apply(prior, plan).await?
            };
        if state.datum.is_null() {
            if reasons.is_empty() {
                let error = Error::other("the provider reported success, but no object");
                return Err(CallError::Lost(error));
            }
            return Err(Error::other(reasons.join("\n")).into());
        }
        if has_timeout {
            // A diff is not told the option, and would see the timeout as removed.
            state.datum.set(TIMEOUTS, own_timeouts);
        }
        let outputs = record(self.converter.kind, &state.datum, &state.private, &state.files);
        let live = self.live(&state.datum, outputs, inputs);
        if reasons.is_empty() {
            Ok(live)
        } else {
            Err(CallError::Partial { live: Box::new(live), reasons })
        }
    }

    /// A plan that can be applied to the object, if there is one, without replacing it.
    async fn plan_in_place(
        &self,
        prior: &State,
        config: Datum,
        ignored: &[String],
    ) -> Result<Plan> {
        let mut plan = self.calls.plan(prior, config.clone(), ignored).await?;
        if prior.datum.is_null() {
            return Ok(plan);
        }
        if plan.planned.identity.is_some() {
            // Pulumi's state has no place for an identity. Without the one that the object has,
            // a provider makes the change and then fails, since the identity seems to have changed.
            let identity = self.calls.refresh(prior).await?.and_then(|now| now.identity);
            plan = self.calls.plan(&State { identity, ..prior.clone() }, config, ignored).await?;
        }
        let Some(path) = plan.forcing.first() else { return Ok(plan) };
        Err(Error::other(format!("the provider now needs a replacement to change {path}"))
            .with_hint("run the update again to review it"))
    }

    fn live(&self, state: &Datum, mut outputs: PropertyMap, inputs: &PropertyMap) -> Live {
        keep_secrets(&mut outputs, inputs);
        Live {
            id: id_of(self.converter.kind, state).unwrap_or_default(),
            outputs,
            ..Live::default()
        }
    }

    pub async fn delete(
        &self,
        request: DeleteRequest<'_>,
        capabilities: ServerCapabilities,
    ) -> Result<(), CallError> {
        let stored = self.converter.stored(request.id, request.outputs)?;
        let mut prior = self.calls.upgrade(stored).await?;
        let timeout = Timeout { operation: "delete", seconds: request.timeout };
        if self.set_timeout(&mut prior.datum, timeout)
            && let Ok(mut private) = serde_json::from_slice::<Json>(&prior.private)
            && let Some(timeouts) = private.get_mut(PRIVATE_TIMEOUTS).and_then(Json::as_object_mut)
        {
            timeouts.insert("delete".into(), json!((request.timeout * 1e9) as i64));
            prior.private = private.to_string().into_bytes();
        }
        let plan = if capabilities.plan_destroy {
            self.calls.plan(&prior, Datum::Null, &[]).await?
        } else {
            let planned = State { private: prior.private.clone(), ..State::default() };
            Plan { planned, config: Datum::Null, forcing: Vec::new() }
        };
        let (state, reasons) = self.calls.apply(&prior, plan).await?;
        if !reasons.is_empty() {
            return Err(Error::other(reasons.join("\n")).into());
        }
        if !state.datum.is_null() {
            let error = Error::other("the provider reported success, but the object still exists");
            return Err(error.into());
        }
        Ok(())
    }

    /// Writes the `customTimeouts` option into the resource's `timeouts` block, and says whether
    /// it could. Only the provider can time a call out without losing track of the object.
    fn set_timeout(&self, datum: &mut Datum, Timeout { operation, seconds }: Timeout) -> bool {
        if seconds <= 0.0 {
            return false;
        }
        let block = match self.converter.kind.ty.under(TIMEOUTS) {
            Some(Type::Object(block)) if block.field(operation).is_some() => block,
            _ => {
                let name = &self.converter.kind.name;
                self.calls.diagnostics.warn(format!(
                    "customTimeouts has no effect: {name} has no {operation} timeout"
                ));
                return false;
            }
        };
        let mut timeouts = match datum.get(TIMEOUTS) {
            Datum::Null => Datum::empty(block),
            set => set.clone(),
        };
        timeouts.set(operation, Datum::String(format!("{seconds}s")));
        datum.set(TIMEOUTS, timeouts);
        true
    }
}

/// The old outputs that no input set and that have kept their values, and so keep their secrecy.
fn unchanged_outputs(request: &UpdateRequest<'_>, outputs: &PropertyMap) -> PropertyMap {
    let mut unchanged = request.old_outputs.clone();
    unchanged.retain(|key, old| {
        !request.old_inputs.contains_key(key)
            && outputs.get(key).is_some_and(|new| new.reveal_deeply() == old.reveal_deeply())
    });
    unchanged
}

fn live_in(outcome: &mut Result<Live, CallError>) -> Option<&mut Live> {
    match outcome {
        Ok(live) => Some(live),
        Err(CallError::Partial { live, .. }) => Some(live),
        Err(_) => None,
    }
}
