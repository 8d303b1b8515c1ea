//! The environments that a stack file imports.

use serde_json::{Value as Json, json};

use super::ConfigReader;
use crate::automation::Environment;
use crate::automation::stack::keys::Keys;
use crate::environment::{Access, Definition};
use crate::model::{Error, ErrorKind, Result};
use crate::project::{ConfigPath, Setting, Settings, StackFile, check_replaceable};

pub fn names(file: &StackFile) -> Vec<String> {
    imports(file).iter().filter_map(name_of).map(str::to_owned).collect()
}

/// Evaluates the file as it would be, before it is changed.
pub async fn add_checked(reader: ConfigReader<'_>, names: Vec<String>) -> Result<()> {
    let mut trial = StackFile::clone(reader.file.load()?.as_ref());
    add_imports(&mut trial, &names)?;
    reader.layers(&trial, Access::NOTHING).await?;
    reader.file.update(move |file| add_imports(file, &names)).await
}

pub fn remove(file: &mut StackFile, name: &str, stack: &str) -> Result<()> {
    let mut imports = imports(file);
    let Some(position) = imports.iter().rposition(|import| name_of(import) == Some(name)) else {
        return Err(Error::other(format!("stack {stack} does not import {name}"))
            .with_hint("`plumb config env ls` lists what it imports"));
    };
    imports.remove(position);
    set_imports(file, imports)
}

/// `name` is that of `environment`.
pub async fn move_config(
    keys: Keys<'_>,
    environment: Environment,
    name: &str,
    keep_config: bool,
) -> Result<()> {
    let config = keys.file;
    let file = config.load()?;
    let mut settings = file.config().clone();
    keys.decrypt_config(&mut settings, &file).await?;
    config.refuse_if_in_cloud()?;
    check_replaceable(&config.path()?).map_err(Error::with_nothing_changed)?;
    // A first try may have got this far.
    if !holds_only(&environment, &config.project()?.name, &settings).await {
        let definition = Definition::of_config(name, settings.0.iter())?;
        environment.create(definition.text(), file.key_settings().key_service()).await?;
    }

    let names = [name.to_owned()];
    let updated = config.update(move |latest| {
        add_imports(latest, &names)?;
        if keep_config {
            return Ok(());
        }
        // A value that has been set in the meantime stays, and wins over the environment's.
        let mut moved = file.config().0.clone();
        moved.retain(|key, value| latest.config().0.get(key) == Some(value));
        latest.remove_config(&moved.into_keys().map(ConfigPath::whole).collect::<Vec<_>>())
    });
    updated.await.map_err(|error| {
        let message = format!("{name} is created, and the stack does not import it yet: {error}");
        Error::new(ErrorKind::Unfinished, message)
            .with_hint("once the cause is put right, run the same command again")
    })
}

/// Whether an environment exists, and holds `settings` and nothing else.
async fn holds_only(environment: &Environment, project: &str, settings: &Settings) -> bool {
    let Ok(values) = environment.evaluate(Access { decrypt: true, open: false }).await else {
        return false;
    };
    let Ok(config) = values.opened.config(project) else { return false };
    let is_as_in_file = |key: &String, value: &Setting| {
        settings.0.get(key).is_some_and(|own| {
            own.is_secret() == value.is_secret() && own.reveal_text() == value.reveal_text()
        })
    };
    let everything = values.opened.0.to_json(false);
    everything.as_object().is_some_and(|all| all.keys().eq(["pulumiConfig"]))
        && config.len() == settings.0.len()
        && config.iter().all(|(key, value, _)| is_as_in_file(key, value))
}

pub fn imports(file: &StackFile) -> Vec<Json> {
    let list = file.environment().map(|node| node.get("imports").unwrap_or(node).to_json());
    list.and_then(|list| list.as_array().cloned()).unwrap_or_default()
}

/// An import is a name, or a map from one to its options.
pub fn name_of(import: &Json) -> Option<&str> {
    import.as_str().or_else(|| import.as_object()?.keys().next().map(String::as_str))
}

fn add_imports(file: &mut StackFile, names: &[String]) -> Result<()> {
    let mut imports = imports(file);
    for name in names {
        if !imports.iter().any(|import| name_of(import) == Some(name)) {
            imports.push(json!(name));
        }
    }
    set_imports(file, imports)
}

pub fn set_imports(file: &mut StackFile, imports: Vec<Json>) -> Result<()> {
    let environment = match file.environment().map(|node| node.to_json()) {
        Some(mut inline @ Json::Object(_)) => {
            inline["imports"] = imports.into();
            Some(inline)
        }
        // The short form is a list of bare names.
        _ if imports.iter().any(Json::is_object) => Some(json!({"imports": imports})),
        _ if imports.is_empty() => None,
        _ => Some(imports.into()),
    };
    file.set_environment(environment)
}
