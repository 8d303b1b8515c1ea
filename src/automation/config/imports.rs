//! The environments that a stack file imports.

use serde_json::{Value as Json, json};

use crate::automation::Stack;
use crate::environment::{Access, Definition};
use crate::model::{Error, Result};
use crate::project::{ConfigPath, StackFile};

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
        let environment = self.workspace().environment(name);
        let definition = Definition::of_config(name, settings.0.iter())?;
        environment.create(definition.text(), file.key_settings().key_service()).await?;

        let moved = settings.0.into_keys().filter(|_| !keep_config);
        let moved: Vec<_> = moved.map(ConfigPath::whole).collect();
        self.update_stack_file(|file| {
            add_imports(file, &[name.to_owned()])?;
            file.remove_config(&moved)
        })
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
