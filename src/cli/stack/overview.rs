//! `stack` without a subcommand: its resources as a tree, and its outputs.

use std::collections::HashMap;

use clap::Args;
use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::outputs;
use crate::automation::Stack;
use crate::cli::context::{Context, JsonFlag};
use crate::cli::{output, times};
use crate::model::{Resource, Result, Snapshot, Urn};

/// Deeper resources are not indented further.
const DEEPEST: usize = 12;

#[derive(Args)]
pub(super) struct OverviewArgs {
    /// Show each resource's ID
    #[arg(short = 'i', long)]
    show_ids: bool,
    /// Show each resource's URN
    #[arg(short = 'u', long)]
    show_urns: bool,
    /// Print only the stack's name
    #[arg(long)]
    show_name: bool,
    /// Show secret outputs in plain text
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    json: JsonFlag,
}

impl OverviewArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let stack = context.stack().await?;
        if self.show_name && context.args.fully_qualify_stack_names {
            return output::line(stack.identity());
        }
        if self.show_name {
            return output::line(stack.name());
        }
        let stored = stack.load_beside_runs(None).await?;
        for warning in &stored.warnings {
            output::warn(warning);
        }
        let state = stored.snapshot;
        if self.json.is_set() {
            return output::json(&document(&stack, state, self.show_secrets).await?);
        }
        output::line(format_args!("{} in {}", stack.identity(), stack.workspace().backend_url()))?;
        if state.resources.is_empty() {
            return output::advise("It has no resources. `plumb up` deploys the program.");
        }
        if let Ok(time) = state.manifest.time.parse() {
            output::line(format_args!("Last changed {}", times::ago(time, Timestamp::now())))?;
        }
        output::line("")?;
        let rows = tree(&state).into_iter().map(|(depth, record)| {
            let name = if self.show_urns { record.urn.as_str() } else { record.urn.name() };
            let kind = format!("{}{}", "  ".repeat(depth.min(DEEPEST)), record.type_token);
            [kind, name.to_owned(), self.notes(record)]
        });
        let heading = if self.show_urns { "URN" } else { "NAME" };
        output::table(["TYPE", heading, ""], &rows.collect::<Vec<_>>())?;
        for operation in &state.pending_operations {
            let (kind, urn) = (operation.kind.as_str(), &operation.resource.urn);
            output::warn(format_args!("a run ended while {kind} {urn}"));
        }
        let outputs = outputs::read(&stack, state, self.show_secrets).await?;
        if outputs.is_empty() {
            return Ok(());
        }
        output::line("")?;
        outputs::table(&outputs)
    }

    fn notes(&self, record: &Resource) -> String {
        let notes = [
            (self.show_ids && !record.id.is_empty(), record.id.as_str()),
            (record.protect, "protected"),
            (record.taint, "tainted"),
            (record.external, "only read"),
            (record.delete, "awaits deletion"),
            (record.pending_replacement, "awaits its replacement"),
        ];
        let applying = notes.into_iter().filter(|(applies, _)| *applies);
        applying.map(|(_, note)| note).collect::<Vec<_>>().join(", ")
    }
}

async fn document(stack: &Stack, state: Snapshot, show_secrets: bool) -> Result<Json> {
    let resource = |record: &std::sync::Arc<Resource>| {
        let mut entry =
            json!({"urn": record.urn, "type": record.type_token, "name": record.urn.name()});
        if !record.id.is_empty() {
            entry["id"] = record.id.as_str().into();
        }
        if let Some(parent) = &record.parent {
            entry["parent"] = parent.as_str().into();
        }
        entry
    };
    let identity = stack.identity();
    let mut document = json!({
        "organization": identity.organization,
        "project": identity.project,
        "stack": identity.stack,
        "backend": stack.workspace().backend_url(),
        "tags": stack.tags().await?,
        "resources": Json::from_iter(state.resources.iter().map(resource)),
    });
    if !state.manifest.time.is_empty() {
        document["manifest"] =
            json!({"time": state.manifest.time, "pulumiVersion": state.manifest.version});
    }
    if let Some(key) = &state.secrets_providers {
        document["secretsProvider"] = json!(key);
    }
    document["outputs"] = outputs::read(stack, state, show_secrets).await?.into();
    Ok(document)
}

/// Each resource after its parent, with its depth.
fn tree(state: &Snapshot) -> Vec<(usize, &Resource)> {
    let mut first_copies: HashMap<&Urn, usize> = HashMap::new();
    let mut children: HashMap<Option<usize>, Vec<usize>> = HashMap::new();
    for (index, record) in state.resources.iter().enumerate() {
        let parent = record.parent.as_ref().and_then(|parent| first_copies.get(parent));
        children.entry(parent.copied()).or_default().push(index);
        first_copies.entry(&record.urn).or_insert(index);
    }
    let below = |parent| children.get(&parent).into_iter().flatten().rev().copied();
    let mut open: Vec<_> = below(None).map(|index| (0, index)).collect();
    let mut rows = Vec::new();
    while let Some((depth, index)) = open.pop() {
        rows.push((depth, state.resources[index].as_ref()));
        open.extend(below(Some(index)).map(|child| (depth + 1, child)));
    }
    rows
}
