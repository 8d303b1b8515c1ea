//! `stack init`, `select`, `rm`, `rename` and `change-secrets-provider`.

use std::io::BufRead;

use clap::Args;

use crate::automation::{NewStack, Question, Removal, Stack, Workspace};
use crate::blocking;
use crate::cli::confirmation::Confirmation;
use crate::cli::context::Context;
use crate::cli::{output, prompt};
use crate::model::{Context as _, Error, ErrorKind, PendingKind, Result};

#[derive(Args)]
pub(super) struct InitArgs {
    name: Option<String>,
    /// `passphrase`, or a key such as awskms://alias/pulumi
    #[arg(long, value_name = "PROVIDER")]
    secrets_provider: Option<String>,
    /// Start with this stack's config
    #[arg(long, value_name = "STACK")]
    copy_config_from: Option<String>,
    /// Leave the selection as it is
    #[arg(long)]
    no_select: bool,
    #[arg(short, long, hide = true)]
    yes: bool,
}

impl InitArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let name = required(context.stack_name(self.name.as_deref())?)?;
        let workspace = context.workspace().await?;
        let config_source = match &self.copy_config_from {
            Some(other) => Some(workspace.other_stack(other).await?),
            None => None,
        };
        let stack = create(&workspace, name, self.secrets_provider, config_source.as_ref()).await?;
        if self.no_select || workspace.project_name().is_none() {
            return Ok(());
        }
        select_new(stack, name).await
    }
}

fn required(name: Option<&str>) -> Result<&str> {
    name.ok_or_else(|| {
        Error::new(ErrorKind::Usage, "the stack's name is missing")
            .with_hint("name it, as in `dev`; `plumb stack ls` lists those that exist")
    })
}

async fn create(
    workspace: &Workspace,
    name: &str,
    secrets_provider: Option<String>,
    config_source: Option<&Stack>,
) -> Result<Stack> {
    let created =
        workspace.create_stack_from(name, NewStack { secrets_provider }, config_source).await;
    let Some(stack) = output::warn_if_applied(created)? else {
        return workspace.stack(Some(name)).await;
    };
    output::note(format_args!("Created stack '{}' in {}", stack.name(), workspace.backend_url()));
    Ok(stack)
}

async fn select(stack: Stack) -> Result<()> {
    blocking::run(move || stack.select()).await
}

async fn select_new(stack: Stack, name: &str) -> Result<()> {
    let selected = select(stack).await.map_err(|error| {
        let error = error.after_applying(format_args!("the stack {name} is created"));
        error.with_hint(format_args!("`plumb stack select {name}` selects it"))
    });
    output::warn_if_applied(selected).map(drop)
}

#[derive(Args)]
pub(super) struct SelectArgs {
    name: Option<String>,
    /// Create the stack if it does not exist
    #[arg(short, long)]
    create: bool,
    /// The key for a stack that is created
    #[arg(long, value_name = "PROVIDER")]
    secrets_provider: Option<String>,
}

impl SelectArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let name = required(context.stack_name(self.name.as_deref())?)?;
        let workspace = context.workspace().await?;
        match workspace.stack(Some(name)).await {
            Err(error) if error.kind() == ErrorKind::StackMissing && self.create => {
                let stack = create(&workspace, name, self.secrets_provider, None).await?;
                select_new(stack, name).await
            }
            found => select(found?).await,
        }
    }
}

#[derive(Args)]
pub(super) struct RemoveArgs {
    /// The stack [default: the selected one]
    name: Option<String>,
    /// Remove it although it has resources or pending creates, which stay in the cloud
    #[arg(short, long)]
    force: bool,
    /// Keep its config file
    #[arg(long)]
    preserve_config: bool,
    /// Remove its backups too
    #[arg(long)]
    remove_backups: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
}

impl RemoveArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let name = context.stack_name(self.name.as_deref())?;
        let stack = context.workspace().await?.stack_to_recover(name).await?;
        if self.force {
            warn_of_pending_creates(&stack).await?;
        }
        let warning = format!("This removes the stack {} and its history.", stack.identity());
        context
            .confirm(self.yes, Confirmation::about([&stack], &warning).by_name(stack.name()))
            .await?;
        let Self { force, preserve_config: keep_config, remove_backups, .. } = self;
        output::warn_if_applied(
            stack.remove(Removal { force, keep_config, remove_backups }).await,
        )?;
        output::note(format_args!("Removed stack '{}'", stack.name()));
        Ok(())
    }
}

async fn warn_of_pending_creates(stack: &Stack) -> Result<()> {
    let state = match stack.state().await {
        Err(error) if matches!(error.kind(), ErrorKind::CorruptState | ErrorKind::NewerFormat) => {
            output::warn(format_args!("what this stack manages is not known: {error}"));
            return Ok(());
        }
        Err(error) if error.kind() == ErrorKind::StackMissing => return Ok(()),
        loaded => loaded?,
    };
    for operation in state.pending_operations.iter().filter(|it| it.kind == PendingKind::Creating) {
        let urn = &operation.resource.urn;
        output::warn(format_args!("{urn} may exist, and only this stack records that"));
    }
    Ok(())
}

#[derive(Args)]
pub(super) struct RenameArgs {
    /// A name, or organization/project/name to change the project too
    new_name: String,
}

impl RenameArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let workspace = context.workspace().await?;
        let stack = workspace.stack_to_recover(context.args.stack.as_deref()).await?;
        let Some(renamed) = output::warn_if_applied(stack.rename(&self.new_name).await)? else {
            return Ok(());
        };
        // As Pulumi prints it, for clients that read it.
        let (old, new) = (stack.identity(), renamed.identity());
        let is_moved = new.project != old.project;
        let new_name = if is_moved { new.to_string() } else { new.stack.clone() };
        output::line(format_args!("Renamed {} to {new_name}", old.stack))?;
        if is_moved {
            output::note(
                "Now change `name` in Pulumi.yaml, and the config keys that start with it.",
            );
        }
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct ChangeKeyArgs {
    /// `default`, `passphrase`, or a key such as awskms://alias/pulumi. To go from one passphrase
    /// to another without a terminal, give the new one on stdin
    provider: String,
}

impl ChangeKeyArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let stack = context.stack().await?;
        let workspace = stack.workspace();
        let to_passphrase = self.provider == "passphrase"
            || (self.provider == "default" && !workspace.is_on_pulumi_cloud());
        let from_passphrase =
            stack.state().await?.secrets_providers.is_some_and(|old| old.kind == "passphrase");
        let mut new_passphrase = None;
        if to_passphrase && context.is_interactive() {
            new_passphrase =
                Some(blocking::run(|| prompt::passphrase(Question::NewPassphrase)).await?);
        } else if to_passphrase && from_passphrase {
            new_passphrase = Some(blocking::run(passphrase_from_stdin).await?);
        }
        let opens_history =
            output::warn_if_applied(stack.change_key(&self.provider, new_passphrase).await)?;
        output::note("The state and the config are under the new key.");
        if opens_history == Some(false) {
            output::note(
                "The history still needs the old key: its service, or its passphrase in \
                 PLUMB_FORMER_PASSPHRASE.",
            );
        }
        output::note("The old key opens what it did before. If it leaked, change the secrets too.");
        Ok(())
    }
}

fn passphrase_from_stdin() -> Result<String> {
    let line = std::io::stdin().lock().lines().next().transpose().context("cannot read stdin")?;
    let passphrase = line.map(|line| line.trim_start_matches('\u{feff}').trim().to_owned());
    passphrase.ok_or_else(|| {
        Error::new(ErrorKind::Usage, "the new passphrase is missing").with_hint("give it on stdin")
    })
}
