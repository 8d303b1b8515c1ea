//! `state move`.

use clap::Args;

use super::resolve;
use crate::cli::confirmation::Confirmation;
use crate::cli::context::Context;
use crate::cli::output;
use crate::model::Result;

#[derive(Args)]
pub(super) struct MoveArgs {
    /// URNs, or names that only one resource has
    #[arg(required = true)]
    resources: Vec<String>,
    /// The stack to move them from [default: the selected one]
    #[arg(long, value_name = "STACK", required_unless_present = "dest")]
    source: Option<String>,
    /// The stack to move them to [default: the selected one]
    #[arg(long, value_name = "STACK")]
    dest: Option<String>,
    /// Move their parents too
    #[arg(long)]
    include_parents: bool,
}

impl MoveArgs {
    pub async fn run(self, context: &Context, yes: bool) -> Result<()> {
        let workspace = context.workspace().await?;
        let selected = context.args.stack.as_deref();
        if self.dest.is_none() || self.dest.as_deref() == selected {
            // `--config-file` is for the selected stack, so that is opened first.
            workspace.stack(selected).await?;
        }
        if let Some(source) = &self.source {
            crate::cli::advice::name_stack(source);
        }
        let source = workspace.stack(self.source.as_deref().or(selected)).await?;
        let destination = workspace.stack(self.dest.as_deref().or(selected)).await?;
        let urns = resolve(&source, self.resources).await?;
        let preview = source.preview_move(&urns, self.include_parents, &destination).await?;

        output::line(format_args!(
            "Move from {} to {}:",
            source.identity(),
            destination.identity()
        ))?;
        preview.moved.iter().try_for_each(|urn| output::line(format_args!("  {urn}")))?;
        for (user, used) in &preview.severed {
            output::warn(format_args!("{} will no longer depend on {}", user.name(), used.name()));
        }
        context
            .confirm(yes, Confirmation::about([&source, &destination], "Write both states?"))
            .await?;
        output::warn_if_applied(preview.apply().await)?;
        output::line("Done. Move their code too, before the next update of either stack.")
    }
}
