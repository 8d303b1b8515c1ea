//! The starting point of `plumb new`, and writing a project from it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::{built_in, foreign};
use crate::automation::NewValue;
use crate::model::{Context, Error, ErrorKind, Result, check_name};
use crate::project::{SHARED, revise, write_atomically};
use crate::yaml::Document;
use crate::{blocking, input};

const DESCRIPTION: &str = "A new project";

pub(super) struct File {
    pub path: PathBuf,
    pub content: Vec<u8>,
    pub is_executable: bool,
}

pub(super) struct Template {
    files: Vec<File>,
    project: Document,
}

impl Template {
    /// `source` is the name of one that is built in, a folder or a repository's URL.
    pub async fn find(source: &str) -> Result<Self> {
        let source = source.to_owned();
        let files = match built_in::ALL.iter().find(|template| template.name == source) {
            Some(template) => {
                let file = |(name, text): &(&str, &str)| File {
                    path: name.into(),
                    content: text.as_bytes().to_vec(),
                    is_executable: false,
                };
                template.files.iter().map(file).collect()
            }
            None if foreign::is_url(&source) => {
                blocking::run(move || foreign::read_repository(&source)).await?
            }
            None if Path::new(&source).is_dir() => {
                blocking::run(move || foreign::read_folder(Path::new(&source))).await?
            }
            None => {
                let known = built_in::ALL.map(|template| template.name).join(", ");
                return Err(Error::new(
                    ErrorKind::Usage,
                    format!("plumb has no template {source:?}"),
                )
                .with_hint(format!(
                    "choose from {known}, or give a template's folder or git URL"
                )));
            }
        };
        let project = files.iter().find(|file| is_project_file(&file.path));
        let project = project.ok_or_else(|| Error::other("the template has no Pulumi.yaml"))?;
        let text = input::decode(&project.content).context("the template's project file")?;
        Ok(Self { project: Document::parse(&project.path.display().to_string(), &text)?, files })
    }

    fn settings(&self) -> serde_json::Map<String, Json> {
        self.project.root.to_json()["template"]["config"].as_object().cloned().unwrap_or_default()
    }

    /// The config that it has defaults for, and the keys that it has none for.
    pub fn config(&self) -> (Vec<(String, NewValue)>, Vec<String>) {
        let (mut defaults, mut needed) = (Vec::new(), Vec::new());
        for (key, setting) in self.settings() {
            match &setting["default"] {
                Json::Null => needed.push(key),
                Json::String(text) => defaults.push((key, NewValue::Text(text.clone()))),
                other => defaults.push((key, NewValue::Text(other.to_string()))),
            }
        }
        (defaults, needed)
    }

    pub fn is_secret(&self, key: &str) -> bool {
        let is_it =
            |known: &str| known == key || key.split_once(':').is_some_and(|it| it.1 == known);
        self.settings().iter().any(|(known, setting)| is_it(known) && setting["secret"] == true)
    }

    /// Without `force`, the folder may hold nothing but hidden files, and none is overwritten.
    pub fn write(
        &self,
        directory: &Path,
        name: &str,
        description: Option<&str>,
        force: bool,
    ) -> Result<()> {
        check_name("project", name)?;
        let writing = || format!("cannot write to {}", directory.display());
        fs::create_dir_all(directory).with_context(writing)?;
        let is_visible =
            |entry: &fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        if !force
            && fs::read_dir(directory).with_context(writing)?.flatten().any(|it| is_visible(&it))
        {
            return Err(Error::other(format!("{} is not empty", directory.display()))
                .with_hint("name a new folder with --dir, or write into this one with --force"));
        }
        let (project, description) = self.project_file(name, description)?;
        let mut added = Vec::new();
        for file in &self.files {
            let path = directory.join(file.path.to_string_lossy().replace("${PROJECT}", name));
            let is_new = path.symlink_metadata().is_err();
            if !is_new && !force {
                continue;
            }
            let content = match std::str::from_utf8(&file.content) {
                _ if is_project_file(&file.path) => project.clone().into_bytes(),
                Ok(text) => filled(text, name, &description).into_bytes(),
                Err(_) => file.content.clone(),
            };
            let mode = if file.is_executable { 0o777 } else { SHARED };
            if let Err(error) = write_atomically(&path, &content, mode) {
                // Otherwise the next attempt would find the folder not empty.
                for path in added {
                    fs::remove_file(path).ok();
                }
                return Err(error);
            }
            if is_new {
                added.push(path);
            }
        }
        Ok(())
    }

    /// Its text, and the description in it. That is set as a value, so it needs no care in YAML.
    fn project_file(&self, name: &str, given: Option<&str>) -> Result<(String, String)> {
        let text = self.project.text.replace("${PROJECT}", name);
        let document = Document::parse(&self.project.name, &text)?;
        let mut data = document.root.to_json();
        let Some(fields) = data.as_object_mut() else {
            return Err(Error::other("the template's project file is not a map"));
        };
        let about = fields.shift_remove("template").unwrap_or_default();
        let own = fields.get("description").and_then(Json::as_str).filter(|it| !it.contains("${"));
        let description = given.or(own).or(about["description"].as_str()).unwrap_or(DESCRIPTION);
        let description = description.to_owned();
        fields.insert("name".into(), name.into());
        fields.insert("description".into(), description.as_str().into());
        let revised = revise(&document, Path::new(&self.project.name), &data)?;
        Ok((revised.text.to_string(), description))
    }
}

fn is_project_file(path: &Path) -> bool {
    ["Pulumi.yaml", "Pulumi.yml", "Pulumi.json"].iter().any(|name| path == Path::new(name))
}

fn filled(text: &str, name: &str, description: &str) -> String {
    text.replace("${PROJECT}", name).replace("${DESCRIPTION}", description)
}
