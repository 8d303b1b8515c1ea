//! `plumb about`

use clap::Args;

use super::context::JsonFlag;
use super::{Context, output};
use crate::automation::{About, Part};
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
            let (resources, pending) = (it.resources, it.pending_operations);
            let lock = if it.locked { ", locked" } else { "" };
            format!("{}: {resources} resources, {pending} pending operations{lock}", it.name)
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
        for (heading, parts) in [("RUNTIME", about.runtimes), ("PROVIDER", about.plugins)] {
            if !parts.is_empty() {
                output::line("")?;
                output::table(
                    [heading, "VERSION", "WHERE"],
                    &Vec::from_iter(parts.into_iter().map(row)),
                )?;
            }
        }
        about.errors.iter().for_each(output::warn);
        Ok(())
    }
}

fn row(part: Part) -> [String; 3] {
    let place = match part.path {
        Some(path) => path.display().to_string(),
        None if part.built_in => "built in".to_owned(),
        None => "missing".to_owned(),
    };
    [part.name, part.version.unwrap_or_default(), place]
}
