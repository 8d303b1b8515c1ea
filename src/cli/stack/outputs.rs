//! `stack output`.

use clap::Args;
use serde_json::{Map, Value as Json};

use crate::automation::Stack;
use crate::cli::context::Context;
use crate::cli::output;
use crate::model::{Error, MASK, Result, Snapshot, Value};

#[derive(Args)]
pub(super) struct OutputArgs {
    name: Option<String>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    /// Print assignments for a POSIX shell
    #[arg(long, conflicts_with = "json")]
    shell: bool,
    /// Show secrets in plain text
    #[arg(long)]
    show_secrets: bool,
}

impl OutputArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let stack = context.stack().await?;
        let stored = stack.load_root().await?;
        stored.warnings.iter().for_each(output::warn);
        let mut outputs = read(&stack, stored.snapshot, self.show_secrets).await?;
        if let Some(name) = &self.name {
            let value = outputs.remove(name).ok_or_else(|| {
                Error::other(format!("the stack has no output '{name}'"))
                    .with_hint("`plumb stack output` lists the outputs")
            })?;
            if self.json {
                return output::json(&value);
            }
            if self.shell {
                return assign(name, &value);
            }
            return output::value(&text(&value));
        }
        if self.json {
            output::json(&outputs)
        } else if self.shell {
            outputs.iter().try_for_each(|(name, value)| assign(name, value))
        } else {
            table(&outputs)
        }
    }
}

/// As in Pulumi, an output with a secret anywhere inside is masked whole: the Automation API's
/// clients tell secrets by that.
pub(super) async fn read(
    stack: &Stack,
    mut state: Snapshot,
    show_secrets: bool,
) -> Result<Map<String, Json>> {
    state.resources.retain(|resource| resource.urn.is_root_stack());
    state.pending_operations.clear();
    if show_secrets {
        state = stack.decrypt(state).await?;
    }
    let shown = |value: &Value| {
        if value.contains_secret() && !show_secrets {
            return MASK.into();
        }
        value.reveal_deeply().to_masked_json()
    };
    let outputs = state.stack_outputs().into_iter().flatten();
    Ok(outputs.map(|(name, value)| (name.clone(), shown(value))).collect())
}

pub(super) fn table(outputs: &Map<String, Json>) -> Result<()> {
    let rows: Vec<_> = outputs.iter().map(|(name, value)| [name.clone(), text(value)]).collect();
    output::table(["OUTPUT", "VALUE"], &rows)
}

fn text(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The result is meant for `eval`, so what cannot be an assignment is left out.
fn assign(name: &str, value: &Json) -> Result<()> {
    let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match shlex::try_quote(&text(value)) {
        Ok(quoted) if is_identifier => return output::value(&format!("{name}={quoted}")),
        _ => output::warn(format_args!("{name:?} cannot be a shell variable, and is left out")),
    }
    Ok(())
}
