//! The names of what a schema declares, by which types refer to one another.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

use super::{Identity, Kind, Primitive};
use crate::codegen::names::{Scope, title};
use crate::model::Result;

pub struct Name {
    pub package: Arc<Identity>,
    pub token: String,
    /// Empty for the top of the package.
    pub module: String,
    /// Starts with a capital. No other of its kind in the module has it.
    pub member: String,
    /// Among the package's objects, if it is one.
    pub(super) position: usize,
    /// A type that has the name of a resource beside it.
    pub is_also_resource: bool,
}

pub(super) struct Index {
    pub identity: Arc<Identity>,
    pub provider: Arc<Name>,
    pub resources: HashMap<String, Arc<Name>>,
    pub functions: HashMap<String, Arc<Name>>,
    pub types: HashMap<String, Kind>,
}

impl Index {
    pub fn of(schema: &Json) -> Result<Self> {
        let identity = Arc::new(Identity::read(schema)?);
        let name = |scope: &mut Scope, token: &str, member: &str| {
            let module = identity.module_of(token);
            let place = scope.claim_one(format!("{}:{}", module.to_lowercase(), title(member)));
            Name {
                package: identity.clone(),
                token: token.to_owned(),
                module,
                member: last_part(&place).to_owned(),
                position: 0,
                is_also_resource: false,
            }
        };
        let members = |scope: &mut Scope, key: &str| -> HashMap<_, _> {
            let named = |token: &String| Arc::new(name(scope, token, last_part(token)));
            let names = entries(schema, key).map(|(token, _)| token).map(named);
            names.map(|name| (name.token.clone(), name)).collect()
        };
        let mut of_resources = Scope::default();
        let token = format!("pulumi:providers:{}", identity.name);
        let provider = Arc::new(name(&mut of_resources, &token, "Provider"));
        let resources = members(&mut of_resources, "resources");
        let functions = members(&mut Scope::default(), "functions");

        let (mut of_types, mut types, mut position) = (Scope::default(), HashMap::new(), 0);
        for (token, spec) in entries(schema, "types") {
            let name = name(&mut of_types, token, last_part(token));
            let place = format!("{}:{}", name.module.to_lowercase(), name.member);
            let name = Name { position, is_also_resource: of_resources.has(&place), ..name };
            let kind = match primitive(spec).filter(|_| spec["enum"].is_array()) {
                Some(primitive) => Kind::Enum(Arc::new(name), primitive),
                None => {
                    position += 1;
                    Kind::Object(Arc::new(name))
                }
            };
            types.insert(token.clone(), kind);
        }
        Ok(Self { identity, provider, resources, functions, types })
    }

    /// What a reference means after its `#`, such as `/types/x:index:Disk`.
    pub fn find(&self, fragment: &str) -> Option<Kind> {
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        if let Some(token) = fragment.strip_prefix("/types/") {
            return self.types.get(token).cloned();
        }
        let name = match fragment.strip_prefix("/resources/") {
            Some(token) if token != self.provider.token => self.resources.get(token)?,
            None if fragment != "/provider" => return None,
            _ => &self.provider,
        };
        Some(Kind::Resource(name.clone()))
    }
}

pub(super) fn primitive(spec: &Json) -> Option<Primitive> {
    match spec["type"].as_str()? {
        "boolean" => Some(Primitive::Bool),
        "integer" => Some(Primitive::Integer),
        "number" => Some(Primitive::Number),
        "string" => Some(Primitive::String),
        _ => None,
    }
}

/// In the order of their keys, as Pulumi takes them.
pub(super) fn entries<'j>(
    json: &'j Json,
    key: &str,
) -> impl Iterator<Item = (&'j String, &'j Json)> + use<'j> {
    BTreeMap::from_iter(json[key].as_object().into_iter().flatten()).into_iter()
}

/// The package and version in the part of a reference before its `#`: `/aws/v6.0.0/schema.json`.
pub(super) fn package_in(place: &str) -> Option<(&str, &str)> {
    let mut parts = place.strip_suffix("/schema.json")?.rsplit('/');
    let version = parts.next()?.trim_start_matches('v');
    Some((parts.next()?, version))
}

/// The version of each other package whose types or resources the schema refers to.
pub fn referenced_packages(schema: &Json) -> BTreeMap<String, String> {
    let mut packages = BTreeMap::new();
    let mut waiting = vec![schema];
    while let Some(json) = waiting.pop() {
        waiting.extend(json.as_array().into_iter().flatten());
        waiting.extend(json.as_object().into_iter().flat_map(|object| object.values()));
        let place = json["$ref"].as_str().and_then(|reference| reference.split_once('#'));
        if let Some((name, version)) = place.and_then(|(place, _)| package_in(place))
            && schema["name"] != name
            && name != "pulumi"
        {
            packages.insert(name.to_owned(), version.to_owned());
        }
    }
    packages
}

fn last_part(token: &str) -> &str {
    token.rsplit(':').next().unwrap_or(token)
}
