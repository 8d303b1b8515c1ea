//! `stack history`.

use clap::Args;
use jiff::Timestamp;
use serde_json::{Map, Value as Json, json};

use crate::automation::{Stack, Update};
use crate::cli::context::{Context, JsonFlag};
use crate::cli::{output, times};
use crate::model::{ConfigValue, Result};

#[derive(Args)]
pub(super) struct HistoryArgs {
    /// How many updates to list; 0 is all
    #[arg(long, value_name = "N", default_value_t = 10)]
    page_size: usize,
    /// Which page to list; the first has the newest
    #[arg(long, value_name = "N", default_value_t = 1)]
    page: usize,
    /// Show dates instead of ages
    #[arg(long)]
    full_dates: bool,
    /// Show secret config values in the JSON
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    json: JsonFlag,
}

impl HistoryArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let stack = context.stack().await?;
        let skip = self.page.saturating_sub(1).saturating_mul(self.page_size);
        let count = if self.page_size == 0 { usize::MAX } else { self.page_size };
        let updates = stack.history(skip, count).await?;
        if self.json.is_set() {
            let mut entries = Vec::new();
            for update in &updates {
                entries.push(entry(&stack, update, self.show_secrets).await?);
            }
            return output::json(&entries);
        }
        let rows: Vec<_> = updates.iter().map(|update| self.row(update)).collect();
        output::table(
            ["VERSION", "WHEN", "WHO", "KIND", "RESULT", "CHANGES", "COMMIT", "MESSAGE"],
            &rows,
        )
    }

    fn row(&self, update: &Update) -> [String; 8] {
        let changes = update.changes.iter().filter(|(op, _)| *op != "same");
        let mut changes: Vec<_> = changes.map(|(op, count)| format!("{count} {op}")).collect();
        if update.amended() > 0 {
            changes.push(format!("{} amend", update.amended()));
        }
        [
            update.version.to_string(),
            if self.full_dates {
                update.started.to_string()
            } else {
                times::ago(update.started, Timestamp::now())
            },
            who(update),
            update.kind.clone(),
            update.result.clone(),
            changes.join(", "),
            commit(update),
            update.message.lines().next().unwrap_or_default().to_owned(),
        ]
    }
}

fn who(update: &Update) -> String {
    let author = update.author().unwrap_or_default();
    match update.approved_by() {
        Some(approvers) => format!("{author}, approved by {approvers}"),
        None => author.to_owned(),
    }
}

fn commit(update: &Update) -> String {
    let short: String = update.commit().unwrap_or_default().chars().take(8).collect();
    if update.is_dirty() { format!("{short} (dirty)").trim_start().to_owned() } else { short }
}

async fn entry(stack: &Stack, update: &Update, show_secrets: bool) -> Result<Json> {
    let config = stack.config_at(update, show_secrets).await?;
    if show_secrets && config.values().any(|value| value.0.contains_sealed()) {
        output::warn(format_args!(
            "the secrets of version {} need a former key; a passphrase goes in PLUMB_FORMER_PASSPHRASE",
            update.version
        ));
    }
    let config: Map<_, _> = config.into_iter().map(|(key, value)| (key, setting(value))).collect();
    let mut entry = json!({
        // Pulumi numbers updates only on Pulumi Cloud.
        "version": if stack.workspace().is_on_pulumi_cloud() { update.version } else { 0 },
        "kind": update.kind,
        "startTime": times::for_json(update.started),
        "message": update.message,
        "environment": update.environment,
        "config": config,
        "result": update.result,
    });
    if let Some(ended) = update.ended {
        entry["endTime"] = times::for_json(ended).into();
        entry["resourceChanges"] = json!(update.changes);
    }
    Ok(entry)
}

fn setting(value: ConfigValue) -> Json {
    let mut entry = json!({ "secret": value.is_secret() });
    if !value.0.contains_sealed() {
        entry["value"] = value.reveal_text().into();
        if value.is_structured() {
            entry["objectValue"] = value.0.reveal_deeply().to_masked_json();
        }
    }
    entry
}
