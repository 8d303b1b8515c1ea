//! The flags that choose several stacks, and `plumb estate`, which lists them.

use clap::Args;
use jiff::Timestamp;
use serde_json::json;

use super::context::{Context, JsonFlag};
use super::prompt::{self, Echo};
use super::{output, times};
use crate::automation::{Estate, MemberStatus, Request, Selection, upstream_first};
use crate::model::{Error, ErrorKind, Result};

#[derive(Args, Default)]
#[command(next_help_heading = "Several stacks")]
pub(super) struct EstateArgs {
    /// Take every project in this folder and below it that has the stack
    #[arg(long)]
    all: bool,
    /// Only the projects in this folder. `*` stops at a slash, and `**` does not
    #[arg(long, value_name = "DIR")]
    path: Vec<String>,
    /// Only the stacks that have this tag
    #[arg(long, value_name = "NAME[=VALUE]")]
    tag: Vec<String>,
    /// Only the projects whose files have changed since this Git revision, and what reads them
    #[arg(long, value_name = "REF")]
    changed_since: Option<String>,
    /// Also the stacks that the chosen ones read
    #[arg(long)]
    with_upstream: bool,
    /// Also the stacks that read the chosen ones
    #[arg(long)]
    with_downstream: bool,
    /// How many stacks may run at once [default: one for each processor, and at least 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    parallel_stacks: Option<u16>,
}

impl EstateArgs {
    /// Each of the other flags implies `--all`.
    pub fn is_set(&self) -> bool {
        self.all || self.has_filters() || self.parallel_stacks.is_some()
    }

    pub fn has_filters(&self) -> bool {
        self.selection() != Selection::default()
    }

    pub async fn select(&self, estate: &Estate, request: &Request) -> Result<Estate> {
        self.limit(estate.clone()).select(&self.selection(), request).await
    }

    pub fn limit(&self, mut estate: Estate) -> Estate {
        estate.parallel = self.parallel_stacks.map_or(estate.parallel, usize::from);
        estate
    }

    fn selection(&self) -> Selection {
        Selection {
            paths: self.path.clone(),
            tags: self.tag.clone(),
            changed_since: self.changed_since.clone(),
            upstream: self.with_upstream,
            downstream: self.with_downstream,
        }
    }
}

#[derive(Args)]
pub(super) struct OverviewArgs {
    #[command(flatten)]
    json: JsonFlag,
}

impl OverviewArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let estate = context.estate(false).await?;
        let statuses = estate.overview().await;
        let members = estate.members();
        let needs: Vec<_> = statuses.iter().map(|status| status.needs.clone()).collect();
        let ordered =
            upstream_first(&needs).into_iter().map(|member| (&members[member], &statuses[member]));
        if self.json.is_set() {
            let stacks = ordered.map(|(member, status)| {
                json!({
                    "stack": member.full_name(),
                    "path": member.path.to_string_lossy(),
                    "needs": status.needs.iter().map(|need| members[*need].full_name()).collect::<Vec<_>>(),
                    "lastUpdate": status.last_update.map(times::for_json),
                    "resourceCount": status.resource_count,
                    "locked": status.is_locked,
                    "waitingRuns": status.waiting.iter().map(|run| &run.id).collect::<Vec<_>>(),
                    "error": status.error.as_ref().map(Error::message),
                })
            });
            return output::json(&json!({"version": 1, "stacks": stacks.collect::<Vec<_>>()}));
        }
        let rows = ordered.map(|(member, status)| {
            let needs: Vec<_> = status.needs.iter().map(|need| members[*need].name()).collect();
            [
                member.name(),
                member.path.display().to_string(),
                needs.join(", "),
                status
                    .last_update
                    .map_or("never".into(), |time| times::ago(time, Timestamp::now())),
                status.resource_count.to_string(),
                remarks(status),
            ]
        });
        output::table(
            ["STACK", "PATH", "NEEDS", "LAST UPDATE", "RESOURCES", "STATUS"],
            &rows.collect::<Vec<_>>(),
        )
    }
}

fn remarks(status: &MemberStatus) -> String {
    let mut remarks: Vec<_> = status.error.iter().map(|error| format!("failed: {error}")).collect();
    if status.is_locked {
        remarks.push("locked".into());
    }
    remarks.extend(status.waiting.iter().map(|run| format!("{} is waiting", run.id)));
    remarks.join(", ")
}

/// For a console that was opened without `--stack`.
pub(super) async fn choose_name(context: &Context) -> Result<String> {
    let names: Vec<_> =
        Estate::names(".", context.workspace_options()).await?.into_iter().collect();
    let first = match &names[..] {
        [] => {
            return Err(Error::new(
                ErrorKind::StackMissing,
                "none of the projects below this folder has a stack",
            )
            .with_hint("in a project's folder, `plumb stack init NAME` creates one"));
        }
        [only] => return Ok(only.clone()),
        [first, ..] => first,
    };
    let question = format!("Which stacks: {}? [{first}]", names.join(", "));
    let answer = prompt::ask(question, Echo::Shown).await?;
    Ok(if answer.trim().is_empty() { first } else { answer.trim() }.to_owned())
}
