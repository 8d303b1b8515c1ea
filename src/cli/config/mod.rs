//! `plumb config`

mod environments;
mod set;

use std::collections::BTreeMap;

use clap::{Args, Subcommand};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

pub(super) use self::set::{ValueInput, split_pair};
use super::context::{Context, JsonFlag};
use super::output;
use crate::automation::{Access, ConfigEntry, ConfigKey, Stack};
use crate::model::{Error, Result};

#[derive(Args)]
pub(super) struct ConfigArgs {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: ListArgs,
}

#[derive(Args)]
struct ListArgs {
    /// Decrypt secrets and show them
    #[arg(long)]
    show_secrets: bool,
    /// Fetch what the stack's environments get from other services [default: with --show-secrets]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    open: Option<bool>,
    /// Add a column that says where each value was set
    #[arg(long, conflicts_with = "json")]
    show_origin: bool,
    #[command(flatten)]
    json: JsonFlag,
}

#[derive(Args, Clone, Copy)]
struct KeyStyle {
    /// Read a key as a path into a map or list, such as tags.team or zones[0]
    #[arg(long)]
    path: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Print one value, decrypted
    Get {
        key: String,
        #[command(flatten)]
        style: KeyStyle,
        /// Fetch what the stack's environments get from other services [default: true]
        #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        open: Option<bool>,
        #[command(flatten)]
        json: JsonFlag,
    },
    /// Set a value, from the argument, stdin or a prompt
    Set(set::SetArgs),
    /// Set several values at once
    SetAll(set::SetAllArgs),
    /// Remove values
    #[command(visible_alias = "rm-all", aliases = ["remove", "delete", "remove-all", "delete-all"])]
    Rm {
        #[arg(required = true)]
        keys: Vec<String>,
        #[command(flatten)]
        style: KeyStyle,
    },
    /// Copy one value, or all of them, to another stack
    #[command(alias = "copy")]
    Cp {
        key: Option<String>,
        /// The stack to copy to
        #[arg(short, long, value_name = "STACK")]
        dest: String,
        #[command(flatten)]
        style: KeyStyle,
    },
    /// Restore the config and the environments that the latest update ran with
    Refresh {
        /// Keep no copy of the file as it was
        #[arg(short, long)]
        force: bool,
    },
    /// Manage the environments that the stack imports
    #[command(subcommand)]
    Env(environments::Command),
}

/// One value in `--json` output, and in the input of `set-all --json`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ValueJson {
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    object_value: Option<Json>,
    #[serde(default)]
    secret: bool,
}

impl ValueJson {
    fn revealed(entry: &ConfigEntry) -> Self {
        Self {
            value: Some(entry.reveal_text()),
            object_value: entry.reveal_structure(),
            secret: entry.is_secret(),
        }
    }

    fn without_secret(entry: &ConfigEntry) -> Self {
        if entry.is_secret() {
            return Self { value: None, object_value: None, secret: true };
        }
        Self::revealed(entry)
    }
}

impl KeyStyle {
    fn key(self, text: impl Into<String>) -> ConfigKey {
        if self.path { ConfigKey::Path(text.into()) } else { ConfigKey::Name(text.into()) }
    }
}

impl ConfigArgs {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let stack = context.stack().await?;
        let Some(command) = self.command else { return self.list.run(&stack).await };
        match command {
            Command::Get { key, style, open, json } => {
                let entry = stack.config_value(&style.key(&key), open.unwrap_or(true)).await?;
                let entry = entry.ok_or_else(|| not_found(&stack, &key, style))?;
                if json.is_set() || self.list.json.is_set() {
                    output::json(&ValueJson::revealed(&entry))
                } else {
                    output::value(&entry.reveal_text())
                }
            }
            Command::Set(args) => args.run(context, &stack).await,
            Command::SetAll(args) => args.run(&stack).await,
            Command::Rm { keys, style } => {
                let keys: Vec<_> = keys.into_iter().map(|key| style.key(key)).collect();
                stack.unset_config(&keys).await
            }
            Command::Cp { key, dest, style } => {
                let destination = stack.workspace().stack(Some(&dest)).await?;
                destination.copy_config_from(&stack, key.map(|key| style.key(key)).as_ref()).await
            }
            Command::Refresh { force } => {
                let restored = stack.restore_config(!force).await?;
                if let Some(backup) = restored.backup {
                    output::note(format_args!("The file as it was is now {}", backup.display()));
                }
                if restored.lacks_inline_values {
                    output::warn(
                        "that update also had `values` under `environment`, which the history does \
                         not keep; restore them from version control",
                    );
                }
                output::note(format_args!("Refreshed the config of {}", stack.name()));
                Ok(())
            }
            Command::Env(command) => command.run(context, &stack).await,
        }
    }
}

impl ListArgs {
    async fn run(self, stack: &Stack) -> Result<()> {
        let decrypt = self.show_secrets;
        let config = stack.config(Access { decrypt, open: self.open.unwrap_or(decrypt) }).await?;
        let entries = config.entries.iter();
        if self.json.is_set() {
            let to_json = if decrypt { ValueJson::revealed } else { ValueJson::without_secret };
            let values = entries.map(|entry| (&entry.key, to_json(entry)));
            return output::json(&values.collect::<BTreeMap<_, _>>());
        }
        let row = |entry: &ConfigEntry| {
            [short_key(stack, &entry.key).to_owned(), entry.reveal_text(), entry.source()]
        };
        if self.show_origin {
            output::table(["KEY", "VALUE", "ORIGIN"], &entries.map(row).collect::<Vec<_>>())?;
        } else {
            let rows: Vec<_> = entries.map(row).map(|[key, value, _]| [key, value]).collect();
            output::table(["KEY", "VALUE"], &rows)?;
        }
        if !config.variables.is_empty() {
            let rows: Vec<_> = config.variables.into_iter().map(Into::into).collect();
            output::line("")?;
            output::table(["ENVIRONMENT VARIABLE", "VALUE"], &rows)?;
        }
        Ok(())
    }
}

/// Without its namespace, if that is the project.
fn short_key<'k>(stack: &Stack, key: &'k str) -> &'k str {
    match key.split_once(':') {
        Some((namespace, name)) if Some(namespace) == stack.workspace().project_name() => name,
        _ => key,
    }
}

fn not_found(stack: &Stack, key: &str, style: KeyStyle) -> Error {
    let key = short_key(stack, key);
    let name = stack.name();
    let error = Error::other(format!("configuration key '{key}' not found for stack '{name}'"));
    if !style.path && key.contains(['.', '[']) {
        return error.with_hint("add --path to look inside a map or list");
    }
    error
}
