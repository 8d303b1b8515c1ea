//! Other processes' runs: finding them, following their logs, steering them and answering them.

mod follow;
mod runs;
mod source;

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use self::follow::Item;
pub use self::runs::Runs;
use self::source::Place;
use super::Stack;
use super::answers::Statement;
use super::publish::SocketRequest;
use crate::blocking;
use crate::model::{
    Answer, ApprovalRequest, Context, Error, ErrorKind, LogRecord, Result, RunCommand, RunInfo,
    RunStatus, StackIdentity, shell_word,
};
use crate::signing::SigningKey;
use crate::store::{RunLogs, reference_to};

/// What an [`Attachment`] hands out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Followed {
    /// Without its secrets. If the run began with a preview, that comes first and has an
    /// [`Event::Ended`](crate::model::Event::Ended) of its own: fold what follows afresh.
    Record(LogRecord),
    /// All that the run had logged at the time of attaching has come. It is sent once, and only
    /// for a run that is under way.
    CaughtUp,
    Ended(RunStatus),
}

/// Reads a run's log from its start, whether the run is under way or over. Dropping it does nothing
/// to the run.
pub struct Attachment {
    stack: Stack,
    /// As the log itself has it, which is what a signature covers.
    info: RunInfo,
    items: mpsc::Receiver<Result<Item>>,
    /// Set on the run's own machine.
    requests: Option<mpsc::UnboundedSender<SocketRequest>>,
    status: Option<RunStatus>,
    _tasks: JoinSet<()>,
}

impl Attachment {
    async fn open(stack: Stack, listed: &RunInfo, place: Place) -> Result<Self> {
        let mut tasks = JoinSet::new();
        let (socket, requests) = source::connect(place.socket.as_deref(), &mut tasks).await.unzip();
        let (sender, mut items) = mpsc::channel(follow::ITEMS_IN_FLIGHT);
        tasks.spawn(follow::follow(listed.id.clone(), socket, place.logs, sender));
        let Some(Item::Start(start)) = items.recv().await.transpose()? else {
            return Err(Error::other(format!("the log of the run {} is gone", listed.id)));
        };
        let info = RunInfo { status: listed.status, ended: listed.ended, ..*start };
        if info.id != listed.id {
            return Err(Error::other(format!("the log of the run {} is another's", listed.id)));
        }
        Ok(Self { stack, info, items, requests, status: None, _tasks: tasks })
    }

    pub fn stack(&self) -> &Stack {
        &self.stack
    }

    /// With the status at the time of attaching.
    pub fn info(&self) -> &RunInfo {
        &self.info
    }

    /// Waits for more. After the end, it gives the end again. Safe to use in `select!`.
    pub async fn next(&mut self) -> Result<Followed> {
        if let Some(status) = self.status {
            return Ok(Followed::Ended(status));
        }
        match self.items.recv().await.transpose()? {
            Some(Item::Followed(Followed::Ended(status))) => {
                self.status = Some(status);
                self.requests = None;
                Ok(Followed::Ended(status))
            }
            Some(Item::Followed(followed)) => Ok(followed),
            Some(Item::Start(_)) | None => Err(Error::other("the run's log is damaged")),
        }
    }

    /// Whether this is the run's own machine and user, so that [`Self::send`] reaches it.
    pub fn can_steer(&self) -> bool {
        self.requests.is_some() && !self.stack.workspace().is_read_only()
    }

    /// A run that waits for reviewers takes no decision this way, but only by [`Self::answer`].
    pub fn send(&self, command: RunCommand) -> Result<()> {
        self.request(SocketRequest::Command(command))
    }

    /// Says that someone is here to decide, so that a held step waits for as long as this lives.
    pub fn attend(&self) -> Result<()> {
        self.request(SocketRequest::Attend)
    }

    fn request(&self, request: SocketRequest) -> Result<()> {
        self.stack.store().check_writable()?;
        let is_sent = self.requests.as_ref().is_some_and(|it| it.send(request).is_ok());
        if is_sent { Ok(()) } else { Err(Error::other("a run is steered only on its own machine")) }
    }

    /// Leaves an answer to a request from this log, and gives its ID. The log then says whether the
    /// run has counted it.
    pub fn answer(
        &self,
        request: &ApprovalRequest,
        answer: Answer,
        key: Option<SigningKey>,
    ) -> impl Future<Output = Result<String>> + use<> {
        let statement = Statement::new(&self.info.stack, request, answer);
        let logs = self.logs_to_answer_in(request);
        async move {
            let logs = logs?;
            let run = statement.run.clone();
            let stored = blocking::run(move || statement.signed_with(key.as_ref())).await?;
            let bytes = Bytes::from(stored.to_bytes()?);
            logs.put_answer(&run, bytes).await.context("cannot leave the answer")
        }
    }

    /// A log that was copied here must not get a reviewer to sign for a stack they did not choose.
    fn logs_to_answer_in(&self, request: &ApprovalRequest) -> Result<RunLogs> {
        self.stack.store().check_writable()?;
        if !is_same_stack(&self.info.stack, self.stack.identity()) || request.run != self.info.id {
            return Err(Error::other(format!("this log is of a run on {}", self.info.stack)));
        }
        run_logs(&self.stack, "answering a run")
    }
}

/// A stack of the legacy layout has no project unless it is opened from one.
pub(super) fn is_same_stack(logged: &StackIdentity, opened: &StackIdentity) -> bool {
    logged == opened || (opened.project.is_empty() && logged.stack == opened.stack)
}

/// `feature` is refused by that name where the backend has no place for logs.
pub(super) fn run_logs(stack: &Stack, feature: &str) -> Result<RunLogs> {
    stack.store().backend.run_logs(stack.identity()).ok_or_else(|| {
        let message =
            format!("{feature} does not work on Pulumi Cloud, which has no place for a run's log");
        Error::new(ErrorKind::Usage, message)
            .with_hint("`plumb attach` works on the machine where the run is under way")
    })
}

/// The command that opens the run from any folder.
pub(crate) fn attach_command(run: &str, stack: &StackIdentity) -> String {
    format!("plumb attach {run} --stack {}", shell_word(reference_to(stack)))
}
