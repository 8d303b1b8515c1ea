//! What every command is given: the global flags, and ways to open a stack and to ask the user.

use std::path::PathBuf;

use clap::Args;

use crate::automation::{Stack, Workspace, WorkspaceOptions};
use crate::model::{Context as _, Result};

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct GlobalArgs {
    /// The stack to use instead of the selected one
    #[arg(short, long, global = true, env = "PULUMI_STACK", hide_env_values = true)]
    pub stack: Option<String>,
    /// Run as if started in this folder
    #[arg(short = 'C', long, global = true, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
}

pub(super) struct Context {
    pub args: GlobalArgs,
}

impl Context {
    /// Changes into the folder that `--cwd` names, so relative paths need no further care.
    pub fn new(args: GlobalArgs) -> Result<Self> {
        if let Some(directory) = &args.cwd {
            std::env::set_current_dir(directory)
                .with_context(|| format!("cannot change to {}", directory.display()))?;
        }
        Ok(Self { args })
    }

    /// Whether there is a terminal to ask questions on.
    pub fn is_interactive(&self) -> bool {
        todo!()
    }

    pub async fn workspace(&self) -> Result<Workspace> {
        Workspace::open(".", WorkspaceOptions::default()).await
    }

    /// The stack that `--stack` names, or the selected one.
    pub async fn stack(&self) -> Result<Stack> {
        self.workspace().await?.stack(self.args.stack.as_deref()).await
    }

    /// Calls `attempt` again, having asked for the passphrase, for as long as it lacks the right one.
    pub async fn with_passphrase<T>(
        &self,
        _workspace: &Workspace,
        _attempt: impl AsyncFn() -> Result<T>,
    ) -> Result<T> {
        todo!()
    }

    /// Passes if `yes` is set or the user agrees. No terminal never means yes.
    pub fn confirm(&self, _yes: bool, _question: &str) -> Result<()> {
        todo!()
    }

    /// Asks for a line of text, which is not echoed if it is `hidden`.
    pub fn ask(&self, _question: &str, _hidden: bool) -> Result<String> {
        todo!()
    }
}
