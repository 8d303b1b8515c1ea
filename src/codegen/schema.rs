//! Reads a package schema, and gives everything in it a distinct name.

use std::collections::{BTreeSet, HashMap};

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

use super::defaults::DefaultValue;
use super::names::{Scope, pascal};
use super::package::{BasePlugin, Member, Object, Package, Property, Role, Type};
use super::replacing;
use crate::model::{Context, Error, Result};

/// What Python and TypeScript, or the code that is generated for them, mean by these names.
const RESERVED: &str = "Any False Mapping None Optional Sequence True Union Partial Promise Record";

/// What the languages add to a name to make the names of its companions.
const SUFFIXES: [&str; 14] = [
    "",
    "Args",
    "ArgsDict",
    "Input",
    "Output",
    "PtrInput",
    "PtrOutput",
    "Array",
    "ArrayInput",
    "ArrayOutput",
    "Map",
    "MapInput",
    "MapOutput",
    "OutputArgs",
];

impl Package {
    pub fn parse(text: &str) -> Result<Self> {
        // `Packages::write_sdk` takes text that its caller read, perhaps with a byte order mark.
        let schema: Json =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).context("invalid schema")?;
        let text = |json: &Json| json.as_str().unwrap_or_default().to_owned();
        let name = text(&schema["name"]);
        let version = schema["version"].as_str().unwrap_or("0.0.0");
        let is_word = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !name.chars().all(is_word) {
            return Err(Error::other(format!(
                "invalid schema: {name:?} cannot be a package's name"
            )));
        }
        let version = semver::Version::parse(version.trim_start_matches('v'))
            .context("invalid schema: version")?;
        let base = schema.get("parameterization").map(|found| BasePlugin {
            name: text(&found["baseProvider"]["name"]),
            version: text(&found["baseProvider"]["version"]),
            parameter: text(&found["parameter"]),
        });

        let reader = Reader::new(&schema);
        let mut scope = Scope::reserving(RESERVED.split_whitespace());
        let members = reader.members(&name, &mut scope);
        let objects = reader.objects(&mut scope);
        let download_url = text(&schema["pluginDownloadURL"]);
        let mut package =
            Self { name, version: version.to_string(), download_url, base, members, objects };
        package.trace_use();
        package.trace_defaults();
        replacing::find_paths(&mut package);
        Ok(package)
    }
}

struct Reader<'a> {
    schema: &'a Json,
    /// Object types' indexes by token.
    indexes: HashMap<&'a str, usize>,
}

impl<'a> Reader<'a> {
    fn new(schema: &'a Json) -> Self {
        let tokens = object_specs(schema).map(|(token, _)| token.as_str());
        Self { schema, indexes: tokens.zip(0..).collect() }
    }

    fn members(&self, package: &str, scope: &mut Scope) -> Vec<Member> {
        let provider = format!("pulumi:providers:{package}");
        let mut members =
            vec![self.member(Role::Provider, &provider, &self.schema["provider"], scope)];
        for (token, spec) in section(self.schema, "resources") {
            let role = if spec["isComponent"] == true { Role::Component } else { Role::Resource };
            members.push(self.member(role, token, spec, scope));
        }
        for (token, spec) in section(self.schema, "functions") {
            // These two have calls of their own, which no generated SDK makes.
            let is_method = !spec["inputs"]["properties"]["__self__"].is_null();
            let returns_one_value =
                !spec["returnType"].is_null() && spec["returnType"]["properties"].is_null();
            if !is_method && !returns_one_value {
                members.push(self.member(Role::Function, token, spec, scope));
            }
        }
        // In Go, `GetThing` reads a resource, and a function of that name is called `LookupThing`.
        for member in members.iter().filter(|member| member.role == Role::Resource) {
            scope.claim_one(format!("Get{}", member.name));
        }
        members
    }

    fn member(&self, role: Role, token: &str, spec: &Json, scope: &mut Scope) -> Member {
        let fields = |spec| self.properties(spec, "properties", "required");
        let (inputs, outputs) = if role == Role::Function {
            (fields(&spec["inputs"]), fields(spec.get("outputs").unwrap_or(&spec["returnType"])))
        } else {
            let mut outputs = fields(spec);
            outputs.retain(|output| !matches!(output.name.as_str(), "id" | "urn"));
            (self.properties(spec, "inputProperties", "requiredInputs"), outputs)
        };
        let name = if role == Role::Provider { "Provider".into() } else { name_of(token) };
        let (padding, extra) = match role {
            Role::Function => ("Function", ["{}Result", "{}ResultOutput"]),
            _ => ("Resource", ["New{}", "{}State"]),
        };
        let name = scope.claim(name, padding, |name| {
            forms(name).into_iter().chain(extra.map(|form| form.replace("{}", name))).collect()
        });
        Member {
            role,
            token: token.to_owned(),
            name,
            description: description(spec),
            inputs,
            outputs,
            aliases: aliases(spec),
            replace_on_changes: Vec::new(),
        }
    }

    fn objects(&self, scope: &mut Scope) -> Vec<Object> {
        let object = |(token, spec): (&String, &Json)| Object {
            name: scope.claim(name_of(token), "Type", forms),
            properties: self.properties(spec, "properties", "required"),
            is_input: false,
            is_output: false,
            has_defaults: false,
            users: BTreeSet::new(),
        };
        object_specs(self.schema).map(object).collect()
    }

    fn properties(&self, spec: &Json, listed: &str, required: &str) -> Vec<Property> {
        let required = spec[required].as_array().map(Vec::as_slice).unwrap_or_default();
        let property = |(name, spec): (&String, &Json)| {
            let ty = self.type_of(spec);
            Property {
                name: name.clone(),
                default: DefaultValue::of(spec, &ty),
                ty,
                required: required.iter().any(|listed| listed == name),
                secret: spec["secret"] == true,
                replace_on_changes: spec["replaceOnChanges"] == true,
                description: description(spec),
            }
        };
        section(spec, listed).map(property).collect()
    }

    fn type_of(&self, spec: &Json) -> Type {
        let mut kind = spec["type"].as_str();
        match spec["$ref"].as_str() {
            Some("pulumi.json#/Asset") => return Type::Asset,
            Some("pulumi.json#/Archive") => return Type::Archive,
            Some(reference) => {
                let token = percent_decode_str(reference.trim_start_matches("#/types/"))
                    .decode_utf8_lossy();
                if let Some(index) = self.indexes.get(&*token) {
                    return Type::Object(*index);
                }
                // An enum is its underlying type.
                kind = self.schema["types"][&*token]["type"].as_str();
            }
            None => {}
        }
        if !spec["oneOf"].is_null() {
            return Type::Any;
        }
        match kind {
            Some("boolean") => Type::Bool,
            Some("integer") => Type::Integer,
            Some("number") => Type::Number,
            Some("string") => Type::String,
            Some("array") => Type::List(Box::new(self.type_of(&spec["items"]))),
            Some("object") => Type::Map(Box::new(
                spec.get("additionalProperties").map_or(Type::String, |item| self.type_of(item)),
            )),
            _ => Type::Any,
        }
    }
}

fn section<'j>(
    json: &'j Json,
    key: &str,
) -> impl Iterator<Item = (&'j String, &'j Json)> + use<'j> {
    json[key].as_object().into_iter().flatten()
}

fn object_specs(schema: &Json) -> impl Iterator<Item = (&String, &Json)> {
    section(schema, "types").filter(|(_, spec)| spec["enum"].is_null())
}

fn description(spec: &Json) -> String {
    spec["description"].as_str().unwrap_or_default().to_owned()
}

/// Each is a token, or an object with one as its `type`.
fn aliases(spec: &Json) -> Vec<String> {
    let listed = spec["aliases"].as_array().into_iter().flatten();
    let tokens = listed.filter_map(|alias| alias.get("type").unwrap_or(alias).as_str());
    tokens.filter(|token| !token.is_empty()).map(String::from).collect()
}

fn forms(name: &str) -> Vec<String> {
    SUFFIXES.map(|suffix| format!("{name}{suffix}")).into()
}

/// `x:index/thing:Thing` is `Thing`, and `x:storage/thing:Thing` is `StorageThing`.
fn name_of(token: &str) -> String {
    let mut parts = token.rsplit(':');
    let member = parts.next().unwrap_or_default();
    let mut module = parts.next().unwrap_or_default();
    if let Some((folder, file)) = module.rsplit_once('/')
        && file.eq_ignore_ascii_case(member)
    {
        module = folder;
    }
    pascal(&format!("{} {member}", if module == "index" { "" } else { module }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_that_would_clash_are_told_apart() {
        let logging = json!({"logging": {"$ref": "#/types/x:index%2FBucketLogging:BucketLogging"}});
        let schema = json!({
            "name": "x",
            "resources": {
                "x:index/bucket:Bucket": {"inputProperties": logging},
                "x:index/bucketLogging:BucketLogging": {},
                "x:net/bucket:Bucket": {},
            },
            "types": {"x:index/BucketLogging:BucketLogging": {"type": "object"}},
        });
        let package = Package::parse(&schema.to_string()).unwrap();
        let names: Vec<_> = package.members.iter().map(|member| member.name.as_str()).collect();
        assert_eq!(names, ["Provider", "Bucket", "BucketLogging", "NetBucket"]);
        let object = &package.objects[0];
        assert_eq!(
            (object.name.as_str(), object.is_input, object.is_output),
            ("BucketLoggingType", true, false)
        );
    }
}
