//! What a package is called, and how each language should name its parts.

use std::collections::HashMap;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::model::{Context, Error, Result};

pub struct Identity {
    pub name: String,
    pub namespace: Option<String>,
    pub version: semver::Version,
    /// Without its scheme.
    pub repository: Option<String>,
    pub python: Hints,
    pub nodejs: Hints,
    pub go: Hints,
    module_format: Option<Regex>,
}

/// One entry of a schema's `language`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Hints {
    pub package_name: Option<String>,
    pub import_base_path: Option<String>,
    pub module_path: Option<String>,
    #[serde(rename = "liftSingleValueMethodReturns")]
    pub lifts_single_results: bool,
    #[serde(rename = "moduleToPackage", alias = "moduleNameOverrides")]
    modules: HashMap<String, String>,
    compatibility: String,
}

impl Hints {
    fn read(json: &Json) -> Result<Self> {
        let mut hints = Option::<Self>::deserialize(json).context("language")?.unwrap_or_default();
        for path in [&mut hints.package_name, &mut hints.import_base_path, &mut hints.module_path] {
            path.take_if(|path| path.is_empty());
            path.as_deref().map(check_path).transpose()?;
        }
        Ok(hints)
    }

    /// Whether types are named as in the SDKs of bridged providers and of Kubernetes.
    pub fn has_legacy_names(&self) -> bool {
        matches!(self.compatibility.as_str(), "tfbridge20" | "kubernetes20")
    }

    pub fn is_bridged(&self) -> bool {
        self.compatibility == "tfbridge20"
    }

    /// The folders that lead to a module. Each is a plain name, whatever the schema holds.
    pub fn folders(&self, module: &str) -> Vec<String> {
        let module = self.modules.get(module).map_or(module, String::as_str);
        let folder = |part: &str| {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            part.trim_start_matches('.').replace(|c| !is_plain(c), "_")
        };
        module.split('/').map(folder).filter(|part| !part.is_empty()).collect()
    }
}

impl Identity {
    pub fn read(schema: &Json) -> Result<Self> {
        let text = |key: &str| schema[key].as_str().filter(|text| !text.is_empty());
        let name = text("name").unwrap_or_default();
        check_word(name)?;
        text("namespace").map(check_word).transpose()?;
        let version = text("version").unwrap_or("0.0.0").trim_start_matches('v');
        let format = schema["meta"]["moduleFormat"].as_str().filter(|text| !text.is_empty());
        let repository = text("repository").map(|url| url.split_once("://").map_or(url, |it| it.1));
        Ok(Self {
            name: name.to_owned(),
            namespace: text("namespace").map(String::from),
            version: semver::Version::parse(version).context("version")?,
            repository: repository.filter(|path| check_path(path).is_ok()).map(String::from),
            python: Hints::read(&schema["language"]["python"])?,
            nodejs: Hints::read(&schema["language"]["nodejs"])?,
            go: Hints::read(&schema["language"]["go"])?,
            module_format: format.map(Regex::new).transpose().context("moduleFormat")?,
        })
    }

    /// Empty for the top of the package.
    pub fn module_of(&self, token: &str) -> String {
        let written = token.split(':').nth(1).filter(|_| !token.starts_with("pulumi:providers:"));
        let module = match (&self.module_format, written) {
            (Some(format), Some(written)) => {
                format.captures(written).and_then(|found| Some(found.get(1)?.as_str()))
            }
            (_, written) => written,
        };
        module.filter(|module| *module != "index").unwrap_or_default().to_owned()
    }

    /// The SDK's folder under `sdks/`.
    pub fn folder(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{namespace}-{}", self.name),
            None => self.name.clone(),
        }
    }
}

fn check_word(name: &str) -> Result<()> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_word) {
        return Ok(());
    }
    Err(Error::other(format!("{name:?} cannot be a package's name or namespace")))
}

/// Such a path goes into imports, manifests and the arguments of package managers.
fn check_path(path: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.@~".contains(c);
    let is_part = |part: &str| {
        !part.is_empty() && !part.starts_with(['.', '-']) && part.chars().all(is_plain)
    };
    if path.split('/').all(is_part) {
        return Ok(());
    }
    Err(Error::other(format!("{path:?} cannot be the name or the path of a library")))
}
