//! Appends records: to one file on a disk, and as numbered segments anywhere else.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;

use super::reader::Journal;
use super::record::{self, Entry};
use super::{segment_key, segment_number};
use crate::input::Limit;
use crate::model::Result;
use crate::store::blob::Blobs;

pub struct Writer {
    blobs: Arc<dyn Blobs>,
    /// What the keys of all segments start with.
    stem: String,
    records: u64,
    /// Lines that no flush has been tried on.
    fresh: String,
    /// A write that failed may still have happened, so it is only ever repeated as it was.
    unwritten: VecDeque<Bytes>,
    /// Every segment that may exist, in order.
    segments: Vec<String>,
    next_segment: u64,
    /// The length of the last segment, where that can be appended to.
    open_length: Option<u64>,
    /// No segment grows past what can be read.
    limit: Limit,
}

impl Writer {
    pub fn new(blobs: Arc<dyn Blobs>, stem: String) -> Self {
        Self {
            blobs,
            stem,
            records: 0,
            fresh: String::new(),
            unwritten: VecDeque::new(),
            segments: Vec::new(),
            next_segment: 1,
            open_length: None,
            limit: Limit::GENERATED,
        }
    }

    /// Carries on in a new segment, so that what the last writer left stays as it is.
    pub fn resume(blobs: Arc<dyn Blobs>, stem: String, journal: &Journal) -> Self {
        let last = journal.segments().last().and_then(|key| segment_number(key));
        Self {
            records: journal.last_number(),
            segments: journal.segments().to_vec(),
            next_segment: last.unwrap_or(0) + 1,
            ..Self::new(blobs, stem)
        }
    }

    /// Queues a record, and returns its size.
    pub fn push(&mut self, entry: &Entry<'_>) -> Result<usize> {
        let line = record::encode(self.records + 1, entry)?;
        self.records += 1;
        if !self.limit.allows((self.fresh.len() + line.len()) as u64) {
            self.unwritten.push_back(std::mem::take(&mut self.fresh).into());
        }
        let size = line.len();
        if self.fresh.is_empty() {
            self.fresh = line;
        } else {
            self.fresh.push_str(&line);
        }
        Ok(size)
    }

    /// The number of the last record that was queued.
    pub fn last_number(&self) -> u64 {
        self.records
    }

    pub fn is_flushed(&self) -> bool {
        self.fresh.is_empty() && self.unwritten.is_empty()
    }

    pub async fn flush(&mut self) -> Result<()> {
        self.flush_under(None).await.map(drop)
    }

    /// Returns whether it has seen the blob `lock` after its last write. It looks only on a disk.
    pub async fn flush_under(&mut self, lock: Option<&str>) -> Result<bool> {
        if !self.fresh.is_empty() {
            self.unwritten.push_back(std::mem::take(&mut self.fresh).into());
        }
        let mut has_seen_lock = false;
        while let Some(lines) = self.unwritten.front().cloned() {
            has_seen_lock = self.write(lines, lock).await?;
            self.unwritten.pop_front();
        }
        Ok(has_seen_lock)
    }

    async fn write(&mut self, lines: Bytes, lock: Option<&str>) -> Result<bool> {
        let length = lines.len() as u64;
        if let Some(files) = self.blobs.as_files()
            && let Some(key) = self.segments.last()
            && let Some(offset) = self.open_length
            && self.limit.allows(offset + length)
        {
            let has_seen_lock = files.append(key, offset, lines, lock).await?;
            self.open_length = Some(offset + length);
            return Ok(has_seen_lock);
        }
        let key = segment_key(&self.stem, self.next_segment);
        if self.segments.last() != Some(&key) {
            self.segments.push(key.clone());
        }
        self.blobs.put(&key, lines).await?;
        self.next_segment += 1;
        self.open_length = Some(length);
        Ok(false)
    }

    /// Removes a journal that nothing was done under. Its remains are a journal as it once was.
    pub async fn retract(&self) -> Result<()> {
        for key in self.segments.iter().rev() {
            self.blobs.delete_one(key).await?;
        }
        Ok(())
    }

    /// The last segment goes last: it tells whoever finds the remains that they are not needed.
    pub async fn remove(&self) -> Result<()> {
        let Some((last, earlier)) = self.segments.split_last() else { return Ok(()) };
        self.blobs.delete(earlier).await?;
        self.blobs.delete_one(last).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Memory;

    #[tokio::test]
    async fn a_segment_ends_before_it_is_too_large_to_read() {
        let (disk, limit) = (Memory::like_a_disk(), Limit::mebibytes(1));
        let mut writer = Writer { limit, ..Writer::new(Arc::new(disk.clone()), "run".into()) };
        for lines in [1, 1, 1, 3] {
            for _ in 0..lines {
                writer.push(&Entry::End { hash: "0".repeat(400 << 10) }).unwrap();
            }
            writer.flush().await.unwrap();
        }
        assert!(disk.contents().values().all(|segment| limit.allows(segment.len() as u64)));
        let journal = Journal::parse(disk.contents()).unwrap();
        assert_eq!((journal.last_number(), journal.damage()), (6, None));
    }
}
