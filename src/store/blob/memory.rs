//! Blobs in memory, with a hook on every write, for tests that fail or crash at any of them.
//!
//! No call ever waits, so a hook can fold a copy with `now_or_never`.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;

use super::{Blob, BlobInfo, Blobs, Expect, Files, Version};
use crate::model::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Succeed,
    /// Nothing is written, and the writer gets an error.
    Fail,
    /// It is written, and the writer gets an error all the same.
    LoseAnswer,
    /// Half of an append is written, and the writer gets an error. Any other write just fails.
    Tear,
}

/// Gets the key that is about to be written or deleted, and a copy of the store as the write will
/// leave it if it succeeds.
type Hook = Box<dyn FnMut(&str, Memory) -> Verdict + Send>;

#[derive(Clone, Default)]
struct Contents {
    blobs: BTreeMap<String, (Bytes, i64)>,
    writes: i64,
}

impl Contents {
    fn set(&mut self, key: &str, bytes: Option<Bytes>) {
        self.writes += 1;
        match bytes {
            Some(bytes) => self.blobs.insert(key.into(), (bytes, self.writes)),
            None => self.blobs.remove(key),
        };
    }
}

/// Clones share their contents.
#[derive(Clone, Default)]
pub struct Memory {
    contents: Arc<Mutex<Contents>>,
    hook: Arc<Mutex<Option<Hook>>>,
    appends: bool,
    ignores_conditions: bool,
}

impl Memory {
    /// One that can append, as a disk can. The default is like a bucket.
    pub fn like_a_disk() -> Self {
        Self { appends: true, ..Self::default() }
    }

    pub fn without_conditions() -> Self {
        Self { ignores_conditions: true, ..Self::default() }
    }

    pub fn on_write(&self, hook: impl FnMut(&str, Memory) -> Verdict + Send + 'static) {
        *self.hook.lock().unwrap() = Some(Box::new(hook));
    }

    /// A separate store with the same contents and no hook: what a crash would leave now.
    pub fn fork(&self) -> Self {
        let contents = Arc::new(Mutex::new(self.contents.lock().unwrap().clone()));
        Self { contents, hook: Arc::default(), ..self.clone() }
    }

    pub fn contents(&self) -> BTreeMap<String, Bytes> {
        let contents = self.contents.lock().unwrap();
        contents.blobs.iter().map(|(key, (bytes, _))| (key.clone(), bytes.clone())).collect()
    }

    fn find(&self, key: &str) -> Option<(Bytes, i64)> {
        self.contents.lock().unwrap().blobs.get(key).cloned()
    }

    fn write(&self, key: &str, bytes: Option<Bytes>, torn: Option<Bytes>) -> Result<()> {
        let verdict = self.hook.lock().unwrap().as_mut().map_or(Verdict::Succeed, |hook| {
            let after = self.fork();
            after.contents.lock().unwrap().set(key, bytes.clone());
            hook(key, after)
        });
        let mut contents = self.contents.lock().unwrap();
        match verdict {
            Verdict::Succeed | Verdict::LoseAnswer => contents.set(key, bytes),
            Verdict::Tear if torn.is_some() => contents.set(key, torn),
            Verdict::Tear | Verdict::Fail => {}
        }
        match verdict {
            Verdict::Succeed => Ok(()),
            _ => Err(Error::other(format!("cannot write {key}: the store is out of order"))),
        }
    }

    fn existing(&self, key: &str) -> Result<Bytes> {
        self.find(key).map(|(bytes, _)| bytes).ok_or_else(|| Error::other(format!("no {key}")))
    }

    fn version(&self, key: &str) -> Option<Version> {
        self.find(key).map(|(_, write)| Version(write.to_string()))
    }
}

#[async_trait]
impl Blobs for Memory {
    fn locate(&self, key: &str) -> String {
        key.into()
    }

    async fn get(&self, key: &str) -> Result<Option<Blob>> {
        Ok(self.find(key).map(|(bytes, write)| Blob { bytes, version: Version(write.to_string()) }))
    }

    async fn head(&self, key: &str) -> Result<Option<BlobInfo>> {
        Ok(self.find(key).map(|(bytes, write)| BlobInfo {
            size: Some(bytes.len() as u64),
            version: Version(write.to_string()),
            modified: Timestamp::from_second(write).unwrap(),
        }))
    }

    async fn put_if(&self, key: &str, bytes: Bytes, expect: Expect) -> Result<Option<Version>> {
        if !self.ignores_conditions && !expect.allows(self.version(key).as_ref()) {
            return Ok(None);
        }
        self.write(key, Some(bytes), None)?;
        Ok(self.version(key))
    }

    async fn copy(&self, from: &str, to: &str) -> Result<()> {
        self.write(to, Some(self.existing(from)?), None)
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        // Last first, since callers may not count on an order.
        let mut present = keys.iter().rev().filter(|key| self.find(key).is_some());
        present.try_for_each(|key| self.write(key, None, None))
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        let prefix = format!("{folder}/");
        let contents = self.contents.lock().unwrap();
        Ok(contents.blobs.keys().filter(|key| key.starts_with(&prefix)).cloned().collect())
    }

    fn may_ignore_conditions(&self) -> bool {
        self.ignores_conditions
    }

    fn as_files(&self) -> Option<&dyn Files> {
        if self.appends { Some(self) } else { None }
    }
}

#[async_trait]
impl Files for Memory {
    async fn append(
        &self,
        key: &str,
        offset: u64,
        bytes: Bytes,
        lock: Option<&str>,
    ) -> Result<bool> {
        let whole = Bytes::from([&self.existing(key)?[..offset as usize], &bytes[..]].concat());
        let torn = whole.slice(..offset as usize + bytes.len() / 2);
        self.write(key, Some(whole), Some(torn))?;
        Ok(lock.is_some_and(|lock| self.existing(lock).is_ok()))
    }

    async fn open(&self, key: &str) -> Result<Option<(Box<dyn Read + Send>, Version)>> {
        let blob = self.get(key).await?;
        Ok(blob.map(|blob| (Box::new(Cursor::new(blob.bytes)) as _, blob.version)))
    }

    async fn free_space(&self) -> Option<u64> {
        None
    }

    async fn remove_temporary(&self, _folder: &str) {}
}
