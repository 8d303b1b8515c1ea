//! The hash by which a plan recognises a policy pack.

use std::fs;
use std::path::Path;

use ring::digest::{Context as Hasher, SHA256};
use walkdir::{DirEntry, WalkDir};

use crate::model::{Context, PolicyPack, Result};

/// Of the pack's settings and its own files. Installed libraries and what running it leaves behind
/// differ from one checkout to the next, and do not count.
pub fn pack_hash(pack: &PolicyPack) -> Result<String> {
    let mut hasher = Hasher::new(&SHA256);
    let mut add = |name: &Path, path: &Path| -> Result<()> {
        let content = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        for part in [name.as_os_str().as_encoded_bytes(), &content] {
            hasher.update(&(part.len() as u64).to_le_bytes());
            hasher.update(part);
        }
        Ok(())
    };
    if let Some(config) = &pack.config {
        add(Path::new(""), config)?;
    }
    let entries = WalkDir::new(&pack.directory).follow_links(true).sort_by_file_name();
    for entry in entries.into_iter().filter_entry(is_source) {
        let entry = entry.context("cannot list its files")?;
        if entry.file_type().is_file() {
            add(entry.path().strip_prefix(&pack.directory).unwrap_or(entry.path()), entry.path())?;
        }
    }
    Ok(hex::encode(hasher.finish()))
}

fn is_source(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_installed = name == "node_modules" || entry.path().join("pyvenv.cfg").exists();
    let is_left_behind = name.starts_with('.') || name == "__pycache__" || name.ends_with(".log");
    entry.depth() == 0 || !(is_installed || is_left_behind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_and_settings_count_and_installed_libraries_do_not() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        let config = Some(folder.path().join("levels.json"));
        let pack = PolicyPack { directory: folder.path().join("pack"), config };
        write("pack/rules/size.py", "5");
        write("levels.json", "{}");
        let first = pack_hash(&pack).unwrap();
        for name in ["venv/pyvenv.cfg", "node_modules/a.js", "rules/__pycache__/size.pyc"] {
            write(&format!("pack/{name}"), "");
        }
        assert_eq!(pack_hash(&pack).unwrap(), first);
        write("pack/rules/size.py", "50");
        let second = pack_hash(&pack).unwrap();
        write("levels.json", r#"{"all": "disabled"}"#);
        assert!(first != second && second != pack_hash(&pack).unwrap());
    }
}
