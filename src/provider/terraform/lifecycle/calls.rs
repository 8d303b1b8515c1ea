//! Terraform's own calls, in terms of values rather than bytes.

use std::path::Path;

use super::paths::{failure, is_changed, property_path};
use super::propose::{ignore_changes, propose};
use crate::model::{Context, Diagnostic, Error, PropertyMap, PropertyPath, Result, Severity, Urn};
use crate::plugin::Launcher;
use crate::provider::terraform::client::{Client, Method};
use crate::provider::terraform::convert::{Encoded, Files, Stored, encode, outside_secrets};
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
    pub launcher: &'a Launcher,
    pub urn: Option<&'a Urn>,
    /// The inputs, settings or arguments in question, which say what is secret.
    pub given: &'a PropertyMap,
    /// Where assets are put.
    pub folder: &'a Path,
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

fn pack(datum: &Datum) -> Option<wire::Packed> {
    Some(wire::Packed { msgpack: datum.to_msgpack(), json: Vec::new() })
}

impl Calls<'_> {
    pub(super) fn encode(&self, inputs: &PropertyMap) -> Encoded {
        encode(self.kind.object(), inputs, self.folder)
    }

    pub(super) fn warn(&self, message: String) {
        self.launcher.log(Diagnostic::new(Severity::Warning, self.urn.cloned(), message));
    }

    /// Reports the warnings and returns the errors.
    fn failures(&self, diagnostics: &[wire::Diagnostic]) -> Vec<CheckFailure> {
        let is_warning =
            |d: &&wire::Diagnostic| d.severity() == wire::diagnostic::Severity::Warning;
        let (warnings, errors): (Vec<_>, Vec<_>) = diagnostics.iter().partition(is_warning);
        let [warnings, errors] = [warnings, errors].map(|found| {
            let found = found.into_iter().map(|it| failure(&self.kind.ty, it)).collect();
            outside_secrets(found, self.kind.object(), self.given)
        });
        warnings.iter().for_each(|warning| self.warn(warning.to_string()));
        errors
    }

    fn reasons(&self, diagnostics: &[wire::Diagnostic]) -> Vec<String> {
        self.failures(diagnostics).iter().map(CheckFailure::to_string).collect()
    }

    fn succeed(&self, diagnostics: &[wire::Diagnostic]) -> Result<()> {
        let reasons = self.reasons(diagnostics);
        if reasons.is_empty() { Ok(()) } else { Err(Error::other(reasons.join("\n"))) }
    }

    fn unpack(&self, packed: Option<wire::Packed>) -> Result<Datum> {
        let ty: &Type = &self.kind.ty;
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
        Ok(self.failures(&response.diagnostics))
    }

    pub async fn configure(&self, config: &Datum) -> Result<()> {
        let request = wire::ConfigureRequest {
            terraform_version: TERRAFORM_VERSION.into(),
            config: pack(config),
        };
        let response: wire::Verdict = self.client.call(Method::Configure, request).await?;
        self.succeed(&response.diagnostics)
    }

    /// `quietly` is for a config that plumb made up, whose warnings would puzzle.
    pub(super) async fn validate(
        &self,
        method: Method,
        config: &Datum,
        quietly: bool,
    ) -> Result<Vec<CheckFailure>> {
        let request = wire::ValidateRequest {
            type_name: self.kind.name.clone(),
            config: pack(config),
            capabilities: Some(wire::ClientCapabilities { write_only_attributes: true }),
        };
        let mut response: wire::Verdict = self.client.call(method, request).await?;
        response
            .diagnostics
            .retain(|d| !quietly || d.severity() != wire::diagnostic::Severity::Warning);
        Ok(self.failures(&response.diagnostics))
    }

    /// The saved state, brought up to the provider's current schema.
    pub(super) async fn upgrade(&self, id: &str, outputs: &PropertyMap) -> Result<State> {
        let Stored { version, private, json, files } =
            Stored::read(self.kind, id, outputs, self.folder)?;
        let request = wire::UpgradeRequest {
            type_name: self.kind.name.clone(),
            version,
            state: Some(wire::upgrade_request::Stored { json: json.to_string().into_bytes() }),
        };
        let response: wire::StateResponse = self.client.call(Method::Upgrade, request).await?;
        let unreadable = "the provider cannot read the saved state";
        self.succeed(&response.diagnostics).context(unreadable)?;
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
        let ignore = |target: &mut Datum, is_plan| {
            ignored
                .iter()
                .for_each(|path| ignore_changes(ty, target, &prior.datum, &path.0, is_plan));
        };
        ignore(&mut config, false);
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
        self.succeed(&response.diagnostics)?;
        let mut datum = self.unpack(response.planned)?;
        if datum.is_null() != config.is_null() {
            // Applying it would do the opposite of what was asked.
            return Err(Error::other(format!(
                "the provider's plan for {} is invalid",
                self.kind.name
            )));
        }
        if response.legacy_type_system {
            ignore(&mut datum, true);
            // Terraform reads before it plans, which is when such a provider fills in empty maps.
            if datum.means_the_same_as(&prior.datum, ty) {
                datum.clone_from(&prior.datum);
            }
        }
        let forcing = self.forcing(&response.requires_replace, &prior.datum, &datum);
        let (private, identity) = (response.private, response.identity);
        Ok(Plan {
            planned: State { datum, private, identity, files: prior.files.clone() },
            config,
            forcing,
        })
    }

    /// Those of the paths that the provider lists which the plan does change.
    fn forcing(&self, listed: &[wire::Path], prior: &Datum, planned: &Datum) -> Vec<PropertyPath> {
        let ty = &self.kind.ty;
        let mut forcing: Vec<_> = (listed.iter())
            .filter(|path| is_changed(ty, path, prior, planned))
            .map(|path| property_path(ty, path))
            .collect();
        // Older providers list the ID whenever anything else forces a replacement.
        let id = self.kind.object().field("id").map(|id| PropertyPath::key(&id.property));
        if forcing.iter().any(|path| Some(path) != id.as_ref()) {
            forcing.retain(|path| Some(path) != id.as_ref());
        }
        forcing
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
        let mut reasons = self.reasons(&response.diagnostics);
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
        self.succeed(&response.diagnostics)?;
        let mut datum = self.unpack(response.state)?;
        datum.forget_unknowns();
        fill_blocks(&self.kind.ty, &mut datum);
        let (private, identity, files) = (response.private, response.identity, state.files.clone());
        Ok((!datum.is_null()).then_some(State { datum, private, identity, files }))
    }

    /// Just enough of a state to refresh from.
    pub(super) async fn import(&self, id: &str) -> Result<Option<State>> {
        let request = wire::ImportRequest { type_name: self.kind.name.clone(), id: id.to_owned() };
        let response: wire::ImportResponse = self.client.call(Method::Import, request).await?;
        self.succeed(&response.diagnostics)?;
        let mut ours = response.found.into_iter().filter(|found| found.type_name == self.kind.name);
        let Some(found) = ours.next() else { return Ok(None) };
        if ours.next().is_some() {
            return Err(Error::other(format!(
                "the ID {id:?} stands for several {}",
                self.kind.name
            )));
        }
        let (datum, files) = (self.unpack(found.state)?, Files::default());
        Ok(Some(State { datum, private: found.private, identity: found.identity, files }))
    }

    pub(super) async fn read_data(&self, config: &Datum) -> Result<Datum> {
        let request = wire::ReadDataRequest {
            type_name: self.kind.name.clone(),
            config: pack(config),
            provider_meta: pack(&Datum::Null),
        };
        let response: wire::StateResponse = self.client.call(Method::ReadData, request).await?;
        self.succeed(&response.diagnostics)?;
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
