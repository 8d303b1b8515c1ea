//! The journal of a run, from its first `record` to the next successful `commit`.

use tokio::time::Instant;

use super::fenced::FencedWriter;
use crate::model::{Error, Instances, Result};
use crate::store::format::marker;
use crate::store::journal::{Entry, Start, Writer};
use crate::store::self_managed::Options;
use crate::store::self_managed::run_files::RunFiles;
use crate::store::{Update, rescue};

/// The journal grows by this many times the checkpoint before that is rewritten, which keeps the
/// cost of rewriting in proportion to the work done.
const REWRITE_RATIO: usize = 2;

pub struct OpenJournal {
    pub files: RunFiles,
    options: Options,
    /// What the names of the run's files start with.
    pub run: String,
    pub writer: Writer,
    /// Whether a `record` has succeeded. Until then no provider has changed anything.
    pub has_recorded: bool,
    /// The first failure to save. From then on every `record` fails, so no step starts.
    pub failure: Option<Error>,
    /// Whether a rescue may have been written.
    pub has_rescue: bool,
    bytes_until_rewrite: usize,
    last_rewrite: Instant,
}

impl OpenJournal {
    pub fn new(files: RunFiles, options: Options) -> Self {
        let run = rescue::new_run_name();
        Self {
            writer: files.new_journal(&run),
            files,
            options,
            run,
            has_recorded: false,
            failure: None,
            has_rescue: false,
            bytes_until_rewrite: 0,
            last_rewrite: Instant::now(),
        }
    }

    pub async fn begin(
        &mut self,
        checkpoint: &mut FencedWriter,
        update: &Update,
        steps: &Entry<'_>,
        state: &Instances,
    ) -> Result<()> {
        checkpoint.check_lock().await?;
        self.files.reserve_space(&self.run, self.options.reserve).await?;
        self.writer.push(&Entry::Start(Start {
            extends: checkpoint.hash.clone(),
            update: update.clone(),
            key: state.header.secrets_providers.clone(),
        }))?;
        self.writer.push(steps)?;
        self.rewrite_checkpoint(checkpoint, state).await?;
        self.has_recorded = true;
        Ok(())
    }

    pub async fn append(
        &mut self,
        checkpoint: &mut FencedWriter,
        steps: &Entry<'_>,
        state: &Instances,
    ) -> Result<()> {
        let size = self.writer.push(steps)?;
        self.bytes_until_rewrite = self.bytes_until_rewrite.saturating_sub(size);
        let has_waited = self.last_rewrite.elapsed() >= self.options.rewrite_interval;
        if self.bytes_until_rewrite == 0 && has_waited {
            self.rewrite_checkpoint(checkpoint, state).await
        } else {
            self.flush(checkpoint).await
        }
    }

    async fn rewrite_checkpoint(
        &mut self,
        checkpoint: &mut FencedWriter,
        state: &Instances,
    ) -> Result<()> {
        let (mut snapshot, layout) = state.to_checkpoint();
        marker::add(&mut snapshot, &self.files.paths.stack);
        let new = checkpoint.encode(snapshot).await?;
        self.writer.push(&Entry::Checkpoint { hash: new.hash.clone(), layout })?;
        self.flush(checkpoint).await?;
        checkpoint.replace(&new, &self.run).await?;
        checkpoint.check_fence()?;
        self.bytes_until_rewrite = REWRITE_RATIO * new.bytes.len();
        self.last_rewrite = Instant::now();
        Ok(())
    }

    /// The lock is looked at after the write: whoever breaks it later is then sure to see that.
    pub async fn flush(&mut self, checkpoint: &mut FencedWriter) -> Result<()> {
        checkpoint.check_fence()?;
        match self.writer.flush_under(Some(checkpoint.lock.key())).await {
            Ok(true) => Ok(()),
            Ok(false) => checkpoint.check_lock().await,
            // A journal that has been folded in and removed makes the write itself fail.
            Err(error) if self.files.are_on_disk() => checkpoint.check_lock().await.and(Err(error)),
            Err(error) => Err(error),
        }
    }

    /// For a journal that nothing was done under.
    pub async fn retract(&self) -> Result<()> {
        let others_removed = self.remove_other_files().await;
        let retracted = self.writer.retract().await;
        others_removed.and(retracted)
    }

    /// The journal goes last, since it is what shows the rest to be superseded.
    pub async fn remove(&self) -> Result<()> {
        self.remove_other_files().await?;
        self.writer.remove().await
    }

    async fn remove_other_files(&self) -> Result<()> {
        if self.failure.is_some() || self.has_rescue {
            self.files.remove_local_rescue(&self.run).await.ok();
        }
        self.files.free_reserved_space(&self.run).await
    }
}
