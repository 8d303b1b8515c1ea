//! The components that the YAML files of a plugin declare, and their schema.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value as Json, json};

use crate::model::{Context, Error, Result};
use crate::yaml::{Document, Fault, Node};

pub struct Library {
    pub name: String,
    pub schema: String,
    /// By name. The root of each is the component's own part of its file.
    pub components: BTreeMap<String, Document>,
}

impl Library {
    /// Files are named relative to `project` where they are below it.
    pub fn read(directory: &Path, project: &Path) -> Result<Self> {
        let entries = fs::read_dir(directory).with_context(|| directory.display())?.flatten();
        let is_yaml =
            |path: &Path| path.is_file() && path.extension().is_some_and(|it| it == "yaml");
        let mut paths: Vec<_> = entries.map(|it| it.path()).filter(|it| is_yaml(it)).collect();
        paths.sort();
        let mut schema = json!({"version": "0.0.0", "resources": {}});
        let mut components = BTreeMap::new();
        for path in paths {
            let name = path.strip_prefix(project).unwrap_or(&path).display().to_string();
            let file = Document { name, ..Document::read(&path)? };
            add_file(&file, &mut schema, &mut components).map_err(|fault| file.locate(fault))?;
        }
        let name = schema["name"].as_str().map(String::from).ok_or_else(|| {
            Error::other(format!("the plugin in {} has no `name`", directory.display()))
                .with_hint("add a line such as `name: network` to its PulumiPlugin.yaml")
        })?;
        for (component, document) in &components {
            let spec = resource_spec(&document.root).map_err(|fault| document.locate(fault))?;
            schema["resources"][format!("{name}:index:{component}")] = spec;
        }
        Ok(Self { name, schema: schema.to_string(), components })
    }
}

fn add_file(
    file: &Document,
    schema: &mut Json,
    components: &mut BTreeMap<String, Document>,
) -> Result<(), Fault> {
    let root = &file.root;
    // Any other file, such as a project's own beside the plugin's, says nothing of the package.
    if !file.name.ends_with(crate::plugin::PLUGIN_MANIFEST) && root.get("components").is_none() {
        return Ok(());
    }
    for section in ["config", "configuration", "variables", "resources", "outputs"] {
        if let Some(node) = root.get(section) {
            let fault = node.fault(format!("a plugin has no `{section}` of its own"));
            return Err(fault.with_hint("put it into one of its `components`"));
        }
    }
    for key in ["name", "namespace", "version", "description"] {
        if let Some(text) = root.text_at(key)? {
            schema[key] = text.into();
        }
    }
    for entry in root.entries_at("components")? {
        let part = Document { root: entry.value.clone(), ..file.clone() };
        if components.insert(entry.key.clone(), part).is_some() {
            return Err(Fault::new(entry.position, format!("`{}` is declared twice", entry.key)));
        }
    }
    Ok(())
}

fn resource_spec(component: &Node) -> Result<Json, Fault> {
    let mut spec = json!({"isComponent": true, "description": component.text_at("description")?});
    let mut required = Vec::new();
    for input in component.entries_at("inputs")? {
        let mut property = type_spec(&input.value)?;
        property["description"] = json!(input.value.text_at("description")?);
        property["secret"] =
            json!(input.value.get("secret").map(Node::flag).transpose()? == Some(true));
        match input.value.get("default").map(Node::to_json) {
            None => required.push(&input.key),
            // Any other is an expression, which the component works out itself.
            Some(value @ (Json::Bool(_) | Json::Number(_))) => property["default"] = value,
            Some(Json::String(text)) if !text.contains('$') => property["default"] = text.into(),
            Some(_) => {}
        }
        property.as_object_mut().into_iter().for_each(|map| map.retain(|_, it| !it.is_null()));
        spec["inputProperties"][&input.key] = property;
    }
    spec["requiredInputs"] = json!(required);
    let outputs = component.entries_at("outputs")?;
    for output in outputs {
        spec["properties"][&output.key] = json!({"$ref": "pulumi.json#/Any"});
    }
    spec["required"] = outputs.iter().map(|output| output.key.as_str()).collect();
    Ok(spec)
}

fn type_spec(declared: &Node) -> Result<Json, Fault> {
    let kind = declared.get("type").ok_or_else(|| declared.fault("an input needs a `type`"))?;
    match kind.text()? {
        scalar @ ("string" | "integer" | "number" | "boolean") => Ok(json!({"type": scalar})),
        "array" => {
            let items =
                declared.get("items").ok_or_else(|| kind.fault("an array needs `items`"))?;
            Ok(json!({"type": "array", "items": type_spec(items)?}))
        }
        other => Err(kind
            .fault(format!("`{other}` is not a type of input"))
            .with_hint("use string, integer, number, boolean or array")),
    }
}
