//! A resource's inputs as expressions, each with the type that its schema gives it.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

use super::config_key;
use super::order::Ordered;
use crate::codegen::names::Scope;
use crate::codegen::schema::{Kind, Name, Package, Primitive, Property, Resource, Type};
use crate::model::{ArchiveSource, AssetSource, PropertyMap, Urn, Value};

pub struct Typed<'a> {
    /// Any, for a value that does not fit what the schema says.
    pub ty: Type,
    pub form: Form<'a>,
}

pub enum Form<'a> {
    Scalar(Json),
    List(Vec<Typed<'a>>),
    Map(Vec<(String, Typed<'a>)>),
    Object(&'a Name, Fields<'a>),
    /// The config key that holds it.
    Secret(String),
    /// `id` or `arn` of the resource in a variable.
    Output(String, &'static str),
    /// A class such as `FileAsset`, and its argument.
    Asset(&'static str, String),
}

pub struct Fields<'a> {
    pub all: &'a [Property],
    /// By position among them.
    pub given: Vec<(usize, Typed<'a>)>,
}

pub struct Typer<'v> {
    variables: &'v HashMap<&'v Urn, String>,
    keys: Scope,
    pub secrets: Vec<String>,
    /// The variables that have been named.
    pub used: HashSet<String>,
}

/// What stays the same throughout one resource's inputs.
struct Place<'a, 'o> {
    package: &'a Package,
    item: &'o Ordered<'a>,
}

impl<'v> Typer<'v> {
    pub fn new(variables: &'v HashMap<&'v Urn, String>) -> Self {
        Self { variables, keys: Scope::default(), secrets: Vec::new(), used: HashSet::new() }
    }

    pub fn variable(&mut self, urn: &Urn) -> String {
        let variable = self.variables.get(urn).cloned().unwrap_or_default();
        self.used.insert(variable.clone());
        variable
    }

    pub fn inputs<'a>(
        &mut self,
        package: &'a Package,
        class: &'a Resource,
        item: &Ordered<'a>,
    ) -> Fields<'a> {
        let name = item.record.urn.name();
        self.fields(&Place { package, item }, &class.inputs, &item.record.inputs, name)
    }

    /// What the schema lacks is the provider's own bookkeeping. A secret is named after `path`.
    fn fields<'a>(
        &mut self,
        place: &Place<'a, '_>,
        all: &'a [Property],
        values: &PropertyMap,
        path: &str,
    ) -> Fields<'a> {
        let mut given = Vec::new();
        for (position, property) in all.iter().enumerate() {
            if let Some(value) = values.get(&property.name).filter(|value| !value.is_null()) {
                let path = format!("{path}-{}", property.name);
                given.push((position, self.typed(place, value, &property.ty, &path)));
            }
        }
        Fields { all, given }
    }

    fn typed<'a>(
        &mut self,
        place: &Place<'a, '_>,
        value: &Value,
        ty: &Type,
        path: &str,
    ) -> Typed<'a> {
        let ty = fitting(place.package, ty, value.reveal()).unwrap_or(Type::ANY);
        let item_type = ty.item().unwrap_or(&Type::ANY);
        let object =
            if let Kind::Object(name) = &ty.kind { place.package.object(name) } else { None };
        let takes_output = !ty.is_plain && !matches!(ty.kind, Kind::Enum(..));
        let form = match (value, object) {
            (Value::Secret(_), _) => {
                let key = self.keys.claim(config_key(path), "-2", &["{}"]);
                self.secrets.push(key.clone());
                Form::Secret(key)
            }
            (Value::Object(map), Some(object)) => {
                Form::Object(&object.name, self.fields(place, &object.properties, map, path))
            }
            (Value::Object(map), None) => {
                let present = map.iter().filter(|(_, item)| !item.is_null());
                let entry = |(key, item): (&String, _)| {
                    (key.clone(), self.typed(place, item, item_type, path))
                };
                Form::Map(present.map(entry).collect())
            }
            (Value::Array(items), _) => {
                Form::List(items.iter().map(|it| self.typed(place, it, item_type, path)).collect())
            }
            (Value::String(text), _) => match place.item.links.get(text.as_str()) {
                Some((urn, output)) if takes_output => Form::Output(self.variable(urn), output),
                _ => Form::Scalar(text.as_str().into()),
            },
            (other, _) => asset(other).unwrap_or_else(|| Form::Scalar(other.to_masked_json())),
        };
        Typed { ty, form }
    }
}

/// The type, or of a union the first choice, that the value is of.
fn fitting(package: &Package, ty: &Type, value: &Value) -> Option<Type> {
    let fits = match (&ty.kind, value) {
        (Kind::Union(choices), _) => {
            let has_keys = |choice: &&Type| match (&choice.kind, value) {
                (Kind::Object(name), Value::Object(map)) => {
                    package.object(name).is_some_and(|it| {
                        let is_known =
                            |key: &String| it.properties.iter().any(|it| it.name == *key);
                        map.keys().all(|key| is_known(key) || key.starts_with("__"))
                    })
                }
                // Its underlying type is a choice too, and needs no import.
                (Kind::Enum(..), _) => false,
                _ => true,
            };
            let choice = choices.iter().filter(has_keys).find_map(|it| fitting(package, it, value));
            return choice.map(|choice| Type { is_plain: ty.is_plain, ..choice });
        }
        (Kind::Primitive(primitive) | Kind::Enum(_, primitive), _) => match primitive {
            Primitive::Bool => value.as_bool().is_some(),
            Primitive::Integer => value.as_number().is_some_and(|number| number.fract() == 0.0),
            Primitive::Number => value.as_number().is_some(),
            Primitive::String => value.as_str().is_some(),
        },
        (Kind::List(_), Value::Array(_)) | (Kind::Map(_) | Kind::Object(_), Value::Object(_)) => {
            true
        }
        (Kind::Asset | Kind::Archive, Value::Asset(_) | Value::Archive(_)) => true,
        _ => false,
    };
    fits.then(|| ty.clone())
}

fn asset(value: &Value) -> Option<Form<'static>> {
    let (class, argument) = match value {
        Value::Asset(asset) => match asset.source.as_ref()? {
            AssetSource::Text(text) => ("StringAsset", text),
            AssetSource::Path(path) => ("FileAsset", path),
            AssetSource::Uri(uri) => ("RemoteAsset", uri),
        },
        Value::Archive(archive) => match archive.source.as_ref()? {
            ArchiveSource::Path(path) => ("FileArchive", path),
            ArchiveSource::Uri(uri) => ("RemoteArchive", uri),
            ArchiveSource::Members(_) => return None,
        },
        _ => return None,
    };
    Some(Form::Asset(class, argument.clone()))
}
