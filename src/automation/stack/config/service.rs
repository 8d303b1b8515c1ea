//! Edits the `pulumiConfig` of an environment in Pulumi Cloud.

use serde_json::{Map, Value as Json, json};

use crate::cloud::{EnvironmentClient, EnvironmentRef};
use crate::environment::Definition;
use crate::model::{Error, Result};
use crate::project::{ConfigPath, Setting, parse_key};
use crate::yaml::{self, Document};

pub enum ConfigChange {
    /// Its secrets are open. The service encrypts them.
    Set(ConfigPath, Setting),
    Remove(ConfigPath),
}

/// Makes all of the changes or none, and none if someone else has edited the environment meanwhile.
pub async fn change_config(
    client: &EnvironmentClient,
    environment: &EnvironmentRef,
    project: &str,
    changes: &[ConfigChange],
) -> Result<()> {
    if environment.version.is_some() {
        return Err(Error::other(
            "the stack uses one version of it, which an edit would not change",
        )
        .with_hint("edit it in Pulumi Cloud, and point the stack at the new version"));
    }
    let previous = client.latest_revision(environment).await?;
    let yaml = edit(&previous.yaml, project, changes)?;
    if yaml == previous.yaml {
        return Ok(());
    }
    match client.revise_environment(environment, &previous, &yaml).await {
        Ok(()) => Ok(()),
        Err(failure) if failure.is(409) => Err(failure.error.with_hint("try again")),
        Err(failure) => Err(failure.error),
    }
}

/// Not through `Definition`, which refuses what only the service can evaluate.
fn edit(yaml: &str, project: &str, changes: &[ConfigChange]) -> Result<String> {
    let mut data = Document::parse("its definition", yaml)?.root.to_json();
    let config = map_at(&mut data, &["values", "pulumiConfig"])?;
    let before = config.clone();
    for change in changes {
        let (ConfigChange::Set(path, _) | ConfigChange::Remove(path)) = change;
        let is_spelling = |key: &&String| parse_key(key, project).is_ok_and(|it| it == path.key);
        let key = config.keys().find(is_spelling).unwrap_or(&path.key).clone();
        let mut stored = config.get(&key).map_or(Setting::NULL, Setting::from_data);
        for depth in 0..path.below.len() {
            if stored.get(&path.below[..depth]).is_some_and(|it| is_computed(&it.reveal_data())) {
                return Err(Error::other(format!("{path} is inside a value that is computed"))
                    .with_hint("set the whole value, or edit it in Pulumi Cloud"));
            }
        }
        match change {
            ConfigChange::Set(_, value) => {
                stored.set(path, Setting::from_data(&Definition::literal(value)))?
            }
            ConfigChange::Remove(_) if path.below.is_empty() || !config.contains_key(&key) => {
                config.shift_remove(&key);
                continue;
            }
            ConfigChange::Remove(_) => stored.remove(&path.below),
        }
        config.insert(key, stored.reveal_data());
    }
    if *config == before { Ok(yaml.to_owned()) } else { yaml::patch(yaml, &data) }
}

/// Makes the maps on the way that are missing.
fn map_at<'j>(data: &'j mut Json, path: &[&str]) -> Result<&'j mut Map<String, Json>> {
    if data.is_null() {
        *data = json!({});
    }
    let not_a_map = || {
        Error::other("its pulumiConfig is not written as a plain map")
            .with_hint("edit it in Pulumi Cloud")
    };
    if is_computed(data) {
        return Err(not_a_map());
    }
    let map = data.as_object_mut().ok_or_else(not_a_map)?;
    match path {
        [] => Ok(map),
        [key, rest @ ..] => map_at(map.entry(*key).or_insert(Json::Null), rest),
    }
}

/// A reference or a function call.
fn is_computed(value: &Json) -> bool {
    match value {
        Json::String(text) => text.contains("${"),
        Json::Object(map) => map.keys().any(|key| key.starts_with("fn::")),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> ConfigPath {
        ConfigPath::parse(text, "shop", true).unwrap()
    }

    #[test]
    fn an_edit_keeps_the_rest_and_writes_text_as_text() {
        let before = "# ours\nvalues:\n  login: {fn::rotate::x: {}}\n  pulumiConfig:\n    \
                      size: 1 # small\n    shop:old: a\n";
        let changes = [
            ConfigChange::Set(path("size"), Setting::Plain("${two}".into())),
            ConfigChange::Set(path("db.password"), Setting::secret("hush")),
            ConfigChange::Remove(path("old")),
        ];
        let after = edit(before, "shop", &changes).unwrap();
        assert!(after.starts_with("# ours\nvalues:\n  login: {fn::rotate::x: {}}\n"), "{after}");
        assert_eq!(
            yaml::parse(&after).unwrap().to_json()["values"]["pulumiConfig"],
            json!({"size": "$${two}", "shop:db": {"password": {"fn::secret": "hush"}}})
        );
    }

    #[test]
    fn a_new_environment_has_only_comments() {
        let removal = [ConfigChange::Remove(path("absent.key"))];
        assert_eq!(edit("# new\n", "shop", &removal).unwrap(), "# new\n");
        let after = edit("# new\n", "shop", &[ConfigChange::Set(path("a"), Setting::guess("1"))]);
        assert_eq!(after.unwrap(), "# new\nvalues:\n  pulumiConfig:\n    shop:a: 1\n");
    }

    #[test]
    fn a_computed_value_is_not_overwritten_by_a_part_of_it() {
        let change = [ConfigChange::Set(path("db.port"), Setting::guess("1"))];
        for config in ["'${all}'", "{db: '${db}'}", "{db: {fn::fromJSON: '{}'}}"] {
            assert!(edit(&format!("values: {{pulumiConfig: {config}}}"), "shop", &change).is_err());
        }
    }
}
