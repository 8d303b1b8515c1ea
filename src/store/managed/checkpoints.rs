//! Finds, reads and replaces a stack's checkpoint.

use bytes::Bytes;
use futures::future::try_join_all;
use jiff::Timestamp;

use super::Site;
use crate::input::Limit;
use crate::model::{Error, ErrorKind, Result, Snapshot};
use crate::store::backend::missing;
use crate::store::blob::{Expect, Stamp, Version};
use crate::store::format::{Checkpoint, Compression, Extras, sha256};

/// One write of a stack's checkpoint.
#[derive(Clone, Debug, PartialEq)]
pub struct Edition {
    pub form: Compression,
    pub version: Version,
}

/// A checkpoint as it is stored, or is about to be.
#[derive(Clone)]
pub struct Encoded {
    pub bytes: Bytes,
    pub hash: String,
    /// It was not fetched, so `bytes` is empty. It can only be copied, replaced or removed.
    is_too_large: bool,
}

impl Encoded {
    fn new(bytes: Bytes) -> Self {
        Self { hash: sha256(&bytes), bytes, is_too_large: false }
    }

    fn too_large(Version(version): &Version) -> Self {
        Self { hash: sha256(version.as_bytes()), bytes: Bytes::new(), is_too_large: true }
    }

    fn content(&self) -> Result<&Bytes> {
        if self.is_too_large {
            return Err(Limit::GENERATED.refusal().with_kind(ErrorKind::CorruptState));
        }
        Ok(&self.bytes)
    }
}

impl Site {
    pub async fn find_checkpoint(&self) -> Result<Option<Edition>> {
        let newest = self.newest_form().await?;
        Ok(newest.map(|(form, stamp)| Edition { form, version: stamp.version }))
    }

    /// Where there are several forms, the newest counts.
    async fn newest_form(&self) -> Result<Option<(Compression, Stamp)>> {
        let stamps = Compression::ALL.map(|form| async move {
            let stamp = self.blobs.head(&self.keys.checkpoint(form)).await?;
            Ok::<_, Error>(stamp.map(|stamp| (form, stamp)))
        });
        let found = try_join_all(stamps).await?.into_iter().flatten();
        Ok(found.max_by_key(|(_, stamp)| stamp.modified))
    }

    pub async fn require_checkpoint(&self) -> Result<Edition> {
        self.find_checkpoint().await?.ok_or_else(|| missing(&self.keys.stack.stack))
    }

    pub async fn read_checkpoint(&self) -> Result<(Edition, Encoded)> {
        // A writer that changes the form can remove the file between the two calls.
        for _ in 0..2 {
            let Some((form, stamp)) = self.newest_form().await? else { break };
            if stamp.is_too_large() {
                let stored = Encoded::too_large(&stamp.version);
                return Ok((Edition { form, version: stamp.version }, stored));
            }
            if let Some(blob) = self.blobs.get(&self.keys.checkpoint(form)).await? {
                return Ok((Edition { form, version: blob.version }, Encoded::new(blob.bytes)));
            }
        }
        Err(missing(&self.keys.stack.stack))
    }

    pub fn decode(&self, edition: &Edition, stored: &Encoded) -> Result<Checkpoint> {
        stored.content().and_then(|bytes| Checkpoint::decode(bytes)).map_err(|error| {
            let place = self.blobs.locate(&self.keys.checkpoint(edition.form));
            let error = error.during(format!("cannot read the state in {place}"));
            match error.hint() {
                Some(_) => error,
                None => error.with_hint(format!(
                    "`plumb stack import --file FILE` restores it from its .bak file or a copy \
                     in {}, and `plumb state restore VERSION` from one that `plumb stack history` \
                     lists",
                    self.blobs.locate(&self.keys.history())
                )),
            }
        })
    }

    pub fn encode(&self, snapshot: Option<&Snapshot>, extras: &Extras) -> Result<Encoded> {
        let json = Checkpoint::encode(self.keys.full_name.clone(), snapshot, extras)?;
        Ok(Encoded::new(self.options.compression.apply(json)?.into()))
    }

    pub async fn back_up(&self, edition: &Edition) -> Result<()> {
        let key = self.keys.checkpoint(edition.form);
        self.blobs.copy(&key, &format!("{key}.bak")).await
    }

    /// Writes nothing, and returns `None`, if the stored checkpoint is no longer `over`.
    pub async fn write_checkpoint(
        &self,
        new: &Encoded,
        over: Option<&Edition>,
    ) -> Result<Option<Edition>> {
        let form = self.options.compression;
        let key = self.keys.checkpoint(form);
        let expect = match over {
            None => Expect::Absent,
            Some(old) if old.form == form => Expect::Version(old.version.clone()),
            Some(_) if self.find_checkpoint().await?.as_ref() != over => return Ok(None),
            Some(_) => Expect::Anything,
        };
        let version = match self.blobs.put_if(&key, new.content()?.clone(), expect).await? {
            Some(version) => version,
            None => match self.blobs.get(&key).await? {
                // It was this very write, whose first answer got lost.
                Some(stored) if stored.bytes == new.bytes => stored.version,
                _ => return Ok(None),
            },
        };
        if let Some(old) = over.filter(|old| old.form != form) {
            self.blobs.delete_one(&self.keys.checkpoint(old.form)).await?;
        }
        if self.options.retain_checkpoints {
            self.blobs.copy(&key, &format!("{key}.{}", Timestamp::now().as_nanosecond())).await?;
        }
        Ok(Some(Edition { form, version }))
    }
}

#[cfg(test)]
mod tests {
    use super::super::layout::identity;
    use super::*;
    use crate::store::blob::Blobs;
    use crate::store::{LeaseRequest, Memory, Removal};

    #[tokio::test]
    async fn a_checkpoint_past_the_size_limit_is_replaced_or_removed_and_kept_as_a_backup() {
        const KEY: &str = ".pulumi/stacks/shop/dev.json";
        let (store, dev) = (Memory::default(), identity("shop", "dev"));
        let backend = store.backend(&Memory::default()).await;
        backend.create(&dev, None).await.unwrap();
        // Zeros that nobody reads take no memory.
        let huge = Bytes::from(vec![0; Limit::GENERATED.bytes() + 1]);
        store.put(KEY, huge.clone()).await.unwrap();

        let error = backend.load(&dev).await.err().unwrap();
        assert_eq!(error.kind(), ErrorKind::CorruptState);
        assert!(error.message().contains("larger than 1024 MiB"), "{error}");
        assert!(backend.lease(&dev, LeaseRequest::default()).await.is_err());

        let request = LeaseRequest { overwrites: true, ..LeaseRequest::default() };
        let (lease, _) = backend.lease(&dev, request).await.unwrap();
        lease.commit(&Snapshot::default()).await.unwrap();
        lease.release(None).await.unwrap();
        assert_eq!(backend.load(&dev).await.unwrap().snapshot, Snapshot::default());
        assert_eq!(store.contents()[&format!("{KEY}.bak")].len(), huge.len());

        store.put(KEY, huge).await.unwrap();
        backend.remove(&dev, Removal { force: true, ..Removal::default() }).await.unwrap();
        assert!(!backend.exists(&dev).await.unwrap());
    }
}
