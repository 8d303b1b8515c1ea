//! Named byte strings: all that a self-managed backend asks of a folder, a bucket or a table.

mod bucket;
mod disk;
#[cfg(test)]
pub mod memory;
mod postgres;

use std::collections::BTreeMap;
use std::io::Read;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;

pub use bucket::Bucket;
pub use disk::Disk;
pub use postgres::Postgres;

use crate::input::Limit;
use crate::model::Result;

/// Keys are paths with `/` between their parts. A write that returned is durable, and every later
/// read or listing sees it. Failures that may pass have been retried.
#[async_trait]
pub trait Blobs: Send + Sync {
    /// Where `key` is, for a person to find it.
    fn locate(&self, key: &str) -> String;

    async fn get(&self, key: &str) -> Result<Option<Blob>>;

    async fn head(&self, key: &str) -> Result<Option<BlobInfo>>;

    /// Replaces the blob as a whole. `None` means that it was not as expected, which is also the
    /// answer when a first attempt got through and its reply was lost.
    async fn put_if(&self, key: &str, bytes: Bytes, expect: Expect) -> Result<Option<Version>>;

    async fn copy(&self, from: &str, to: &str) -> Result<()>;

    /// In any order. A key that is not there is no error.
    async fn delete(&self, keys: &[String]) -> Result<()>;

    /// Every key below `folder`, at any depth, sorted.
    async fn list(&self, folder: &str) -> Result<Vec<String>>;

    /// The same keys with their versions, which serve only to be compared with an earlier listing's.
    async fn list_versions(&self, folder: &str) -> Result<BTreeMap<String, Version>> {
        let mut versions = BTreeMap::new();
        for key in self.list(folder).await? {
            if let Some(info) = self.head(&key).await? {
                versions.insert(key, info.version);
            }
        }
        Ok(versions)
    }

    /// Whether [`Self::put_if`] might write although the blob is no longer as expected.
    fn may_ignore_conditions(&self) -> bool {
        false
    }

    /// Set if blobs are files on a disk.
    fn as_files(&self) -> Option<&dyn Files> {
        None
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.put_if(key, bytes, Expect::Anything).await.map(drop)
    }

    /// As [`Self::put_if`], but tells a refusal from a first attempt whose answer was lost.
    async fn put_confirmed(
        &self,
        key: &str,
        bytes: Bytes,
        expect: Expect,
    ) -> Result<Option<Version>> {
        match self.put_if(key, bytes.clone(), expect).await? {
            Some(version) => Ok(Some(version)),
            None => self.version_with(key, &bytes).await,
        }
    }

    /// The blob's version, if it has exactly these bytes.
    async fn version_with(&self, key: &str, bytes: &[u8]) -> Result<Option<Version>> {
        let stored = self.get(key).await?;
        Ok(stored.filter(|blob| blob.bytes == bytes).map(|blob| blob.version))
    }

    async fn delete_one(&self, key: &str) -> Result<()> {
        self.delete(&[key.to_owned()]).await
    }

    /// The keys directly inside `folder`, sorted.
    async fn list_flat(&self, folder: &str) -> Result<Vec<String>> {
        let mut keys = self.list(folder).await?;
        keys.retain(|key| is_directly_in(key, folder));
        Ok(keys)
    }

    /// Those of them that sort after the key `after`.
    async fn list_flat_after(&self, folder: &str, after: &str) -> Result<Vec<String>> {
        let mut keys = self.list_flat(folder).await?;
        keys.retain(|key| key.as_str() > after);
        Ok(keys)
    }
}

/// What a disk can do and a bucket cannot.
#[async_trait]
pub trait Files: Send + Sync {
    /// Makes an existing blob its first `offset` bytes and then `bytes`. A crash may leave any
    /// part of `bytes` there.
    ///
    /// Returns whether it has seen the blob `lock` afterwards. A second call for that would take
    /// more processor time than the write.
    async fn append(
        &self,
        key: &str,
        offset: u64,
        bytes: Bytes,
        lock: Option<&str>,
    ) -> Result<bool>;

    /// The blob as it is now, whatever replaces it later. Reading it may block.
    async fn open(&self, key: &str) -> Result<Option<(Box<dyn Read + Send>, Version)>>;

    /// In bytes, unless the disk does not say.
    async fn free_space(&self) -> Option<u64>;

    /// Removes what writers that were killed left half-written in `folder`.
    async fn remove_temporary(&self, folder: &str);
}

/// Differs after each write of other bytes. Only the store that gave it can read it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version(pub String);

#[derive(Clone, Debug, PartialEq)]
pub enum Expect {
    Anything,
    Absent,
    Version(Version),
}

impl Expect {
    pub fn allows(&self, current: Option<&Version>) -> bool {
        match self {
            Self::Anything => true,
            Self::Absent => current.is_none(),
            Self::Version(expected) => current == Some(expected),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct BlobInfo {
    pub version: Version,
    pub modified: Timestamp,
    /// `None` in a store that cannot hold more than plumb reads.
    pub size: Option<u64>,
}

impl BlobInfo {
    /// Whether [`Blobs::get`] refuses the blob.
    pub fn is_too_large(&self) -> bool {
        self.size.is_some_and(|size| !Limit::GENERATED.allows(size))
    }
}

#[derive(Clone, Debug)]
pub struct Blob {
    pub bytes: Bytes,
    pub version: Version,
}

fn is_directly_in(key: &str, folder: &str) -> bool {
    key.rsplit_once('/').is_some_and(|(parent, _)| parent == folder)
}

pub fn file_name(key: &str) -> &str {
    key.rsplit_once('/').map_or(key, |(_, name)| name)
}
