//! The runs of some stacks. It takes only the backend: no project, plugin or key.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};

use super::source::Place;
use super::{Attachment, is_same_stack, run_logs};
use crate::automation::answers::{self, Verified, VerifyOptions};
use crate::automation::publish::local::Note;
use crate::automation::{Stack, Update};
use crate::blocking;
use crate::model::{Context, Error, ErrorKind, Result, RunInfo, RunStatus};

const PARALLEL: usize = 8;
/// Of the history, at a time.
const PAGE: usize = 50;
const PUBLISHING: SignedDuration = SignedDuration::from_secs(20);

/// From [`Workspace::runs`](crate::automation::Workspace::runs) or [`Stack::runs`].
#[derive(Clone)]
pub struct Runs {
    pub(in crate::automation) stacks: Vec<Stack>,
}

struct Found {
    stack: Stack,
    run: RunInfo,
    note: Option<Note>,
}

impl Runs {
    /// Newest first.
    pub async fn list(&self) -> Result<Vec<RunInfo>> {
        for stack in &self.stacks {
            run_logs(stack, "listing runs")?;
        }
        Ok(self.find(None).await?.into_iter().map(|found| found.run).collect())
    }

    /// `run` is an ID, or enough of its end. Without one, it is the run that is under way, or else
    /// the newest.
    pub async fn attach(&self, run: Option<&str>) -> Result<Attachment> {
        let mut found = self.find_one_run(run).await?;
        if found.len() > 1 {
            return Err(Error::new(ErrorKind::Usage, "that run is on several stacks")
                .with_hint("name one of them with --stack"));
        }
        found.pop().ok_or_else(|| self.missing(run))?.open().await
    }

    /// As [`Self::attach`], and for the run of an estate to each of its stacks in this backend, in
    /// the order that they run in.
    pub async fn attach_all(&self, run: Option<&str>) -> Result<Vec<Attachment>> {
        let first = self.find_one_run(run).await?.pop().ok_or_else(|| self.missing(run))?;
        if first.run.estate.is_empty() {
            return Ok(vec![first.open().await?]);
        }
        let workspace = first.stack.workspace();
        let mut attachments = Vec::new();
        for identity in &first.run.estate {
            let stack = workspace.stack_of(identity.clone());
            if stack.store().exists().await?
                && let Some(found) = find_published(&stack, &first.run).await?
            {
                attachments.push(found.open().await?);
            }
        }
        if attachments.is_empty() {
            attachments.push(first.open().await?);
        }
        Ok(attachments)
    }

    async fn find_one_run(&self, run: Option<&str>) -> Result<Vec<Found>> {
        let mut found = self.find(run).await?;
        if run.is_none() {
            if found.iter().any(|it| it.run.status.is_under_way()) {
                found.retain(|it| it.run.status.is_under_way());
            } else {
                found.truncate(1);
            }
        }
        if found.iter().any(|it| it.run.id != found[0].run.id) {
            let line =
                |it: &Found| format!("\n  {}  {}  {}", it.run.id, it.run.status, it.run.stack);
            let list: String = found.iter().map(line).collect();
            let message = format!("that could be any of these runs:{list}");
            return Err(Error::new(ErrorKind::Usage, message).with_hint("name one by its ID"));
        }
        Ok(found)
    }

    /// To the run that holds the lock, or has left it behind.
    pub(crate) async fn attach_to_present(&self) -> Result<Attachment> {
        let mut found = self.find(None).await?;
        let is_running = |it: &Found| it.run.status == RunStatus::Running;
        let is_unfinished = |it: &Found| it.run.ended.is_none();
        let Some(place) =
            found.iter().position(is_running).or_else(|| found.iter().position(is_unfinished))
        else {
            let message =
                "the lock is not a run's: someone is reviewing a plan, or Pulumi holds it";
            return Err(Error::other(message));
        };
        found.swap_remove(place).open().await
    }

    /// As [`Self::attach`], and refuses a backend through which no answer could reach the run.
    pub async fn attach_to_answer(&self, run: &str) -> Result<Attachment> {
        self.check_answerable()?;
        self.attach(Some(run)).await
    }

    pub(crate) fn check_answerable(&self) -> Result<()> {
        for stack in &self.stacks {
            run_logs(stack, "answering a run")?;
            stack.store().check_writable()?;
        }
        Ok(())
    }

    /// Checks the approvals that the history has of `run`, or else of the newest update, against
    /// the caller's own list.
    pub async fn verify(
        &self,
        run: Option<&str>,
        options: &VerifyOptions,
    ) -> Result<Vec<Verified>> {
        if run.is_none() && self.stacks.len() > 1 {
            return Err(Error::new(ErrorKind::Usage, "name a run, or one stack with --stack"));
        }
        for stack in &self.stacks {
            run_logs(stack, "verifying approvals")?;
            let Some(update) = find_in_history(stack, run).await? else { continue };
            let id = update.run().unwrap_or_default();
            let mut log = None;
            if let Some(found) = stack.runs().find(Some(id)).await?.pop() {
                // A killed run's log may stop anywhere, and a remasked one has other digests.
                if found.run.status != RunStatus::Lost && !found.run.is_remasked {
                    log = Some(found.open().await?);
                }
            }
            let verified = answers::verify(stack.identity(), id, &update, log, options).await;
            return verified.context(format!("version {} of {}", update.version, stack.name()));
        }
        Err(Error::other(format!("the history has no run {}", run.unwrap_or("at all"))))
    }

    async fn find(&self, wanted: Option<&str>) -> Result<Vec<Found>> {
        let searches = stream::iter(self.stacks.clone()).map(|stack| runs_of(stack, wanted));
        let mut found: Vec<_> = searches.buffered(PARALLEL).boxed().try_concat().await?;
        found.sort_by_key(|it| std::cmp::Reverse(it.run.started));
        Ok(found)
    }

    fn missing(&self, run: Option<&str>) -> Error {
        let error = match run {
            Some(run) => Error::other(format!("there is no run {run}")),
            None => Error::other("there is no run to attach to"),
        };
        if self.stacks.iter().any(|stack| stack.store().is_on_pulumi_cloud()) {
            return error.with_hint("on Pulumi Cloud, a run can be attached to only on its own machine, and while it is under way");
        }
        error.with_hint("`plumb runs` lists those whose logs are kept")
    }
}

impl Found {
    async fn open(self) -> Result<Attachment> {
        let logs = self.stack.store().backend.run_logs(self.stack.identity());
        let place = Place { socket: self.note.as_ref().map(Note::socket), logs };
        Attachment::open(self.stack, &self.run, place).await
    }
}

fn is_meant(id: &str, wanted: Option<&str>) -> bool {
    wanted.is_none_or(|wanted| !wanted.is_empty() && id.ends_with(wanted))
}

async fn runs_of(stack: Stack, wanted: Option<&str>) -> Result<Vec<Found>> {
    let mut runs = Vec::new();
    match stack.store().backend.run_logs(stack.identity()) {
        Some(logs) if wanted.is_none() => runs = logs.list().await?,
        Some(logs) => {
            for id in logs.ids().await?.iter().filter(|id| is_meant(id, wanted)) {
                runs.extend(logs.info(id).await?);
            }
        }
        None => {}
    }
    let mut found: Vec<_> =
        runs.into_iter().map(|run| Found { stack: stack.clone(), run, note: None }).collect();

    let home = stack.workspace().home().dir().to_owned();
    for note in blocking::run(move || Note::all(&home)).await {
        if note.location != stack.store().location() || !is_meant(&note.run.id, wanted) {
            continue;
        }
        match found.iter_mut().find(|it| it.run.id == note.run.id) {
            Some(stored) => stored.note = Some(note),
            None => {
                found.push(Found { stack: stack.clone(), run: note.run.clone(), note: Some(note) })
            }
        }
    }
    // The stack may have been renamed since.
    for it in &mut found {
        if !is_same_stack(&it.run.stack, stack.identity()) {
            it.run.stack = stack.identity().clone();
        }
    }
    Ok(found)
}

/// The stacks of an estate publish their plans at about the same time, but not at once.
async fn find_published(stack: &Stack, run: &RunInfo) -> Result<Option<Found>> {
    loop {
        let found = runs_of(stack.clone(), Some(&run.id)).await?.pop();
        let is_on_its_way = found.as_ref().is_none_or(|it| it.run.status == RunStatus::Running);
        let is_fresh = Timestamp::now().duration_since(run.started).abs() < PUBLISHING;
        if !(is_on_its_way && is_fresh && run.status == RunStatus::Waiting) {
            return Ok(found);
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

async fn find_in_history(stack: &Stack, run: Option<&str>) -> Result<Option<Update>> {
    let mut skip = 0;
    loop {
        let page = stack.history(skip, PAGE).await?;
        let is_last = page.len() < PAGE;
        let found = page.into_iter().find(|update| is_meant(update.run().unwrap_or_default(), run));
        if found.is_some() || is_last {
            return Ok(found);
        }
        skip += PAGE;
    }
}
