//! Each policy's enforcement level and settings: its defaults, then the pack's, then the user's.

use std::collections::BTreeMap;
use std::path::Path;

use super::schema;
use crate::cloud::RequiredPolicy;
use crate::model::{Context, Error, PropertyMap, Result, Value};
use crate::rpc::pulumi::{AnalyzerInfo, EnforcementLevel, PolicyConfig};
use crate::rpc::{self, Dialect};
use crate::yaml::{Document, Fault, Node};

/// Stands for every policy of a pack.
const ALL: &str = "all";
const NO_ENVIRONMENTS: &str = "plumb does not open environments for policy packs";
const LEVEL: &str = "enforcementLevel";

#[derive(Default)]
pub(super) struct Setting {
    level: Option<EnforcementLevel>,
    properties: PropertyMap,
}

/// By policy.
pub(super) type Settings = BTreeMap<String, Setting>;

pub(super) fn read(path: &Path) -> Result<Settings> {
    let document = Document::read(path)?;
    parse(&document.root).map_err(|fault| document.error(fault.position, fault.message))
}

pub(super) fn of_required(pack: &RequiredPolicy) -> Result<Option<Settings>> {
    if !pack.environments.is_empty() {
        return Err(Error::other(NO_ENVIRONMENTS));
    }
    if pack.config.is_empty() {
        return Ok(None);
    }
    let root = crate::yaml::parse(&serde_json::to_string(&pack.config).map_err(Error::other)?);
    root.and_then(|root| parse(&root)).map(Some).map_err(|fault| Error::other(fault.message))
}

fn parse(root: &Node) -> Result<Settings, Fault> {
    let mut settings = Settings::new();
    for entry in root.entries()? {
        let node = &entry.value;
        if entry.key == "environments" {
            return Err(node.fault(NO_ENVIRONMENTS));
        }
        let setting = match node.to_value() {
            Value::Object(mut properties) => {
                properties.remove(LEVEL);
                Setting { level: node.get(LEVEL).map(level).transpose()?, properties }
            }
            _ => Setting { level: Some(level(node)?), ..Setting::default() },
        };
        settings.insert(entry.key.clone(), setting);
    }
    Ok(settings)
}

fn level(node: &Node) -> Result<EnforcementLevel, Fault> {
    match node.text()? {
        "advisory" => Ok(EnforcementLevel::Advisory),
        "mandatory" => Ok(EnforcementLevel::Mandatory),
        "remediate" => Ok(EnforcementLevel::Remediate),
        "disabled" => Ok(EnforcementLevel::Disabled),
        other => {
            Err(node.fault(format!("{other:?} is not advisory, mandatory, remediate or disabled")))
        }
    }
}

pub(super) fn reconcile(
    pack: &AnalyzerInfo,
    given: Settings,
) -> Result<BTreeMap<String, PolicyConfig>> {
    let names: Vec<&str> = pack.policies.iter().map(|policy| policy.name.as_str()).collect();
    // A misspelt name would leave a policy weaker than its owner believes.
    if let Some(name) = given.keys().find(|name| *name != ALL && !names.contains(&name.as_str())) {
        return Err(Error::other(format!("its configuration names {name:?}, which is no policy"))
            .with_hint(format!("its policies are {}", names.join(", "))));
    }
    let mut initial = Settings::new();
    for (name, config) in &pack.initial_config {
        let properties = rpc::decode(config.properties.clone())?;
        initial
            .insert(name.clone(), Setting { level: Some(config.enforcement_level()), properties });
    }

    let mut reconciled = BTreeMap::new();
    for policy in &pack.policies {
        let declared = policy.config_schema.clone().unwrap_or_default();
        let schemas = rpc::decode(declared.properties)?;
        let mut properties = schema::defaults(&schemas);
        let mut enforcement_level = policy.enforcement_level;
        for layer in [&initial, &given] {
            let own = layer.get(&policy.name);
            let level = own.and_then(|own| own.level).or_else(|| layer.get(ALL)?.level);
            enforcement_level = level.map_or(enforcement_level, Into::into);
            properties.extend(own.map(|own| own.properties.clone()).unwrap_or_default());
        }
        schema::check_object(&properties, &schemas, declared.required.iter().map(String::as_str))
            .with_context(|| format!("the configuration of {}", policy.name))?;
        let properties = Some(Dialect::PLAIN.encode(&properties)?);
        reconciled.insert(policy.name.clone(), PolicyConfig { enforcement_level, properties });
    }
    Ok(reconciled)
}
