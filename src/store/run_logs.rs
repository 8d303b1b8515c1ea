//! Where the logs of one stack's runs are kept, and the answers that reviewers leave for them.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Process;
use super::blob::{Blobs, file_name};
use super::lease::SILENT_AFTER;
use crate::model::{Context, Durations, Error, ErrorKind, Result, RunInfo, RunStatus, is_run_id};

const VERSION: u32 = 1;
const DURATIONS_VERSION: u32 = 1;
/// How many runs keep their logs.
const KEPT: usize = 50;
const PARALLEL: usize = 16;
/// A log leaves this much of a disk to the journal and the state.
const DISK_MARGIN: u64 = 16 << 20;
const LARGEST_ANSWER: u64 = 16 << 20;
const RUNS: &str = "runs";
const RECORDS: &str = "records";
const ANSWERS: &str = "answers";

#[derive(Clone)]
pub struct RunLogs {
    pub(super) blobs: Arc<dyn Blobs>,
    pub(super) folder: String,
    /// Has an empty file for each run that waits, so that one listing finds those of all stacks.
    pub(super) waiting: String,
}

#[derive(Serialize, Deserialize)]
struct InfoFile {
    version: u32,
    run: RunInfo,
    process: Process,
    heartbeat: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct DurationsFile {
    version: u32,
    #[serde(flatten)]
    durations: Durations,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

impl RunLogs {
    /// Oldest first.
    pub async fn ids(&self) -> Result<Vec<String>> {
        let keys = self.blobs.list_flat(&format!("{}/{RUNS}", self.folder)).await?;
        let names = keys.iter().filter_map(|key| file_name(key).strip_suffix(".json"));
        Ok(names.filter(|name| is_run_id(name)).map(str::to_owned).collect())
    }

    /// A file that is damaged does not keep the others from being listed.
    pub async fn list(&self) -> Result<Vec<RunInfo>> {
        let reads = stream::iter(self.ids().await?).map(|id| async move {
            match self.info(&id).await {
                Err(error) if error.kind() == ErrorKind::CorruptState => Ok(None),
                read => read,
            }
        });
        let runs: Vec<_> = reads.buffered(PARALLEL).try_collect().await?;
        Ok(runs.into_iter().flatten().collect())
    }

    pub async fn info(&self, id: &str) -> Result<Option<RunInfo>> {
        let key = self.info_key(id);
        let Some(blob) = self.blobs.get(&key).await? else { return Ok(None) };
        let file = parse_info(&blob.bytes, id)
            .context(format!("cannot read {}", self.blobs.locate(&key)))?;
        Ok(Some(file.run_at(Timestamp::now())))
    }

    /// Also the run's heartbeat.
    pub async fn put_info(&self, run: &RunInfo) -> Result<()> {
        let file = InfoFile {
            version: VERSION,
            run: run.clone(),
            process: Process::this(),
            heartbeat: Timestamp::now(),
        };
        self.put(&self.info_key(&run.id), crate::json::encode(&file)?.into()).await
    }

    pub async fn note_waiting(&self, id: &str, is_waiting: bool) -> Result<()> {
        let key = format!("{}/{id}", self.waiting);
        if is_waiting {
            self.put(&key, Bytes::new()).await
        } else {
            self.blobs.delete_one(&key).await
        }
    }

    /// Oldest first.
    pub async fn waiting_runs(&self) -> Result<Vec<RunInfo>> {
        let mut runs = Vec::new();
        for key in self.waiting_keys().await? {
            runs.extend(self.info(file_name(&key)).await?);
        }
        runs.retain(|run| run.status == RunStatus::Waiting);
        Ok(runs)
    }

    pub(super) async fn waiting_keys(&self) -> Result<Vec<String>> {
        let mut keys = self.blobs.list_flat(&self.waiting).await?;
        keys.retain(|key| is_run_id(file_name(key)));
        Ok(keys)
    }

    pub async fn segment_count(&self, id: &str) -> Result<usize> {
        Ok(self.blobs.list_flat(&self.records(id)).await?.len())
    }

    pub async fn segment(&self, id: &str, number: usize) -> Result<Option<Bytes>> {
        Ok(self.blobs.get(&self.segment_key(id, number)).await?.map(|blob| blob.bytes))
    }

    pub async fn put_segment(&self, id: &str, number: usize, bytes: Bytes) -> Result<()> {
        self.put(&self.segment_key(id, number), bytes).await
    }

    /// Sorted. Anyone who can write to the backend may have chosen them.
    pub async fn answer_names(&self, id: &str) -> Result<Vec<String>> {
        let keys = self.blobs.list_flat(&self.answers(id)).await?;
        Ok(keys.iter().map(|key| file_name(key).to_owned()).collect())
    }

    /// Empty if it is gone, or too large to be an answer.
    pub async fn answer(&self, id: &str, name: &str) -> Result<Bytes> {
        let key = format!("{}/{name}", self.answers(id));
        let size = self.blobs.head(&key).await?.and_then(|found| found.size);
        if size.is_some_and(|size| size > LARGEST_ANSWER) {
            return Ok(Bytes::new());
        }
        Ok(self.blobs.get(&key).await?.map(|blob| blob.bytes).unwrap_or_default())
    }

    /// Returns its name.
    pub async fn put_answer(&self, id: &str, bytes: Bytes) -> Result<String> {
        if bytes.len() as u64 > LARGEST_ANSWER {
            let most = LARGEST_ANSWER >> 20;
            return Err(Error::other(format!("the answer is larger than {most} MiB"))
                .with_hint("skip fewer steps, or reject the plan and narrow it with --target"));
        }
        let time = Timestamp::now().as_millisecond();
        let name = format!("{time}-{}.json", uuid::Uuid::new_v4().simple());
        self.blobs.put(&format!("{}/{name}", self.answers(id)), bytes).await?;
        Ok(name)
    }

    /// None, if they are damaged or of another version.
    pub async fn durations(&self) -> Result<Durations> {
        let blob = self.blobs.get(&self.durations_key()).await?;
        let file = blob.and_then(|blob| serde_json::from_slice::<DurationsFile>(&blob.bytes).ok());
        Ok(file
            .filter(|it| it.version == DURATIONS_VERSION)
            .map(|it| it.durations)
            .unwrap_or_default())
    }

    pub async fn put_durations(&self, durations: &Durations) -> Result<()> {
        let file = DurationsFile { version: DURATIONS_VERSION, durations: durations.clone() };
        self.put(&self.durations_key(), crate::json::encode(&file)?.into()).await
    }

    /// Makes room for the run `starting`. One that is under way stays, however old it is.
    pub async fn prune(&self, starting: &str) -> Result<()> {
        let mut others = self.ids().await?;
        others.retain(|id| id != starting);
        others.truncate(others.len().saturating_sub(KEPT - 1));
        for id in others {
            match self.info(&id).await {
                Ok(Some(run)) if run.status.is_under_way() => continue,
                Err(error) if error.kind() != ErrorKind::CorruptState => continue,
                _ => {}
            }
            let mut keys = self.blobs.list(&self.records(&id)).await?;
            keys.extend(self.blobs.list(&self.answers(&id)).await?);
            keys.push(format!("{}/{id}", self.waiting));
            self.blobs.delete(&keys).await?;
            // Last, so that a pruning which stops halfway is taken up again.
            self.blobs.delete_one(&self.info_key(&id)).await?;
        }
        Ok(())
    }

    pub(super) async fn keys(&self) -> Result<Vec<String>> {
        // In the legacy layout, the folder may also be that of a project with the stack's name.
        let is_own = |key: &String| {
            let name = key[self.folder.len()..].split('/').nth(2).unwrap_or_default();
            is_run_id(name.trim_end_matches(".json")) || *key == self.durations_key()
        };
        let mut keys = self.blobs.list(&self.folder).await?;
        keys.retain(is_own);
        Ok(keys)
    }

    pub(super) async fn copy_to(&self, other: &Self) -> Result<()> {
        let copies = stream::iter(self.keys().await?).map(|key| async move {
            let target = key.replacen(&self.folder, &other.folder, 1);
            self.blobs.copy(&key, &target).await
        });
        // Each is awaited, even after a failure, so that none lands once the copy is discarded.
        copies.buffered(PARALLEL).collect::<Vec<_>>().await.into_iter().collect()
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        if let Some(files) = self.blobs.as_files()
            && files.free_space().await.is_some_and(|free| free < DISK_MARGIN + bytes.len() as u64)
        {
            let place = self.blobs.locate(key);
            return Err(Error::other(format!("cannot write {place}: the disk is nearly full")));
        }
        self.blobs.put(key, bytes).await
    }

    fn info_key(&self, id: &str) -> String {
        format!("{}/{RUNS}/{id}.json", self.folder)
    }

    fn durations_key(&self) -> String {
        format!("{}/{RUNS}/durations.json", self.folder)
    }

    fn records(&self, id: &str) -> String {
        format!("{}/{RECORDS}/{id}", self.folder)
    }

    fn segment_key(&self, id: &str, number: usize) -> String {
        format!("{}/{number:06}.jsonl.zst", self.records(id))
    }

    fn answers(&self, id: &str) -> String {
        format!("{}/{ANSWERS}/{id}", self.folder)
    }
}

fn parse_info(bytes: &[u8], id: &str) -> Result<InfoFile> {
    let damaged = |error| Error::new(ErrorKind::CorruptState, error);
    let Versioned { version } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version > VERSION {
        let message = format!("it has version {version}, and this plumb reads up to {VERSION}");
        return Err(Error::new(ErrorKind::NewerFormat, message).with_hint("upgrade plumb"));
    }
    let file: InfoFile = serde_json::from_slice(bytes).map_err(damaged)?;
    if file.run.id != id {
        return Err(Error::new(ErrorKind::CorruptState, "it is of another run"));
    }
    Ok(file)
}

impl InfoFile {
    fn run_at(mut self, now: Timestamp) -> RunInfo {
        let silence = now.duration_since(self.heartbeat);
        let is_silent = silence.is_positive() && silence.unsigned_abs() > SILENT_AFTER;
        if self.run.status.is_under_way() && (is_silent || self.process.has_ended()) {
            self.run.status = RunStatus::Lost;
        }
        self.run
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Operation, StackIdentity};
    use crate::store::Memory;

    const GOLDEN: &str = include_str!("../../tests/fixtures/store/run-v1.json");

    fn logs(store: &Memory, path: &str) -> RunLogs {
        let blobs = Arc::new(store.clone());
        RunLogs { blobs, folder: format!("logs/{path}"), waiting: format!("waiting/{path}") }
    }

    async fn add(logs: &RunLogs, second: i64, status: RunStatus) -> String {
        let stack =
            StackIdentity { organization: "o".into(), project: "p".into(), stack: "s".into() };
        let started = Timestamp::from_second(second).unwrap();
        let run = RunInfo { status, ..RunInfo::new(stack, Operation::Update, started) };
        logs.put_segment(&run.id, 0, "records".into()).await.unwrap();
        logs.put_answer(&run.id, "answer".into()).await.unwrap();
        logs.put_info(&run).await.unwrap();
        run.id
    }

    #[test]
    fn the_format_is_pinned_and_a_silent_run_is_lost() {
        let read = || parse_info(GOLDEN.as_bytes(), "20260301-120000-4f9c2a").unwrap();
        assert_eq!(serde_json::to_string(&read()).unwrap(), GOLDEN.trim_end());
        let status_at =
            |time: &str| read().run_at(format!("2026-03-01T{time}Z").parse().unwrap()).status;
        assert_eq!(status_at("11:00:00"), RunStatus::Waiting);
        assert_eq!(status_at("12:01:05"), RunStatus::Waiting);
        assert_eq!(status_at("12:01:15"), RunStatus::Lost);

        let newer = parse_info(br#"{"version": 2}"#, "").err().unwrap();
        assert_eq!(newer.kind(), ErrorKind::NewerFormat);
    }

    #[tokio::test]
    async fn durations_are_pinned_and_go_with_the_logs() {
        let golden =
            r#"{"version":1,"types":{"create a:b:C":30},"resources":{"create a:b:C::db":900}}"#;
        let logs = logs(&Memory::default(), "shop/dev");
        logs.blobs.put(&logs.durations_key(), golden.into()).await.unwrap();
        logs.put_durations(&logs.durations().await.unwrap()).await.unwrap();
        assert_eq!(logs.blobs.get(&logs.durations_key()).await.unwrap().unwrap().bytes, golden);
        assert_eq!(logs.keys().await.unwrap(), ["logs/shop/dev/runs/durations.json"]);
        assert_eq!(logs.ids().await.unwrap(), [""; 0]);
    }

    #[tokio::test]
    async fn the_newest_runs_and_those_under_way_are_kept() {
        let logs = logs(&Memory::default(), "shop/dev");
        let waiting = add(&logs, 0, RunStatus::Waiting).await;
        let mut ids = Vec::new();
        for second in 1..=KEPT as i64 + 2 {
            ids.push(add(&logs, second, RunStatus::Succeeded).await);
        }
        logs.prune(ids.last().unwrap()).await.unwrap();
        assert_eq!(logs.ids().await.unwrap(), [&[waiting], &ids[2..]].concat());
        assert_eq!(logs.keys().await.unwrap().len(), 3 * (KEPT + 1));
    }

    #[tokio::test]
    async fn a_damaged_file_hides_no_other_run_and_a_legacy_stack_has_none_of_a_projects() {
        let store = Memory::default();
        let of_project = logs(&store, "shop/dev");
        let damaged = add(&of_project, 0, RunStatus::Failed).await;
        let whole = add(&of_project, 1, RunStatus::Failed).await;
        of_project.blobs.put(&of_project.info_key(&damaged), "{".into()).await.unwrap();
        let listed: Vec<_> = of_project.list().await.unwrap().into_iter().map(|it| it.id).collect();
        assert_eq!(listed, [whole]);
        assert_eq!(logs(&store, "shop").keys().await.unwrap(), [""; 0]);
    }
}
