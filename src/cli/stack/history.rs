//! `stack history`.

use clap::Args;
use jiff::Timestamp;
use serde_json::{Map, Value as Json, json};

use crate::automation::{Stack, Update};
use crate::cli::context::{Context, JsonFlag};
use crate::cli::{output, times};
use crate::model::{ConfigValue, Result};

/// A change of config is told by the run before, which may be this far back.
const MOST_EDITS_IN_A_ROW: usize = 10;

#[derive(Args)]
pub(super) struct HistoryArgs {
    /// How many updates to list; 0 is all
    #[arg(long, value_name = "N", default_value_t = 10)]
    page_size: usize,
    /// Which page to list; the first has the newest
    #[arg(long, value_name = "N", default_value_t = 1)]
    page: usize,
    /// List only the updates that have this text on record, in any case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    search: Option<String>,
    /// Show each one's author, build, config changes, skips, approvers and errors
    #[arg(long)]
    details: bool,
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
        let (updates, listed): (_, Vec<_>) = if let Some(text) = &self.search {
            let (updates, text) = (stack.history(0, usize::MAX).await?, text.to_lowercase());
            let has_text = |at: &usize| updates[*at].searchable(&updates[at + 1..]).contains(&text);
            let found = (0..updates.len()).filter(has_text).skip(skip).take(count).collect();
            (updates, found)
        } else {
            let earlier = if self.details { MOST_EDITS_IN_A_ROW } else { 0 };
            let updates = stack.history(skip, count.saturating_add(earlier)).await?;
            let listed = (0..updates.len().min(count)).collect();
            (updates, listed)
        };
        if self.json.is_set() {
            let mut entries = Vec::new();
            for at in listed {
                let mut entry = entry(&stack, &updates[at], self.show_secrets).await?;
                if self.details || self.search.is_some() {
                    entry["number"] = updates[at].version.into();
                }
                entries.push(entry);
            }
            return output::json(&entries);
        }
        if self.details {
            return listed
                .into_iter()
                .try_for_each(|at| self.print(&updates[at], &updates[at + 1..]));
        }
        let rows: Vec<_> = listed.into_iter().map(|at| self.row(&updates[at])).collect();
        output::table(
            ["VERSION", "WHEN", "WHO", "KIND", "RESULT", "CHANGES", "COMMIT", "MESSAGE"],
            &rows,
        )
    }

    fn print(&self, update: &Update, earlier: &[Update]) -> Result<()> {
        let [version, when, _, kind, result, changes, ..] = self.row(update);
        let who = update.author().map(|name| format!(" by {name}")).unwrap_or_default();
        output::line(format_args!("Version {version}: {kind} {result}, {when}{who}"))?;
        let changes = Some(("changes", changes)).filter(|(_, changes)| !changes.is_empty());
        for (word, text) in changes.into_iter().chain(update.facts(earlier)) {
            output::line(format_args!("  {word:10}{}", text.replace('\n', "\n            ")))?;
        }
        output::line("")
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
