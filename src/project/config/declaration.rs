//! What a project file says about one config key.

use std::fmt;

use serde_json::Value as Json;

use super::{ConfigPath, Setting};
use crate::yaml::{Entry, Fault, Kind, Node};

const KEYS: [&str; 6] = ["type", "items", "description", "default", "value", "secret"];

#[derive(Clone, Debug)]
pub struct Declaration {
    pub path: ConfigPath,
    pub kind: Option<Type>,
    /// The `default` or the `value`; either one yields to the stack's.
    pub fallback: Option<Setting>,
    pub is_secret: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    String,
    Integer,
    Boolean,
    Object,
    Array(Box<Type>),
}

impl Declaration {
    pub fn from_entry(entry: &Entry, project: &str) -> Result<Self, Fault> {
        let refuse = |why: &str| Fault::new(entry.position, format!("{:?} {why}", entry.key));
        let is_path = true;
        let path = ConfigPath::parse(&entry.key, project, is_path)
            .map_err(|error| Fault::new(entry.position, error))?;
        let node = &entry.value;
        if node.is_null() {
            return Err(refuse("has neither a value nor a type"));
        }
        if !matches!(node.kind, Kind::Map(_)) {
            let fallback = Some(Setting::from_yaml(node));
            return Ok(Self { path, kind: None, fallback, is_secret: false });
        }
        if let Some(unknown) = node.entries()?.iter().find(|entry| !KEYS.contains(&&*entry.key)) {
            let hint = unknown.suggestion(&KEYS);
            let otherwise = "a map that is the value itself goes under `value:`";
            return Err(unknown.unknown_key().with_hint(hint.as_deref().unwrap_or(otherwise)));
        }

        let kind = node.get("type").map(|_| Type::from_node(node)).transpose()?;
        let default = node.get("default");
        let value = node.get("value");
        if default.is_some() && value.is_some() {
            return Err(refuse("has both a `default` and a `value`"));
        }
        let is_ours = path.key.strip_prefix(project).is_some_and(|rest| rest.starts_with(':'));
        if !is_ours && (kind.is_some() || value.is_none()) {
            return Err(refuse("is another package's key, so it takes a `value` and no `type`"));
        }
        if let Some(kind) = &kind
            && let Some(default) = default
            && !kind.admits(&default.to_json())
        {
            return Err(default.expected(&format!("a default of type {kind}")));
        }
        let is_secret = node.get("secret").map_or(Ok(false), Node::flag)?;
        let fallback = default.or(value).map(|node| match (&kind, node.as_scalar()) {
            (Some(Type::Integer), Some(scalar)) => Setting::from_inner_scalar(scalar),
            _ => Setting::from_yaml(node),
        });
        Ok(Self { path, kind, fallback, is_secret })
    }
}

impl Type {
    /// Reads the `type` and `items` of a map.
    fn from_node(node: &Node) -> Result<Self, Fault> {
        let name = node.get("type").ok_or_else(|| node.fault("`type` is missing here"))?;
        Ok(match name.text()? {
            "string" => Self::String,
            "integer" => Self::Integer,
            "boolean" => Self::Boolean,
            "object" => Self::Object,
            "array" => {
                let items = node.get("items").ok_or_else(|| {
                    name.fault("an array needs `items`").with_hint("add `items: {type: string}`")
                })?;
                Self::Array(Box::new(Self::from_node(items)?))
            }
            other => {
                let fault = name.fault(format!("unknown type {other:?}"));
                return Err(fault.with_hint("use string, integer, boolean, array or object"));
            }
        })
    }

    pub fn admits(&self, value: &Json) -> bool {
        match (self, value) {
            (Self::String, Json::String(_))
            | (Self::Boolean, Json::Bool(_))
            | (Self::Object, Json::Object(_)) => true,
            (Self::Boolean, Json::String(text)) => text == "true" || text == "false",
            (Self::Integer, Json::String(text)) => text.parse::<i64>().is_ok(),
            (Self::Integer, Json::Number(it)) => it.as_f64().is_some_and(|it| it.fract() == 0.0),
            (Self::Array(kind), Json::Array(items)) => items.iter().all(|item| kind.admits(item)),
            _ => false,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::String => f.write_str("string"),
            Self::Integer => f.write_str("integer"),
            Self::Boolean => f.write_str("boolean"),
            Self::Object => f.write_str("object"),
            Self::Array(items) => write!(f, "array<{items}>"),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::project::Project;

    #[test]
    fn a_faulty_declaration_is_refused_where_it_stands() {
        for (line, message) in [
            ("a: {type: array}", "13: an array needs `items`"),
            ("a: {type: String}", r#"13: unknown type "String""#),
            ("a: {type: string, default: 1}", "30: expected a default of type string, found a"),
            ("a: {default: 1, value: 1}", r#"3: "a" has both a `default` and a `value`"#),
            ("aws:region: {default: x}", r#"3: "aws:region" is another package's key"#),
            ("tags: {team: x}", r#"10: unknown key "team""#),
        ] {
            let error = Project::from_text(&format!("name: p\nconfig:\n  {line}")).unwrap_err();
            assert!(error.message().starts_with(&format!("Pulumi.yaml:3:{message}")), "{error}");
        }
    }
}
