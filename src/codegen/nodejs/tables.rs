//! The descriptions from which the support file makes classes and functions.

use serde_json::{Value as Json, json};

use super::lifted_result;
use crate::codegen::names::uncapitalized;
use crate::codegen::schema::{
    Function, Kind, Package, Primitive, Property, Resource, Returns, Role, secret_names,
};

/// A `Shape` of the support file.
pub fn shape(package: &Package, resource: &Resource) -> Json {
    let Resource { inputs, outputs, .. } = resource;
    let is_json = |input: &Property| resource.role == Role::Provider && !input.ty.is_text();
    let methods = resource.methods.iter();
    let methods = methods.map(|(name, method)| (uncapitalized(name), callable(package, method)));
    json!({
        "token": resource.name.token,
        "inputs": names(inputs, |_| true),
        "required": names(inputs, Property::must_be_given),
        "state": names(&resource.state, |_| true),
        "outputs": names(outputs, |_| true),
        "jsonInputs": names(inputs, is_json),
        "secretInputs": secret_names(inputs),
        "secretOutputs": secret_names(outputs),
        "defaults": defaults(package, inputs),
        "aliases": resource.aliases,
        "replaceOnChanges": resource.replace_on_changes,
        "methods": Json::from_iter(methods),
    })
}

/// A `Callable` of the support file.
pub fn callable(package: &Package, function: &Function) -> Json {
    let picked = match &function.returns {
        Returns::Value(_) if function.is_plain => Some(Returns::WRAPPER),
        _ => lifted_result(function).map(|only| only.name.as_str()),
    };
    json!({
        "token": function.name.token,
        "inputs": names(&function.inputs, |_| true),
        "defaults": defaults(package, &function.inputs),
        "isPositional": function.is_positional,
        "isPlain": function.is_plain,
        "isWrapped": function.returns.is_wrapped(),
        "picked": picked,
    })
}

/// The `Defaults` of the support file.
pub fn defaults(package: &Package, properties: &[Property]) -> Json {
    let entry = |property: &Property| {
        let Some(default) = &property.default else {
            let object = package.object_with_defaults(property)?;
            return Some(json!({"key": property.name, "object": object.name.token}));
        };
        Some(json!({
            "key": property.name,
            "kind": kind_name(default.kind),
            "value": default.value,
            "variables": default.variables,
            "isConstant": default.is_constant,
        }))
    };
    properties.iter().filter_map(entry).collect()
}

/// A `Setting` of the support file.
pub fn setting(property: &Property) -> Json {
    let kind = match property.ty.kind {
        Kind::Primitive(primitive) | Kind::Enum(_, primitive) => kind_name(primitive),
        _ if property.ty.is_text() => "string",
        _ => "object",
    };
    let default = property.default.as_ref();
    json!({
        "key": property.name,
        "kind": kind,
        "value": default.and_then(|default| default.value.as_ref()),
        "variables": default.map_or(&[][..], |default| &default.variables),
    })
}

fn kind_name(primitive: Primitive) -> &'static str {
    match primitive {
        Primitive::Bool => "boolean",
        Primitive::Integer => "integer",
        Primitive::Number => "number",
        Primitive::String => "string",
    }
}

fn names(properties: &[Property], wanted: impl Fn(&Property) -> bool) -> Vec<&str> {
    properties.iter().filter(|it| wanted(it)).map(|it| it.name.as_str()).collect()
}
