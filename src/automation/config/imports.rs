//! The environments that a stack file imports.

use serde_json::{Value as Json, json};

use crate::automation::Stack;
use crate::environment::{Access, Definition};
use crate::model::{Error, ErrorKind, Result};
use crate::project::{ConfigPath, Setting, Settings, StackFile, check_replaceable};

impl Stack {
    /// In order: a later one wins over an earlier one.
    pub fn environments(&self) -> Result<Vec<String>> {
        let file = self.stack_file()?;
        Ok(imports(&file).iter().filter_map(name_of).map(str::to_owned).collect())
    }

    /// Fails, and changes nothing, unless each of them evaluates.
    pub async fn add_environments(&self, names: &[String]) -> Result<()> {
        let mut trial = self.stack_file()?;
        add_imports(&mut trial, names)?;
        self.layers(&trial, Access::NOTHING).await?;
        self.update_stack_file(|file| add_imports(file, names))
    }

    pub fn remove_environment(&self, name: &str) -> Result<()> {
        self.update_stack_file(|file| {
            let mut imports = imports(file);
            let position = imports.iter().rposition(|import| name_of(import) == Some(name));
            imports.remove(position.ok_or_else(|| {
                Error::other(format!("stack {} does not import {name}", self.name()))
                    .with_hint("`plumb config env ls` lists what it imports")
            })?);
            set_imports(file, imports)
        })
    }

    /// Creates an environment that holds the stack file's config, under a key of the same kind, and
    /// imports it. Unless `keep_config`, the stack file then loses that config.
    pub async fn move_config_to_environment(&self, name: &str, keep_config: bool) -> Result<()> {
        let file = self.stack_file()?;
        let mut settings = file.config().clone();
        self.decrypt_settings(&mut settings, &file).await?;
        self.refuse_ignored_edit()?;
        check_replaceable(&self.config_path()?).map_err(Error::with_nothing_changed)?;
        // A first try may have got this far.
        if !self.is_config_in(name, &settings).await {
            let definition = Definition::of_config(name, settings.0.iter())?;
            let environment = self.workspace().environment(name);
            let created = environment.create(definition.text(), file.key_settings().key_service());
            created.await?;
        }

        let updated = self.update_stack_file(|latest| {
            add_imports(latest, &[name.to_owned()])?;
            if keep_config {
                return Ok(());
            }
            // A value that has been set in the meantime stays, and wins over the environment's.
            let mut moved = file.config().0.clone();
            moved.retain(|key, value| latest.config().0.get(key) == Some(value));
            latest.remove_config(&moved.into_keys().map(ConfigPath::whole).collect::<Vec<_>>())
        });
        updated.map_err(|error| {
            let message =
                format!("{name} is created, and the stack does not import it yet: {error}");
            Error::new(ErrorKind::Unfinished, message)
                .with_hint("once the cause is put right, run the same command again")
        })
    }

    /// Whether an environment exists, and holds `settings` and nothing else.
    async fn is_config_in(&self, name: &str, settings: &Settings) -> bool {
        let environment = self.workspace().environment(name);
        let access = Access { decrypt: true, open: false };
        let (Ok(values), Ok(project)) = (environment.evaluate(access).await, self.project()) else {
            return false;
        };
        let Ok(config) = values.opened.config(&project.name) else { return false };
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
}

pub(super) fn imports(file: &StackFile) -> Vec<Json> {
    let list = file.environment().map(|node| node.get("imports").unwrap_or(node).to_json());
    list.and_then(|list| list.as_array().cloned()).unwrap_or_default()
}

/// An import is a name, or a map from one to its options.
pub(super) fn name_of(import: &Json) -> Option<&str> {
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

pub(super) fn set_imports(file: &mut StackFile, imports: Vec<Json>) -> Result<()> {
    let environment = match file.environment().map(|node| node.to_json()) {
        Some(mut inline @ Json::Object(_)) => {
            inline["imports"] = imports.into();
            Some(inline)
        }
        // The short form is a list of bare names.
        _ if imports.iter().any(Json::is_object) => Some(json!({"imports": imports})),
        _ => (!imports.is_empty()).then(|| imports.into()),
    };
    file.set_environment(environment)
}
