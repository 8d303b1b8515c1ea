//! Reads the project's JSON files that name the version of their format.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::input::{Limit, read_optional_text};
use crate::model::{Context, Error, Result};

/// `None` if there is no such file. `hint` says what to do about another format.
pub fn read<T: DeserializeOwned>(
    path: &Path,
    limit: Limit,
    format: u32,
    hint: &str,
) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let Some(text) = &read_optional_text(path, limit)? else { return Ok(None) };
    let unreadable = format!("cannot read {}", path.display());
    let Versioned { version } = serde_json::from_str(text).context(&unreadable)?;
    if version != format {
        let message = format!("{unreadable}: its format is version {version}");
        return Err(Error::other(message).with_hint(hint));
    }
    serde_json::from_str(text).context(&unreadable)
}
