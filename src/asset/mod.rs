//! Assets and archives: their content, and the hashes by which Pulumi compares them.
//!
//! Everything but [`hash_all`] blocks, and belongs on a blocking thread of the runtime.

mod content;
mod hash;
mod links;
mod members;
mod tar;
mod zip;

pub use self::content::Content;
pub use self::hash::{hash_all, sha256};
pub use self::zip::write_zip;
