//! Pulumi's stored forms of a state, as pure functions between bytes and snapshots.

mod checkpoint;
mod compression;
mod features;
pub mod marker;
mod migrate;
mod rename;
mod root_only;

pub use checkpoint::{Checkpoint, CheckpointSummary, Export, Extras, export, import};
pub use compression::{Compression, expand};
pub use features::holds_bytes;
pub use rename::rename;
use ring::digest::{SHA256, digest};

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}
