//! Notices that the files of a project have changed.

mod staleness;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

pub use self::staleness::Staleness;
use super::Stack;
use crate::blocking;
use crate::model::{Context, Error, Result};
use crate::project::{holds_packages, is_stack_file, walker};

const MOST_FILES: usize = 50_000;
/// A larger file counts as changed whenever it is written.
const LARGEST_COMPARED: u64 = 1 << 20;
/// An editor saves in several steps, and a checkout writes many files.
const QUIET: Duration = Duration::from_millis(20);
/// The longest wait for that, and how long a file that is gone or empty has to come back.
const SETTLING: Duration = Duration::from_millis(150);

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileChange {
    pub path: PathBuf,
    pub at: Timestamp,
    pub is_new: bool,
}

/// It watches what is not hidden or ignored, and a file that is saved as it was is no change.
pub struct Watcher {
    files: Arc<Mutex<Files>>,
    woken: Arc<Notify>,
}

struct Files {
    folders: Vec<PathBuf>,
    /// They count wherever they are, and no other stack's does.
    stack_files: BTreeSet<PathBuf>,
    stamps: BTreeMap<PathBuf, Stamp>,
    system: RecommendedWatcher,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    changed: Timestamp,
    length: u64,
    content: Option<u64>,
}

impl Watcher {
    pub(super) async fn of<'s>(
        stacks: impl Iterator<Item = &'s Stack>,
        others: Vec<PathBuf>,
    ) -> Result<Self> {
        let found = |path: &PathBuf| path.canonicalize().with_context(|| path.display());
        let mut folders = others.iter().map(found).collect::<Result<Vec<_>>>()?;
        let mut stack_files = BTreeSet::new();
        for stack in stacks {
            let project = stack.project()?;
            folders.push(project.root().to_owned());
            folders.extend(
                Some(project.program_directory()).filter(|it| !it.starts_with(project.root())),
            );
            stack_files.insert(stack.config_file().path()?);
        }
        let woken = Arc::new(Notify::new());
        let waking = woken.clone();
        // Reading a file is an event too, unless that is left out.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let system = RecommendedWatcher::new(move |_| waking.notify_one(), config)
            .context("cannot watch files")?;
        let files = Files { folders, stack_files, stamps: BTreeMap::new(), system };
        let watcher = Self { files: Arc::new(Mutex::new(files)), woken };
        watcher.scan().await?;
        Ok(watcher)
    }

    /// Waits until some have changed since the last call.
    pub async fn changes(&mut self) -> Result<Vec<FileChange>> {
        loop {
            self.woken.notified().await;
            let settled = Instant::now() + SETTLING;
            let quiet = async { while timeout(QUIET, self.woken.notified()).await.is_ok() {} };
            timeout_at(settled, quiet).await.ok();
            let files = self.files.clone();
            if blocking::run(move || files.lock().is_half_saved()).await {
                sleep_until(settled).await;
            }
            let changes = self.scan().await?;
            if !changes.is_empty() {
                return Ok(changes);
            }
        }
    }

    async fn scan(&self) -> Result<Vec<FileChange>> {
        let files = self.files.clone();
        blocking::run(move || files.lock().scan()).await
    }
}

impl Files {
    fn is_half_saved(&self) -> bool {
        let is_missing = |path: &PathBuf| !fs::metadata(path).is_ok_and(|now| now.len() > 0);
        self.stamps.iter().any(|(path, was)| was.length > 0 && is_missing(path))
    }

    fn scan(&mut self) -> Result<Vec<FileChange>> {
        let mut before = std::mem::take(&mut self.stamps);
        let mut changes = Vec::new();
        for path in self.list()? {
            let was = before.remove(&path);
            let Some(now) = Stamp::of(&path, was) else {
                before.extend(was.map(|was| (path, was)));
                continue;
            };
            if was.is_none_or(|was| {
                was != now && (now.content.is_none() || was.content != now.content)
            }) {
                changes.push(FileChange {
                    path: path.clone(),
                    at: now.changed,
                    is_new: was.is_none(),
                });
            }
            self.stamps.insert(path, now);
        }
        for path in before.into_keys() {
            let folder = path.ancestors().find_map(|it| fs::metadata(it).ok());
            let at = folder.map_or_else(Timestamp::now, |it| time_of_change(&it));
            changes.push(FileChange { path, at, is_new: false });
        }
        Ok(changes)
    }

    /// Has the system watch each folder on the way, since watching a whole tree would take in packages.
    fn list(&mut self) -> Result<BTreeSet<PathBuf>> {
        let mut files = self.stack_files.clone();
        let mut folders: BTreeSet<_> =
            files.iter().filter_map(|it| Some(it.parent()?.to_owned())).collect();
        for root in &self.folders {
            let mut builder = walker(root);
            builder
                .filter_entry(|entry| !holds_packages(entry.path()) && !is_scratch(entry.path()));
            for entry in builder.build().flatten() {
                if entry.file_type().is_some_and(|kind| kind.is_dir()) {
                    folders.insert(entry.into_path());
                } else if !is_stack_file(entry.path()) {
                    files.insert(entry.into_path());
                }
                if files.len() + folders.len() > MOST_FILES {
                    return Err(Error::other(format!(
                        "there are more than {MOST_FILES} files to watch"
                    ))
                    .with_hint("list those that the program does not read in .plumbignore"));
                }
            }
        }
        for folder in folders {
            let watched = self.system.watch(&folder, RecursiveMode::NonRecursive);
            if folder.exists() {
                watched.with_context(|| format!("cannot watch {}", folder.display()))?;
            }
        }
        Ok(files)
    }
}

impl Stamp {
    /// `None` unless it is a file. It is read only if it has been written since `was`.
    fn of(path: &Path, was: Option<Self>) -> Option<Self> {
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let mut stamp =
            Self { changed: time_of_change(&metadata), length: metadata.len(), content: None };
        if let Some(was) =
            was.filter(|was| was.changed == stamp.changed && was.length == stamp.length)
        {
            return Some(was);
        }
        if stamp.length <= LARGEST_COMPARED {
            let mut hasher = DefaultHasher::new();
            fs::read(path).ok()?.hash(&mut hasher);
            stamp.content = Some(hasher.finish());
        }
        Some(stamp)
    }
}

/// Not the time of modification, which a copy or a checkout may set back.
fn time_of_change(metadata: &fs::Metadata) -> Timestamp {
    Timestamp::new(metadata.ctime(), metadata.ctime_nsec() as i32).unwrap_or_default()
}

/// What editors, interpreters and logs leave beside the code.
fn is_scratch(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name == "__pycache__"
        || ["~", "#", ".swp", ".tmp", ".log", ".jsonl"].iter().any(|it| name.ends_with(it))
}
