//! The commands for runs that another process has started. They need only the backend.

mod answer;
mod verify;

use std::path::{Path, PathBuf};

use clap::Args;
use jiff::Timestamp;
use serde_json::{Value as Json, json};

pub(super) use self::answer::{ApproveArgs, RejectArgs};
pub(super) use self::verify::VerifyArgs;
use super::context::{Context, JsonFlag};
use super::report::{self, ViewArgs};
use super::{deploy, output, prompt, times};
use crate::automation::{Runs, SigningKey};
use crate::blocking;
use crate::console::{Launch, Opening};
use crate::model::{Error, ErrorKind, Result, RunInfo};

#[derive(Args)]
pub(super) struct RunsArgs {
    #[command(flatten)]
    json: JsonFlag,
}

impl RunsArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let runs = runs(context).await?.list().await?;
        if self.json.is_set() {
            return output::json(&runs.iter().map(as_json).collect::<Vec<_>>());
        }
        let rows: Vec<_> = runs.iter().map(as_row).collect();
        output::table(["ID", "STACK", "OPERATION", "STATUS", "WHO", "WHEN", "MESSAGE"], &rows)
    }
}

fn as_row(run: &RunInfo) -> [String; 7] {
    [
        run.id.clone(),
        format!("{}/{}", run.stack.project, run.stack.stack),
        run.operation.noun().to_owned(),
        run.status.to_string(),
        run.who(),
        times::ago(run.started, Timestamp::now()),
        run.message.lines().next().unwrap_or_default().to_owned(),
    ]
}

fn as_json(run: &RunInfo) -> Json {
    json!({
        "id": run.id,
        "stack": run.stack.to_string(),
        "operation": run.operation.noun(),
        "status": run.status,
        "user": run.user,
        "host": run.host,
        "requestedBy": run.requested_by,
        "approvedBy": run.approved_by,
        "startTime": times::for_json(run.started),
        "endTime": run.ended.map(times::for_json),
        "message": run.message,
        "changes": run.changes,
        "environment": run.details,
    })
}

#[derive(Args)]
pub(super) struct AttachArgs {
    /// Its ID, or the end of that [default: the run that is under way, or else the newest]
    run: Option<String>,
    /// The SSH key that the console signs answers with [default: an approver's in ssh-agent or ~/.ssh]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Print the run, and then when each step ran and which are on the critical path
    #[arg(long, conflicts_with = "json")]
    timeline: bool,
    #[command(flatten)]
    view: ViewArgs,
}

impl AttachArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let mut attachments = runs(context).await?.attach_all(self.run.as_deref()).await?;
        let info = attachments[0].info();
        if self.run.is_none() && !info.status.is_under_way() {
            output::note(format_args!("No run is under way, so this is the newest, {}.", info.id));
        }
        let view = self.view.view(context);
        if !context.has_screen() || view.is_for_scripts() || self.timeline {
            let mut result = Ok(());
            for attachment in attachments {
                result = result.and(report::follow(attachment, &view, self.timeline).await);
            }
            return result;
        }
        let mut key = None;
        if let Some(path) = self.key {
            key = Some(blocking::run(move || SigningKey::read(&path, key_passphrase(true))).await?);
        }
        let workspace = attachments[0].stack().workspace().clone();
        let opening = match attachments.len() {
            1 => Opening::Run(attachments.remove(0).into()),
            _ => Opening::Runs(attachments),
        };
        let launch = Launch { key, ..Launch::new(workspace, deploy::bare_request()?, opening) };
        deploy::show_console(launch).await.map(drop)
    }
}

async fn runs(context: &Context) -> Result<Runs> {
    context.silent_workspace().await?.runs(context.args.stack.as_deref()).await
}

fn key_passphrase(is_interactive: bool) -> impl FnOnce(&Path) -> Result<String> {
    move |path| {
        if is_interactive {
            return prompt::key_passphrase(path);
        }
        Err(Error::new(ErrorKind::Usage, "there is no terminal to ask for its passphrase on")
            .with_hint("add the key with ssh-add"))
    }
}
