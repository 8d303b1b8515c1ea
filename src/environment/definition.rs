//! The YAML of one environment: its shape, its edits, and the secrets stored in it.

use serde_json::{Value as Json, json};

use super::evaluate::{MAX_DEPTH, too_deep};
use super::{functions, template};
use crate::model::{Context, Error, Result, SecretsProvider, Segment, is_name};
use crate::project::{ConfigPath, Setting};
use crate::secrets::{Cipher, KeySettings, Keyring, expect_answers};
use crate::yaml::{self, Document, Fault, Kind, Node, Position};

/// Of the `encryption` section, which is plumb's own.
const FORMAT: u64 = 1;
const SECRET: &str = "fn::secret";
const RESERVED: [&str; 3] = ["imports", "context", "environments"];

/// `<project>/<name>`. A bare name is in the project `default`.
pub fn full_name(text: &str) -> Result<String> {
    let is_visible_name = |part: &str| is_name(part) && !part.starts_with('.');
    let (project, name) = match text.split('/').collect::<Vec<_>>()[..] {
        [name] => ("default", name),
        [project, name] | ["organization", project, name] => (project, name),
        _ => ("", ""),
    };
    if is_visible_name(project) && is_visible_name(name) {
        return Ok(format!("{project}/{name}"));
    }
    Err(Error::other(format!("{text:?} is not an environment's name")).with_hint(
        if text.contains('@') {
            "a version can be read, but not changed; leave it out"
        } else {
            "write <project>/<name>, in letters, digits, hyphens, underscores and dots"
        },
    ))
}

/// The same, followed by any `@` with a revision's number or tag.
pub fn versioned_name(text: &str) -> Result<String> {
    match text.split_once(['@', ':']) {
        Some((name, version)) if is_name(version) => Ok(format!("{}@{version}", full_name(name)?)),
        _ => full_name(text),
    }
}

pub struct Definition {
    pub(super) document: Document,
    pub(super) imports: Vec<Import>,
    pub(super) values: Option<Node>,
    key: KeySettings,
}

pub(super) struct Import {
    pub name: String,
    pub merge: bool,
    pub position: Position,
}

/// A map whose only key starts with `fn::`.
#[derive(Clone, Copy)]
pub(super) struct Call<'n> {
    pub name: &'n str,
    pub argument: &'n Node,
}

impl<'n> Call<'n> {
    pub fn of(node: &'n Node) -> Option<Self> {
        let Kind::Map(entries) = &node.kind else { return None };
        let [only] = &entries[..] else { return None };
        Some(Self { name: only.key.strip_prefix("fn::")?, argument: &only.value })
    }

    pub fn ciphertext(self) -> Option<&'n str> {
        self.argument.get("ciphertext")?.text().ok()
    }
}

impl Definition {
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let document = Document::parse(name, text)?;
        Self::within(&document, &document.root)
    }

    /// `node` is a definition, or a list of the environments to import.
    pub fn within(document: &Document, node: &Node) -> Result<Self> {
        Self::interpret(document, node).map_err(|fault| document.locate(fault))
    }

    fn interpret(document: &Document, node: &Node) -> Result<Self, Fault> {
        let imports = match &node.kind {
            Kind::List(names) => names,
            _ => {
                node.allow_only(&["description", "imports", "values", "encryption"])?;
                node.text_at("description")?;
                node.items_at("imports")?
            }
        };
        if let Some(values) = node.get("values") {
            if let Some(entry) = values.entries()?.iter().find(|it| RESERVED.contains(&&*it.key)) {
                return Err(Fault::new(entry.position, format!("{:?} is reserved", entry.key)));
            }
            if Call::of(values).is_some() {
                return Err(values.fault("`values` cannot be a function call itself"));
            }
            check_calls(values)?;
        }
        Ok(Self {
            document: document.clone(),
            imports: imports.iter().map(Import::from_node).collect::<Result<_, _>>()?,
            values: node.get("values").cloned(),
            key: node.get("encryption").map(key_settings).transpose()?.unwrap_or_default(),
        })
    }

    /// A definition that holds this config under `pulumiConfig`, its secrets not yet encrypted.
    pub fn of_config<'c>(
        name: &str,
        config: impl Iterator<Item = (&'c String, &'c Setting)>,
    ) -> Result<Self> {
        let config: Json = config.map(|(key, value)| (key.clone(), literal(value))).collect();
        Self::parse(name, &yaml::emit(&json!({"values": {"pulumiConfig": config}})))
    }

    /// How a definition writes a config value, so that none of it is taken for a reference.
    pub fn literal(value: &Setting) -> Json {
        literal(value)
    }

    pub fn text(&self) -> &str {
        &self.document.text
    }

    pub fn has_values(&self) -> bool {
        self.values.is_some()
    }

    /// A path starts under `values`, unless it starts with `imports`.
    pub fn set(&self, path: &[Segment], value: &Json) -> Result<Self> {
        self.edit(path, |section, path| section.set(path, Setting::from_data(value)))
    }

    pub fn remove(&self, path: &[Segment]) -> Result<Self> {
        self.edit(path, |section, path| {
            section.get(&path.below).ok_or_else(|| Error::other(format!("there is no {path}")))?;
            section.remove(&path.below);
            Ok(())
        })
    }

    fn edit(
        &self,
        path: &[Segment],
        change: impl FnOnce(&mut Setting, &ConfigPath) -> Result<()>,
    ) -> Result<Self> {
        if path.len() > MAX_DEPTH {
            return Err(too_deep());
        }
        let (key, below) = match path {
            [Segment::Key(first), below @ ..] if first == "imports" => ("imports", below),
            _ => ("values", path),
        };
        let mut data = self.data();
        let mut section = Setting::from_data(&data[key]);
        change(&mut section, &ConfigPath { key: key.to_owned(), below: below.to_vec() })?;
        data[key] = section.reveal_data();
        self.revise(&data)
    }

    fn data(&self) -> Json {
        let data = self.document.root.to_json();
        if data.is_object() { data } else { json!({}) }
    }

    fn revise(&self, data: &Json) -> Result<Self> {
        Self::parse(&self.document.name, &yaml::patch(self.text(), data)?)
    }

    pub fn provider(&self) -> Option<SecretsProvider> {
        self.key.provider()
    }

    pub fn has_plaintext_secrets(&self) -> bool {
        let mut is_found = false;
        plaintext_secrets(&mut self.data(), &mut |_| is_found = true);
        is_found
    }

    /// Names the cipher's key in the text, and encrypts each `fn::secret` that is not yet.
    pub async fn encrypt(&self, cipher: &dyn Cipher) -> Result<Self> {
        // As written, so that `fn::secret: 0123` keeps its zero.
        let mut written = self.document.root.to_json_with(&|scalar| Json::from(&*scalar.text));
        let mut plaintexts = Vec::new();
        plaintext_secrets(&mut written, &mut |it| {
            plaintexts.extend(it.as_str().map(str::to_owned))
        });
        let count = plaintexts.len();
        let answers = if count == 0 { Vec::new() } else { cipher.encrypt(plaintexts).await? };
        let mut ciphertexts = expect_answers(answers, count)?.into_iter();

        let mut data = self.data();
        plaintext_secrets(&mut data, &mut |it| *it = json!({"ciphertext": ciphertexts.next()}));
        let mut section = json!({"version": FORMAT});
        for (name, text) in KeySettings::of(&cipher.provider()).fields() {
            if let Some(text) = text {
                section[name] = text.into();
            }
        }
        data["encryption"] = section;
        self.revise(&data)
    }

    /// `None` without a keyring. A ciphertext that nobody could open is an error either way.
    pub(super) async fn decrypt(
        &self,
        text: &str,
        keyring: Option<&Keyring>,
    ) -> Result<Option<String>> {
        let provider = self.provider().ok_or_else(|| {
            Error::other("this ciphertext comes without an `encryption` section that names its key")
                .with_hint(
                    "write the secret in plain text, and plumb encrypts it when it is stored",
                )
        })?;
        let Some(keyring) = keyring else { return Ok(None) };
        let answers = keyring.cipher(&provider)?.decrypt(vec![text.to_owned()]).await;
        Ok(answers.context("cannot decrypt")?.pop())
    }
}

impl Import {
    fn from_node(node: &Node) -> Result<Self, Fault> {
        let position = node.position;
        if let Ok([only]) = node.entries() {
            only.value.allow_only(&["merge"])?;
            let merge = only.value.get("merge").map_or(Ok(true), Node::flag)?;
            return Ok(Self { name: only.key.clone(), merge, position });
        }
        Ok(Self { name: node.text()?.to_owned(), merge: true, position })
    }
}

fn key_settings(section: &Node) -> Result<KeySettings, Fault> {
    if section.text_at("version")? != Some(FORMAT.to_string()) {
        let fault = section.fault(format!("plumb reads only `version: {FORMAT}` of this section"));
        return Err(fault.with_hint("a newer plumb may have written it"));
    }
    KeySettings::from_node(section)
}

/// Finds, before anything is stored, each call that could leave a secret unencrypted.
fn check_calls(node: &Node) -> Result<(), Fault> {
    if let Some(call) = Call::of(node) {
        if call.name.starts_with("rotate") {
            return Err(node.fault("only Pulumi Cloud can run fn::rotate"));
        }
        if !functions::NAMES.contains(&call.name) && !call.name.starts_with("open::") {
            let hint = format!("the functions are: {}", functions::NAMES.join(", "));
            return Err(node
                .fault(format!("there is no function fn::{}", call.name))
                .with_hint(hint));
        }
        return match (call.name, call.ciphertext()) {
            ("secret", Some(_)) => call.argument.allow_only(&["ciphertext"]),
            ("secret", None) => call.argument.text().map(drop),
            _ => check_calls(call.argument),
        };
    }
    match &node.kind {
        Kind::Scalar(_) => Ok(()),
        Kind::List(items) => items.iter().try_for_each(check_calls),
        Kind::Map(entries) => entries.iter().try_for_each(|entry| {
            if entry.key.to_lowercase().starts_with("fn::") {
                let message = format!("{} must be in lower case, and alone in its map", entry.key);
                return Err(Fault::new(entry.position, message));
            }
            check_calls(&entry.value)
        }),
    }
}

fn plaintext_secrets(data: &mut Json, visit: &mut impl FnMut(&mut Json)) {
    match data {
        Json::Array(items) => {
            for item in items {
                plaintext_secrets(item, visit);
            }
        }
        Json::Object(map) => {
            for (key, item) in map {
                if key == SECRET && !item.is_object() {
                    visit(item);
                } else {
                    plaintext_secrets(item, visit);
                }
            }
        }
        _ => {}
    }
}

/// An expression that evaluates to this config value.
fn literal(value: &Setting) -> Json {
    match value {
        Setting::Plain(Json::String(text)) => template::escape(text).into(),
        Setting::Plain(json) => json.clone(),
        Setting::Ambiguous(text) => text.as_str().into(),
        Setting::List(items) => items.iter().map(literal).collect(),
        Setting::Map(map) => map.iter().map(|(key, item)| (key.clone(), literal(item))).collect(),
        Setting::Secret(_) | Setting::Encrypted(_) => json!({SECRET: value.reveal_text()}),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_folder() {
        assert_eq!(full_name("aws").unwrap(), "default/aws");
        assert_eq!(full_name("organization/shop/dev").unwrap(), "shop/dev");
        for bad in ["", "../a", "a/..", "a/b/c", "a/", "a/b@2", "a b"] {
            assert!(full_name(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_secret_that_would_be_stored_in_plain_text_is_refused() {
        for value in [
            "{fn::secret: x, other: 1}",
            "{Fn::Secret: x}",
            "{fn::secret: [x]}",
            "{fn::secrets: x}",
        ] {
            assert!(Definition::parse("e", &format!("values: {{a: {value}}}")).is_err(), "{value}");
        }
    }
}
