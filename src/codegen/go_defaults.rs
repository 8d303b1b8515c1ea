//! The Go methods that fill in the defaults of a struct.

use super::defaults::{DefaultValue, Primitive};
use super::emit;
use super::names::quoted;
use super::package::{Package, Property, Type};

/// `withDefaults` for a struct of known values and for its twin that takes outputs.
pub fn methods(
    package: &Package,
    [plain, inputs]: [&str; 2],
    fields: &[(String, &Property)],
) -> String {
    let mut code = String::new();
    for (name, is_plain) in [(plain, true), (inputs, false)] {
        emit!(code, "\nfunc (args {name}) withDefaults() {name} {{");
        for (field, property) in fields {
            let field = format!("args.{field}");
            if let Some(default) = &property.default {
                code.push_str(&assignment(&field, property, default, is_plain));
            } else if let Some(object) = package.object_with_defaults(property) {
                code.push_str(&nested_defaults(&field, &object.name, property, is_plain));
            }
        }
        emit!(code, "\treturn args\n}}");
    }
    code
}

fn assignment(field: &str, property: &Property, default: &DefaultValue, is_plain: bool) -> String {
    let (kind, input, zero) = match default.kind {
        Primitive::Bool => ("bool", "Bool", "false"),
        Primitive::Integer => ("int", "Int", "0"),
        Primitive::Number => ("float64", "Float64", "0"),
        Primitive::String => ("string", "String", "\"\""),
    };
    let (absent, value) = match &property.ty {
        _ if !is_plain => ("nil", format!("pulumi.{input}(*value)")),
        Type::Any => ("nil", "*value".to_owned()),
        _ if property.required => (zero, "*value".to_owned()),
        _ => ("nil", "value".to_owned()),
    };
    let written = match &default.value {
        Some(serde_json::Value::String(text)) => format!("pointerTo({})", quoted(text)),
        Some(other) => format!("pointerTo[{kind}]({other})"),
        None => "nil".to_owned(),
    };
    let variables: String =
        default.variables.iter().map(|it| format!(", {}", quoted(it))).collect();
    let lookup = format!("value := defaultOf[{kind}]({written}{variables}); value != nil");
    if default.is_constant {
        return format!("\tif {lookup} {{\n\t\t{field} = {value}\n\t}}\n");
    }
    format!(
        "\tif {field} == {absent} {{\n\t\tif {lookup} {{\n\t\t\t{field} = {value}\n\t\t}}\n\t}}\n"
    )
}

/// Fills in the defaults of an object that is given.
fn nested_defaults(field: &str, object: &str, property: &Property, is_plain: bool) -> String {
    if is_plain && property.required {
        return format!("\t{field} = {field}.withDefaults()\n");
    } else if is_plain {
        return format!("\t{field} = withDefaultsAt({field})\n");
    }
    let mut cases = vec![
        (format!("{object}Args"), "given.withDefaults()".to_owned()),
        (format!("*{object}Args"), "withDefaultsAt(given)".to_owned()),
        (
            format!("{object}Output"),
            format!("given.ApplyT({object}.withDefaults).({object}Output)"),
        ),
    ];
    if !property.required {
        let filled = format!("given.ApplyT(withDefaultsAt[{object}]).({object}PtrOutput)");
        cases.push((format!("{object}PtrOutput"), filled));
    }
    let mut code = format!("\tswitch given := {field}.(type) {{\n");
    for (given, filled) in cases {
        emit!(code, "\tcase {given}:\n\t\t{field} = {filled}");
    }
    code + "\t}\n"
}
