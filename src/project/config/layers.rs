//! The stack file, over its environments, over the project's defaults.

use std::collections::BTreeMap;
use std::fmt;

use super::declaration::Type;
use super::{ConfigPath, Setting, Settings};
use crate::model::{Error, Result, shell_word};
use crate::project::Project;
use crate::yaml::QUOTE_OR_SIMPLIFY;

/// Where a config value, or a part of it, was set.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    StackFile,
    /// The environment of this name.
    Environment(String),
    /// A default in the project file.
    Project,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StackFile => f.write_str("stack file"),
            Self::Environment(name) => write!(f, "environment {name}"),
            Self::Project => f.write_str("project default"),
        }
    }
}

/// Built from the top layer down.
#[derive(Clone, Debug, Default)]
pub struct Layers {
    pub settings: Settings,
    /// By full key, the topmost first. Only a merged map has several.
    pub origins: BTreeMap<String, Vec<Origin>>,
}

impl Layers {
    pub fn of_stack_file(settings: Settings) -> Self {
        let origins = settings.0.keys().map(|key| (key.clone(), vec![Origin::StackFile])).collect();
        Self { settings, origins }
    }

    pub fn add_beneath(&mut self, key: String, value: Setting, origins: Vec<Origin>) {
        let before = self.settings.0.get(&key).cloned();
        let merged = self.settings.0.entry(key.clone()).or_insert_with(|| value.clone());
        merged.lay_over(&value);
        if before.as_ref() != Some(merged) {
            self.origins.entry(key).or_default().extend(origins);
        }
    }

    pub fn add_defaults(&mut self, project: &Project) -> Result<()> {
        for declaration in &project.declarations {
            let path = &declaration.path;
            if let Some(fallback) = &declaration.fallback
                && self.settings.get(path).is_none()
            {
                let value = self.settings.0.entry(path.key.clone()).or_insert(Setting::NULL);
                value.set(path, fallback.clone())?;
                let origins = self.origins.entry(path.key.clone()).or_default();
                origins.push(Origin::Project);
                origins.dedup();
            }
        }
        Ok(())
    }

    /// Holds decrypted values against the project's declarations.
    pub fn validate(&self, project: &Project, stack: &str) -> Result<()> {
        self.refuse_ambiguous_numbers(project)?;
        let declared = project.declarations.iter().map(|it| (it, self.settings.get(&it.path)));
        let missing: Vec<_> = declared.clone().filter(|(_, value)| value.is_none()).collect();
        if let Some((first, _)) = missing.first() {
            let keys: Vec<_> = missing.iter().map(|(it, _)| it.path.to_string()).collect();
            let values = if keys.len() == 1 { "value" } else { "values" };
            let flag = if first.is_secret { "--secret " } else { "" };
            let keys = keys.join(", ");
            return Err(Error::other(format!(
                "stack {stack} is missing configuration {values} {keys}"
            ))
            .with_hint(format!("run `plumb config set {flag}{} VALUE`", shell_word(&first.path))));
        }
        for (declaration, value) in declared {
            let (Some(kind), Some(value)) = (&declaration.kind, value) else { continue };
            let path = &declaration.path;
            if declaration.is_secret && !value.is_secret() {
                return Err(Error::other(format!("{path} must be encrypted, as it is secret"))
                    .with_hint(format!(
                        "run `plumb config set --secret {} VALUE`",
                        shell_word(path)
                    )));
            }
            let content = if value.is_structured() {
                value.reveal_json()
            } else {
                value.reveal_text().into()
            };
            if !kind.admits(&content) {
                return Err(Error::other(format!(
                    "{path} of stack {stack} must be of type {kind}"
                )));
            }
        }
        Ok(())
    }

    fn refuse_ambiguous_numbers(&self, project: &Project) -> Result<()> {
        let strings = [Type::String, Type::Array(Box::new(Type::String))].map(Some);
        let is_declared_text = |place: &ConfigPath| {
            project.declarations.iter().any(|it| {
                it.path.key == place.key
                    && place.below.starts_with(&it.path.below)
                    && strings.contains(&it.kind)
            })
        };
        let mut places = Vec::new();
        for (key, value) in &self.settings.0 {
            places.extend(value.ambiguous_places(&ConfigPath::whole(key.clone())));
        }
        places.retain(|place| !is_declared_text(place));
        if places.is_empty() {
            return Ok(());
        }
        let places = Vec::from_iter(places.iter().map(ConfigPath::to_string)).join(", ");
        Err(Error::other(format!("config could be a number or text, and they differ: {places}"))
            .with_hint(QUOTE_OR_SIMPLIFY))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    fn layers(stack: Json) -> Layers {
        let values = stack.as_object().unwrap().iter();
        Layers::of_stack_file(Settings(
            values.map(|(key, value)| (key.clone(), Setting::from_stored(value))).collect(),
        ))
    }

    #[test]
    fn maps_merge_with_an_environment_but_not_with_a_default() {
        let text = "name: p\nconfig: {tags: {value: {c: 3}}, size: 2, aws:region: x}";
        let shared = || vec![Origin::Environment("shared".into())];
        let mut layers = layers(json!({"p:tags": {"a": 1}, "aws:region": "y"}));
        layers.add_beneath("p:tags".into(), Setting::from_data(&json!({"a": 0, "b": 2})), shared());
        layers.add_beneath("aws:region".into(), Setting::guess("z"), shared());
        layers.add_defaults(&Project::from_text(text).unwrap()).unwrap();

        let resolved = json!({"aws:region": "y", "p:size": 2, "p:tags": {"a": 1, "b": 2}});
        assert_eq!(Json::from(layers.settings.to_stored().unwrap()), resolved);
        assert_eq!(layers.origins["p:tags"], [vec![Origin::StackFile], shared()].concat());
        assert_eq!(layers.origins["aws:region"], [Origin::StackFile]);
        assert_eq!(layers.origins["p:size"], [Origin::Project]);
    }

    #[test]
    fn values_are_held_against_their_declarations() {
        let check = |declaration, stack| {
            let project = Project::from_text(&format!("name: p\nconfig: {{k: {declaration}}}"));
            layers(stack).validate(&project.unwrap(), "dev").map_err(|error| error.to_string())
        };
        let ports = "{type: array, items: {type: integer}}";
        assert_eq!(check(ports, json!({"p:k": [1, "2"]})), Ok(()));
        assert_eq!(check("{type: string}", json!({"p:k": 1})), Ok(()));
        assert_eq!(
            check(ports, json!({"p:k": [1.5]})).unwrap_err(),
            "p:k of stack dev must be of type array<integer>"
        );
        assert_eq!(
            check(ports, json!({})).unwrap_err(),
            "stack dev is missing configuration value p:k"
        );
        assert_eq!(
            check("{type: string, secret: true}", json!({"p:k": "x"})).unwrap_err(),
            "p:k must be encrypted, as it is secret"
        );
    }

    #[test]
    fn an_ambiguous_number_is_refused_by_name_unless_it_is_declared_a_string() {
        let check = |declarations: &str, value: &str| {
            let project = Project::from_text(&format!("name: p\nconfig: {declarations}")).unwrap();
            let value = Setting::from_stack_file(&crate::yaml::parse(value).unwrap());
            let mut layers = Layers::of_stack_file(Settings([("p:k".into(), value)].into()));
            layers.add_defaults(&project).unwrap();
            let refusal = layers.validate(&project, "dev").err()?.to_string();
            refusal.rsplit_once(": ").map(|(_, places)| places.to_owned())
        };
        assert_eq!(check("{}", "0644").unwrap(), "p:k");
        assert_eq!(check("{}", "{ids: [1, 089], v: 1.10}").unwrap(), "p:k.ids[1], p:k.v");
        assert_eq!(check("{zip: 01234}", "1").unwrap(), "p:zip");
        assert_eq!(check("{k: {type: string}}", "0644"), None);
        assert_eq!(check("{k: {type: array, items: {type: string}}}", "[089]"), None);
    }
}
