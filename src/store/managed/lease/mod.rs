//! A lease on a self-managed stack: the lock, the journal, and what to do when either fails.

mod unsaved;

use std::borrow::Cow;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Site;
use super::checkpoints::{Edition, Encoded};
use super::lock::Lock;
use super::overwritten::overwritten;
use crate::model::{Error, ErrorKind, Instances, Result, Snapshot};
use crate::retry::Deadline;
use crate::store::format::{Checkpoint, Extras, marker};
use crate::store::journal::{Entry, Start, Writer};
use crate::store::rescue::{self, Note};
use crate::store::{Lease, LeaseRequest, Outcome, StateWriter, Stored, Transaction, Update};

/// How the name of the file that takes up [`Options::reserve`](super::Options::reserve) ends.
pub const RESERVE: &str = ".reserve";

/// The journal grows by this many times the checkpoint before that is rewritten, which keeps the
/// cost of rewriting in proportion to the work done.
const REWRITE_RATIO: usize = 2;

pub struct ManagedLease(Mutex<Holding>);

struct Holding {
    site: Site,
    lock: Lock,
    /// The history's newest version when the lock was taken, where a late write is possible.
    first_version: u64,
    update: Update,
    deadline: Deadline,
    /// The stored checkpoint, as last seen.
    edition: Edition,
    hash: String,
    extras: Extras,
    /// Whether `.bak` has the state from before this lease.
    backed_up: bool,
    note: Note,
    /// From the first `record` to the next successful `commit`.
    run: Option<Run>,
    /// Whether there is a run, also while a call has it in hand.
    journalling: bool,
    /// Someone else has broken the lock or changed the state. Nothing of theirs is written over.
    fenced: Option<Error>,
    /// Why the journal of a run that is saved could not be removed.
    uncleared: Option<Error>,
    released: bool,
}

struct Run {
    /// What the names of the run's files start with.
    name: String,
    journal: Writer,
    /// Whether a `record` has succeeded. Until then no provider has changed anything.
    acted: bool,
    /// Journal bytes left until the checkpoint is due to be rewritten.
    allowance: usize,
    rewritten: Instant,
    /// The first failure to save. From then on every `record` fails, so no step starts.
    trouble: Option<Error>,
}

impl ManagedLease {
    pub async fn take(site: Site, request: &LeaseRequest) -> Result<(Self, Stored)> {
        if let Err(error) = site.require_checkpoint().await {
            return Err(site.advise_if_vanished(error).await);
        }
        let purpose = if request.operation.is_some() { request.kind() } else { "a state edit" };
        let lock = site.lock_settled(purpose, request.patience).await?;
        let read = tokio::try_join!(read(&site, request), site.version_before_late_write());
        let ((edition, hash, Checkpoint { latest, extras, .. }), first_version) = match read {
            Ok(read) => read,
            Err(error) => return lock.release_after(Err(error)).await,
        };
        let snapshot = latest.unwrap_or_default();
        let stored =
            Stored { snapshot, hash: hash.clone(), warnings: site.warnings(), running: Vec::new() };
        let holding = Holding {
            note: Note { extends: [hash.clone()].into(), ..Note::default() },
            update: Update::begun(request),
            deadline: request.deadline.clone(),
            site,
            lock,
            first_version,
            edition,
            hash,
            extras,
            backed_up: false,
            run: None,
            journalling: false,
            fenced: None,
            uncleared: None,
            released: false,
        };
        Ok((Self(Mutex::new(holding)), stored))
    }
}

/// The checkpoint that a lease starts from, with its hash.
async fn read(site: &Site, request: &LeaseRequest) -> Result<(Edition, String, Checkpoint)> {
    let (edition, stored) = site.read_checkpoint().await?;
    let checkpoint = match site.decode(&edition, &stored) {
        Err(error) if request.overwrites && error.kind() == ErrorKind::CorruptState => {
            Checkpoint::default()
        }
        decoded => decoded?,
    };
    if !request.overwrites {
        site.refuse_if_overwritten(&stored).await?;
    }
    Ok((edition, stored.hash, checkpoint))
}

#[async_trait]
impl StateWriter for ManagedLease {
    async fn record(&self, transactions: &[Transaction], state: &Instances) -> Result<()> {
        let mut holding = self.0.lock().await;
        let mut run = holding.run.take().unwrap_or_else(|| Run::new(&holding.site));
        holding.journalling = true;
        let outcome = holding.record(&mut run, transactions, state).await;
        holding.run = Some(run);
        outcome
    }

    async fn commit(&self, snapshot: &Snapshot) -> Result<()> {
        let mut holding = self.0.lock().await;
        let mut run = holding.run.take();
        let deadline = holding.deadline.clone();
        let saved = deadline.limit(holding.commit(run.as_mut(), snapshot)).await;
        match (saved, run) {
            (Ok(()), None) => holding.check_fence(),
            (Ok(()), Some(run)) => {
                holding.journalling = false;
                holding.uncleared = deadline.limit(holding.clear_away(&run)).await.err();
                holding.check_fence()
            }
            (Err(error), Some(run)) if run.acted => {
                let error = holding.explain_unsaved(&run, snapshot, error).await;
                holding.run = Some(run);
                Err(error)
            }
            (Err(error), run) => {
                holding.run = run;
                Err(error.during("cannot save the state"))
            }
        }
    }
}

#[async_trait]
impl Lease for ManagedLease {
    async fn describe(&self, request: LeaseRequest) {
        let mut holding = self.0.lock().await;
        holding.update = Update::begun(&request);
        holding.deadline = request.deadline;
    }

    async fn add_detail(&self, key: &str, value: String) {
        self.0.lock().await.update.environment.insert(key.to_owned(), value);
    }

    async fn release(&self, outcome: Option<Outcome>) -> Result<()> {
        let mut holding = self.0.lock().await;
        if std::mem::replace(&mut holding.released, true) {
            return Ok(());
        }
        let Holding { lock, deadline, run, uncleared, .. } = &*holding;
        let mut uncleared = uncleared.clone();
        let mut filed = Ok(());
        match (run, outcome) {
            // The lock keeps Pulumi out until the journal has been folded in.
            (Some(Run { acted: true, .. }), _) => {
                lock.abandon();
                return Ok(());
            }
            (Some(unused), _) => uncleared = deadline.limit(holding.retract(unused)).await.err(),
            (None, Some(outcome)) => filed = holding.file(&outcome).await,
            (None, None) => {}
        }
        let unlocked = lock.release_within(deadline).await;
        let cleared = uncleared.map_or(Ok(()), |cause| Err(journal_remains(cause)));
        match (unlocked.and(cleared), filed) {
            (Err(blocked), Err(unfiled)) => {
                let both = Error::new(blocked.kind(), format!("{blocked}; and {unfiled}"));
                Err(both.with_hint(blocked.hint().unwrap_or_default()))
            }
            (free, filed) => free.and(filed),
        }
    }
}

fn journal_remains(cause: Error) -> Error {
    let error = cause.during("the run's journal is still there, and keeps other runs out");
    error.with_kind(ErrorKind::Locked).with_hint("`plumb cancel` removes it")
}

impl Run {
    fn new(site: &Site) -> Self {
        let name = rescue::new_run_name();
        let journal = Writer::new(site.blobs.clone(), site.run_key(&name, ""));
        Self { name, journal, acted: false, allowance: 0, rewritten: Instant::now(), trouble: None }
    }
}

impl Holding {
    async fn record(
        &mut self,
        run: &mut Run,
        transactions: &[Transaction],
        state: &Instances,
    ) -> Result<()> {
        self.note.learn(transactions);
        let steps = Entry::Steps(Cow::Borrowed(transactions));
        let deadline = self.deadline.clone();
        let outcome = match (&run.trouble, run.acted) {
            (None, false) => deadline.limit(self.begin(run, &steps, state)).await,
            (None, true) => deadline.limit(self.extend(run, &steps, state)).await,
            (Some(trouble), false) => return Err(trouble.clone()),
            (Some(trouble), true) => run.journal.push(&steps).and(Err(trouble.clone())),
        };
        let Err(error) = outcome else { return Ok(()) };
        let error =
            run.trouble.get_or_insert_with(|| error.during("cannot save the state")).clone();
        if run.acted {
            self.salvage(run, state).await;
        }
        Err(error)
    }

    async fn begin(&mut self, run: &mut Run, steps: &Entry<'_>, state: &Instances) -> Result<()> {
        self.check_lock().await?;
        if self.site.blobs.as_files().is_some() {
            let key = self.site.run_key(&run.name, RESERVE);
            self.site.blobs.put(&key, vec![0; self.site.options.reserve].into()).await?;
        }
        let start = Start {
            extends: self.hash.clone(),
            update: self.update.clone(),
            key: state.header.secrets_providers.clone(),
        };
        run.journal.push(&Entry::Start(start))?;
        run.journal.push(steps)?;
        self.rewrite(run, state).await?;
        run.acted = true;
        Ok(())
    }

    async fn extend(&mut self, run: &mut Run, steps: &Entry<'_>, state: &Instances) -> Result<()> {
        run.allowance = run.allowance.saturating_sub(run.journal.push(steps)?);
        if run.allowance == 0 && run.rewritten.elapsed() >= self.site.options.rewrite_interval {
            self.rewrite(run, state).await
        } else {
            self.flush(&mut run.journal).await
        }
    }

    async fn rewrite(&mut self, run: &mut Run, state: &Instances) -> Result<()> {
        let (mut snapshot, layout) = state.to_checkpoint();
        marker::add(&mut snapshot, &self.site.keys.stack);
        let new = self.site.encode(Some(&snapshot), &self.extras)?;
        run.journal.push(&Entry::Checkpoint { hash: new.hash.clone(), layout })?;
        self.flush(&mut run.journal).await?;
        self.replace_checkpoint(&new, &run.name).await?;
        self.check_fence()?;
        (run.allowance, run.rewritten) = (REWRITE_RATIO * new.bytes.len(), Instant::now());
        Ok(())
    }

    async fn commit(&mut self, run: Option<&mut Run>, snapshot: &Snapshot) -> Result<()> {
        let new = self.site.encode(Some(snapshot), &self.extras)?;
        let name = run.as_ref().map(|run| run.name.clone()).unwrap_or_default();
        match run.filter(|run| run.journal.last_number() > 0) {
            Some(run) => {
                run.journal.push(&Entry::End { hash: new.hash.clone() })?;
                self.flush(&mut run.journal).await?;
            }
            None => self.check_lock().await?,
        }
        self.replace_checkpoint(&new, &name).await
    }

    /// The lock is looked at after the write: whoever breaks it later is then sure to see that.
    async fn flush(&mut self, journal: &mut Writer) -> Result<()> {
        self.check_fence()?;
        let flushed = journal.flush().await;
        // On a disk, a journal that has been folded in and removed makes the write itself fail.
        if flushed.is_ok() || self.site.blobs.as_files().is_some() {
            self.check_lock().await?;
        }
        flushed
    }

    async fn check_lock(&mut self) -> Result<()> {
        match &self.fenced {
            Some(fenced) => Err(fenced.clone()),
            None if self.lock.is_held().await? => Ok(()),
            None => Err(self.fence("someone has broken this run's lock on the stack")),
        }
    }

    fn check_fence(&self) -> Result<()> {
        self.fenced.clone().map_or(Ok(()), Err)
    }

    fn fence(&mut self, why: &str) -> Error {
        self.fenced.insert(Error::other(why)).clone()
    }

    /// Succeeds, and fences the lease, if the write turns out to have gone over another run's.
    async fn replace_checkpoint(&mut self, new: &Encoded, run: &str) -> Result<()> {
        if !self.backed_up {
            self.site.back_up(&self.edition).await?;
            self.backed_up = true;
        }
        self.note.extends.insert(new.hash.clone());
        let mut written = self.site.write_checkpoint(new, Some(&self.edition)).await?;
        if written.is_none() && self.site.find_checkpoint().await?.is_some() {
            // An earlier write of ours that seemed to fail may be what is in the way.
            let (edition, stored) = self.site.read_checkpoint().await?;
            if self.note.extends.contains(&stored.hash) {
                written = self.site.write_checkpoint(new, Some(&edition)).await?;
            }
        }
        self.edition =
            written.ok_or_else(|| self.fence("someone has changed the state during this run"))?;
        self.hash.clone_from(&new.hash);
        if self.site.blobs.may_ignore_conditions() && !self.lock.is_held().await? {
            self.site.note_late_write(&new.hash, run, Some(self.first_version)).await?;
            self.fenced = self.site.overwritten_by(new).await?.map(overwritten);
        }
        Ok(())
    }

    async fn file(&self, outcome: &Outcome) -> Result<()> {
        if self.fenced.is_some() {
            return Ok(());
        }
        let update = self.update.clone().ended(outcome);
        let filing = self.site.add_to_history(&update, self.edition.form);
        self.deadline.limit(filing).await.map_err(|mut error| {
            if error.kind() == ErrorKind::Cancelled {
                error = error.during("the history may lack this update");
            }
            let hint = "the state is whole without it, and there is nothing to run again";
            error.with_kind(ErrorKind::Applied).with_hint(hint)
        })
    }

    async fn retract(&self, unused: &Run) -> Result<()> {
        self.clear_extras(unused).await.and(unused.journal.retract().await)
    }

    /// The journal goes last, since it is what shows the rest to be superseded.
    async fn clear_away(&self, run: &Run) -> Result<()> {
        self.clear_extras(run).await?;
        run.journal.remove().await
    }

    async fn clear_extras(&self, run: &Run) -> Result<()> {
        if run.trouble.is_some() || self.note.record > 0 {
            self.site.local.delete_one(&self.site.local_rescue_key(&run.name)).await.ok();
        }
        if self.site.blobs.as_files().is_some() {
            self.site.blobs.delete_one(&self.site.run_key(&run.name, RESERVE)).await?;
        }
        Ok(())
    }
}

/// The lock has to outlast a journal.
impl Drop for Holding {
    fn drop(&mut self) {
        if self.journalling {
            self.lock.abandon();
        }
    }
}
