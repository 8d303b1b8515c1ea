//! Validates a resource's inputs, and adds those that the program leaves to plumb.

use super::Calls;
use super::naming::{automatic_name, defaults_of};
use crate::model::{PropertyMap, Result, Value};
use crate::provider::terraform::client::Method;
use crate::provider::terraform::convert::{DEFAULTS, mark_sensitive};
use crate::provider::terraform::values::Field;
use crate::provider::{CheckFailure, CheckRequest, Checked};

impl Calls<'_> {
    /// What plumb adds is dropped again if it is refused: the program may say the same in another
    /// way, such as `namePrefix` for a name.
    pub async fn check(&self, request: CheckRequest<'_>) -> Result<Checked> {
        let given = mark_sensitive(self.kind.object(), request.news);
        let mut name = PropertyMap::new();
        let unnamed = self.kind.auto_named().filter(|field| is_unset(field, &given));
        if let Some(field) = unnamed {
            name.extend(automatic_name(field, &request)?.map(|it| (field.property.clone(), it)));
        }

        let mut earlier = self.earlier_defaults(request.olds, &given);
        if !earlier.is_empty() {
            earlier.extend(name.clone());
            let checked = self.check_with(&given, &earlier).await?;
            if checked.failures.is_empty() {
                return Ok(checked);
            }
        }

        let mut checked = self.check_with(&given, &name).await?;
        let Some(named) = unnamed.filter(|_| !name.is_empty()) else { return Ok(checked) };
        if !named.required && checked.failures.iter().any(is_conflict) {
            return self.check_with(&given, &PropertyMap::new()).await;
        }
        for failure in checked.failures.iter_mut().filter(|it| it.property == named.property) {
            failure.reason += " (it was made from the resource's name: change that, or set it)";
        }
        Ok(checked)
    }

    /// Pulumi's own builds have defaults that the provider lacks. Losing one, such as the
    /// description of a security group, could replace the object.
    fn earlier_defaults(&self, olds: &PropertyMap, given: &PropertyMap) -> PropertyMap {
        (defaults_of(olds).filter_map(|key| self.kind.object().property(key)))
            .filter(|field| field.is_input() && is_unset(field, given))
            .filter(|field| self.kind.auto_name.as_ref() != Some(&field.name))
            .filter_map(|field| Some((field.property.clone(), olds.get(&field.property)?.clone())))
            .collect()
    }

    async fn check_with(&self, given: &PropertyMap, defaults: &PropertyMap) -> Result<Checked> {
        let mut inputs = given.clone();
        if !defaults.is_empty() {
            let keys = Vec::from_iter(defaults.keys().map(|key| key.as_str().into()));
            inputs.insert(DEFAULTS.into(), keys.into());
            inputs.extend(defaults.clone());
        }
        let config = self.encode(&inputs);
        let failures = match config.failures.is_empty() {
            true => self.validate(Method::ValidateResource, &config.datum, false).await?,
            false => config.failures,
        };
        Ok(Checked { inputs, failures })
    }
}

fn is_unset(field: &Field, inputs: &PropertyMap) -> bool {
    inputs.get(&field.property).is_none_or(Value::is_null)
}

/// The protocol has no code for it, but the libraries that providers are built with agree on words.
fn is_conflict(failure: &CheckFailure) -> bool {
    let reason = failure.reason.to_lowercase();
    reason.contains("conflict") || reason.contains("combination")
}
