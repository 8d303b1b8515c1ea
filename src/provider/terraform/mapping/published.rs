//! What a mapping needs to know of a published package, from its schema or its Python SDK.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

use crate::input::{Limit, read_text};
use crate::model::{Context, Error, Result};

#[derive(Default)]
pub struct Published {
    pub name: String,
    pub(super) settings: Properties,
    /// By token.
    pub(super) resources: BTreeMap<String, Properties>,
    pub(super) functions: BTreeMap<String, Properties>,
    /// By whatever [`Property::object`] calls them.
    pub(super) objects: HashMap<String, Properties>,
}

pub(super) type Properties = BTreeMap<String, Property>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Property {
    pub list: bool,
    /// The object type that this is, or is a collection of.
    pub object: Option<String>,
    pub asset: bool,
    /// Takes a string or an object.
    pub document: bool,
    /// An input that a program may leave out.
    pub optional: bool,
}

impl Published {
    /// `path` is a package's schema, or the folder of its installed Python SDK.
    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = format!("cannot read {}", path.display());
        let published = if path.is_dir() {
            super::python::read(path).context(&unreadable)?
        } else {
            let text = read_text(path, Limit::GENERATED)?;
            Self::from_schema(&serde_json::from_str(&text).context(&unreadable)?)
        };
        if published.name.is_empty()
            || published.resources.is_empty() && published.functions.is_empty()
        {
            return Err(Error::other(format!("{} describes no Pulumi package", path.display()))
                .with_hint("give a schema.json, or a folder such as site-packages/pulumi_aws"));
        }
        Ok(published)
    }

    pub(super) fn from_schema(schema: &Json) -> Self {
        let members = |section: &str| schema[section].as_object().into_iter().flatten();
        let resource = |spec: &Json| {
            merge(&spec["inputProperties"], &spec["requiredInputs"], &spec["properties"])
        };
        let function = |spec: &Json| {
            let inputs = &spec["inputs"];
            merge(&inputs["properties"], &inputs["required"], &spec["outputs"]["properties"])
        };
        let object = |spec: &Json| merge(&Json::Null, &Json::Null, &spec["properties"]);
        Self {
            name: schema["name"].as_str().unwrap_or_default().to_owned(),
            settings: resource(&schema["provider"]),
            resources: members("resources")
                .map(|(token, spec)| (token.clone(), resource(spec)))
                .collect(),
            functions: (members("functions").filter(|(token, _)| !token.starts_with("pulumi:")))
                .map(|(token, spec)| (token.clone(), function(spec)))
                .collect(),
            objects: members("types").map(|(token, spec)| (token.clone(), object(spec))).collect(),
        }
    }
}

fn merge(inputs: &Json, required: &Json, outputs: &Json) -> Properties {
    let mut merged = Properties::new();
    for (name, spec) in outputs.as_object().into_iter().flatten() {
        merged.insert(name.clone(), property(spec));
    }
    for (name, spec) in inputs.as_object().into_iter().flatten() {
        let is_required = required.as_array().is_some_and(|names| names.iter().any(|n| n == name));
        merged.insert(name.clone(), Property { optional: !is_required, ..property(spec) });
    }
    merged
}

fn property(spec: &Json) -> Property {
    let inner = ["items", "additionalProperties"].iter().find_map(|key| spec.get(key));
    let reference = inner.unwrap_or(spec)["$ref"].as_str().unwrap_or_default();
    Property {
        list: spec["type"] == "array",
        object: reference
            .strip_prefix("#/types/")
            .map(|token| percent_decode_str(token).decode_utf8_lossy().into_owned()),
        asset: matches!(reference, "pulumi.json#/Asset" | "pulumi.json#/Archive"),
        document: spec["oneOf"].as_array().into_iter().flatten().any(|choice| {
            choice["$ref"]
                .as_str()
                .is_some_and(|token| token.ends_with("Document") || token.ends_with("Policy"))
        }),
        optional: false,
    }
}
