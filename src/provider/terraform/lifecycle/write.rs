//! Create, update and delete.

use serde_json::{Value as Json, json};

use super::Calls;
use super::calls::{Plan, State};
use crate::model::{Error, PropertyMap, Result};
use crate::provider::terraform::convert::{MISSING_ID, decode, id_of, keep_secrets, record};
use crate::provider::terraform::values::{Datum, Type};
use crate::provider::{CallError, CreateRequest, DeleteRequest, Live, UpdateRequest};

const TIMEOUTS: &str = "timeouts";
/// Where older providers keep their timeouts, in nanoseconds, inside the private state.
const PRIVATE_TIMEOUTS: &str = "e2bfb730-ecaa-11e6-8f88-34363bc7c4c0";

impl Calls<'_> {
    pub async fn create(&self, request: CreateRequest<'_>) -> Result<Live, CallError> {
        let (prior, inputs) = (&State::default(), request.inputs);
        if request.preview {
            return Ok(self.predict(prior, inputs, &[]).await?);
        }
        let mut outcome = self.write(prior, inputs, &[], ("create", request.timeout)).await;
        if let Some(live) = live_in(&mut outcome).filter(|live| live.id.is_empty()) {
            live.id = MISSING_ID.into();
        }
        outcome
    }

    pub async fn update(&self, request: UpdateRequest<'_>) -> Result<Live, CallError> {
        let prior = &self.upgrade(request.id, request.old_outputs).await?;
        let (inputs, ignored) = (request.news, request.ignore_changes);
        let mut outcome = match request.preview {
            true => Ok(self.predict(prior, inputs, ignored).await?),
            false => self.write(prior, inputs, ignored, ("update", request.timeout)).await,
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
        let config = self.encode(inputs);
        config.files.write(self.launcher.directory()).await?;
        let State { datum, mut files, .. } = self.plan(prior, config.datum, ignored).await?.planned;
        files.extend(&config.files);
        Ok(self.live(&datum, decode(self.kind.object(), &datum, &files), inputs))
    }

    async fn write(
        &self,
        prior: &State,
        inputs: &PropertyMap,
        ignored: &[String],
        (operation, seconds): (&str, f64),
    ) -> Result<Live, CallError> {
        let mut config = self.encode(inputs);
        config.files.write(self.launcher.directory()).await?;
        let own_timeouts = config.datum.get(TIMEOUTS).clone();
        let has_timeout = self.set_timeout(&mut config.datum, operation, seconds);
        let mut plan = self.plan_in_place(prior, config.datum, ignored).await?;
        plan.planned.files.extend(&config.files);

        let (mut state, reasons) = if plan.planned.datum.same_as(&prior.datum, &self.kind.ty) {
            (State { private: prior.private.clone(), ..plan.planned }, Vec::new())
        } else {
            self.apply(prior, plan).await?
        };
        if state.datum.is_null() {
            return Err(match reasons.is_empty() {
                true => {
                    CallError::Lost(Error::other("the provider reported success, but no object"))
                }
                false => Error::other(reasons.join("\n")).into(),
            });
        }
        if has_timeout {
            // A diff is not told the option, and would see the timeout as removed.
            state.datum.set(TIMEOUTS, own_timeouts);
        }
        let outputs = record(self.kind, &state.datum, &state.private, &state.files);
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
        let mut plan = self.plan(prior, config.clone(), ignored).await?;
        if prior.datum.is_null() {
            return Ok(plan);
        }
        if plan.planned.identity.is_some() {
            // Pulumi's state has no place for an identity. Without the one that the object has,
            // a provider makes the change and then fails, since the identity seems to have changed.
            let identity = self.refresh(prior).await?.and_then(|now| now.identity);
            plan = self.plan(&State { identity, ..prior.clone() }, config, ignored).await?;
        }
        let Some(path) = plan.forcing.first() else { return Ok(plan) };
        Err(Error::other(format!("the provider now needs a replacement to change {path}"))
            .with_hint("run the update again to review it"))
    }

    fn live(&self, state: &Datum, mut outputs: PropertyMap, inputs: &PropertyMap) -> Live {
        keep_secrets(&mut outputs, inputs);
        Live { id: id_of(self.kind, state).unwrap_or_default(), outputs, ..Live::default() }
    }

    pub async fn delete(
        &self,
        request: DeleteRequest<'_>,
        plans_it: bool,
    ) -> Result<(), CallError> {
        let mut prior = self.upgrade(request.id, request.outputs).await?;
        if self.set_timeout(&mut prior.datum, "delete", request.timeout)
            && let Ok(mut private) = serde_json::from_slice::<Json>(&prior.private)
            && let Some(timeouts) = private.get_mut(PRIVATE_TIMEOUTS).and_then(Json::as_object_mut)
        {
            timeouts.insert("delete".into(), json!((request.timeout * 1e9) as i64));
            prior.private = private.to_string().into_bytes();
        }
        let plan = if plans_it {
            self.plan(&prior, Datum::Null, &[]).await?
        } else {
            let planned = State { private: prior.private.clone(), ..State::default() };
            Plan { planned, config: Datum::Null, forcing: Vec::new() }
        };
        match self.apply(&prior, plan).await? {
            (_, reasons) if !reasons.is_empty() => Err(Error::other(reasons.join("\n")).into()),
            (state, _) if state.datum.is_null() => Ok(()),
            _ => {
                Err(Error::other("the provider reported success, but the object still exists")
                    .into())
            }
        }
    }

    /// Writes the `customTimeouts` option into the resource's `timeouts` block, and says whether
    /// it could. Only the provider can time a call out without losing track of the object.
    fn set_timeout(&self, datum: &mut Datum, operation: &str, seconds: f64) -> bool {
        if seconds <= 0.0 {
            return false;
        }
        let block = match self.kind.ty.under(TIMEOUTS) {
            Some(Type::Object(block)) if block.field(operation).is_some() => block,
            _ => {
                let name = &self.kind.name;
                self.warn(format!(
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
