//! `plumb verify`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::runs;
use crate::automation::{Approvers, Verified, VerifyOptions};
use crate::cli::context::{Context, JsonFlag};
use crate::cli::output;
use crate::model::Result;

#[derive(Args)]
pub(in crate::cli) struct VerifyArgs {
    /// Its ID, or the end of that [default: the newest entry of the history]
    run: Option<String>,
    /// The allowed_signers file to check the signatures against
    #[arg(long, value_name = "FILE")]
    approvers: PathBuf,
    /// Ask for at least this many people, whatever the run asked for
    #[arg(long, value_name = "N", default_value_t = 1)]
    approvals: usize,
    /// What the stack was called then, if it has been renamed since
    #[arg(long, value_name = "STACK")]
    former_name: Option<String>,
    #[command(flatten)]
    json: JsonFlag,
}

impl VerifyArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let mut options = VerifyOptions::new(Approvers::read(&self.approvers)?);
        options.needed = self.approvals;
        options.former_name = self.former_name;
        let verified = runs(context).await?.verify(self.run.as_deref(), &options).await?;
        if self.json.is_set() {
            return output::json(&verified.iter().map(as_json).collect::<Vec<_>>());
        }
        let Some(first) = verified.first() else { return Ok(()) };
        output::line(format_args!("Version {}, the run {}", first.version, first.run))?;
        if let Some(requester) = &first.requested_by {
            output::line(format_args!("  requested by {requester}"))?;
        }
        for request in &verified {
            let subject = if request.is_for_plan { "the plan" } else { "held steps" };
            output::line(format_args!("  {subject}: signed by {}", request.by.join(", ")))?;
            for key in &request.skipped {
                output::line(format_args!("    without {}", key.urn))?;
            }
        }
        output::line(if first.matches_log {
            "The signatures are good, and are for what the run's log shows."
        } else {
            "The signatures are good. The log that they are for is no longer there as it was written."
        })
    }
}

fn as_json(request: &Verified) -> serde_json::Value {
    json!({
        "run": request.run,
        "version": request.version,
        "subject": if request.is_for_plan { "plan" } else { "steps" },
        "digest": request.digest,
        "approvedBy": request.by,
        "requestedBy": request.requested_by,
        "skipped": request.skipped.iter().map(|key| key.urn.as_str()).collect::<Vec<_>>(),
        "matchesLog": request.matches_log,
    })
}
