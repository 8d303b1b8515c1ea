//! Terraform's own calls, in terms of values rather than bytes.

use super::diagnostics::{Diagnostics, is_warning};
use super::paths::forcing_paths;
use super::propose::{Target, ignore_changes, propose};
use crate::model::{Context, Error, PropertyPath, Result};
use crate::provider::terraform::client::{Client, Method};
use crate::provider::terraform::convert::{Encoded, Files, Stored};
use crate::provider::terraform::schema::Kind;
use crate::provider::terraform::values::{Datum, Type};
use crate::provider::terraform::wire;
use crate::provider::{CallError, CheckFailure};

/// Some providers refuse a Terraform older than 1.0, and the rest only put this in a user agent.
const TERRAFORM_VERSION: &str = "1.0.0+plumb";

/// A running provider, and the kind of thing that it is being asked about.
pub struct Calls<'a> {
    pub client: &'a Client,
    pub kind: &'a Kind,
    pub diagnostics: Diagnostics<'a>,
}

#[derive(Clone, Default)]
pub(super) struct State {
    pub datum: Datum,
    pub private: Vec<u8>,
    pub identity: Option<Vec<u8>>,
    pub files: Files,
}

pub(super) struct Plan {
    pub planned: State,
    /// With ignored changes taken from the prior state.
    pub config: Datum,
    /// The changes that need a new object.
    pub forcing: Vec<PropertyPath>,
}

pub(super) fn pack(datum: &Datum) -> Option<wire::Packed> {
    Some(wire::Packed { msgpack: datum.to_msgpack(), json: Vec::new() })
}

impl Calls<'_> {
    fn unpack(&self, packed: Option<wire::Packed>) -> Result<Datum> {
        self.unpack_as(packed, &self.kind.ty)
    }

    pub(super) fn unpack_as(&self, packed: Option<wire::Packed>, ty: &Type) -> Result<Datum> {
        let datum = match packed.unwrap_or_default() {
            wire::Packed { msgpack, .. } if !msgpack.is_empty() => {
                Datum::from_msgpack(&msgpack, ty)
            }
            wire::Packed { json, .. } if json.is_empty() => Ok(Datum::Null),
            wire::Packed { json, .. } => crate::yaml::parse_json(&String::from_utf8_lossy(&json))
                .context("invalid JSON")
                .and_then(|json| Datum::from_json(&json, ty)),
        };
        datum.with_context(|| format!("cannot read the provider's answer about {}", self.kind.name))
    }

    pub async fn validate_settings(&self, config: &Datum) -> Result<Vec<CheckFailure>> {
        let request = wire::ValidateProviderRequest { config: pack(config) };
        let response: wire::ValidateProviderResponse =
            self.client.call(Method::ValidateProvider, request).await?;
        Ok(self.diagnostics.failures(&response.diagnostics))
    }

    pub async fn configure(&self, config: &Datum) -> Result<()> {
        let request = wire::ConfigureRequest {
            terraform_version: TERRAFORM_VERSION.into(),
            config: pack(config),
        };
        let response: wire::Verdict = self.client.call(Method::Configure, request).await?;
        self.diagnostics.require_success(&response.diagnostics)
    }

    /// The provider is asked only about a config that has the right types.
    pub(super) async fn validate(
        &self,
        method: Method,
        config: &Encoded,
    ) -> Result<Vec<CheckFailure>> {
        if !config.failures.is_empty() {
            return Ok(config.failures.clone());
        }
        Ok(self.diagnostics.failures(&self.ask_to_validate(method, &config.datum).await?))
    }

    /// For a resource's config that plumb made up, whose warnings would puzzle.
    pub(super) async fn validate_quietly(&self, config: &Datum) -> Result<Vec<CheckFailure>> {
        let mut found = self.ask_to_validate(Method::ValidateResource, config).await?;
        found.retain(|diagnostic| !is_warning(diagnostic));
        Ok(self.diagnostics.failures(&found))
    }

    async fn ask_to_validate(
        &self,
        method: Method,
        config: &Datum,
    ) -> Result<Vec<wire::Diagnostic>> {
        let request = wire::ValidateRequest {
            type_name: self.kind.name.clone(),
            config: pack(config),
            capabilities: Some(wire::ClientCapabilities { write_only_attributes: true }),
        };
        let response: wire::Verdict = self.client.call(method, request).await?;
        Ok(response.diagnostics)
    }

    /// The saved state, brought up to the provider's current schema.
    pub(super) async fn upgrade(&self, stored: Stored) -> Result<State> {
        let Stored { version, private, json, files } = stored;
        let request = wire::UpgradeRequest {
            type_name: self.kind.name.clone(),
            version,
            state: Some(wire::upgrade_request::Stored { json: json.to_string().into_bytes() }),
        };
        let response: wire::StateResponse = self.client.call(Method::Upgrade, request).await?;
        let unreadable = "the provider cannot read the saved state";
        self.diagnostics.require_success(&response.diagnostics).context(unreadable)?;
        match self.unpack(response.state)? {
            // Going on would plan a second object, or skip a delete.
            Datum::Null => Err(Error::other(unreadable)),
            datum => Ok(State { datum, private, identity: None, files }),
        }
    }

    pub(super) async fn plan(
        &self,
        prior: &State,
        mut config: Datum,
        ignored: &[String],
    ) -> Result<Plan> {
        let ty = &self.kind.ty;
        let ignored: Vec<PropertyPath> =
            ignored.iter().map(|path| path.parse()).collect::<Result<_>>()?;
        for path in &ignored {
            ignore_changes(ty, &mut config, &prior.datum, &path.0, Target::Config);
        }
        let request = wire::PlanRequest {
            type_name: self.kind.name.clone(),
            prior: pack(&prior.datum),
            proposed: pack(&propose(self.kind.object(), &prior.datum, &config)),
            config: pack(&config),
            private: prior.private.clone(),
            provider_meta: pack(&Datum::Null),
            identity: prior.identity.clone(),
        };
        let response: wire::PlanResponse = self.client.call(Method::Plan, request).await?;
        self.diagnostics.require_success(&response.diagnostics)?;
        let mut datum = self.unpack(response.planned)?;
        if datum.is_null() != config.is_null() {
            // Applying it would do the opposite of what was asked.
            return Err(Error::other(format!(
                "the provider's plan for {} is invalid",
                self.kind.name
            )));
        }
        if response.legacy_type_system {
            for path in &ignored {
                ignore_changes(ty, &mut datum, &prior.datum, &path.0, Target::Plan);
            }
            // Terraform reads before it plans, which is when such a provider fills in empty maps.
            if datum.means_the_same_as(&prior.datum, ty) {
                datum.clone_from(&prior.datum);
            }
        }
        let forcing = forcing_paths(ty, &response.requires_replace, &prior.datum, &datum);
        let wire::PlanResponse { private, identity, .. } = response;
        let planned = State { datum, private, identity, files: prior.files.clone() };
        Ok(Plan { planned, config, forcing })
    }

    /// The state that the provider left, and its errors. It may well give both.
    pub(super) async fn apply(
        &self,
        prior: &State,
        plan: Plan,
    ) -> Result<(State, Vec<String>), CallError> {
        let State { datum, private, identity, files } = plan.planned;
        let request = wire::ApplyRequest {
            type_name: self.kind.name.clone(),
            prior: pack(&prior.datum),
            planned: pack(&datum),
            config: pack(&plan.config),
            private,
            provider_meta: pack(&Datum::Null),
            identity,
        };
        let response: wire::ApplyResponse = self.client.try_call(Method::Apply, request).await?;
        let mut reasons = self.diagnostics.reasons(&response.diagnostics);
        let mut datum = self.unpack(response.state).map_err(CallError::Lost)?;
        if datum.contains_unknown() {
            datum.forget_unknowns();
            if reasons.is_empty() {
                reasons
                    .push("the provider left some values unknown; they were saved as null".into());
            }
        }
        Ok((State { datum, private: response.private, identity: None, files }, reasons))
    }

    /// `None` if the object is gone.
    pub(super) async fn refresh(&self, state: &State) -> Result<Option<State>> {
        let request = wire::ReadRequest {
            type_name: self.kind.name.clone(),
            state: pack(&state.datum),
            private: state.private.clone(),
            provider_meta: pack(&Datum::Null),
            identity: state.identity.clone(),
        };
        let response: wire::StateResponse = self.client.call(Method::Read, request).await?;
        self.diagnostics.require_success(&response.diagnostics)?;
        let mut datum = self.unpack(response.state)?;
        datum.forget_unknowns();
        if datum.is_null() {
            return Ok(None);
        }
        fill_blocks(&self.kind.ty, &mut datum);
        let wire::StateResponse { private, identity, .. } = response;
        Ok(Some(State { datum, private, identity, files: state.files.clone() }))
    }

    /// Just enough of a state to refresh from.
    pub(super) async fn import(&self, id: &str) -> Result<Option<State>> {
        let request = wire::ImportRequest { type_name: self.kind.name.clone(), id: id.to_owned() };
        let response: wire::ImportResponse = self.client.call(Method::Import, request).await?;
        self.diagnostics.require_success(&response.diagnostics)?;
        let mut ours = response.found.into_iter().filter(|found| found.type_name == self.kind.name);
        let Some(found) = ours.next() else { return Ok(None) };
        if ours.next().is_some() {
            return Err(Error::other(format!(
                "the ID {id:?} stands for several {}",
                self.kind.name
            )));
        }
        let datum = self.unpack(found.state)?;
        let files = Files::default();
        Ok(Some(State { datum, private: found.private, identity: found.identity, files }))
    }

    pub(super) async fn read_data(&self, config: &Datum) -> Result<Datum> {
        let request = wire::ReadDataRequest {
            type_name: self.kind.name.clone(),
            config: pack(config),
            provider_meta: pack(&Datum::Null),
        };
        let response: wire::StateResponse = self.client.call(Method::ReadData, request).await?;
        self.diagnostics.require_success(&response.diagnostics)?;
        let mut datum = self.unpack(response.state)?;
        datum.forget_unknowns();
        Ok(datum)
    }
}

/// A config has no null list of blocks, so one that a provider read would be a change for ever.
fn fill_blocks(ty: &Type, datum: &mut Datum) {
    datum.for_each_field(ty, &mut |field, value| match value {
        Datum::Null => *value = Datum::absent(field),
        _ => fill_blocks(&field.ty, value),
    });
}
