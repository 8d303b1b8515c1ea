//! `Pulumi.<stack>.yaml`: a stack's config, the key to its secrets, and its environments.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::{ConfigPath, Setting, Settings, files, parse_key};
use crate::model::{Error, Result, SecretsProvider};
use crate::secrets::KeySettings;
use crate::yaml::{Document, Fault, Node};

const KEYS: [&str; 5] =
    ["config", "environment", "secretsprovider", "encryptedkey", "encryptionsalt"];

#[derive(Clone, Debug)]
pub struct StackFile {
    path: PathBuf,
    project: String,
    document: Document,
    config: Settings,
    /// Each full key as the file spells it.
    spellings: BTreeMap<String, String>,
    key: KeySettings,
}

impl StackFile {
    /// A file that does not exist is an empty one.
    pub fn load(path: &Path, project: &str) -> Result<Self> {
        let document = match path.symlink_metadata() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                Document::parse(&path.display().to_string(), "")?
            }
            _ => Document::read(path)?,
        };
        Self::from_document(document, path, project)
    }

    /// Loads the file, changes it and saves it, with no other writer in between.
    pub fn update<T>(
        path: &Path,
        project: &str,
        change: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let _lock = files::lock_folder_of(path);
        let mut file = Self::load(path, project)?;
        let before = file.document.text.clone();
        let outcome = change(&mut file)?;
        if file.document.text != before {
            files::write_atomically(path, file.document.text.as_bytes(), files::SHARED)?;
        }
        Ok(outcome)
    }

    pub fn from_document(document: Document, path: &Path, project: &str) -> Result<Self> {
        Self::interpret(&document, path, project).map_err(|fault| document.locate(fault))
    }

    fn interpret(document: &Document, path: &Path, project: &str) -> Result<Self, Fault> {
        let root = &document.root;
        refuse_misplaced_keys(root)?;
        let mut config = Settings::default();
        let mut spellings = BTreeMap::new();
        for entry in root.entries_at("config")? {
            let key =
                parse_key(&entry.key, project).map_err(|it| Fault::new(entry.position, it))?;
            if let Some(other) = spellings.insert(key.clone(), entry.key.clone()) {
                let message = format!("{:?} and {other:?} are the same key", entry.key);
                return Err(Fault::new(entry.position, message).with_hint("keep one of them"));
            }
            config.0.insert(key, Setting::from_stack_file(&entry.value));
        }
        let key = KeySettings::from_node(root)?;
        Ok(Self {
            path: path.to_owned(),
            project: project.to_owned(),
            document: document.clone(),
            config,
            spellings,
            key,
        })
    }

    pub fn document(&self) -> &Document {
        &self.document
    }

    /// With secure values still encrypted.
    pub fn config(&self) -> &Settings {
        &self.config
    }

    pub fn key_settings(&self) -> &KeySettings {
        &self.key
    }

    /// A list of names, or a definition of its own.
    pub fn environment(&self) -> Option<&Node> {
        self.document.root.get("environment")
    }

    /// Says how secure values are encrypted. It does not encrypt them anew.
    pub fn set_secrets(&mut self, provider: &SecretsProvider) -> Result<()> {
        self.edit(|data| {
            for (name, text) in KeySettings::of(provider).fields() {
                set_or_remove(data, name, text.map(Json::from));
            }
            Ok(())
        })
    }

    pub fn set_environment(&mut self, environment: Option<Json>) -> Result<()> {
        self.edit(|data| {
            set_or_remove(data, "environment", environment);
            Ok(())
        })
    }

    /// Each value must be plain or encrypted.
    pub fn set_config(&mut self, values: &[(ConfigPath, Setting)]) -> Result<()> {
        let spellings = self.spellings.clone();
        self.edit(|data| {
            for (path, value) in values {
                let key = spellings.get(&path.key).unwrap_or(&path.key);
                let mut stored = Setting::from_stored(&data["config"][key]);
                stored.set(path, value.clone())?;
                data["config"][key] = stored.to_stored()?;
            }
            Ok(())
        })
    }

    /// What is not there is passed over.
    pub fn remove_config(&mut self, paths: &[ConfigPath]) -> Result<()> {
        let spellings = self.spellings.clone();
        self.edit(|data| {
            let Some(config) = data.get_mut("config").and_then(Json::as_object_mut) else {
                return Ok(());
            };
            for path in paths {
                let Some(key) = spellings.get(&path.key) else { continue };
                if path.below.is_empty() {
                    config.shift_remove(key);
                } else if let Some(json) = config.get_mut(key) {
                    let mut stored = Setting::from_stored(json);
                    stored.remove(&path.below);
                    *json = stored.to_stored()?;
                }
            }
            Ok(())
        })
    }

    fn edit(&mut self, change: impl FnOnce(&mut Json) -> Result<()>) -> Result<()> {
        let before =
            Some(self.document.root.to_json()).filter(Json::is_object).unwrap_or(json!({}));
        let mut data = before.clone();
        change(&mut data)?;
        if data != before {
            let document = files::revise(&self.document, &self.path, &data)?;
            *self = Self::from_document(document, &self.path, &self.project)?;
        }
        Ok(())
    }

    /// Fails if the file has secure values, which a key that is made now would not open.
    pub fn refuse_new_key(&self) -> Result<()> {
        if !self.config.has_encrypted_values() {
            return Ok(());
        }
        let name = &self.document.name;
        Err(Error::other(format!(
            "{name} has secure values, but no `encryptionsalt` or `encryptedkey`"
        ))
        .with_hint("restore that line from version control, or remove those values"))
    }
}

/// Pulumi passes over a config key that has lost its indentation, and then deploys without it.
fn refuse_misplaced_keys(root: &Node) -> Result<(), Fault> {
    for entry in root.entries()?.iter().filter(|entry| !KEYS.contains(&&*entry.key)) {
        let hint = match entry.suggestion(&KEYS) {
            Some(hint) => hint,
            None if entry.key.contains(':') => "indent it under `config:`".to_owned(),
            None => continue,
        };
        return Err(entry.unknown_key().with_hint(hint));
    }
    Ok(())
}

fn set_or_remove(data: &mut Json, key: &str, value: Option<Json>) {
    match (value, data) {
        (Some(value), data) => data[key] = value,
        (None, Json::Object(map)) => {
            map.shift_remove(key);
        }
        (None, _) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(name: &str, text: &str) -> Result<StackFile> {
        StackFile::from_document(Document::parse(name, text)?, Path::new(name), "shop")
    }

    fn set(file: &mut StackFile, path: &str, value: Json) {
        let path = ConfigPath::parse(path, "shop", true).unwrap();
        file.set_config(&[(path, Setting::Plain(value))]).unwrap();
    }

    #[test]
    fn an_edit_finds_a_key_however_it_is_spelled() {
        let text =
            "config:\n  size: 1 # small\n  aws:config:region: a\n  db: {since: 2024-01-02}\n";
        let mut file = file("s.yaml", text).unwrap();
        set(&mut file, "shop:size", json!(2));
        set(&mut file, "tags[0]", json!("x"));
        file.remove_config(&[ConfigPath::parse("aws:region", "shop", false).unwrap()]).unwrap();
        assert_eq!(
            &*file.document.text,
            "config:\n  size: 2 # small\n  db: {since: 2024-01-02}\n  shop:tags:\n    - x\n"
        );
    }

    #[test]
    fn a_json_file_stays_json() {
        let mut file = file("s.json", "{\n  \"ours\": 1\n}").unwrap();
        set(&mut file, "a", json!("b"));
        let expected = "{\n  \"ours\": 1,\n  \"config\": {\n    \"shop:a\": \"b\"\n  }\n}\n";
        assert_eq!(&*file.document.text, expected);
    }

    #[test]
    fn config_that_would_be_lost_is_refused() {
        for (text, message) in [
            ("config:\n  a: 1\n  shop:a: 2", r#"3:3: "shop:a" and "a" are the same key"#),
            ("config:\nshop:a: 1", r#"2:1: unknown key "shop:a""#),
            ("Config:\n  a: 1", r#"1:1: unknown key "Config""#),
            ("config:\n  - a", "2:3: expected a map, found a list"),
        ] {
            assert_eq!(file("s", text).unwrap_err().message(), format!("s:{message}"));
        }
    }
}
