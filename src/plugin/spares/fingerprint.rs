//! Tells whether a process that was started earlier is the one that a command would start now.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use ring::digest::{Context, SHA256};

use crate::plugin::Launch;

/// In the command's folder or above it, they decide what is installed and which interpreter runs.
const PROJECT_FILES: [&str; 17] = [
    "requirements.txt",
    "pyproject.toml",
    "uv.lock",
    "poetry.lock",
    ".python-version",
    "package.json",
    "package-lock.json",
    "yarn.lock",
    "pnpm-lock.yaml",
    "bun.lock",
    "node_modules",
    ".nvmrc",
    ".node-version",
    ".tool-versions",
    "mise.toml",
    ".mise.toml",
    "terraform-lock.json",
];
/// In the home folder. A provider reads them when it is configured, but nothing says that it must wait.
const CREDENTIALS: [&str; 6] = [
    ".aws/credentials",
    ".aws/config",
    ".azure/azureProfile.json",
    ".config/gcloud/application_default_credentials.json",
    ".kube/config",
    ".docker/config.json",
];

/// Differs after any change to a file, or to the names in a folder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    pub changed: Timestamp,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let found = path.metadata().ok()?;
        let changed = Timestamp::new(found.ctime(), found.ctime_nsec() as i32).ok()?;
        Some(Self { inode: found.ino(), size: found.len(), changed })
    }
}

/// Of a command, its environment, and the files that these name.
#[derive(Clone, PartialEq)]
pub struct Fingerprint(Vec<u8>);

impl Fingerprint {
    pub fn of(launch: &Launch) -> Self {
        let command = launch.command.as_std();
        let mut variables: BTreeMap<OsString, OsString> = env::vars_os().collect();
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => variables.insert(name.to_owned(), value.to_owned()),
                None => variables.remove(name),
            };
        }
        let folder = command.get_current_dir().unwrap_or(Path::new("."));

        let mut hash = Context::new(&SHA256);
        let mut add = |bytes: &[u8]| {
            hash.update(&bytes.len().to_le_bytes());
            hash.update(bytes);
        };
        let words =
            [command.get_program(), folder.as_os_str()].into_iter().chain(command.get_args());
        let pairs = variables.iter().flat_map(|(name, value)| [name.as_os_str(), value]);
        for word in words.chain(pairs) {
            add(outside_scratch(word, launch).as_encoded_bytes());
        }
        // A checkout can put another folder in the place of the one that a process is in.
        add(&folder.metadata().map_or(0, |found| found.ino()).to_le_bytes());
        for path in files(command.get_program(), folder, &variables) {
            add(format!("{:?}", Stamp::of(&path)).as_bytes());
        }
        Self(hash.finish().as_ref().to_vec())
    }
}

/// Each launch has a folder of its own, with the same in it.
fn outside_scratch<'a>(word: &'a OsStr, launch: &Launch) -> &'a OsStr {
    let inside =
        launch.scratch.as_ref().and_then(|it| Path::new(word).strip_prefix(it.path()).ok());
    inside.map_or(word, Path::as_os_str)
}

fn files(program: &OsStr, folder: &Path, variables: &BTreeMap<OsString, OsString>) -> Vec<PathBuf> {
    let mut files = vec![folder.join(program)];
    files.extend(folder.ancestors().flat_map(|at| PROJECT_FILES.map(|name| at.join(name))));
    if let Some(home) = variables.get(OsStr::new("HOME")) {
        files.extend(CREDENTIALS.map(|name| Path::new(home).join(name)));
    }
    let named = variables.values().flat_map(env::split_paths).map(|path| folder.join(path));
    files.extend(named.filter(|path| path.is_file()));
    files
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::sync::Arc;

    use tempfile::TempDir;
    use tokio::process::Command;

    use super::*;

    #[test]
    fn it_follows_variables_lock_files_the_executable_and_credentials() {
        let home = TempDir::new().unwrap();
        let project = home.path().join("estate/shop");
        fs::create_dir_all(&project).unwrap();
        fs::create_dir(home.path().join(".aws")).unwrap();
        let of = |region: &str| {
            let scratch = TempDir::new().unwrap();
            let mut command = Command::new(home.path().join("plugin"));
            command.arg(scratch.path().join("script")).current_dir(&project);
            command.env("HOME", home.path()).env("REGION", region).env("KEY_FILE", "../key.json");
            Fingerprint::of(&Launch { scratch: Some(Arc::new(scratch)), ..command.into() })
        };
        let mut last = of("north");
        assert!(last != of("south"));
        fs::write(project.join("__main__.py"), "edited").unwrap();
        assert!(last == of("north"));
        for file in ["estate/uv.lock", "plugin", ".aws/credentials", "estate/key.json"] {
            for text in ["new", "changed"] {
                fs::write(home.path().join(file), text).unwrap();
                let before = std::mem::replace(&mut last, of("north"));
                assert!(before != last, "{file} is {text}");
            }
        }
    }
}
