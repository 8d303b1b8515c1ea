//! The edits of one state, each shown before it is made.

use clap::{Args, Subcommand};

use super::resolve;
use crate::automation::{Edit, EditPreview, Stack};
use crate::cli::confirmation::Confirmation;
use crate::cli::context::Context;
use crate::cli::deploy::quiet_preview;
use crate::cli::editor::Draft;
use crate::cli::output;
use crate::cli::report::Listing;
use crate::cli::stack::differences;
use crate::model::{Error, ErrorKind, Resource, Result, Urn};

#[derive(Subcommand)]
pub(super) enum EditCommand {
    /// Forget resources, and leave them in the cloud
    #[command(aliases = ["remove", "rm"])]
    Delete {
        #[command(flatten)]
        chosen: ResourceArgs,
        /// Also forget what depends on them
        #[arg(long)]
        target_dependents: bool,
        /// Forget them although they are protected
        #[arg(long)]
        force: bool,
        /// Which copy, where a replace has left several under one URN
        #[arg(long, conflicts_with_all = ["all", "target_dependents"])]
        id: Option<String>,
    },
    /// Give a resource another name
    Rename {
        /// A URN, or a name that only one resource has
        #[arg(required_unless_present = "likely")]
        resource: Option<String>,
        #[arg(required_unless_present = "likely")]
        new_name: Option<String>,
        /// Preview, and follow what looks renamed or moved in the program: this resource, or all
        #[arg(long, conflicts_with = "new_name")]
        likely: bool,
    },
    /// Refuse to delete or replace resources
    Protect(ResourceArgs),
    /// Allow resources to be deleted and replaced
    Unprotect(ResourceArgs),
    /// Have the next update replace resources
    Taint(ResourceArgs),
    /// Take back a taint
    Untaint(ResourceArgs),
    /// Mend a state that fails its checks, or that has another stack's or project's URNs
    Repair,
    /// Put back the records of a version, to undo an edit. `rollback` is what deploys one again
    Restore {
        /// A number from `stack history`
        version: u64,
    },
}

#[derive(Args)]
pub(super) struct ResourceArgs {
    /// URNs, or names that only one resource has
    #[arg(required_unless_present = "all")]
    resources: Vec<String>,
    /// Every resource
    #[arg(long, conflicts_with = "resources")]
    all: bool,
}

impl EditCommand {
    pub async fn run(self, context: &Context, yes: bool) -> Result<()> {
        let stack = context.stack().await?;
        let preview = stack.preview_edit(self.edit(&stack).await?).await?;
        show_and_apply(context, &stack, preview, yes).await
    }

    async fn edit(self, stack: &Stack) -> Result<Edit> {
        Ok(match self {
            Self::Delete { chosen, id: Some(id), force, .. } => {
                match <[Urn; 1]>::try_from(chosen.urns(stack, |_| true).await?) {
                    Ok([urn]) => Edit::DeleteCopy { urn, id, force },
                    Err(_) => return Err(Error::new(ErrorKind::Usage, "--id takes one resource")),
                }
            }
            Self::Delete { chosen, target_dependents: dependents, force, .. } => {
                Edit::Delete { urns: chosen.urns(stack, |_| true).await?, dependents, force }
            }
            Self::Rename { resource: Some(resource), new_name: Some(name), .. } => {
                let urn = resolve(stack, vec![resource]).await?.swap_remove(0);
                Edit::Rename { urn, name }
            }
            Self::Rename { resource, .. } => likely_renames(stack, resource.as_deref()).await?,
            Self::Protect(chosen) => {
                Edit::Protect { urns: chosen.urns(stack, |_| true).await?, protect: true }
            }
            Self::Unprotect(chosen) => {
                Edit::Protect { urns: chosen.urns(stack, |it| it.protect).await?, protect: false }
            }
            Self::Taint(chosen) => Edit::Taint {
                urns: chosen.urns(stack, Resource::is_cloud_object).await?,
                taint: true,
            },
            Self::Untaint(chosen) => {
                Edit::Taint { urns: chosen.urns(stack, |it| it.taint).await?, taint: false }
            }
            Self::Repair => Edit::Repair,
            Self::Restore { version } => Edit::Restore { version },
        })
    }
}

async fn likely_renames(stack: &Stack, resource: Option<&str>) -> Result<Edit> {
    let plan = quiet_preview(stack).await?.plan;
    let is_meant = |urn: &&Urn| resource.is_none_or(|it| it == urn.as_str() || it == urn.name());
    let urns = plan.renames().iter().flat_map(|rename| [&rename.from, &rename.to]);
    let urns: Vec<_> = urns.filter(is_meant).cloned().collect();
    Edit::for_renames(&plan, &urns).ok_or_else(|| {
        let what = resource.map_or("nothing looks".to_owned(), |it| format!("{it} does not look"));
        Error::other(format!("{what} renamed or moved in the program"))
            .with_hint("leave out --likely, and give the resource and its new name")
    })
}

/// The secrets stay encrypted in the editor.
pub(super) async fn by_hand(context: &Context, yes: bool) -> Result<()> {
    if !yes && !context.is_interactive() {
        return Err(Error::new(ErrorKind::Usage, "there is no terminal to open an editor on")
            .with_hint(
                "edit what `plumb stack export` prints, for `plumb stack import --file FILE`",
            ));
    }
    context.check_writable()?;
    let stack = context.stack().await?;
    let exported = stack.state().await?;
    let draft = Draft::new(&stack.export(exported.clone(), false).await?, ".json")?;
    draft.edit(None).await?;
    let applied = async {
        let preview = stack.preview_edited(&exported, draft.text()?.into_bytes()).await?;
        show_and_apply(context, &stack, preview, yes).await
    };
    applied.await.inspect_err(|_| draft.keep("mend it for `plumb stack import --file FILE`"))
}

async fn show_and_apply(
    context: &Context,
    stack: &Stack,
    preview: EditPreview,
    yes: bool,
) -> Result<()> {
    if preview.changes_nothing() {
        return output::line("There is nothing to change.");
    }
    output::line(format_args!(
        "{}. This changes the state only, not the cloud.\n",
        preview.description
    ))?;
    for fault in preview.before.faults() {
        output::line(format_args!("  mends: {fault}"))?;
    }
    let listing = Listing::new(context.styling());
    output::raw(differences(&preview.before, &preview.after, &listing).as_bytes())?;
    output::line("")?;
    for warning in preview.warnings() {
        output::warn(warning);
    }
    let forgets = preview.after.resources.len() < preview.before.resources.len();
    let is_endangered = !yes && forgets && stack.is_production().await?;
    let question = Confirmation::about([stack], "Write this state?");
    context.confirm(yes, question.by_name_if_production(is_endangered, stack.name())).await?;
    let applied = stack.apply_with_undo(preview).await?;
    if let Some(warning) = applied.warning {
        output::warn(warning.message_and_hint());
    }
    match applied.undo_version {
        Some(version) => {
            output::advise(format_args!("Done. `plumb state restore {version}` undoes it."))
        }
        None => output::line("Done."),
    }
}

impl ResourceArgs {
    /// `--all` takes those that the edit makes sense for.
    async fn urns(self, stack: &Stack, applies_to: impl Fn(&Resource) -> bool) -> Result<Vec<Urn>> {
        if !self.all {
            return resolve(stack, self.resources).await;
        }
        let records = stack.state().await?.resources;
        Ok(records
            .iter()
            .filter(|record| applies_to(record))
            .map(|record| record.urn.clone())
            .collect())
    }
}
