//! The Go methods that fill in the defaults of a struct.

use serde_json::Value as Json;

use super::file::File;
use super::spelling::{Use, fields, kind_of, primitive};
use crate::codegen::emit;
use crate::codegen::names::quoted;
use crate::codegen::schema::{DefaultValue, Kind, Primitive, Property};

/// `Defaults`, for a struct of known values or for its twin that takes outputs.
pub fn method(file: &mut File<'_>, name: &str, properties: &[Property], used: Use) {
    emit!(file.code, "\n// Defaults returns a copy in which what is not given has its default.");
    emit!(file.code, "func (v *{name}) Defaults() *{name} {{");
    emit!(file.code, "\tif v == nil {{\n\t\treturn nil\n\t}}\n\targs := *v");
    for (field, property) in fields(properties) {
        let field = format!("args.{field}");
        let is_plain = used == Use::Plain || property.ty.is_plain;
        if let Some(default) = &property.default {
            assignment(file, &field, property, default, is_plain);
        } else if let Some(object) = file.package.object_with_defaults(property) {
            let object = file.types().named(&object.name);
            nested(file, &field, &object, property.required, is_plain);
        }
    }
    emit!(file.code, "\treturn &args\n}}");
}

/// An expression for a pointer to the value, which is `nil` if there is none.
pub fn default_of(default: &DefaultValue) -> String {
    let kind = primitive(default.kind).0;
    let written = match &default.value {
        Some(Json::String(text)) => format!("internal.PointerTo({})", quoted(text)),
        Some(other) => format!("internal.PointerTo[{kind}]({other})"),
        None => "nil".to_owned(),
    };
    let variables = default.variables.iter().map(|it| format!(", {}", quoted(it)));
    format!("internal.DefaultOf[{kind}]({written}{})", variables.collect::<String>())
}

fn assignment(
    file: &mut File<'_>,
    field: &str,
    property: &Property,
    default: &DefaultValue,
    is_plain: bool,
) {
    let kind = kind_of(&property.ty);
    let value = match &kind {
        Kind::Enum(name, _) => format!("{}(*value)", file.types().named(name)),
        Kind::Primitive(own) if *own != default.kind => return,
        _ if is_plain => "*value".to_owned(),
        _ => format!("pulumi.{}(*value)", primitive(default.kind).1),
    };
    let (absent, value) = match default.kind {
        _ if !is_plain || matches!(kind, Kind::Any) => ("nil", value),
        _ if !property.required => ("nil", format!("internal.PointerTo({value})")),
        Primitive::Bool => ("false", value),
        Primitive::String => ("\"\"", value),
        Primitive::Integer | Primitive::Number => ("0", value),
    };
    let is_wanted =
        if default.is_constant { "true".to_owned() } else { format!("{field} == {absent}") };
    emit!(
        file.code,
        "\tif {is_wanted} {{\n\t\tif value := {}; value != nil {{",
        default_of(default)
    );
    emit!(file.code, "\t\t\t{field} = {value}\n\t\t}}\n\t}}");
}

/// Fills in the defaults of an object that is given.
fn nested(file: &mut File<'_>, field: &str, object: &str, is_required: bool, is_plain: bool) {
    if is_plain {
        return emit!(
            file.code,
            "\t{field} = {}{field}.Defaults()",
            if is_required { "*" } else { "" }
        );
    }
    let filled = format!("func(v {object}) {object} {{ return *v.Defaults() }}");
    let mut cases = vec![
        (format!("{object}Args"), "given.Defaults()".to_owned()),
        (format!("*{object}Args"), "given.Defaults()".to_owned()),
        (format!("{object}Output"), format!("given.ApplyT({filled}).({object}Output)")),
    ];
    if !is_required {
        let filled = format!("given.ApplyT((*{object}).Defaults).({object}PtrOutput)");
        cases.push((format!("{object}PtrOutput"), filled));
    }
    emit!(file.code, "\tswitch given := {field}.(type) {{");
    for (given, filled) in cases {
        emit!(file.code, "\tcase {given}:\n\t\t{field} = {filled}");
    }
    emit!(file.code, "\t}}");
}
