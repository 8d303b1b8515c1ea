//! Validates a resource's inputs, and adds those that the program leaves to plumb.

use super::naming::{automatic_name, defaults_of};
use super::{Calls, Converter};
use crate::model::{PropertyMap, Result, Value};
use crate::provider::terraform::client::Method;
use crate::provider::terraform::convert::{DEFAULTS, mark_sensitive};
use crate::provider::terraform::schema::Kind;
use crate::provider::terraform::values::Field;
use crate::provider::{CheckFailure, CheckRequest, Checked};

/// What plumb adds is dropped again if it is refused: the program may say the same in another
/// way, such as `namePrefix` for a name.
pub async fn check(
    calls: &Calls<'_>,
    converter: Converter<'_>,
    request: CheckRequest<'_>,
) -> Result<Checked> {
    let kind = converter.kind;
    let given = mark_sensitive(kind.object(), request.news);
    let mut name = PropertyMap::new();
    let unnamed = kind.auto_named().filter(|field| is_unset(field, &given));
    if let Some(field) = unnamed
        && let Some(automatic) = automatic_name(field, &request)?
    {
        name.insert(field.property.clone(), automatic);
    }

    let mut earlier = earlier_defaults(kind, request.olds, &given);
    if !earlier.is_empty() {
        earlier.extend(name.clone());
        let checked = validate(calls, converter, with_defaults(&given, &earlier)).await?;
        if checked.failures.is_empty() {
            return Ok(checked);
        }
    }

    let mut checked = validate(calls, converter, with_defaults(&given, &name)).await?;
    if let Some(field) = unnamed
        && !name.is_empty()
    {
        if !field.required && checked.failures.iter().any(is_conflict) {
            return validate(calls, converter, given).await;
        }
        for failure in checked.failures.iter_mut().filter(|it| it.property == field.property) {
            failure.reason += " (it was made from the resource's name: change that, or set it)";
        }
    }
    Ok(checked)
}

async fn validate(
    calls: &Calls<'_>,
    converter: Converter<'_>,
    inputs: PropertyMap,
) -> Result<Checked> {
    let failures = calls.validate(Method::ValidateResource, &converter.config(&inputs)).await?;
    Ok(Checked { inputs, failures })
}

/// Pulumi's own builds have defaults that the provider lacks. Losing one, such as the
/// description of a security group, could replace the object.
fn earlier_defaults(kind: &Kind, olds: &PropertyMap, given: &PropertyMap) -> PropertyMap {
    defaults_of(olds)
        .filter_map(|key| kind.object().property(key))
        .filter(|field| field.is_input() && is_unset(field, given) && !kind.is_auto_named(field))
        .filter_map(|field| Some((field.property.clone(), olds.get(&field.property)?.clone())))
        .collect()
}

fn with_defaults(given: &PropertyMap, defaults: &PropertyMap) -> PropertyMap {
    let mut inputs = given.clone();
    if !defaults.is_empty() {
        let keys = defaults.keys().map(|key| key.as_str().into()).collect();
        inputs.insert(DEFAULTS.into(), Value::Array(keys));
        inputs.extend(defaults.clone());
    }
    inputs
}

fn is_unset(field: &Field, inputs: &PropertyMap) -> bool {
    inputs.get(&field.property).is_none_or(Value::is_null)
}

/// The protocol has no code for it, but the libraries that providers are built with agree on words.
fn is_conflict(failure: &CheckFailure) -> bool {
    let reason = failure.reason.to_lowercase();
    reason.contains("conflict") || reason.contains("combination")
}
