//! What can be told of a value before the program runs.

use std::sync::Arc;

use indexmap::IndexMap;

use super::packages::Member;
use super::schema::{Properties, ResourceSpec, Schema, TypeSpec};
use crate::model::Value;
use crate::yaml::Position;

/// Cheap to clone.
#[derive(Clone)]
pub enum Type {
    /// Not known, or not worth checking. It fits everything.
    Any,
    Bool,
    Number,
    String,
    Asset,
    Archive,
    List(Arc<Type>),
    Map(Arc<Type>),
    /// A list that is written out in the program.
    Items(Arc<[Written]>),
    /// Sorted, each with the position of its key. A small `BTreeMap` takes five times the memory.
    Entries(Arc<IndexMap<String, (Position, Written)>>),
    /// An object, an enum or a union, as a schema describes it.
    Described(Arc<Schema>, Arc<TypeSpec>),
    Resource(Arc<Member<ResourceSpec>>),
}

/// A part of the program, with its type.
#[derive(Clone)]
pub struct Written {
    pub at: Position,
    pub found: Type,
    /// Its value, if that is a scalar written right there.
    pub constant: Option<Value>,
}

impl Type {
    pub fn from_spec(schema: &Arc<Schema>, spec: &Arc<TypeSpec>) -> Self {
        let inner = |spec: &Option<_>| {
            Arc::new(spec.as_ref().map_or(Self::Any, |spec| Self::from_spec(schema, spec)))
        };
        let described = |spec| Self::Described(schema.clone(), spec);
        match (&*spec.reference, &*spec.kind) {
            _ if !spec.one_of.is_empty() || spec.properties.is_some() => described(spec.clone()),
            ("pulumi.json#/Asset", _) => Self::Asset,
            ("pulumi.json#/Archive", _) => Self::Archive,
            ("", "array") => Self::List(inner(&spec.items)),
            ("", "object") => Self::Map(inner(&spec.additional_properties)),
            ("", kind) => Self::scalar(kind),
            (reference, _) => schema.named_type(reference).map_or(Self::Any, described),
        }
    }

    pub fn scalar(kind: &str) -> Self {
        match kind {
            "boolean" => Self::Bool,
            "integer" | "number" => Self::Number,
            "string" => Self::String,
            _ => Self::Any,
        }
    }

    pub fn of_value(value: &Value) -> Self {
        match value.reveal() {
            Value::Bool(_) => Self::Bool,
            Value::Number(_) => Self::Number,
            // Only text carries such a number exactly, so it may stand for one.
            Value::String(text) if is_large_integer(text) => Self::Any,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::List(Arc::new(Self::Any)),
            Value::Object(_) => Self::Map(Arc::new(Self::Any)),
            _ => Self::Any,
        }
    }

    /// An enum as its scalar, and a union as anything.
    pub fn widened(&self) -> Self {
        match self {
            Self::Described(_, spec) if !spec.one_of.is_empty() => Self::Any,
            Self::Described(_, spec) if spec.properties.is_none() => Self::scalar(&spec.kind),
            _ => self.clone(),
        }
    }

    /// Whether it is a string, or a choice between kinds of string.
    pub fn takes_only_text(&self) -> bool {
        match self {
            Self::Described(schema, spec) if !spec.one_of.is_empty() => {
                let mut choices = spec.one_of.iter().map(|spec| Self::from_spec(schema, spec));
                choices.all(|choice| matches!(choice.widened(), Self::String))
            }
            _ => matches!(self.widened(), Self::String),
        }
    }

    /// What a list of this type has at an index.
    pub fn item(&self, index: usize) -> Self {
        match self {
            Self::List(item) => Self::clone(item),
            Self::Items(items) => items.get(index).map_or(Self::Any, |item| item.found.clone()),
            _ => Self::Any,
        }
    }

    /// What a map or an object of this type has under a key.
    pub fn entry(&self, key: &str) -> Self {
        match (self, self.properties()) {
            (Self::Map(item), _) => Self::clone(item),
            (_, Some((schema, properties))) => Self::of_property(schema, properties, key),
            _ => Self::Any,
        }
    }

    pub fn of_property(schema: &Arc<Schema>, properties: &Properties, name: &str) -> Self {
        properties.get(name).map_or(Self::Any, |spec| Self::from_spec(schema, spec))
    }

    /// The named properties of an object, or the outputs of a resource.
    pub fn properties(&self) -> Option<(&Arc<Schema>, &Properties)> {
        match self {
            Self::Described(schema, spec) => Some((schema, spec.properties.as_ref()?)),
            Self::Resource(resource) => Some((&resource.schema, &resource.spec.properties)),
            _ => None,
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Any => "anything",
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Asset => "an asset",
            Self::Archive => "an archive",
            Self::List(_) | Self::Items(_) => "a list",
            Self::Map(_) | Self::Entries(_) => "a map",
            Self::Resource(_) => "a resource",
            Self::Described(_, spec) if spec.properties.is_some() => "a map",
            Self::Described(_, spec) if spec.one_of.is_empty() => return self.widened().describe(),
            Self::Described(schema, spec) => {
                let each = spec.one_of.iter().map(|spec| Self::from_spec(schema, spec).describe());
                let mut kinds = Vec::from_iter(each);
                kinds.dedup();
                return kinds.join(" or ");
            }
        }
        .to_owned()
    }
}

pub fn is_large_integer(text: &str) -> bool {
    text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
        && text.parse::<f64>().is_ok_and(|number| number.abs() >= Value::FIRST_ROUNDED)
}
