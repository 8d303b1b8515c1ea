//! Writes an SDK in the place of an earlier one, and touches no file that was not generated.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::marks;
use crate::codegen::Sdk;
use crate::input::{self, Limit};
use crate::model::{Context, Error, Result};
use crate::project::{write_atomically, write_generated};

/// Says which files plumb wrote into the folder.
pub const LIST: &str = ".plumb-sdk.json";
const FORMAT: u32 = 1;

/// By relative path.
type Hashes = BTreeMap<PathBuf, String>;

#[derive(Serialize, Deserialize)]
struct List {
    version: u32,
    #[serde(default)]
    files: Hashes,
}

pub fn replace(folder: &Path, sdk: &Sdk) -> Result<()> {
    replace_files(folder, &sdk.files)
        .with_context(|| format!("cannot write the SDK to {}", folder.display()))
}

fn replace_files(folder: &Path, files: &BTreeMap<String, String>) -> Result<()> {
    let old = generated_before(folder)?;
    let new: Hashes = files.iter().map(|(path, text)| (path.into(), hash(text))).collect();

    let mut to_write = Vec::new();
    let mut in_the_way = Vec::new();
    for (name, text) in files {
        let path = folder.join(name);
        let found = hash_of_file(&path);
        let before = old.get(Path::new(name));
        let wanted = new.get(Path::new(name));
        let is_absent = path.symlink_metadata().is_err();
        let is_untouched = found.is_some() && found.as_ref() == before;
        if is_absent || is_untouched {
            to_write.push((path, text));
        } else if found.as_ref() != wanted && before != wanted {
            // An edit is no obstacle for as long as there is nothing new to write.
            in_the_way.push(name.clone());
        }
    }
    let mut outdated = Vec::new();
    for (name, before) in old.iter().filter(|(name, _)| !new.contains_key(*name)) {
        match hash_of_file(&folder.join(name)) {
            Some(found) if found == *before => outdated.push(name),
            // Left in place, it would still be part of the SDK.
            Some(_) => in_the_way.push(name.display().to_string()),
            None => {}
        }
    }
    if !in_the_way.is_empty() {
        let names = in_the_way.join(", ");
        return Err(Error::other(format!("these files were written or changed by hand: {names}"))
            .with_hint("move them away, or delete them; nothing was written"));
    }

    for name in outdated {
        remove(folder, name).with_context(|| name.display())?;
    }
    for (path, text) in to_write {
        write_generated(&path, text.as_bytes())?;
    }
    let list = serde_json::to_string_pretty(&List { version: FORMAT, files: new }).context(LIST)?;
    write_atomically(&folder.join(LIST), format!("{list}\n").as_bytes(), 0o666)
}

/// Refuses a folder that is neither empty nor an SDK.
fn generated_before(folder: &Path) -> Result<Hashes> {
    if let Some(text) = input::read_optional_text(&folder.join(LIST), Limit::WRITTEN)? {
        return parse_list(&text).context(LIST).map_err(|error| {
            error.with_hint("upgrade plumb, or delete that file to have it made anew")
        });
    }
    let marked = marks::generated_files(folder);
    if marked.is_empty() && fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(
            Error::other("it holds other files").with_hint("move them away, or delete the folder")
        );
    }
    let hashed = |name: PathBuf| hash_of_file(&folder.join(&name)).map(|hash| (name, hash));
    Ok(marked.into_iter().filter_map(hashed).collect())
}

fn parse_list(text: &str) -> Result<Hashes> {
    let List { version, files } = serde_json::from_str(text).map_err(Error::other)?;
    if version != FORMAT {
        return Err(Error::other(format!("its format is version {version}")));
    }
    let descends = |path: &Path| path.components().all(|it| matches!(it, Component::Normal(_)));
    match files.keys().find(|path| !descends(path)) {
        Some(path) => Err(Error::other(format!("{} is outside the folder", path.display()))),
        None => Ok(files),
    }
}

/// With the folders that it leaves empty.
fn remove(folder: &Path, name: &Path) -> io::Result<()> {
    fs::remove_file(folder.join(name))?;
    for parent in name.ancestors().skip(1) {
        if parent.as_os_str().is_empty() || fs::remove_dir(folder.join(parent)).is_err() {
            break;
        }
    }
    Ok(())
}

/// Git may have changed the line ends on checkout.
fn hash(text: &str) -> String {
    hex::encode(digest(&SHA256, text.replace("\r\n", "\n").as_bytes()))
}

/// `None` for anything but a regular file of text.
fn hash_of_file(path: &Path) -> Option<String> {
    if !path.symlink_metadata().ok()?.is_file() {
        return None;
    }
    input::read_text(path, Limit::GENERATED).ok().map(|text| hash(&text))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tempfile::TempDir;

    use super::*;
    use crate::codegen::{Language, generate};

    fn sdk(language: Language, version: &str, resource: &str) -> Sdk {
        let resources = json!({format!("x:index:{resource}"): {}});
        let schema = json!({"name": "x", "version": version, "resources": resources});
        generate(&schema, &[], language).unwrap()
    }

    fn write(folder: &TempDir, name: &str, text: &str) {
        write_atomically(&folder.path().join(name), text.as_bytes(), 0o666).unwrap();
    }

    fn read(folder: &TempDir, name: &str) -> Option<String> {
        fs::read_to_string(folder.path().join(name)).ok()
    }

    #[test]
    fn files_that_were_added_stay_and_outdated_ones_go_with_or_without_a_list() {
        for language in [Language::Python, Language::NodeJs, Language::Go, Language::Yaml] {
            for has_list in [true, false] {
                let folder = TempDir::new().unwrap();
                let (old, new) = (sdk(language, "1.0.0", "Old"), sdk(language, "2.0.0", "New"));
                replace(folder.path(), &old).unwrap();
                if !has_list {
                    fs::remove_file(folder.path().join(LIST)).unwrap();
                }
                let added = ["notes.md", "pulumi_x/mine.py", "x/mine.go", ".git/HEAD"];
                for name in added {
                    write(&folder, name, "mine");
                }
                replace(folder.path(), &new).unwrap();
                for name in old.files.keys().chain(new.files.keys()) {
                    assert_eq!(read(&folder, name).as_ref(), new.files.get(name), "{name}");
                }
                assert!(added.iter().all(|name| read(&folder, name).unwrap() == "mine"));
            }
        }
    }

    #[test]
    fn a_file_in_the_way_stops_everything() {
        let folder = TempDir::new().unwrap();
        let old = sdk(Language::Python, "1.0.0", "Old");
        replace(folder.path(), &old).unwrap();
        write(&folder, "pyproject.toml", "edited");
        write(&folder, "pulumi_x/new.py", "mine");
        write(
            &folder,
            "pulumi_x/__init__.py",
            &old.files["pulumi_x/__init__.py"].replace('\n', "\r\n"),
        );

        let error = replace(folder.path(), &sdk(Language::Python, "2.0.0", "New")).unwrap_err();
        assert!(error.message().ends_with("by hand: pulumi_x/new.py, pyproject.toml"), "{error}");
        assert!(read(&folder, "pulumi_x/old.py").is_some());
        replace(folder.path(), &old).unwrap();
        assert_eq!(read(&folder, "pyproject.toml").unwrap(), "edited");
    }

    #[test]
    fn only_pulumis_own_files_go_from_its_sdk() {
        let notice = "# coding=utf-8\n# *** Do not edit by hand unless you're certain you know \
                      what you are doing! ***\n";
        let (folder, new) = (TempDir::new().unwrap(), sdk(Language::Python, "1.0.0", "New"));
        let installed = "venv/lib/python3/site-packages/pulumi_aws/bucket.py";
        write(&folder, installed, notice);
        write(&folder, ".gitattributes", "* linguist-generated\n");
        write(&folder, "pyproject.toml", "pulumi_x = [\"pulumi-plugin.json\"]");
        assert!(replace(folder.path(), &new).unwrap_err().message().ends_with("other files"));

        write(&folder, "pulumi_x/net/thing.py", notice);
        write(&folder, "pulumi_x/__init__.py", notice);
        replace(folder.path(), &new).unwrap();
        assert_eq!(read(&folder, "pyproject.toml").unwrap(), new.files["pyproject.toml"]);
        assert!(!folder.path().join("pulumi_x/net").exists() && read(&folder, installed).is_some());
    }

    #[test]
    fn neither_a_list_nor_a_link_leads_out_of_the_folder() {
        let (outer, new) = (TempDir::new().unwrap(), sdk(Language::NodeJs, "1.0.0", "New"));
        let folder = outer.path().join("sdk");
        replace(&folder, &new).unwrap();
        write(&outer, "mine", &new.files["index.js"]);
        fs::remove_file(folder.join("index.js")).unwrap();
        std::os::unix::fs::symlink("../mine", folder.join("index.js")).unwrap();
        assert!(replace(&folder, &sdk(Language::NodeJs, "1.0.0", "Other")).is_err());

        let list = json!({"version": 1, "files": {"../mine": hash(&new.files["index.js"])}});
        write(&outer, &format!("sdk/{LIST}"), &list.to_string());
        assert!(replace(&folder, &new).unwrap_err().message().ends_with("outside the folder"));
        assert_eq!(read(&outer, "mine").unwrap(), new.files["index.js"]);
    }
}
