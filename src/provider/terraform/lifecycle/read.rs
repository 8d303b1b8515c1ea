//! Refresh, import and data sources.

use super::calls::State;
use super::{Calls, Converter, sets};
use crate::model::{PropertyMap, PropertyPath, Result, Value};
use crate::provider::terraform::client::Method;
use crate::provider::terraform::convert::{Stored, decode, id_of, inputs_of, keep_secrets, record};
use crate::provider::terraform::values::{Datum, Field, Object, Type};
use crate::provider::{Live, ReadRequest, Returned};

pub async fn read(
    calls: &Calls<'_>,
    converter: Converter<'_>,
    request: ReadRequest<'_>,
) -> Result<Option<Live>> {
    let kind = converter.kind;
    let saved = request.outputs.filter(|outputs| Stored::is_in(kind, request.id, outputs));
    let before = match saved {
        Some(outputs) => Some(calls.upgrade(converter.stored(request.id, outputs)?).await?),
        None => calls.import(request.id).await?,
    };
    let Some(before) = before else { return Ok(None) };
    let Some(now) = calls.refresh(&before).await? else { return Ok(None) };

    let mut outputs = record(kind, &now.datum, &now.private, &now.files);
    let mut inputs = match request.inputs {
        Some(inputs) if saved.is_some() => {
            refreshed_inputs(kind.object(), inputs, &before.datum, &now)
        }
        _ => imported_inputs(calls, converter, &now).await?,
    };
    if let Some(given) = request.inputs {
        keep_secrets(&mut inputs, given);
        keep_secrets(&mut outputs, given);
    }
    if let Some(given) = request.outputs {
        keep_secrets(&mut outputs, given);
        if request.inputs.is_none() {
            keep_secrets(&mut inputs, given);
        }
    }
    let id = id_of(kind, &now.datum).unwrap_or_else(|| request.id.to_owned());
    Ok(Some(Live { id, outputs, inputs: Some(inputs), ..Live::default() }))
}

/// An input follows the cloud only where the cloud moved. Elsewhere it keeps the program's own
/// spelling, which the provider may have normalised.
fn refreshed_inputs(
    object: &Object,
    inputs: &PropertyMap,
    before: &Datum,
    now: &State,
) -> PropertyMap {
    let found = inputs_of(object, &now.datum, &now.files);
    let earlier = inputs_of(object, before, &now.files);
    let input = |(key, input): (&String, &Value)| {
        let moved = |field: &&Field| {
            !before.get(&field.name).means_the_same_as(now.datum.get(&field.name), &field.ty)
        };
        let value = match object.property(key).filter(moved) {
            Some(field) => {
                trimmed_like(field.visible_type(), earlier.get(key), found.get(key)?, input)
            }
            None => input.clone(),
        };
        Some((key.clone(), value))
    };
    inputs.iter().filter_map(input).collect()
}

/// Inputs that pass validation and, as far as they can, plan no change.
async fn imported_inputs(
    calls: &Calls<'_>,
    converter: Converter<'_>,
    state: &State,
) -> Result<PropertyMap> {
    let object = converter.kind.object();
    let all = inputs_of(object, &state.datum, &state.files);
    let is_essential = |field: &Field| {
        // Older providers let a config set these two, although they work them out themselves.
        let is_derived = matches!(field.name.as_str(), "id" | "tags_all");
        let is_spare = is_derived || field.deprecated || state.datum.get(&field.name).is_zero();
        field.required || !is_spare
    };
    let mut inputs = all.clone();
    inputs.retain(|key, _| object.property(key).is_some_and(is_essential));

    // A state has values for attributes that exclude each other.
    loop {
        let failures = calls.validate_quietly(&converter.config(&inputs).datum).await?;
        let paths =
            failures.iter().filter_map(|failure| failure.property.parse::<PropertyPath>().ok());
        let blamed = paths.filter_map(|path| object.property(path.root_key()?));
        let spare = blamed.filter(|field| !field.required && inputs.contains_key(&field.property));
        let needed = |field: &&Field| (converter.kind.is_auto_named(field), !field.computed);
        let Some(field) = spare.min_by_key(needed) else { break };
        inputs.remove(&field.property);
    }

    // What was left out has to be said after all where the default is something else.
    if let Ok(plan) = calls.plan(state, converter.config(&inputs).datum, &[]).await {
        for field in object.fields.iter().filter(|field| !is_essential(field)) {
            let planned = plan.planned.datum.get(&field.name);
            if let Some(value) = all.get(&field.property)
                && !planned.contains_unknown()
                && !planned.same_as(state.datum.get(&field.name), &field.ty)
            {
                inputs.insert(field.property.clone(), value.clone());
            }
        }
    }
    Ok(inputs)
}

pub async fn invoke(
    calls: &Calls<'_>,
    converter: Converter<'_>,
    arguments: &PropertyMap,
) -> Result<Returned> {
    let config = converter.config(arguments);
    let failures = calls.validate(Method::ValidateData, &config).await?;
    let unknown = config.datum.contains_unknown();
    if unknown || !failures.is_empty() {
        return Ok(Returned { failures, unknown, ..Returned::default() });
    }
    config.files.write(converter.base).await?;
    let state = calls.read_data(&config.datum).await?;
    let mut values = decode(converter.kind.object(), &state, &config.files);
    keep_secrets(&mut values, arguments);
    Ok(Returned { values, ..Returned::default() })
}

/// Leaves out of an object what the program left out of it, and keeps the order of its sets.
fn trimmed_like(ty: &Type, before: Option<&Value>, found: &Value, input: &Value) -> Value {
    match (ty, found, input.reveal()) {
        (Type::Object(object), Value::Object(found), Value::Object(input)) => {
            let member = |(key, input): (&String, &Value)| {
                let ty = object.property(key)?.visible_type();
                let before = before.and_then(Value::as_object).and_then(|map| map.get(key));
                Some((key.clone(), trimmed_like(ty, before, found.get(key)?, input)))
            };
            Value::Object(input.iter().filter_map(member).collect())
        }
        (Type::Set(item), Value::Array(found), Value::Array(inputs)) => {
            let before = before.and_then(Value::as_array).unwrap_or_default();
            sets::refreshed(item, inputs, before, found).into()
        }
        _ => found.clone(),
    }
}
