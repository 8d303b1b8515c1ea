//! `plumb blame`.

use clap::Args;
use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::context::{Context, JsonFlag};
use super::{output, times};
use crate::automation::{Revision, git};
use crate::model::{PropertyPath, Result};

#[derive(Args)]
pub(super) struct BlameArgs {
    /// A URN, or a name that only one resource has
    resource: String,
    /// A property, such as `tags.team` or `rules[0].port` [default: all of them]
    path: Option<PropertyPath>,
    /// Read only this many of the newest versions
    #[arg(long, value_name = "N")]
    versions: Option<usize>,
    /// Show secrets in plain text
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    json: JsonFlag,
}

impl BlameArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let workspace = if self.show_secrets {
            context.workspace().await
        } else {
            context.silent_workspace().await
        };
        let stack = workspace?.stack(context.args.stack.as_deref()).await?;
        let versions = self.versions.unwrap_or(usize::MAX);
        let mut blame = stack.blame(&self.resource, self.path.as_ref(), versions).await?;
        for version in &blame.unread {
            output::warn(format_args!(
                "version {version} cannot be read, so its changes count for the next"
            ));
        }
        for revision in blame.revisions.iter_mut().filter(|_| self.show_secrets) {
            if revision.old.contains_sealed() || revision.new.contains_sealed() {
                let version = revision.update.version;
                output::warn(format_args!(
                    "the key to the secrets of version {version} is not at hand"
                ));
            }
            revision.old = revision.old.reveal_deeply();
            revision.new = revision.new.reveal_deeply();
        }
        if self.json.is_set() {
            return output::json(&blame.revisions.iter().map(as_json).collect::<Vec<_>>());
        }
        let rows = blame.revisions.iter().flat_map(|it| as_rows(it, self.path.is_some()));
        output::table(
            ["VERSION", "WHEN", "WHO", "KIND", "COMMIT", "MESSAGE", "CHANGE"],
            &rows.collect::<Vec<_>>(),
        )
    }
}

fn as_rows(revision: &Revision, has_path: bool) -> Vec<[String; 7]> {
    let update = &revision.update;
    let mut heading = [
        update.version.to_string(),
        times::ago(update.started, Timestamp::now()),
        update.author().unwrap_or_default().to_owned(),
        update.kind.clone(),
        git::short(update.commit().unwrap_or_default()).to_owned(),
        update.message.lines().next().unwrap_or_default().to_owned(),
    ];
    let row = |change| {
        let [version, when, who, kind, commit, message] = std::mem::take(&mut heading);
        [version, when, who, kind, commit, message, change]
    };
    revision.lines(has_path).into_iter().map(row).collect()
}

fn as_json(revision: &Revision) -> Json {
    let update = &revision.update;
    json!({
        "version": update.version,
        "message": update.message,
        "old": revision.old.to_masked_json(),
        "new": revision.new.to_masked_json(),
        "who": update.author(),
        "when": times::for_json(update.started),
        "kind": update.kind,
        "commit": update.commit(),
        "inDoubt": revision.is_in_doubt,
    })
}
