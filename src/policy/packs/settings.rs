//! Each policy's enforcement level and settings: its defaults, then the pack's, then the user's.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value as Json, json};

use super::schema;
use crate::cloud::RequiredPolicy;
use crate::model::{Context, Error, PropertyMap, Result, Value};
use crate::rpc::pulumi::{AnalyzerInfo, EnforcementLevel, PolicyConfig};
use crate::rpc::{self, Dialect};
use crate::yaml::{self, Document, Fault, Node};

/// Stands for every policy of a pack.
const ALL: &str = "all";
const LEVEL: &str = "enforcementLevel";

#[derive(Default)]
struct Setting {
    level: Option<EnforcementLevel>,
    properties: PropertyMap,
}

#[derive(Default)]
pub(super) struct Settings {
    by_policy: BTreeMap<String, Setting>,
    /// Those that supply further settings, and variables for the pack's process.
    pub environments: Vec<String>,
}

impl Settings {
    pub fn read(path: &Path) -> Result<Self> {
        let document = Document::read(path)?;
        Self::parse(&document.root).map_err(|fault| document.locate(fault))
    }

    pub fn of_required(pack: &RequiredPolicy) -> Result<Self> {
        Ok(Self { environments: pack.environments.clone(), ..Self::of_json(&json!(pack.config))? })
    }

    fn of_json(json: &Json) -> Result<Self> {
        let settings = yaml::parse(&json.to_string()).and_then(|root| Self::parse(&root));
        settings.map_err(|fault| Error::other(fault.message))
    }

    fn parse(root: &Node) -> Result<Self, Fault> {
        let mut settings = Self::default();
        for entry in root.entries()? {
            let node = &entry.value;
            if entry.key == "environments" {
                let names = serde_json::from_value(node.to_json());
                settings.environments =
                    names.map_err(|_| node.fault("expected a list of names"))?;
                continue;
            }
            let setting = match node.to_value() {
                Value::Null => continue,
                Value::Object(mut properties) => {
                    properties.remove(LEVEL);
                    let named = node.get(LEVEL).filter(|level| level.to_json() != "");
                    Setting { level: named.map(level).transpose()?, properties }
                }
                _ => Setting { level: Some(level(node)?), ..Setting::default() },
            };
            settings.by_policy.insert(entry.key.clone(), setting);
        }
        Ok(settings)
    }

    pub fn is_empty(&self) -> bool {
        self.by_policy.is_empty()
    }

    /// A misspelt name would leave a policy weaker than its owner believes.
    pub fn check_names(&self, pack: &AnalyzerInfo) -> Result<()> {
        let names: Vec<&str> = pack.policies.iter().map(|policy| policy.name.as_str()).collect();
        match self.by_policy.keys().find(|name| *name != ALL && !names.contains(&name.as_str())) {
            Some(name) => {
                Err(Error::other(format!("its configuration names {name:?}, which is no policy"))
                    .with_hint(format!("its policies are {}", names.join(", "))))
            }
            None => Ok(()),
        }
    }

    /// Fills the gaps from an environment's `policyConfig`, whose keys are `<policy>` for any pack
    /// and `<pack>:<policy>` for one.
    pub fn add_beneath(&mut self, policy_config: &Json, pack: &str) -> Result<()> {
        let lower = Self::of_json(policy_config).context("in policyConfig")?.by_policy;
        let (own, common): (Vec<_>, Vec<_>) = lower.into_iter().partition(|it| it.0.contains(':'));
        let own = own.into_iter().filter_map(|(key, setting)| {
            Some((key.strip_prefix(pack)?.strip_prefix(':')?.to_owned(), setting))
        });
        for (policy, lower) in own.chain(common) {
            let upper = self.by_policy.entry(policy).or_default();
            upper.level = upper.level.or(lower.level);
            fill(&mut upper.properties, lower.properties);
        }
        Ok(())
    }

    /// What the pack is to be configured with.
    pub fn reconcile(&self, pack: &AnalyzerInfo) -> Result<BTreeMap<String, PolicyConfig>> {
        let mut initial = BTreeMap::new();
        for (name, config) in &pack.initial_config {
            let level = Some(config.enforcement_level());
            let properties = rpc::decode(config.properties.clone())?;
            initial.insert(name.clone(), Setting { level, properties });
        }

        let mut reconciled = BTreeMap::new();
        for policy in &pack.policies {
            let declared = policy.config_schema.clone().unwrap_or_default();
            let schemas = rpc::decode(declared.properties)?;
            let mut properties = defaults(&schemas);
            let mut enforcement_level = policy.enforcement_level;
            for layer in [&initial, &self.by_policy] {
                let own = layer.get(&policy.name);
                let level = own.and_then(|own| own.level).or_else(|| layer.get(ALL)?.level);
                enforcement_level = level.map_or(enforcement_level, Into::into);
                properties.extend(own.map(|own| own.properties.clone()).unwrap_or_default());
            }
            let [schemas, value] =
                [schemas, properties.clone()].map(|map| Value::Object(map).to_masked_json());
            schema::check(&schemas, &declared.required, &value)
                .with_context(|| format!("the configuration of {}", policy.name))?;
            let properties = Some(Dialect::PLAIN.encode(&properties)?);
            reconciled.insert(policy.name.clone(), PolicyConfig { enforcement_level, properties });
        }
        Ok(reconciled)
    }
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

fn defaults(schemas: &PropertyMap) -> PropertyMap {
    let default = |(key, schema): (&String, &Value)| {
        Some((key.clone(), schema.as_object()?.get("default")?.clone()))
    };
    schemas.iter().filter_map(default).collect()
}

/// Adds what `upper` lacks, at any depth.
fn fill(upper: &mut PropertyMap, lower: PropertyMap) {
    for (key, value) in lower {
        match (upper.get_mut(&key), value) {
            (Some(Value::Object(upper)), Value::Object(lower)) => fill(upper, lower),
            (Some(_), _) => {}
            (None, value) => {
                upper.insert(key, value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_environment_fills_gaps_at_any_depth_and_only_for_its_pack() {
        let mut settings = Settings::of_json(&json!({"small": {"limits": {"eu": 1}}})).unwrap();
        let lower = json!({
            "small": {"enforcementLevel": "advisory", "limits": {"eu": 2, "us": 2}},
            "rules:small": "mandatory",
            "other:small": {"limits": {"ap": 3}},
        });
        settings.add_beneath(&lower, "rules").unwrap();
        let Setting { level, properties } = settings.by_policy.remove("small").unwrap();
        assert_eq!(level, Some(EnforcementLevel::Mandatory));
        assert_eq!(Value::Object(properties), json!({"limits": {"eu": 1, "us": 2}}).into());
        assert!(settings.is_empty());
    }
}
