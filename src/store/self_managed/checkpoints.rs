//! Finds, reads and replaces a stack's checkpoint.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use futures::future::try_join_all;
use jiff::Timestamp;
use ring::digest;

use super::paths::Paths;
use crate::input::Limit;
use crate::model::{Error, ErrorKind, Result, Snapshot};
use crate::store::backend::{already_exists, missing};
use crate::store::blob::{BlobInfo, Blobs, Expect, Version};
use crate::store::format::{Checkpoint, Compression, Extras, sha256};
use crate::store::offload;

/// One write of a stack's checkpoint.
#[derive(Clone, Debug, PartialEq)]
pub struct Revision {
    pub form: Compression,
    version: Version,
}

/// A checkpoint as it is stored, or is about to be.
pub struct Encoded {
    pub bytes: Bytes,
    pub hash: String,
}

impl Encoded {
    fn new(bytes: Bytes) -> Self {
        Self { hash: sha256(&bytes), bytes }
    }
}

pub struct StoredCheckpoint {
    pub revision: Revision,
    pub encoded: Encoded,
    /// It was not fetched, so its bytes are empty. It can only be copied, replaced or removed.
    is_too_large: bool,
}

#[derive(Clone)]
pub struct Checkpoints {
    pub blobs: Arc<dyn Blobs>,
    pub paths: Arc<Paths>,
    /// Of what is written. Every form is read.
    pub form: Compression,
    /// Whether a copy of each checkpoint that is written is kept.
    pub retains_copies: bool,
}

impl Checkpoints {
    pub async fn find(&self) -> Result<Option<Revision>> {
        let newest = self.newest_form().await?;
        Ok(newest.map(|(form, info)| Revision { form, version: info.version }))
    }

    /// Where there are several forms, the newest counts.
    async fn newest_form(&self) -> Result<Option<(Compression, BlobInfo)>> {
        let lookups = Compression::ALL.map(|form| async move {
            let info = self.blobs.head(&self.paths.checkpoint(form)).await?;
            Ok::<_, Error>(info.map(|info| (form, info)))
        });
        let found = try_join_all(lookups).await?.into_iter().flatten();
        Ok(found.max_by_key(|(_, info)| info.modified))
    }

    pub async fn exists(&self) -> Result<bool> {
        Ok(self.find().await?.is_some())
    }

    pub async fn require(&self) -> Result<()> {
        if self.exists().await? { Ok(()) } else { Err(missing(&self.paths.stack.stack)) }
    }

    pub async fn require_absent(&self) -> Result<()> {
        if self.exists().await? { Err(already_exists(&self.paths.stack)) } else { Ok(()) }
    }

    pub async fn read(&self) -> Result<StoredCheckpoint> {
        self.read_if_present().await?.ok_or_else(|| missing(&self.paths.stack.stack))
    }

    pub async fn read_if_present(&self) -> Result<Option<StoredCheckpoint>> {
        // A writer that changes the form can remove the file between the two calls.
        for _ in 0..2 {
            let Some((form, info)) = self.newest_form().await? else { break };
            if info.is_too_large() {
                return Ok(Some(StoredCheckpoint {
                    encoded: Encoded {
                        bytes: Bytes::new(),
                        hash: sha256(info.version.0.as_bytes()),
                    },
                    revision: Revision { form, version: info.version },
                    is_too_large: true,
                }));
            }
            if let Some(blob) = self.blobs.get(&self.paths.checkpoint(form)).await? {
                return Ok(Some(StoredCheckpoint {
                    encoded: offload(move || Encoded::new(blob.bytes)).await,
                    revision: Revision { form, version: blob.version },
                    is_too_large: false,
                }));
            }
        }
        Ok(None)
    }

    /// With no other resource than the stack itself. A plain file on a disk is never held whole,
    /// and so the bytes that come back may be empty.
    pub async fn read_root(&self) -> Result<(StoredCheckpoint, Checkpoint)> {
        if let Some(files) = self.blobs.as_files()
            && let Some((form, info)) = self.newest_form().await?
            && !info.is_too_large()
            && let Some((file, version)) = files.open(&self.paths.checkpoint(form)).await?
            && let Some((hash, checkpoint)) = offload(move || skim_root(file)).await
        {
            let encoded = Encoded { bytes: Bytes::new(), hash };
            let revision = Revision { form, version };
            return Ok((StoredCheckpoint { revision, encoded, is_too_large: false }, checkpoint));
        }
        let stored = self.read().await?;
        let checkpoint = self.decode_with(&stored, Checkpoint::decode_root).await?;
        Ok((stored, checkpoint))
    }

    pub async fn decode(&self, stored: &StoredCheckpoint) -> Result<Checkpoint> {
        self.decode_with(stored, Checkpoint::decode).await
    }

    async fn decode_with(
        &self,
        stored: &StoredCheckpoint,
        decode: fn(&[u8]) -> Result<Checkpoint>,
    ) -> Result<Checkpoint> {
        let decoded = if stored.is_too_large {
            Err(Limit::GENERATED.refusal().with_kind(ErrorKind::CorruptState))
        } else {
            let bytes = stored.encoded.bytes.clone();
            offload(move || decode(&bytes)).await
        };
        decoded.map_err(|cause| {
            let place = self.blobs.locate(&self.paths.checkpoint(stored.revision.form));
            let error = cause.during(format!("cannot read the state in {place}"));
            if error.hint().is_some() {
                return error;
            }
            error.with_hint(format!(
                "`plumb stack import --file FILE` restores it from its .bak file or a copy in {}, \
                 and `plumb state restore VERSION` from one that `plumb stack history` lists",
                self.blobs.locate(&self.paths.history())
            ))
        })
    }

    pub async fn encode(&self, snapshot: Option<Snapshot>, extras: Extras) -> Result<Encoded> {
        let name = self.paths.full_name.clone();
        let form = self.form;
        offload(move || {
            let json = Checkpoint::encode(name, snapshot.as_ref(), &extras)?;
            Ok(Encoded::new(form.apply(json)?.into()))
        })
        .await
    }

    pub async fn back_up(&self, revision: &Revision) -> Result<()> {
        let key = self.paths.checkpoint(revision.form);
        self.blobs.copy(&key, &self.paths.previous_checkpoint(revision.form)).await
    }

    /// Writes nothing, and returns `None`, if the stored checkpoint is no longer `over`.
    pub async fn write(&self, new: &Encoded, over: Option<&Revision>) -> Result<Option<Revision>> {
        let key = self.paths.checkpoint(self.form);
        let expect = match over {
            None => Expect::Absent,
            Some(old) if old.form == self.form => Expect::Version(old.version.clone()),
            Some(_) if self.find().await?.as_ref() != over => return Ok(None),
            Some(_) => Expect::Anything,
        };
        let Some(version) = self.blobs.put_confirmed(&key, new.bytes.clone(), expect).await? else {
            return Ok(None);
        };
        if let Some(old) = over
            && old.form != self.form
        {
            self.blobs.delete_one(&self.paths.checkpoint(old.form)).await?;
        }
        if self.retains_copies {
            self.blobs.copy(&key, &format!("{key}.{}", Timestamp::now().as_nanosecond())).await?;
        }
        Ok(Some(Revision { form: self.form, version }))
    }

    pub async fn write_first(&self, snapshot: Option<Snapshot>, extras: Extras) -> Result<()> {
        self.require_absent().await?;
        let new = self.encode(snapshot, extras).await?;
        match self.write(&new, None).await? {
            Some(_) => Ok(()),
            None => Err(already_exists(&self.paths.stack)),
        }
    }

    /// The current form goes last, or an older one would come back to life.
    pub async fn delete(&self, current: &Revision) -> Result<()> {
        let other_forms = Compression::ALL.into_iter().filter(|form| *form != current.form);
        let older: Vec<_> = other_forms.map(|form| self.paths.checkpoint(form)).collect();
        self.blobs.delete(&older).await?;
        self.blobs.delete_one(&self.paths.checkpoint(current.form)).await
    }

    /// Removes what writers that were killed left half-written on a disk.
    pub async fn remove_temporary_files(&self) {
        let Some(files) = self.blobs.as_files() else { return };
        let checkpoint = self.paths.checkpoint(self.form);
        let stacks = checkpoint.rsplit_once('/').map_or("", |(folder, _)| folder);
        for folder in [stacks, &self.paths.runs(), &self.paths.history(), &self.paths.backups()] {
            files.remove_temporary(folder).await;
        }
    }
}

/// Also gives the hash of all that it has read.
fn skim_root(file: impl Read) -> Option<(String, Checkpoint)> {
    struct Hashing<R>(R, digest::Context);
    impl<R: Read> Read for Hashing<R> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let count = self.0.read(buffer)?;
            self.1.update(&buffer[..count]);
            Ok(count)
        }
    }
    let mut hashing = Hashing(file, digest::Context::new(&digest::SHA256));
    let checkpoint = Checkpoint::skim_root(&mut hashing)?;
    Some((hex::encode(hashing.1.finish()), checkpoint))
}

pub async fn decode(bytes: Bytes) -> Result<Checkpoint> {
    offload(move || Checkpoint::decode(&bytes)).await
}

#[cfg(test)]
mod tests {
    use super::super::layout::identity;
    use super::*;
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
