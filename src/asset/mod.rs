//! Assets and archives: their content, and the hashes by which Pulumi compares them.
//!
//! Everything but [`hash_all`] blocks, and belongs on a blocking thread of the runtime.

mod content;
mod hash;
mod members;
mod tar;

pub use content::Content;
pub use hash::{hash_all, sha256};
pub use members::for_each_file;
