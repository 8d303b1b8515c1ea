//! `stack ls`.

use clap::Args;
use jiff::Timestamp;
use serde::Serialize;

use crate::automation::{StackSummary, Workspace};
use crate::cli::context::{Context, JsonFlag};
use crate::cli::{output, times};
use crate::model::Result;

#[derive(Args)]
pub(super) struct ListArgs {
    /// Those of every project
    #[arg(short, long)]
    all: bool,
    /// Those of this project
    #[arg(short, long)]
    project: Option<String>,
    /// Those of this organization
    #[arg(short, long)]
    organization: Option<String>,
    /// Those with this tag
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    tag: Option<String>,
    #[command(flatten)]
    json: JsonFlag,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    name: &'a str,
    current: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_update: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    update_in_progress: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_count: Option<usize>,
}

impl ListArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let workspace = context.workspace().await?;
        let all = self.all || self.project.is_some() || workspace.project_name().is_none();
        let mut stacks = Vec::new();
        for mut stack in workspace.stacks(all).await? {
            if self.matches(&workspace, &stack).await? {
                if context.args.fully_qualify_stack_names {
                    stack.name = stack.identity.to_string();
                }
                stacks.push(stack);
            }
        }
        if self.json.is_set() {
            let entries = stacks.iter().map(|stack| Entry {
                name: &stack.name,
                current: stack.current,
                last_update: stack.last_update.map(times::for_json),
                update_in_progress: stack.update_in_progress,
                resource_count: stack.resource_count,
            });
            return output::json(&entries.collect::<Vec<_>>());
        }
        let rows = stacks.iter().map(|stack| {
            let when = match stack.last_update {
                _ if stack.update_in_progress => "locked".into(),
                Some(time) => times::ago(time, Timestamp::now()),
                None => "n/a".into(),
            };
            [
                format!("{}{}", stack.name, if stack.current { "*" } else { "" }),
                when,
                stack.resource_count.map_or("n/a".into(), |count| count.to_string()),
            ]
        });
        output::table(["NAME", "LAST UPDATE", "RESOURCE COUNT"], &rows.collect::<Vec<_>>())
    }

    async fn matches(&self, workspace: &Workspace, stack: &StackSummary) -> Result<bool> {
        let identity = &stack.identity;
        if self.project.as_ref().is_some_and(|wanted| *wanted != identity.project)
            || self.organization.as_ref().is_some_and(|wanted| *wanted != identity.organization)
        {
            return Ok(false);
        }
        let Some(filter) = &self.tag else { return Ok(true) };
        let tags = workspace.stack(Some(&stack.name)).await?.tags().await?;
        Ok(match filter.split_once('=') {
            Some((name, value)) => tags.get(name).is_some_and(|actual| actual == value),
            None => tags.contains_key(filter),
        })
    }
}
