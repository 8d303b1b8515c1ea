//! Objects, enums and the package's config, in Python.

use serde_json::{Value as Json, json};

use super::file::File;
use super::spelling::{Use, builtin, class_name, literal, named, output_class, scope_reserving};
use crate::codegen::emit;
use crate::codegen::names::{quoted, single_underscores, snake};
use crate::codegen::schema::{Enum, Kind, Object, Primitive};

/// Returns the names that it defines.
pub fn input_object(file: &mut File<'_>, object: &Object) -> Vec<String> {
    let name = format!("{}Args", object.name.member);
    file.input_class(&name, &object.docs, &object.properties);
    let body = if object.properties.is_empty() { " ..." } else { "" };
    emit!(file.code, "\n\nclass {name}Dict(_extensions.TypedDict):{body}");
    for (key, property) in named(&object.properties) {
        let annotation = file.types.of_property(property, Use::Given);
        if property.must_be_given() {
            emit!(file.code, "    {key}: {annotation}");
        } else {
            emit!(file.code, "    {key}: _extensions.NotRequired[{annotation}]");
        }
        file.docstring("    ", &property.docs, &[]);
    }
    let mut defined = vec![format!("{name}Dict"), name.clone()];
    if object.usage.in_arguments && !object.name.package.python.has_legacy_names() {
        let plain = class_name(&object.name);
        emit!(file.code, "\n\n{plain} = {name}\n{plain}Dict = {name}Dict");
        defined.extend([format!("{plain}Dict"), plain]);
    }
    defined
}

/// Returns its name.
pub fn output_object(file: &mut File<'_>, object: &Object) -> String {
    let name = output_class(file.types.package, &object.name);
    // Only as a dictionary can an output be given to another resource.
    let heading = format!("{name}(_builtins.dict[_builtins.str, _typing.Any])");
    file.output_class(&heading, &object.docs, &object.properties);
    name
}

/// Returns its name.
pub fn enumeration(file: &mut File<'_>, enumeration: &Enum) -> String {
    let name = class_name(&enumeration.name);
    let bases = match enumeration.primitive {
        Primitive::Bool => "_enum.Enum",
        Primitive::Integer => "_enum.IntEnum",
        Primitive::Number => "_builtins.float, _enum.Enum",
        Primitive::String => "_builtins.str, _enum.Enum",
    };
    emit!(file.code, "\n\n@_pulumi.type_token({})", quoted(&enumeration.name.token));
    emit!(file.code, "class {name}({bases}):");
    file.docstring("    ", &enumeration.docs, &[]);
    let mut scope = scope_reserving(&[]);
    for value in &enumeration.values {
        let mut label = super::spelling::unreserved(snake(&value.label));
        if label.starts_with('_') {
            label.insert_str(0, &snake(&name));
        }
        let label = scope.claim_one(single_underscores(&label.to_uppercase()));
        emit!(file.code, "    {label} = {}", literal(&value.value));
        file.docstring("    ", &value.docs, &[]);
    }
    if enumeration.values.is_empty() {
        emit!(file.code, "    pass");
    }
    name
}

/// A module whose attributes are read from the stack's config.
pub fn config(file: &mut File<'_>) {
    let package = file.types.package;
    let settings = named(&package.config);
    emit!(file.code, "\n_SETTINGS: _builtins.dict[_builtins.str, _support.Setting] = {{");
    for (name, property) in &settings {
        let default = property.default.as_ref();
        let value = literal(default.and_then(|it| it.value.as_ref()).unwrap_or(&Json::Null));
        let variables = json!(default.map_or(&[][..], |it| &it.variables));
        let (key, kind) = (quoted(&property.name), builtin(read_as(&property.ty.kind)));
        emit!(file.code, "    \"{name}\": ({key}, {value}, {kind}, {variables}),");
    }
    emit!(file.code, "}}\n\nif _typing.TYPE_CHECKING:");
    for (name, property) in &settings {
        let kind = builtin(read_as(&property.ty.kind));
        if property.default.as_ref().is_some_and(|default| default.value.is_some()) {
            emit!(file.code, "    {name}: {kind}");
        } else {
            emit!(file.code, "    {name}: _typing.Optional[{kind}]");
        }
        file.docstring("    ", &property.docs, &[]);
    }
    emit!(file.code, "else:\n    _support.read_from_config(_builtins.globals(), _SETTINGS)");
}

/// A setting with a structure is given as its JSON, as in Pulumi's SDKs.
fn read_as(kind: &Kind) -> Primitive {
    if let Kind::Primitive(primitive) = kind { *primitive } else { Primitive::String }
}
