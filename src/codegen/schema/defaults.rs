//! What a schema says that an input is when a program does not give it.

use serde_json::Value as Json;

use super::{Kind, Primitive, Type};

#[derive(Clone)]
pub struct DefaultValue {
    pub kind: Primitive,
    /// Of that kind.
    pub value: Option<Json>,
    /// The first of these that is set goes before the value.
    pub variables: Vec<String>,
    /// The value holds whatever the program gives.
    pub is_constant: bool,
}

impl DefaultValue {
    pub(super) fn of(spec: &Json, ty: &Type) -> Option<Self> {
        let is_constant = !spec["const"].is_null();
        let written = &spec[if is_constant { "const" } else { "default" }];
        let kind = match (&ty.kind, written) {
            (Kind::Primitive(primitive) | Kind::Enum(_, primitive), _) => *primitive,
            (Kind::Any | Kind::Union(_), Json::Bool(_)) => Primitive::Bool,
            (Kind::Any | Kind::Union(_), Json::Number(_)) => Primitive::Number,
            (Kind::Any | Kind::Union(_), _) => Primitive::String,
            _ => return None,
        };
        let value = of_kind(written, kind);
        let names = spec["defaultInfo"]["environment"].as_array().into_iter().flatten();
        let variables: Vec<_> = names.filter_map(Json::as_str).map(String::from).collect();
        if value.is_none() && variables.is_empty() {
            return None;
        }
        let variables = if is_constant { Vec::new() } else { variables };
        Some(Self { kind, value, variables, is_constant })
    }
}

/// `None` if it is of another kind.
pub(super) fn of_kind(written: &Json, kind: Primitive) -> Option<Json> {
    match (kind, written) {
        (Primitive::Integer, Json::Number(number)) if number.is_f64() => {
            number.as_f64().map(|number| Json::from(number as i64))
        }
        (Primitive::Bool, Json::Bool(_))
        | (Primitive::Integer | Primitive::Number, Json::Number(_))
        | (Primitive::String, Json::String(_)) => Some(written.clone()),
        _ => None,
    }
}
