//! Blobs in S3, Azure Blob Storage or Google Cloud Storage.

mod azure;
mod credentials;
mod gcs;
mod s3;
mod transport;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::path::Path;
use object_store::{
    Error as StoreError, GetOptions, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion,
};

use self::transport::Transport;
use super::{Blob, BlobInfo, Blobs, Expect, Version};
use crate::model::{Context, Error, ErrorKind, Result};
use crate::store::Settings;
use crate::store::address::Address;

/// How much of a large blob is in memory while it is copied.
const PART: u64 = 8 << 20;

pub struct Bucket {
    store: Arc<dyn ObjectStore>,
    transport: Transport,
    /// The scheme and the bucket's name.
    root: String,
    prefix: String,
    api: Api,
    /// Whether the store has shown that it matches an entity tag only without its quotes.
    wants_bare_tags: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
enum Api {
    S3,
    Azure,
    Google,
}

impl Bucket {
    pub async fn open(mut address: Address, settings: &Settings) -> Result<Self> {
        let scheme = address.url.scheme().to_owned();
        let name = address.url.host_str().filter(|name| !name.is_empty()).map(String::from);
        let name = name.ok_or_else(|| Error::other("the backend's URL names no bucket"))?;
        let root = format!("{scheme}://{name}");
        let transport = Transport::new(settings.retry()?);
        let (api, connected) = match scheme.as_str() {
            "s3" => (Api::S3, s3::connect(&name, &mut address, settings, &transport).await),
            "azblob" => (Api::Azure, azure::connect(&name, &mut address, settings, &transport)),
            _ => (Api::Google, gcs::connect(&name, &mut address, settings, &transport)),
        };
        let store = connected.with_context(|| format!("cannot open {root}"))?;
        let prefix = address.take("prefix").unwrap_or_default() + &address.prefix();
        address.refuse_rest()?;
        Ok(Self { store, transport, root, prefix, api, wants_bare_tags: false.into() })
    }

    fn path(&self, key: &str) -> Result<Path> {
        Path::parse(format!("{}{key}", self.prefix)).context("the backend's path is not valid")
    }

    /// Google compares generations where the others compare entity tags.
    fn version(&self, e_tag: Option<String>, generation: Option<String>) -> Version {
        let compared = if self.api == Api::Google { generation } else { e_tag };
        Version(compared.unwrap_or_default())
    }

    fn explain<T>(&self, verb: &str, key: &str, outcome: Result<T, StoreError>) -> Result<T> {
        outcome.map_err(|error| {
            let causes = || {
                let first: &(dyn std::error::Error + 'static) = &error;
                std::iter::successors(Some(first), |cause| cause.source())
            };
            let ours = causes().find_map(|cause| cause.downcast_ref::<Error>()).cloned();
            let kind = match error {
                StoreError::PermissionDenied { .. } | StoreError::Unauthenticated { .. } => {
                    ErrorKind::Authentication
                }
                _ => ErrorKind::Other,
            };
            // The outer layers only repeat the request.
            let innermost = causes().last().map(ToString::to_string).unwrap_or_default();
            let cause = ours.unwrap_or_else(|| Error::new(kind, innermost));
            cause.during(format!("cannot {verb} {}", self.locate(key)))
        })
    }

    async fn put_once(&self, key: &str, bytes: Bytes, expect: Expect) -> Result<Option<Version>> {
        let mode = match &expect {
            Expect::Anything => PutMode::Overwrite,
            _ if self.transport.lacks_conditions() => {
                return self.compare_and_put(key, bytes, expect).await;
            }
            Expect::Absent => PutMode::Create,
            Expect::Version(Version(version)) => PutMode::Update(UpdateVersion {
                e_tag: Some(version.clone()),
                version: if self.api == Api::Google { Some(version.clone()) } else { None },
            }),
        };
        let is_conditional = expect != Expect::Anything;
        match self.store.put_opts(&self.path(key)?, bytes.clone().into(), mode.into()).await {
            Err(_) if is_conditional && self.transport.lacks_conditions() => {
                self.compare_and_put(key, bytes, expect).await
            }
            Err(StoreError::Precondition { .. } | StoreError::AlreadyExists { .. })
                if is_conditional =>
            {
                Ok(None)
            }
            outcome => {
                let written = self.explain("write", key, outcome)?;
                Ok(Some(self.version(written.e_tag, written.version)))
            }
        }
    }

    /// For a store without conditional writes. Another write can slip between the two calls.
    async fn compare_and_put(
        &self,
        key: &str,
        bytes: Bytes,
        expect: Expect,
    ) -> Result<Option<Version>> {
        if !self.is_as_expected(key, &expect).await? {
            return Ok(None);
        }
        self.put_if(key, bytes, Expect::Anything).await
    }

    /// Nothing shows under `to` until all parts are there, and they are all of one version.
    async fn copy_in_parts(&self, from: &Path, to: &Path, size: u64) -> Result<(), StoreError> {
        let mut upload = self.store.put_multipart(to).await?;
        let mut if_match = None;
        for start in (0..size).step_by(PART as usize) {
            let range = Some((start..size.min(start + PART)).into());
            let options = GetOptions { range, if_match, ..GetOptions::default() };
            let part = self.store.get_opts(from, options).await?;
            if_match = part.meta.e_tag.clone();
            upload.put_part(part.bytes().await?.into()).await?;
        }
        upload.complete().await.map(drop)
    }

    async fn is_as_expected(&self, key: &str, expect: &Expect) -> Result<bool> {
        let current = self.head(key).await?.map(|info| info.version);
        Ok(expect.allows(current.as_ref()))
    }
}

fn if_found<T>(outcome: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
    match outcome {
        Err(StoreError::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}

#[async_trait]
impl Blobs for Bucket {
    fn locate(&self, key: &str) -> String {
        format!("{}/{}{key}", self.root, self.prefix)
    }

    async fn get(&self, key: &str) -> Result<Option<Blob>> {
        let found = if_found(self.store.get(&self.path(key)?).await);
        let Some(object) = self.explain("read", key, found)? else { return Ok(None) };
        let version = self.version(object.meta.e_tag.clone(), object.meta.version.clone());
        Ok(Some(Blob { bytes: self.explain("read", key, object.bytes().await)?, version }))
    }

    async fn head(&self, key: &str) -> Result<Option<BlobInfo>> {
        let found = if_found(self.store.head(&self.path(key)?).await);
        Ok(self.explain("read", key, found)?.map(|meta| BlobInfo {
            size: Some(meta.size),
            modified: Timestamp::from_second(meta.last_modified.timestamp()).unwrap_or_default(),
            version: self.version(meta.e_tag, meta.version),
        }))
    }

    async fn put_if(&self, key: &str, bytes: Bytes, expect: Expect) -> Result<Option<Version>> {
        let tag = match &expect {
            Expect::Version(Version(tag)) if self.api == Api::S3 && tag.starts_with('"') => tag,
            _ => return self.put_once(key, bytes, expect).await,
        };
        if !self.wants_bare_tags.load(Ordering::Relaxed) {
            let written = self.put_once(key, bytes.clone(), expect.clone()).await?;
            if written.is_some() || !self.is_as_expected(key, &expect).await? {
                return Ok(written);
            }
        }
        // Ceph and DigitalOcean Spaces give the tag in quotes, and refuse it in quotes.
        let bare = Expect::Version(Version(tag.trim_matches('"').into()));
        let written = self.put_once(key, bytes, bare).await?;
        if written.is_some() {
            self.wants_bare_tags.store(true, Ordering::Relaxed);
        }
        Ok(written)
    }

    /// Many stores speak S3, and one that passes over a condition does not say so.
    fn may_ignore_conditions(&self) -> bool {
        self.api == Api::S3 || self.transport.lacks_conditions()
    }

    async fn copy(&self, from: &str, to: &str) -> Result<()> {
        if self.api != Api::Azure {
            let copied = self.store.copy(&self.path(from)?, &self.path(to)?).await;
            return self.explain("write", to, copied);
        }
        // Azure may answer a copy before it is made, and the source is often changed next.
        let gone = || Error::other(format!("cannot copy {}: it is gone", self.locate(from)));
        if let BlobInfo { size: Some(size @ PART..), .. } =
            self.head(from).await?.ok_or_else(gone)?
        {
            let copied = self.copy_in_parts(&self.path(from)?, &self.path(to)?, size).await;
            return self.explain("write", to, copied);
        }
        let source = self.get(from).await?.ok_or_else(gone)?;
        self.put(to, source.bytes).await
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        let Some(first) = keys.first() else { return Ok(()) };
        let paths: Vec<_> = keys.iter().map(|key| self.path(key)).collect::<Result<_>>()?;
        let mut outcomes = self.store.delete_stream(stream::iter(paths).map(Ok).boxed());
        while let Some(outcome) = outcomes.next().await {
            self.explain("remove", first, if_found(outcome))?;
        }
        Ok(())
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.list_versions(folder).await?.into_keys().collect())
    }

    async fn list_flat_after(&self, folder: &str, after: &str) -> Result<Vec<String>> {
        let listing = self.store.list_with_offset(Some(&self.path(folder)?), &self.path(after)?);
        let found = self.explain("list", folder, listing.try_collect::<Vec<_>>().await)?;
        let keys = found.iter().filter_map(|it| it.location.as_ref().strip_prefix(&self.prefix));
        let inside = keys.filter(|key| super::is_directly_in(key, folder));
        let mut keys: Vec<_> = inside.map(str::to_owned).collect();
        keys.sort();
        Ok(keys)
    }

    async fn list_versions(&self, folder: &str) -> Result<BTreeMap<String, Version>> {
        let listing = self.store.list(Some(&self.path(folder)?)).try_collect::<Vec<_>>().await;
        let mut versions = BTreeMap::new();
        for meta in self.explain("list", folder, listing)? {
            if let Some(key) = meta.location.as_ref().strip_prefix(&self.prefix) {
                let tag = meta.e_tag.unwrap_or_default();
                let version = Version(format!("{tag} {} {}", meta.size, meta.last_modified));
                versions.insert(key.to_owned(), version);
            }
        }
        Ok(versions)
    }
}
