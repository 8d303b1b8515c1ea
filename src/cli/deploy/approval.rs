//! The flags that have a run wait for reviewers, and tell a team about it.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use crate::automation::{ApprovalRules, Approvers, Request};
use crate::cli::output;
use crate::model::{Result, Timeouts};

const HEADING: &str = "Approval from elsewhere";
pub(super) const HOOK_VARIABLE: &str = "PLUMB_HOOK";

#[derive(Args)]
pub(super) struct ApprovalArgs {
    /// Publish the plan in the backend, and wait for `plumb approve` or `plumb reject`
    #[arg(long, conflicts_with_all = ["skip_preview", "preview_only"])]
    #[arg(help_heading = HEADING)]
    pub wait_for_approval: bool,
    /// Give up after this long, and exit with code 8 [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = Timeouts::duration, requires = "wait_for_approval")]
    #[arg(help_heading = HEADING)]
    approval_timeout: Option<Duration>,
    /// Count only answers that are signed with a key in this allowed_signers file
    #[arg(long, value_name = "FILE", requires = "wait_for_approval")]
    #[arg(help_heading = HEADING)]
    approvers: Option<PathBuf>,
    /// How many of those people must approve [default: 1]
    #[arg(long, value_name = "N", requires = "wait_for_approval")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    #[arg(help_heading = HEADING)]
    approvals: Option<u16>,
    /// Who asks for the run. Their own approval does not count
    #[arg(long, value_name = "NAME", requires = "wait_for_approval")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    #[arg(help_heading = HEADING)]
    requested_by: Option<String>,
    /// A shell command to run when the run starts to wait, and when it ends
    #[arg(long, value_name = "COMMAND", env = HOOK_VARIABLE, hide_env_values = true)]
    #[arg(help_heading = HEADING)]
    hook: Option<String>,
}

impl ApprovalArgs {
    pub fn apply(self, request: &mut Request) -> Result<()> {
        request.hook = self.hook;
        if !self.wait_for_approval {
            return Ok(());
        }
        let mut rules = ApprovalRules {
            approvers: self.approvers.as_deref().map(Approvers::read).transpose()?,
            requested_by: self.requested_by,
            ..ApprovalRules::default()
        };
        rules.needed = self.approvals.map_or(rules.needed, usize::from);
        rules.timeout = self.approval_timeout.unwrap_or(rules.timeout);
        rules.check()?;
        if let Some(name) = rules.requested_by.as_ref().filter(|_| rules.has_unlisted_requester()) {
            output::warn(format_args!(
                "no approver is called {name}, so if they are listed by another name they can \
                 approve their own run"
            ));
        }
        request.approval = Some(rules);
        Ok(())
    }
}
