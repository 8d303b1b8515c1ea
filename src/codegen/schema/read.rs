//! Reads a package schema.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value as Json;

use super::index::{Index, entries, package_in, primitive};
use super::{
    BasePlugin, DefaultValue, Docs, Enum, EnumValue, Function, Kind, Name, Object, Package,
    Primitive, Property, Resource, Returns, Role, Type, Usage, usage,
};
use crate::model::{Context, Error, Result};

impl Package {
    /// `others` are the schemas that it refers to. A type of any other package is taken as any.
    pub fn read(schema: &Json, others: &[Json]) -> Result<Self> {
        if schema.get("extensionParameterization").is_some() {
            return Err(Error::other("plumb does not support extension parameterization"));
        }
        let own = Index::of(schema).context("invalid schema")?;
        let others: Result<Vec<_>> = others.iter().map(Index::of).collect();
        let others = others.context("invalid schema of a package that it refers to")?;
        let reader = Reader { schema, own, others };
        let text = |json: &Json| json.as_str().unwrap_or_default().to_owned();
        let base = schema.get("parameterization").map(|found| BasePlugin {
            name: text(&found["baseProvider"]["name"]),
            version: text(&found["baseProvider"]["version"]),
            parameter: text(&found["parameter"]),
        });
        let resources = reader.resources();
        let (objects, enums) = reader.types();
        let mut package = Self {
            identity: reader.own.identity.clone(),
            description: text(&schema["description"]),
            download_url: text(&schema["pluginDownloadURL"]),
            base,
            functions: reader.functions(&resources),
            resources,
            objects,
            enums,
            config: reader.properties(&schema["config"], "variables", "defaults"),
            dependencies: reader.others.iter().map(|other| other.identity.clone()).collect(),
        };
        usage::trace(&mut package);
        Ok(package)
    }
}

struct Reader<'a> {
    schema: &'a Json,
    own: Index,
    others: Vec<Index>,
}

impl Reader<'_> {
    fn resources(&self) -> Vec<Resource> {
        let provider = self.resource(&self.own.provider, Role::Provider, &self.schema["provider"]);
        let declared = entries(self.schema, "resources").filter(|(_, spec)| is_generated(spec));
        let rest = declared.map(|(token, spec)| {
            let role = if spec["isComponent"] == true { Role::Component } else { Role::Custom };
            self.resource(&self.own.resources[token], role, spec)
        });
        [provider].into_iter().chain(rest).collect()
    }

    fn resource(&self, name: &Arc<Name>, role: Role, spec: &Json) -> Resource {
        let inputs = self.properties(spec, "inputProperties", "requiredInputs");
        let mut outputs = self.properties(spec, "properties", "required");
        outputs.retain(|output| match role {
            Role::Component => output.name != "urn",
            Role::Custom => !matches!(output.name.as_str(), "id" | "urn"),
            // Any other setting comes back as JSON text, which its type would not describe.
            Role::Provider => output.ty.is_text() && !matches!(output.name.as_str(), "id" | "urn"),
        });
        let state = match spec.get("stateInputs") {
            Some(state) => self.properties(state, "properties", "required"),
            None if role == Role::Custom && self.own.identity.python.is_bridged() => {
                all_optional(inputs.iter().chain(&outputs))
            }
            None => Vec::new(),
        };
        let method = |(name, token): (&String, &Json)| {
            Some((name.clone(), self.function(token.as_str()?, false)?))
        };
        Resource {
            name: name.clone(),
            role,
            docs: docs(spec),
            inputs,
            outputs,
            state,
            methods: entries(spec, "methods").filter_map(method).collect(),
            aliases: aliases(spec),
            replace_on_changes: Vec::new(),
        }
    }

    fn functions(&self, resources: &[Resource]) -> Vec<Function> {
        let methods = resources.iter().flat_map(|resource| &resource.methods);
        let methods: HashSet<_> = methods.map(|(_, method)| &method.name.token).collect();
        let declared = entries(self.schema, "functions");
        let free = declared.filter(|(token, spec)| is_generated(spec) && !methods.contains(token));
        free.filter_map(|(token, _)| self.function(token, true)).collect()
    }

    fn function(&self, token: &str, is_free: bool) -> Option<Function> {
        let name = self.own.functions.get(token)?.clone();
        let spec = &self.schema["functions"][token];
        let mut inputs = self.properties(&spec["inputs"], "properties", "required");
        inputs.retain(|input| input.name != "__self__");
        let order = spec["multiArgumentInputs"].as_array().filter(|order| !order.is_empty());
        if let Some(order) = order {
            inputs.sort_by_key(|input| order.iter().position(|listed| *listed == *input.name));
        }
        let result = &spec["outputs"];
        let is_value =
            ["$ref", "oneOf", "additionalProperties"].iter().any(|key| result.get(key).is_some())
                || result["type"].as_str().is_some_and(|kind| kind != "object");
        let properties = self.properties(result, "properties", "required");
        let returns = match properties.is_empty() {
            false => Returns::Properties(properties),
            true if is_value => Returns::Value(self.type_of(result)),
            true => Returns::Nothing,
        };
        let is_plain = if is_free { spec["plain"] != false } else { result["plain"] == true };
        let is_positional = order.is_some() || is_free && spec.get("inputs").is_none();
        Some(Function { name, docs: docs(spec), inputs, is_positional, returns, is_plain })
    }

    fn types(&self) -> (Vec<Object>, Vec<Enum>) {
        let (mut objects, mut enums) = (Vec::new(), Vec::new());
        for (token, spec) in entries(self.schema, "types") {
            match self.own.types[token].clone() {
                Kind::Enum(name, primitive) => {
                    let values = spec["enum"].as_array().into_iter().flatten();
                    let values = values.filter_map(|spec| enum_value(spec, primitive)).collect();
                    enums.push(Enum { name, docs: docs(spec), primitive, values });
                }
                Kind::Object(name) => objects.push(Object {
                    name,
                    docs: docs(spec),
                    properties: self.properties(spec, "properties", "required"),
                    usage: Usage::default(),
                    has_defaults: false,
                }),
                _ => {}
            }
        }
        (objects, enums)
    }

    fn properties(&self, spec: &Json, listed: &str, required: &str) -> Vec<Property> {
        let required = spec[required].as_array().into_iter().flatten();
        let required: HashSet<_> = required.filter_map(Json::as_str).collect();
        let property = |(name, spec): (&String, &Json)| {
            let ty = self.type_of(spec);
            Property {
                name: name.clone(),
                default: DefaultValue::of(spec, &ty),
                ty,
                required: required.contains(name.as_str()),
                secret: spec["secret"] == true,
                replace_on_changes: spec["replaceOnChanges"] == true,
                docs: docs(spec),
            }
        };
        entries(spec, listed).map(property).collect()
    }

    fn type_of(&self, spec: &Json) -> Type {
        Type { kind: self.kind_of(spec), is_plain: spec["plain"] == true }
    }

    fn kind_of(&self, spec: &Json) -> Kind {
        if let Some(reference) = spec["$ref"].as_str() {
            let stated = || primitive(spec).map_or(Kind::Any, Kind::Primitive);
            return self.referenced(reference).unwrap_or_else(stated);
        }
        if let Some(choices) = spec["oneOf"].as_array().filter(|choices| !choices.is_empty()) {
            return Kind::Union(choices.iter().map(|choice| self.type_of(choice)).collect());
        }
        match (spec["type"].as_str(), spec.get("additionalProperties")) {
            (Some("array"), _) => Kind::List(Box::new(self.type_of(&spec["items"]))),
            (Some("object"), Some(item)) => Kind::Map(Box::new(self.type_of(item))),
            (Some("object"), None) => {
                let text = Type { kind: Kind::Primitive(Primitive::String), is_plain: false };
                Kind::Map(Box::new(text))
            }
            _ => primitive(spec).map_or(Kind::Any, Kind::Primitive),
        }
    }

    fn referenced(&self, reference: &str) -> Option<Kind> {
        match reference.split_once('#')? {
            ("pulumi.json", "/Asset") => Some(Kind::Asset),
            ("pulumi.json", "/Archive") => Some(Kind::Archive),
            ("pulumi.json", _) => Some(Kind::Any),
            ("", fragment) => self.own.find(fragment),
            (place, fragment) => {
                let (package, _) = package_in(place)?;
                let mut known = [&self.own].into_iter().chain(&self.others);
                known.find(|index| index.identity.name == package)?.find(fragment)
            }
        }
    }
}

/// An overlay is written by hand, for the SDK that its authors publish.
fn is_generated(spec: &Json) -> bool {
    spec["isOverlay"] != true
}

fn all_optional<'p>(properties: impl Iterator<Item = &'p Property>) -> Vec<Property> {
    let by_name: BTreeMap<_, _> = properties.map(|it| (&it.name, it)).collect();
    let optional = |it: &Property| Property { required: false, default: None, ..it.clone() };
    by_name.into_values().map(optional).collect()
}

fn docs(spec: &Json) -> Docs {
    let text = |key: &str| spec[key].as_str().filter(|text| !text.is_empty()).map(String::from);
    Docs { text: text("description").unwrap_or_default(), deprecation: text("deprecationMessage") }
}

fn enum_value(spec: &Json, primitive: Primitive) -> Option<EnumValue> {
    const DIGITS: [&str; 10] =
        ["Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine"];
    let value = super::defaults::of_kind(&spec["value"], primitive)?;
    let written = spec["name"].as_str().filter(|name| !name.is_empty()).or(value.as_str());
    let written = written.map_or_else(|| value.to_string(), String::from);
    let label = match written.as_bytes() {
        [b'*'] => "Asterisk".to_owned(),
        [digit @ b'0'..=b'9'] => DIGITS[usize::from(digit - b'0')].to_owned(),
        _ => written,
    };
    Some(EnumValue { label, value, docs: docs(spec) })
}

/// Each is a token, or an object with one as its `type`.
fn aliases(spec: &Json) -> Vec<String> {
    let listed = spec["aliases"].as_array().into_iter().flatten();
    let tokens = listed.filter_map(|alias| alias.get("type").unwrap_or(alias).as_str());
    tokens.filter(|token| !token.is_empty()).map(String::from).collect()
}
