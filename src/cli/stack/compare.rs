//! `stack diff`.

use clap::Args;

use super::{against, state_of};
use crate::cli::context::Context;
use crate::cli::output;
use crate::cli::report::{DIFF_INDENT, Listing};
use crate::cli::style::Style;
use crate::diff::{self, Diff, Reveal};
use crate::model::{Action, Error, ErrorKind, Result, Snapshot, printable};

#[derive(Args)]
pub(super) struct DiffArgs {
    /// A number from `stack history` [default: the one before the newest]
    from: Option<u64>,
    /// Another [default: the state as it is now]
    to: Option<u64>,
    /// Compare with another stack instead, as both are now
    #[arg(long, value_name = "STACK", conflicts_with_all = ["from", "to"])]
    against: Option<String>,
    /// Show secrets in plain text
    #[arg(long)]
    show_secrets: bool,
}

impl DiffArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let stack = if self.show_secrets {
            context.stack().await?
        } else {
            context.silent_workspace().await?.stack(context.args.stack.as_deref()).await?
        };
        let mut listing = Listing::new(context.styling());
        if self.show_secrets {
            listing.masking.reveal = Reveal::Everything;
        }
        if let Some(other) = &self.against {
            return against::print(&stack, other, listing).await;
        }
        let from = match self.from {
            Some(version) => version,
            None => {
                let newest = stack.history(0, 1).await?.pop();
                let newest = newest.ok_or_else(|| Error::other("the stack has no history"))?;
                newest.version.saturating_sub(1)
            }
        };
        let old = if from == 0 { Snapshot::default() } else { stack.state_at(from).await? };
        let new = match self.to {
            Some(version) => stack.state_at(version).await?,
            None => state_of(&stack).await?,
        };
        let (old, new) = if self.show_secrets {
            (stack.decrypt(old).await?, stack.decrypt(new).await?)
        } else {
            // Ciphertexts differ from write to write, so only the key tells if a secret changed.
            match tokio::try_join!(stack.decrypt(old.clone()), stack.decrypt(new.clone())) {
                Ok(opened) => opened,
                Err(error) => {
                    if error.kind() != ErrorKind::PassphraseMissing {
                        output::warn(error);
                    }
                    output::note("Without the key, secrets cannot be compared.");
                    (old, new)
                }
            }
        };
        let text = differences(&old, &new, &listing);
        if text.is_empty() { output::line("No differences.") } else { output::raw(text.as_bytes()) }
    }
}

/// Each record that differs, and how.
pub(in crate::cli) fn differences(old: &Snapshot, new: &Snapshot, listing: &Listing) -> String {
    let mut text = String::new();
    for step in diff::snapshots(old, new) {
        let rename = diff::rename_of(&step);
        let (style, word) = match step.action {
            _ if rename.is_some() => (Style::Yellow, "~ renamed"),
            Action::Create => (Style::Green, "+ added  "),
            Action::Delete => (Style::Red, "- removed"),
            _ => (Style::Yellow, "~ changed"),
        };
        let name = match rename {
            Some(rename) => printable(&rename).replace('\n', "\\n"),
            None => listing.name(step.urn()),
        };
        text += &format!(
            "  {}  {}  {}\n",
            listing.styling.apply(style, word),
            listing.styling.apply(Style::Bold, &name),
            listing.styling.apply(Style::Faint, step.urn().type_token()),
        );
        if let (Some(old), Some(new)) = (&step.old, &step.new) {
            text += &listing
                .rows(&Diff::of_records(Some(old), Some(new), &listing.masking), DIFF_INDENT);
        }
    }
    text
}
