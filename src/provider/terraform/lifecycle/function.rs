//! Calls a function that the provider defines.

use super::calls::pack;
use super::{Calls, Converter};
use crate::model::{PropertyMap, Result, Value};
use crate::provider::terraform::client::Method;
use crate::provider::terraform::convert::decode;
use crate::provider::terraform::schema::Signature;
use crate::provider::terraform::values::Datum;
use crate::provider::terraform::wire;
use crate::provider::{CheckFailure, Returned};

pub async fn call_function(
    calls: &Calls<'_>,
    converter: Converter<'_>,
    signature: &Signature,
    arguments: &PropertyMap,
) -> Result<Returned> {
    let given = converter.config(arguments);
    let unknown = given.datum.contains_unknown();
    if unknown || !given.failures.is_empty() {
        return Ok(Returned { failures: given.failures, unknown, ..Returned::default() });
    }
    let mut in_order: Vec<_> = signature.order.iter().map(|name| given.datum.get(name)).collect();
    if signature.is_variadic {
        let rest = in_order.pop().map(Datum::items).unwrap_or_default();
        in_order.extend(rest);
    }
    let name = signature.arguments.name.clone();
    let request =
        wire::CallRequest { name, arguments: in_order.into_iter().filter_map(pack).collect() };
    let response: wire::CallResponse = calls.client.call(Method::CallFunction, request).await?;

    if let Some(failure) = response.failure {
        return Ok(Returned { failures: vec![refusal(signature, failure)], ..Returned::default() });
    }
    let result = signature.result.object();
    let datum = match result.field(Signature::RESULT).filter(|_| signature.is_wrapped) {
        Some(field) => {
            let value = calls.unpack_as(response.result, &field.ty)?;
            Datum::Map([(field.name.clone(), value)].into())
        }
        None => calls.unpack_as(response.result, &signature.result.ty)?,
    };
    let mut values = decode(result, &datum, &given.files);
    // The provider knows nothing of secrets, and whatever it answers is made from its arguments.
    if arguments.values().any(Value::contains_secret) {
        values.values_mut().for_each(|value| *value = Value::secret(value.clone()));
    }
    Ok(Returned { values, ..Returned::default() })
}

fn refusal(signature: &Signature, failure: wire::call_response::Failure) -> CheckFailure {
    let position = failure.argument.and_then(|index| usize::try_from(index).ok());
    let argument = position.and_then(|index| signature.order.get(index).or(signature.order.last()));
    CheckFailure { property: argument.cloned().unwrap_or_default(), reason: failure.text }
}
