//! A Terraform provider's schema as a Pulumi package schema.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value as Json, json};

use super::inflect::singular;
use super::names::{capitalise, first_free};
use super::{Catalog, Kind, Signature};
use crate::model::{PackageSpec, Result};
use crate::provider::terraform::values::{Field, Form, Object, Type};

/// Some resources spell out recursive rules to a fixed depth, which makes thousands of types. In
/// one with more than this, equal objects below [`DEEPEST_OWN_TYPE`] share a type.
const MOST_OWN_TYPES: usize = 1000;
const DEEPEST_OWN_TYPE: usize = 3;

/// The names and paths that Pulumi gives to the same SDKs, so that a program works with either.
fn language_hints(package: &PackageSpec) -> Json {
    let name = package.package();
    let major = package.package_version().and_then(|version| version.split('.').next());
    let major =
        major.filter(|major| !matches!(*major, "0" | "1")).map(|major| format!("/v{major}"));
    let (major, top) = (major.unwrap_or_default(), name.replace(['-', '_'], "").to_lowercase());
    let path = match package.parameterization {
        Some(_) => {
            format!("github.com/pulumi/pulumi-terraform-provider/sdks/go/{name}{major}/{top}")
        }
        None => format!("github.com/pulumi/pulumi-{name}/sdk{major}/go/{top}"),
    };
    let bridged = json!({"compatibility": "tfbridge20"});
    json!({"python": bridged, "nodejs": bridged, "go": {"importBasePath": path}})
}

pub fn package_schema(catalog: &Catalog, package: &PackageSpec) -> Result<String> {
    let name = &catalog.package;
    let mut types = Map::new();

    let settings = catalog.settings()?;
    let token = format!("{name}:index/provider:Provider");
    let mut writer = MemberWriter::new(&token, &settings, &mut types);
    let (variables, _) = writer.inputs();
    // The SDKs cannot read back a setting that is not a string, since it travels as JSON text.
    let (strings, _) = writer.outputs(|field| field.ty == Type::String);
    let provider = json!({
        "description": format!("The provider type for the {name} package."),
        "inputProperties": variables,
        "properties": strings,
    });

    let mut resources = Map::new();
    // Backwards, since in Pulumi `BucketAcl`'s `rule` wins a type's name over `Bucket`'s `acl.rule`.
    for token in catalog.resources.keys().rev() {
        let kind = catalog.decode_resource(token)?;
        let mut writer = MemberWriter::new(token, &kind, &mut types);
        let (inputs, required_inputs) = writer.inputs();
        let (outputs, required) = writer.outputs(|field| field.property != "id");
        let resource = json!({
            "properties": outputs, "required": required,
            "inputProperties": inputs, "requiredInputs": required_inputs,
        });
        resources.insert(token.clone(), described(resource, &kind.description, kind.deprecated));
    }

    let mut functions = Map::new();
    for token in catalog.functions.keys() {
        let kind = catalog.data_source(token)?;
        let mut writer = MemberWriter::new(token, &kind, &mut types);
        let inputs = writer.inputs();
        let mut function = json!({"outputs": object_type(writer.outputs(|_| true))});
        if !inputs.0.is_empty() {
            function["inputs"] = object_type(inputs);
        }
        functions.insert(token.clone(), described(function, &kind.description, kind.deprecated));
    }

    for token in catalog.defined_functions.keys() {
        if let Some(signature) = catalog.defined_function(token)? {
            functions.insert(token.clone(), defined_function(token, &signature, &mut types));
        }
    }

    let mut schema = json!({
        "name": name,
        "version": package.package_version().unwrap_or("0.0.0"),
        "description": format!("The Terraform provider {name}."),
        "meta": {"moduleFormat": "(.*)(?:/[^/]*)"},
        "language": language_hints(package),
        "config": {"variables": variables},
        "provider": provider,
    });
    for (key, mut members) in [("types", types), ("resources", resources), ("functions", functions)]
    {
        members.sort_keys();
        schema[key] = Json::Object(members);
    }
    if let Some(parameters) = &package.parameterization {
        schema["parameterization"] = json!({
            "baseProvider": {"name": package.plugin, "version": package.version},
            "parameter": STANDARD.encode(&parameters.value),
        });
    }
    Ok(schema.to_string())
}

fn defined_function(token: &str, signature: &Signature, types: &mut Map<String, Json>) -> Json {
    let Signature { arguments, result, order, .. } = signature;
    let mut function = json!({});
    if !order.is_empty() {
        function["inputs"] = object_type(MemberWriter::new(token, arguments, types).inputs());
        function["multiArgumentInputs"] = json!(order);
    }
    let returned = object_type(MemberWriter::new(token, result, types).outputs(|_| true));
    function["outputs"] = match signature.is_wrapped {
        true => returned["properties"][Signature::RESULT].clone(),
        false => returned,
    };
    described(function, &arguments.description, arguments.deprecated)
}

/// Properties, and the names of those that are required.
type Properties = (Map<String, Json>, Vec<String>);

fn object_type((properties, required): Properties) -> Json {
    let mut object = json!({"type": "object", "required": required});
    object["properties"] = Json::Object(properties);
    object
}

fn described(mut spec: Json, description: &str, deprecated: bool) -> Json {
    if !description.is_empty() {
        spec["description"] = json!(description);
    }
    if deprecated {
        spec["deprecationMessage"] = json!("Deprecated");
    }
    spec
}

fn objects_in(object: &Object) -> usize {
    1 + object.fields.iter().filter_map(|field| field.ty.object()).map(objects_in).sum::<usize>()
}

/// Writes the schema of a resource or a function, whose name the types inside it start with.
struct MemberWriter<'a> {
    /// Such as `aws:index`.
    module: String,
    name: String,
    kind: &'a Kind,
    shares_types: bool,
    types: &'a mut Map<String, Json>,
    /// Tokens by name and shape, and by shape alone where types are shared.
    declared: BTreeMap<(String, &'a Object), String>,
}

impl<'a> MemberWriter<'a> {
    fn new(token: &str, kind: &'a Kind, types: &'a mut Map<String, Json>) -> Self {
        let (module, name) = token.rsplit_once(':').unwrap_or_default();
        let module = module.rsplit_once('/').map_or(module, |(module, _)| module);
        let shares_types = objects_in(kind.object()) > MOST_OWN_TYPES;
        let declared = BTreeMap::new();
        Self { module: module.into(), name: name.into(), kind, shares_types, types, declared }
    }

    fn inputs(&mut self) -> Properties {
        let kind = self.kind;
        let required = |field: &Field| field.required && !kind.is_auto_named(field);
        self.properties(kind.object(), &self.name.clone(), 0, Field::is_input, required)
    }

    fn outputs(&mut self, shown: fn(&Field) -> bool) -> Properties {
        let kind = self.kind;
        let always_set =
            |field: &Field| field.required || field.computed || kind.is_auto_named(field);
        self.properties(kind.object(), &self.name.clone(), 0, shown, always_set)
    }

    fn properties(
        &mut self,
        object: &'a Object,
        owner: &str,
        depth: usize,
        shown: fn(&Field) -> bool,
        required: impl Fn(&Field) -> bool,
    ) -> Properties {
        let mut specs = Map::new();
        let mut required_names = Vec::new();
        for field in object.fields.iter().filter(|field| shown(field)) {
            let ty = field.visible_type();
            let word = if ty.item().is_some() {
                singular(&field.property)
            } else {
                field.property.clone()
            };
            let mut spec = if field.asset {
                json!({"$ref": "pulumi.json#/Asset"})
            } else if field.document {
                json!({"$ref": "pulumi.json#/Any"})
            } else {
                self.type_spec(ty, &format!("{owner}{}", capitalise(&word)), depth + 1)
            };
            if field.is_secret() {
                spec["secret"] = json!(true);
            }
            let spec = described(spec, &field.description, field.deprecated);
            specs.insert(field.property.clone(), spec);
            if required(field) && field.form != Form::Group {
                required_names.push(field.property.clone());
            }
        }
        (specs, required_names)
    }

    fn type_spec(&mut self, ty: &'a Type, name: &str, depth: usize) -> Json {
        match ty {
            Type::String => json!({"type": "string"}),
            Type::Number => json!({"type": "number"}),
            Type::Bool => json!({"type": "boolean"}),
            Type::Dynamic | Type::Tuple(_) => json!({"$ref": "pulumi.json#/Any"}),
            Type::List(item) | Type::Set(item) => {
                json!({"type": "array", "items": self.type_spec(item, name, depth)})
            }
            Type::Map(item) => {
                json!({"type": "object", "additionalProperties": self.type_spec(item, name, depth)})
            }
            Type::Object(object) => {
                json!({"$ref": format!("#/types/{}", self.declare(object, name, depth))})
            }
        }
    }

    fn declare(&mut self, object: &'a Object, name: &str, depth: usize) -> String {
        let is_shared = self.shares_types && depth > DEEPEST_OWN_TYPE;
        let key = (if is_shared { String::new() } else { name.to_owned() }, object);
        if let Some(token) = self.declared.get(&key) {
            return token.clone();
        }
        let token_for = |name: &str| format!("{}/{name}:{name}", self.module);
        let is_free = |name: &str| !self.types.contains_key(&token_for(name));
        let token = token_for(&first_free(name, "", is_free));
        self.types.insert(token.clone(), Json::Null);
        let properties = self.properties(object, name, depth, |_| true, |field| field.required);
        self.types.insert(token.clone(), object_type(properties));
        self.declared.insert(key, token.clone());
        token
    }
}
