//! A team's own command, which hears when a run starts to wait and when it ends.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::automation::attach_command;
use crate::model::{ApprovalRequest, Context, Error, Op, Result, RunInfo, Scrubber, printable};
use crate::plugin::ProcessGroup;

const TIMEOUT: Duration = Duration::from_secs(30);
/// Of its error output, in a warning.
const QUOTED: usize = 500;
const KEPT_OUTPUT: u64 = 1 << 20;
/// Of a variable. A system refuses to start a command with one that is very long.
const LONGEST_FACT: usize = 4000;

type Facts = Vec<(&'static str, String)>;

#[derive(Clone)]
pub struct Hook {
    command: String,
    scrubber: Scrubber,
    /// Calls take turns, so that a chat gets them in order.
    turn: Arc<Mutex<()>>,
}

impl Hook {
    pub fn new(command: String, scrubber: Scrubber) -> Self {
        Self { command, scrubber, turn: Arc::default() }
    }

    pub fn on_wait(
        &self,
        run: &RunInfo,
        request: Option<&ApprovalRequest>,
    ) -> impl Future<Output = Result<()>> + use<> {
        let is_for_plan = request.is_some_and(ApprovalRequest::is_for_plan);
        let mut facts = facts("waiting", run);
        facts.push(("PLUMB_STATUS", "waiting".into()));
        facts.push(("PLUMB_WAITING_FOR", if is_for_plan { "plan" } else { "steps" }.into()));
        if let Some(request) = request {
            facts.push(("PLUMB_DIGEST", request.digest.clone()));
            facts.push(("PLUMB_UNTIL", format!("{:.0}", request.until)));
        }
        self.clone().call(facts)
    }

    pub async fn on_end(&self, run: &RunInfo, reason: Option<&Error>) -> Result<()> {
        let mut facts = facts("ended", run);
        facts.push(("PLUMB_STATUS", run.status.to_string()));
        facts.push(("PLUMB_REASON", reason.map(Error::to_string).unwrap_or_default()));
        self.clone().call(facts).await
    }

    async fn call(self, facts: Facts) -> Result<()> {
        let _turn = self.turn.lock().await;
        let seconds = TIMEOUT.as_secs();
        let called = timeout(TIMEOUT, self.run(facts)).await;
        let called =
            called.unwrap_or_else(|_| Err(Error::other(format!("it took over {seconds} s"))));
        called.context("the hook failed")
    }

    /// Facts go only into variables, so none of them can become a part of the command.
    async fn run(&self, facts: Facts) -> Result<()> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &self.command]);
        for (name, fact) in facts {
            let fact = self.scrubber.scrub(&fact);
            command.env(name, &*printable(&fact[..fact.floor_char_boundary(LONGEST_FACT)]));
        }
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let group = ProcessGroup::new()?;
        let mut child = group.spawn(&mut command).context("cannot start it")?;
        let mut said = Vec::new();
        let stderr = child.stderr.take();
        let reading = async {
            let Some(mut stderr) = stderr else { return Ok(()) };
            (&mut stderr).take(KEPT_OUTPUT).read_to_end(&mut said).await?;
            tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await.map(drop)
        };
        let status = group.wait(&mut child, reading).await.context("cannot wait for it")?;
        group.release();
        if status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&said);
        let said = self.scrubber.scrub(said.trim());
        let said = &said[..said.floor_char_boundary(QUOTED)];
        Err(Error::other(format!("{status}\n{said}").trim_end()))
    }
}

fn facts(event: &str, run: &RunInfo) -> Facts {
    let changes = run.changes.iter().filter(|(op, _)| **op != Op::Same);
    let changes: Vec<_> = changes.map(|(op, count)| format!("{count} {op}")).collect();
    vec![
        ("PLUMB_EVENT", event.to_owned()),
        ("PLUMB_RUN", run.id.clone()),
        ("PLUMB_STACK", run.stack.to_string()),
        ("PLUMB_OPERATION", run.operation.noun().to_owned()),
        ("PLUMB_CHANGES", changes.join(", ")),
        ("PLUMB_MESSAGE", run.message.clone()),
        ("PLUMB_REQUESTED_BY", run.who()),
        ("PLUMB_APPROVED_BY", run.approved_by.join(", ")),
        ("PLUMB_ATTACH", attach_command(&run.id, &run.stack)),
    ]
}
