//! Messages that a reader has fallen behind on, in temporary files that have no name.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;

use crate::model::LogRecord;

/// Past this many unread bytes, further messages are dropped.
pub const LIMIT: usize = 1 << 30;
const CHUNK_SIZE: usize = 1 << 20;
/// How many chunks may wait for a disk that is slow or full.
const CHUNKS_IN_MEMORY: usize = 32;
/// A file is given back once all of it is read, so there are several.
const FILE_SIZE: u64 = 64 << 20;

/// A queue of records, which are written and read in chunks of JSON lines, off the runtime.
pub struct Spool {
    limit: usize,
    folder: Arc<Path>,
    runtime: Handle,
    filling: Vec<u8>,
    /// With their sizes.
    chunks: VecDeque<(JoinHandle<Chunk>, usize)>,
    size: usize,
    memory: Arc<Semaphore>,
    file: Arc<LazyFile>,
    file_size: u64,
}

type LazyFile = OnceLock<io::Result<File>>;

enum Chunk {
    Written {
        file: Arc<LazyFile>,
        offset: u64,
        size: usize,
    },
    /// The disk would not take it.
    InMemory {
        lines: Vec<u8>,
        _permit: OwnedSemaphorePermit,
    },
}

impl Spool {
    pub fn new(limit: usize, folder: PathBuf) -> Self {
        Self {
            limit,
            folder: folder.into(),
            runtime: Handle::current(),
            filling: Vec::new(),
            chunks: VecDeque::new(),
            size: 0,
            memory: Arc::new(Semaphore::new(CHUNKS_IN_MEMORY)),
            file: Arc::default(),
            file_size: 0,
        }
    }

    /// Drops the record if there is no room. The reader then finds its number missing.
    pub fn push(&mut self, record: &LogRecord) {
        if self.size >= self.limit {
            return;
        }
        if self.filling.len() >= CHUNK_SIZE {
            let Ok(permit) = self.memory.clone().try_acquire_owned() else { return };
            self.write_chunk(permit);
        }
        serde_json::to_writer(&mut self.filling, record).expect("a message holds only text");
        self.filling.push(b'\n');
    }

    /// Starts to read the oldest records, unless there are none.
    pub fn pop(&mut self) -> Option<JoinHandle<VecDeque<LogRecord>>> {
        if let Some((writing, size)) = self.chunks.pop_front() {
            self.size -= size;
            return Some(self.runtime.spawn(async move {
                let Ok(chunk) = writing.await else { return VecDeque::new() };
                crate::blocking::run(move || parse(&chunk.read().unwrap_or_default())).await
            }));
        }
        if self.filling.is_empty() {
            return None;
        }
        let lines = std::mem::take(&mut self.filling);
        Some(self.runtime.spawn_blocking(move || parse(&lines)))
    }

    fn write_chunk(&mut self, permit: OwnedSemaphorePermit) {
        if self.file_size >= FILE_SIZE {
            self.file = Arc::default();
            self.file_size = 0;
        }
        let lines = std::mem::take(&mut self.filling);
        let size = lines.len();
        let file = self.file.clone();
        let folder = self.folder.clone();
        let offset = self.file_size;
        let writing = self.runtime.spawn_blocking(move || {
            let is_written = match file.get_or_init(|| tempfile::tempfile_in(folder)) {
                Ok(opened) => opened.write_all_at(&lines, offset).is_ok(),
                Err(_) => false,
            };
            if is_written {
                Chunk::Written { file, offset, size }
            } else {
                Chunk::InMemory { lines, _permit: permit }
            }
        });
        self.chunks.push_back((writing, size));
        self.size += size;
        self.file_size += size as u64;
    }
}

impl Chunk {
    fn read(self) -> Option<Vec<u8>> {
        match self {
            Self::InMemory { lines, .. } => Some(lines),
            Self::Written { file, offset, size } => {
                let mut lines = vec![0; size];
                file.get()?.as_ref().ok()?.read_exact_at(&mut lines, offset).ok()?;
                Some(lines)
            }
        }
    }
}

fn parse(lines: &[u8]) -> VecDeque<LogRecord> {
    serde_json::Deserializer::from_slice(lines).into_iter().map_while(Result::ok).collect()
}
