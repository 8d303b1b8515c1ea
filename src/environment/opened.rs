//! What an evaluated environment gives to a stack or a command.

use std::collections::BTreeMap;
use std::io::Write;

use serde_json::Value as Json;
use tempfile::TempPath;

use super::item::{Data, Item};
use super::loaders::{loads_code, names_shell_script};
use crate::asset::sha256;
use crate::model::{Context, Error, Result, Scrubber, Segment};
use crate::project::{Origin, Setting, parse_key};

const VARIABLES: &str = "environmentVariables";
const FILES: &str = "files";

#[derive(Clone, Default)]
pub struct Opened(pub Item);

/// Variables for a child process. The files that some of them name are deleted when this is dropped.
#[derive(Default)]
pub struct Exported {
    pub variables: BTreeMap<String, String>,
    /// Of each variable's value, or of its file's content. A secret could be guessed from one.
    pub digests: BTreeMap<String, String>,
    files: Vec<TempPath>,
}

impl Opened {
    /// `pulumiConfig`, by full key.
    pub fn config(&self, project: &str) -> Result<Vec<(String, Setting, Vec<Origin>)>> {
        let entry = |(key, item): (&String, &Item)| {
            let mut origins = Vec::new();
            for name in item.parts().filter_map(|part| part.source.as_deref()) {
                let origin = Origin::Environment(name.to_owned());
                if !origins.contains(&origin) {
                    origins.push(origin);
                }
            }
            Ok((parse_key(key, project).context("in pulumiConfig")?, item.to_setting(), origins))
        };
        self.section("pulumiConfig").map(entry).collect()
    }

    /// `policyConfig`, with its secrets revealed.
    pub fn policy_config(&self) -> Json {
        self.section("policyConfig").map(|(key, item)| (key, item.to_json(true))).collect()
    }

    /// `environmentVariables` and `files` as text to show, with no file written.
    pub fn describe_variables(&self, reveal: bool) -> Result<BTreeMap<String, String>> {
        let variables = self.scalars(VARIABLES)?.into_iter();
        let files = self.scalars(FILES)?.into_iter().map(|(name, _)| Ok((name, "[file]".into())));
        variables.map(|(name, item)| Ok((name, item.to_text(reveal)?))).chain(files).collect()
    }

    /// Writes each of `files` where only the user can read it.
    pub fn export(&self) -> Result<Exported> {
        let variables = self.describe_variables(true)?;
        self.refuse_stored_loaders()?;
        let mut exported = Exported { variables, digests: self.digests()?, files: Vec::new() };
        if let Some((name, _)) = exported.variables.iter().find(|(_, text)| text.contains('\0')) {
            return Err(Error::other(format!("the variable {name} has a NUL character in it")));
        }
        for (name, content) in self.scalars(FILES)? {
            let activity = format!("cannot write the file for {name}");
            let mut file = tempfile::NamedTempFile::with_prefix("plumb-").context(&activity)?;
            file.write_all(content.to_text(true)?.as_bytes()).context(&activity)?;
            exported.variables.insert(name, file.path().to_string_lossy().into_owned());
            exported.files.push(file.into_temp_path());
        }
        Ok(exported)
    }

    fn refuse_stored_loaders(&self) -> Result<()> {
        let mut refused = Vec::new();
        for section in [VARIABLES, FILES] {
            for (name, item) in self.section(section) {
                if is_loader(section, name, item) && !item.is_from_project {
                    refused.push(format!("{section}.{name}"));
                }
            }
        }
        if refused.is_empty() {
            return Ok(());
        }
        let refused = refused.join(", ");
        Err(Error::other(format!("a stored environment may not set what loads code: {refused}"))
            .with_hint(
                "remove it there, and set it in your shell, or in the stack file under \
                 `environment.values` without reference to an import",
            ))
    }

    /// The variables that load code, each with its section and name.
    pub(super) fn loaders_mut(&mut self) -> Vec<(&str, &str, &mut Item)> {
        let mut loaders = Vec::new();
        for (section, variables) in self.0.entries_mut() {
            for (name, item) in variables.entries_mut() {
                if is_loader(section, name, item) {
                    loaders.push((section.as_str(), name.as_str(), item));
                }
            }
        }
        loaders
    }

    /// As in [`Exported`].
    pub fn digests(&self) -> Result<BTreeMap<String, String>> {
        let mut digests = BTreeMap::new();
        for section in [VARIABLES, FILES] {
            for (name, item) in self.scalars(section)? {
                let value = format!("{section}:{}", item.to_text(true)?);
                digests.insert(name, sha256(value.as_bytes()).map_err(Error::other)?);
            }
        }
        Ok(digests)
    }

    /// Teaches the scrubber the secrets that a child process gets.
    pub fn teach(&self, scrubber: &Scrubber) {
        let sections = [VARIABLES, FILES, "policyConfig"].into_iter();
        let given = sections.flat_map(|name| self.section(name)).flat_map(|(_, item)| item.parts());
        let secrets = given.filter(|item| item.is_secret && matches!(item.data, Data::Plain(_)));
        for text in secrets.flat_map(|item| item.to_text(true)) {
            scrubber.learn_text(&text);
        }
    }

    fn section(&self, name: &str) -> impl Iterator<Item = (&String, &Item)> {
        self.0.get(&[Segment::Key(name.to_owned())]).into_iter().flat_map(Item::entries)
    }

    fn scalars(&self, section: &str) -> Result<Vec<(String, &Item)>> {
        let mut scalars = Vec::new();
        for (name, item) in self.section(section) {
            let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-:".contains(c));
            if !is_name {
                return Err(Error::other(format!("{name:?} in {section} cannot name a variable")));
            }
            if matches!(item.data, Data::List(_) | Data::Map(_)) {
                return Err(Error::other(format!("{name} in {section} is a list or a map"))
                    .with_hint("turn it into text with fn::toJSON or fn::join"));
            }
            scalars.push((name.clone(), item));
        }
        Ok(scalars)
    }
}

fn is_loader(section: &str, name: &str, item: &Item) -> bool {
    match section {
        VARIABLES => {
            loads_code(name) || names_shell_script(name, &item.to_text(true).unwrap_or_default())
        }
        FILES => loads_code(name) || name == "ENV",
        _ => false,
    }
}

impl Exported {
    /// Leaves the files for a shell that outlives this process.
    pub fn keep_files(mut self) -> BTreeMap<String, String> {
        for file in &mut self.files {
            file.disable_cleanup(true);
        }
        self.variables
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use serde_json::json;

    use super::*;

    #[test]
    fn files_are_private_and_short_lived() {
        let values = json!({"environmentVariables": {"N": 1}, "files": {"KEY": "a\nb"}});
        let exported = Opened(values.into()).export().unwrap();
        let path = std::path::PathBuf::from(&exported.variables["KEY"]);
        assert_eq!(exported.variables["N"], "1");
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "a\nb");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
        drop(exported);
        assert!(!path.exists());
    }

    #[test]
    fn what_cannot_be_a_variable_is_refused() {
        for variables in [json!({"A=B": 1}), json!({"$(x)": 1}), json!({"": 1}), json!({"A": [1]})]
        {
            assert!(Opened(json!({"environmentVariables": variables}).into()).export().is_err());
        }
    }

    #[test]
    fn the_service_s_marks_and_origins_are_kept() {
        let db = json!({"secret": true, "trace": {"def": {"environment": "shop/base"}},
            "value": {"port": {"value": 5432}}});
        let opened =
            Opened(Item::from_service(&json!({"value": {"pulumiConfig": {"value": {"db": db}}}})));
        let (key, value, origins) = opened.config("shop").unwrap().remove(0);
        assert_eq!((&*key, origins), ("shop:db", vec![Origin::Environment("shop/base".into())]));
        assert!(value.is_secret());
        assert_eq!(value.reveal_text(), r#"{"port":5432}"#);
    }
}
