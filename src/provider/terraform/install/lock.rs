//! The file in which a project pins the versions and hashes of its Terraform providers.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::hashes::Hashes;
use crate::input::Limit;
use crate::model::{Context, Result};
use crate::project::{lock_folder_of, write_atomically};
use crate::provider::terraform::source::Address;
use crate::provider::terraform::versioned;

pub const NAME: &str = "terraform-lock.json";
const FORMAT: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    version: u32,
    /// By address.
    providers: BTreeMap<String, Pins>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pins {
    /// The version that each constraint in the project file stands for.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub constraints: BTreeMap<String, String>,
    /// By version. Earlier ones stay, since a stack's state may still name them.
    pub releases: BTreeMap<String, Hashes>,
}

impl Lock {
    /// What the project in `root` has pinned of a provider, which may be nothing.
    pub fn pins(root: &Path, address: &Address) -> Result<Pins> {
        Ok(Self::read(&root.join(NAME))?.providers.remove(&address.to_string()).unwrap_or_default())
    }

    /// Writes only if something changes. It waits for the folder's lock.
    pub fn edit(root: &Path, address: &Address, change: impl FnOnce(&mut Pins)) -> Result<()> {
        let path = root.join(NAME);
        let _lock = lock_folder_of(&path);
        let before = Self::read(&path)?;
        let mut after = before.clone();
        change(after.providers.entry(address.to_string()).or_default());
        if after == before {
            return Ok(());
        }
        let text = serde_json::to_string_pretty(&after).context(NAME)?;
        write_atomically(&path, format!("{text}\n").as_bytes(), 0o666)
    }

    fn read(path: &Path) -> Result<Self> {
        let found = versioned::read(path, Limit::WRITTEN, FORMAT, "upgrade plumb")?;
        Ok(found.unwrap_or(Self { version: FORMAT, providers: BTreeMap::new() }))
    }
}
