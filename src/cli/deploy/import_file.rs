//! Pulumi's list of resources to import.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use base64::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;

use crate::automation::ImportSpec;
use crate::input::{self, Limit};
use crate::model::{
    Action, Context, Error, PackageSpec, Parameterization, Plan, Result, StackIdentity, Urn,
};
use crate::project::{SHARED, write_output};

/// What `preview --import-file` leaves for the user to fill in.
const PLACEHOLDER: &str = "<PLACEHOLDER>";

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct File {
    /// Names for resources that are in the state already.
    #[serde(default, deserialize_with = "crate::model::or_default")]
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    name_table: BTreeMap<String, Urn>,
    resources: Vec<Entry>,
}

/// A field that plumb lacks would change what is imported, so it is refused.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Entry {
    #[serde(rename = "type")]
    type_token: String,
    /// What other entries call it, and the resource's name unless it has a logical one.
    name: String,
    #[serde(default, deserialize_with = "id_as_written", skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    logical_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    plugin_download_url: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    properties: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    component: bool,
    /// Only Pulumi's generated code tells remote components from others.
    #[serde(default, rename = "remote", skip_serializing)]
    _remote: bool,
    #[serde(skip_serializing)]
    parameterization: Option<Base>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Base {
    plugin_name: String,
    plugin_version: String,
    value: String,
}

/// An ID of digits is easily left without its quotes, and must not be rounded.
fn id_as_written<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let written = Box::<RawValue>::deserialize(from)?;
    if written.get().bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(Some(written.get().to_owned()));
    }
    serde_json::from_str(written.get()).map_err(|_| de::Error::custom("an `id` must be a string"))
}

/// Adds to `variables` what the file calls each resource.
pub(super) fn read(
    path: &Path,
    stack: &StackIdentity,
    variables: &mut BTreeMap<Urn, String>,
) -> Result<Vec<ImportSpec>> {
    parse(&input::read_text(path, Limit::WRITTEN)?, stack, variables).context(path.display())
}

/// Parents come before their children in the result, wherever the file has them.
fn parse(
    text: &str,
    stack: &StackIdentity,
    variables: &mut BTreeMap<Urn, String>,
) -> Result<Vec<ImportSpec>> {
    let file: File = serde_json::from_str(text).map_err(Error::other)?;
    let mut uses: HashMap<&str, usize> = HashMap::new();
    let names = file.resources.iter().map(|entry| &entry.name).chain(file.name_table.keys());
    names.for_each(|name| *uses.entry(name).or_default() += 1);

    let mut urns: HashMap<&str, Urn> =
        file.name_table.iter().map(|(name, urn)| (name.as_str(), urn.clone())).collect();
    let table = file.name_table.iter().filter(|(name, _)| !name.starts_with("urn:"));
    variables.extend(table.map(|(name, urn)| (urn.clone(), name.clone())));
    let mut children: HashMap<&str, Vec<&Entry>> = HashMap::new();
    let mut ready = Vec::new();
    for entry in file.resources.iter().rev() {
        match entry.parent.as_deref().filter(|parent| !parent.is_empty()) {
            Some(parent) if uses.get(parent).is_some_and(|count| *count > 1) => {
                return Err(entry.fault(format_args!("several resources are named {parent}")));
            }
            Some(parent) if !urns.contains_key(parent) => {
                children.entry(parent).or_default().push(entry)
            }
            _ => ready.push(entry),
        }
    }
    let mut specs = Vec::new();
    while let Some(entry) = ready.pop() {
        let spec = entry.spec(&urns)?;
        let urn = stack.urn(spec.parent.as_ref(), &spec.type_token, &spec.name);
        // `preview --import-file` calls a resource by its URN where its name is taken.
        variables
            .extend((!entry.name.starts_with("urn:")).then(|| (urn.clone(), entry.name.clone())));
        urns.insert(&entry.name, urn);
        ready.extend(children.remove(entry.name.as_str()).unwrap_or_default());
        specs.push(spec);
    }
    match children.into_iter().min_by_key(|(parent, _)| *parent) {
        Some((parent, orphans)) => {
            Err(orphans[0].fault(format_args!("its parent {parent} is missing, or its own child")))
        }
        None if specs.is_empty() => Err(Error::other("it lists no resources")),
        None => Ok(specs),
    }
}

impl Entry {
    fn spec(&self, urns: &HashMap<&str, Urn>) -> Result<ImportSpec> {
        let id = self.id.clone().unwrap_or_default();
        match (self.component, id.as_str()) {
            (false, "" | PLACEHOLDER) => return Err(self.fault("it needs an `id`")),
            (true, id) if !id.is_empty() => return Err(self.fault("a component has no `id`")),
            _ => {}
        }
        let find = |name: &Option<String>| {
            let name = name.as_deref().filter(|name| !name.is_empty());
            let missing = |name| self.fault(format_args!("{name} is not in the `nameTable`"));
            name.map(|name| urns.get(name).cloned().ok_or_else(|| missing(name))).transpose()
        };
        let version = self.version.as_deref().map(|text| text.trim_start_matches('v').to_owned());
        let download_url = self.plugin_download_url.clone();
        let mut package = PackageSpec { version, download_url, ..PackageSpec::default() };
        if let Some(base) = &self.parameterization {
            package.plugin.clone_from(&base.plugin_name);
            package.parameterization = Some(Parameterization {
                name: self.type_token.split(':').next().unwrap_or_default().to_owned(),
                version: package.version.replace(base.plugin_version.clone()).unwrap_or_default(),
                value: BASE64_STANDARD.decode(&base.value).map_err(|error| self.fault(error))?,
            });
        }
        Ok(ImportSpec {
            type_token: self.type_token.clone(),
            name: self
                .logical_name
                .clone()
                .filter(|it| !it.is_empty())
                .unwrap_or(self.name.clone()),
            parent: find(&self.parent)?,
            provider: find(&self.provider)?,
            properties: self.properties.clone(),
            id,
            package,
            ..ImportSpec::default()
        })
    }

    fn fault(&self, what: impl std::fmt::Display) -> Error {
        Error::other(format!("resource {}: {what}", self.name))
    }
}

/// Lists what the plan would create, with a placeholder for each ID.
pub(super) fn write(plan: &Plan, path: &Path) -> Result<()> {
    let mut file = File::default();
    let (mut names, mut taken) = (HashMap::<&Urn, String>::new(), HashSet::new());
    let mut unique = |urn: &Urn| {
        let plain = urn.name().to_owned();
        if taken.insert(plain.clone()) { plain } else { urn.to_string() }
    };
    for step in plan.steps().filter(|step| step.action == Action::Create && step.is_change()) {
        let record = step.new.as_ref().filter(|new| !new.is_provider() && !new.urn.is_root_stack());
        let Some(record) = record else { continue };
        let parent = record.parent.as_ref().filter(|parent| !parent.is_root_stack());
        let provider = record.provider.as_ref().map(|provider| &provider.urn);
        let explicit = provider.filter(|provider| !provider.is_default_provider());
        let [parent, explicit] = [parent, explicit].map(|urn| {
            let urn = urn?;
            let name = names.entry(urn).or_insert_with(|| {
                let name = unique(urn);
                file.name_table.insert(name.clone(), urn.clone());
                name
            });
            Some(name.clone())
        });
        let name = unique(&record.urn);
        names.insert(&record.urn, name.clone());
        let version = step.provider_settings.get("version").and_then(|version| version.as_str());
        file.resources.push(Entry {
            type_token: record.type_token.clone(),
            logical_name: Some(record.urn.name().to_owned()).filter(|logical| *logical != name),
            id: record.custom.then(|| PLACEHOLDER.to_owned()),
            component: !record.custom,
            version: version.filter(|_| explicit.is_none()).map(str::to_owned),
            provider: explicit,
            name,
            parent,
            ..Entry::default()
        });
    }
    let text = serde_json::to_string_pretty(&file).map_err(Error::other)? + "\n";
    write_output(path, text.as_bytes(), SHARED)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn specs(resources: &str) -> Result<Vec<ImportSpec>> {
        let [organization, project, stack] = ["organization", "shop", "dev"].map(String::from);
        let text = format!("{{\"resources\": [{resources}]}}");
        parse(&text, &StackIdentity { organization, project, stack }, &mut BTreeMap::new())
    }

    #[test]
    fn a_parent_may_be_listed_after_its_child() {
        let specs = specs(
            r#"{"type": "a:b:C", "name": "c", "logicalName": "my c", "id": "1", "parent": "g"},
               {"type": "x:y:Group", "name": "g", "component": true}"#,
        );
        let [group, child] = &specs.unwrap()[..] else { panic!("two were listed") };
        assert_eq!((group.name.as_str(), child.name.as_str()), ("g", "my c"));
        assert_eq!(child.parent, Some(Urn::new("dev", "shop", "x:y:Group", "g")));
    }

    #[test]
    fn each_mistake_names_its_resource() {
        let refusal = |fields: &str| {
            specs(&format!(r#"{{"type": "a:b:C", "name": "c", {fields}}}"#))
                .unwrap_err()
                .to_string()
        };
        assert_eq!(refusal(r#""id": "<PLACEHOLDER>""#), "resource c: it needs an `id`");
        assert_eq!(
            refusal(r#""id": "1", "provider": "p""#),
            "resource c: p is not in the `nameTable`"
        );
        assert!(refusal(r#""id": "1", "parent": "c""#).contains("its parent c is missing"));
        assert!(refusal(r#""id": "1", "inputs": {}"#).starts_with("unknown field `inputs`"));
    }

    #[test]
    fn an_id_without_quotes_keeps_every_digit() {
        let specs = specs(r#"{"type": "a:b:C", "name": "c", "id": 123456789012345678901}"#);
        assert_eq!(specs.unwrap()[0].id, "123456789012345678901");
    }
}
