//! `plumb about`

mod facts;

use clap::Args;

use self::facts::{About, StackFacts, Tool};
use super::context::JsonFlag;
use super::{Context, output};
use crate::model::Result;

#[derive(Args)]
pub(super) struct AboutArgs {
    #[command(flatten)]
    json: JsonFlag,
}

impl AboutArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let about = About::gather(context.workspace().await, context.args.stack.as_deref()).await;
        if self.json.is_set() {
            return output::json(&about);
        }
        let About { version, os, arch, pulumi_version, .. } = about;
        let project = about.project.map(|it| {
            let runtime = it.runtime.as_deref().unwrap_or("no runtime");
            format!("{} ({runtime}), {}", it.name, it.path.display())
        });
        let stack = about.stack.map(|it| {
            let StackFacts { name, resources, pending_operations, locked } = it;
            let lock = if locked { ", locked" } else { "" };
            format!("{name}: {resources} resources, {pending_operations} pending operations{lock}")
        });
        let facts = [
            ("plumb", Some(format!("{version} on {os} {arch}, following Pulumi {pulumi_version}"))),
            ("Project", project),
            ("Backend", about.backend.map(|it| format!("{}, as {}", it.url, it.user))),
            ("Stack", stack),
            ("Logs", about.log_directory.map(|it| it.display().to_string())),
        ];
        for (label, fact) in facts {
            output::line(format_args!("{label:9}{}", fact.as_deref().unwrap_or("none")))?;
        }
        for (heading, tools) in [("RUNTIME", about.runtimes), ("PROVIDER", about.plugins)] {
            if !tools.is_empty() {
                output::line("")?;
                let rows: Vec<_> = tools.into_iter().map(row).collect();
                output::table([heading, "VERSION", "WHERE"], &rows)?;
            }
        }
        for error in &about.errors {
            output::warn(error);
        }
        Ok(())
    }
}

fn row(tool: Tool) -> [String; 3] {
    let place = match tool.path {
        Some(path) => path.display().to_string(),
        None if tool.built_in => "built in".to_owned(),
        None => "missing".to_owned(),
    };
    [tool.name, tool.version.unwrap_or_default(), place]
}
