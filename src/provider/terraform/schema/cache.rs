//! Schemas on disk. Asking the AWS provider for its own takes seconds.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use prost::Message;

use super::Kind;
use super::decode::decode;
use crate::model::{Context, Error, Result};
use crate::project::write_atomically;
use crate::provider::terraform::client::Protocol;
use crate::provider::terraform::wire;

/// Raised whenever the same provider comes to give another Pulumi schema.
const TRANSLATION: u32 = 3;

/// A provider's answer to the schema call.
#[derive(Clone, Message)]
pub struct RawSchemas {
    #[prost(message, required, tag = 1)]
    pub schemas: wire::Schemas,
    // Last, so that a file that was cut short lacks it.
    #[prost(uint32, tag = 2)]
    protocol: u32,
}

impl RawSchemas {
    pub fn new(schemas: wire::Schemas, protocol: Protocol) -> Self {
        Self { schemas, protocol: protocol as u32 }
    }

    pub fn decode_one(&self, name: &str, bytes: &[u8]) -> Result<Kind> {
        decode(name, bytes, if self.protocol == 5 { Protocol::Five } else { Protocol::Six })
    }
}

/// The cached files of one build of one provider.
pub struct SchemaCache {
    stem: PathBuf,
}

impl SchemaCache {
    /// A binary is known by its place, size and time: hashing a gigabyte would cost more than
    /// the call that the cache saves.
    pub fn of(binary: &Path) -> Result<Self> {
        let file =
            binary.metadata().with_context(|| format!("cannot read {}", binary.display()))?;
        let identity = format!("{binary:?} {} {} {}", file.len(), file.mtime(), file.mtime_nsec());
        let folders = directories::ProjectDirs::from("", "", "plumb")
            .ok_or_else(|| Error::other("cannot find the home folder, where schemas are cached"))?;
        Ok(Self { stem: folders.cache_dir().join("terraform-schemas-2").join(digest(&identity)) })
    }

    pub fn load(&self) -> Option<RawSchemas> {
        let bytes = std::fs::read(self.stem.with_extension("pb")).ok()?;
        RawSchemas::decode(bytes.as_slice()).ok().filter(|raw| matches!(raw.protocol, 5 | 6))
    }

    pub fn store(&self, raw: &RawSchemas) {
        store(&self.stem.with_extension("pb"), &raw.encode_to_vec());
    }

    /// The Pulumi schema for `naming`, which stands for everything else that goes into one.
    pub fn translated(
        &self,
        naming: &str,
        make: impl FnOnce() -> Result<String>,
    ) -> Result<String> {
        let key = digest(&format!("{} {TRANSLATION} {naming}", env!("CARGO_PKG_VERSION")));
        let path = self.stem.with_extension(format!("{key}.json"));
        if let Ok(schema) = std::fs::read_to_string(&path) {
            return Ok(schema);
        }
        let schema = make()?;
        store(&path, schema.as_bytes());
        Ok(schema)
    }
}

fn digest(text: &str) -> String {
    hex::encode(&ring::digest::digest(&ring::digest::SHA256, text.as_bytes()).as_ref()[..12])
}

/// A cache that cannot be written only costs time.
fn store(path: &Path, content: &[u8]) {
    if let Err(error) = write_atomically(path, content, 0o644) {
        tracing::warn!(%error, "cannot cache a schema");
    }
}
