//! Environments: values that several stacks and commands share.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value as Json;

use super::{Workspace, check_writable};
use crate::environment::{self, Access, Definition, Item, Opened, full_name, versioned_name};
use crate::model::{Error, PropertyMap, PropertyPath, Result, Value};
use crate::secrets::Keyring;
use crate::store::{Backend, Definitions, EnvironmentRevision, Environments};

/// A name in a backend. The environment need not exist. With `@` and a revision's number or tag
/// after the name, it is as it was then, and can only be read.
#[derive(Clone)]
pub struct Environment {
    backend: Arc<dyn Backend>,
    keyring: Keyring,
    read_only: bool,
    name: String,
}

/// An environment's values, with its imports merged in.
pub struct EnvironmentValues {
    pub(crate) opened: Opened,
    reveal: bool,
}

pub(super) fn definitions(backend: &dyn Backend) -> Result<Arc<dyn Definitions>> {
    match backend.environments() {
        Environments::Stored(definitions) => Ok(definitions),
        Environments::Service(_) => {
            Err(Error::other("plumb opens Pulumi Cloud's environments, but does not manage them")
                .with_hint("use `pulumi env`, or the website"))
        }
    }
}

impl Environment {
    pub(super) fn new(workspace: &Workspace, name: &str) -> Self {
        Self {
            backend: workspace.backend().clone(),
            keyring: workspace.keyring().clone(),
            read_only: workspace.is_read_only(),
            name: name.to_owned(),
        }
    }

    pub async fn evaluate(&self, access: Access) -> Result<EnvironmentValues> {
        let opened =
            environment::evaluate_named(self.backend.as_ref(), &self.keyring, &self.name, access)
                .await?;
        Ok(EnvironmentValues { opened, reveal: access.decrypt })
    }

    /// The YAML as it is stored, with its secrets encrypted.
    pub async fn definition(&self) -> Result<String> {
        let name = versioned_name(&self.name)?;
        definitions(self.backend.as_ref())?
            .read(&name)
            .await?
            .ok_or_else(|| environment::missing(&name))
    }

    /// Its secrets are encrypted with `secrets_provider`, a key service's URL, or else with the
    /// passphrase.
    pub async fn create(&self, yaml: &str, secrets_provider: Option<&str>) -> Result<()> {
        let name = full_name(&self.name)?;
        if definitions(self.backend.as_ref())?.read(&name).await?.is_some() {
            return Err(Error::other(format!("the environment {name} exists already")));
        }
        let mut definition = Definition::parse(&name, yaml)?;
        if let Some(url) = secrets_provider {
            if definition.provider().is_some() {
                return Err(Error::other(
                    "the definition names a key of its own under `encryption`",
                ));
            }
            definition = definition.encrypt(self.keyring.create(url).await?.as_ref()).await?;
        }
        self.store(None, definition).await
    }

    /// Fails if the definition is no longer `previous`. The key stays, unless `yaml` names another.
    pub async fn replace(&self, previous: &str, yaml: &str) -> Result<()> {
        let mut definition = Definition::parse(&self.name, yaml)?;
        let old_key = Definition::parse(&self.name, previous).ok().and_then(|old| old.provider());
        if definition.provider().is_none()
            && let Some(key) = old_key
        {
            definition = definition.encrypt(self.keyring.cipher(&key)?.as_ref()).await?;
        }
        self.store(Some(previous), definition).await
    }

    /// `path` starts under `values`, unless it starts with `imports`. `{"fn::secret": text}` is
    /// stored encrypted.
    pub async fn set(&self, path: &PropertyPath, value: &Json) -> Result<()> {
        self.edit(|definition| definition.set(&path.0, value)).await
    }

    pub async fn unset(&self, path: &PropertyPath) -> Result<()> {
        self.edit(|definition| definition.remove(&path.0)).await
    }

    /// Starts again for as long as someone else's edit gets in first.
    async fn edit(&self, change: impl Fn(&Definition) -> Result<Definition>) -> Result<()> {
        let mut previous = self.definition().await?;
        loop {
            let changed = change(&Definition::parse(&self.name, &previous)?)?;
            let Err(error) = self.store(Some(&previous), changed).await else { return Ok(()) };
            match self.definition().await {
                Ok(latest) if latest != previous => previous = latest,
                _ => return Err(error),
            }
        }
    }

    pub async fn remove(&self) -> Result<()> {
        check_writable(self.read_only)?;
        self.definition().await?;
        let name = full_name(&self.name)?;
        let definitions = definitions(self.backend.as_ref())?;
        match definitions.remove(&name).await {
            // Only the answer got lost.
            Err(_) if definitions.read(&name).await == Ok(None) => Ok(()),
            removed => removed.map_err(Error::with_nothing_changed),
        }
    }

    /// Oldest first.
    pub async fn revisions(&self) -> Result<Vec<EnvironmentRevision>> {
        let name = self.unversioned()?;
        let revisions = definitions(self.backend.as_ref())?.revisions(&name).await?;
        if revisions.is_empty() { Err(environment::missing(&name)) } else { Ok(revisions) }
    }

    /// The one that the name gives, or else the latest.
    pub async fn revision(&self) -> Result<EnvironmentRevision> {
        let name = versioned_name(&self.name)?;
        let (name, version) = name.split_once('@').unwrap_or((&name, "latest"));
        let is_meant = |it: &EnvironmentRevision| {
            it.number.to_string() == version || it.tags.iter().any(|tag| tag == version)
        };
        let found = self.revisions().await?.into_iter().find(is_meant);
        found
            .ok_or_else(|| Error::other(format!("the environment {name} has no version {version}")))
    }

    /// Makes the text of this revision the latest.
    pub async fn roll_back(&self) -> Result<()> {
        let latest = Self { name: self.unversioned()?, ..self.clone() };
        latest.replace(&latest.definition().await?, &self.definition().await?).await
    }

    /// Gives this revision a tag, which any other then loses.
    pub async fn tag(&self, tag: &str) -> Result<()> {
        check_writable(self.read_only)?;
        let number = self.revision().await?.number;
        definitions(self.backend.as_ref())?.tag(&self.unversioned()?, tag, Some(number)).await
    }

    pub async fn untag(&self, tag: &str) -> Result<()> {
        check_writable(self.read_only)?;
        let name = self.unversioned()?;
        Self { name: format!("{name}@{tag}"), ..self.clone() }.revision().await?;
        definitions(self.backend.as_ref())?.tag(&name, tag, None).await
    }

    /// Drops the text of this revision for good. What imports it then fails.
    pub async fn retract(&self, reason: &str) -> Result<()> {
        check_writable(self.read_only)?;
        let revision = self.revision().await?;
        if let Some(tag) = revision.tags.first() {
            return Err(Error::other(format!("revision {} is tagged {tag}", revision.number))
                .with_hint("store a newer one, or move the tag, first"));
        }
        let definitions = definitions(self.backend.as_ref())?;
        definitions.retract(&self.unversioned()?, revision.number, reason).await
    }

    fn unversioned(&self) -> Result<String> {
        full_name(self.name.split(['@', ':']).next().unwrap_or_default())
    }

    /// Nothing is stored that does not evaluate, or that has a secret in plain text.
    async fn store(&self, previous: Option<&str>, mut definition: Definition) -> Result<()> {
        check_writable(self.read_only)?;
        let name = full_name(&self.name)?;
        let definitions = definitions(self.backend.as_ref())?;
        environment::check(
            self.backend.as_ref(),
            definitions.clone(),
            &self.keyring,
            &name,
            &definition,
        )
        .await?;
        if definition.has_plaintext_secrets() {
            let cipher = match definition.provider() {
                Some(key) => self.keyring.cipher(&key)?,
                None => self.keyring.create("passphrase").await?,
            };
            definition = definition.encrypt(cipher.as_ref()).await?;
        }
        definitions.write(&name, previous, definition.text()).await
    }
}

/// A secret reads `[secret]` unless it was evaluated with [`Access::decrypt`], and what was not
/// opened reads `[unknown]`.
impl EnvironmentValues {
    /// The empty path gives everything.
    pub fn json(&self, path: &PropertyPath) -> Result<Json> {
        Ok(self.item(path)?.to_json(self.reveal))
    }

    pub fn text(&self, path: &PropertyPath) -> Result<String> {
        self.item(path)?.to_text(self.reveal)
    }

    /// `environmentVariables`, and `files` with a placeholder for each path.
    pub fn variables(&self) -> Result<BTreeMap<String, String>> {
        self.opened.describe_variables(self.reveal)
    }

    /// With their secrets marked. What is at a path other than the empty one is under that key.
    pub fn properties(&self, path: &PropertyPath) -> PropertyMap {
        match self.opened.0.get(&path.0).map(Item::to_value) {
            Some(Value::Object(all)) if path.0.is_empty() => all,
            found => found.map(|value| (path.to_string(), value)).into_iter().collect(),
        }
    }

    fn item(&self, path: &PropertyPath) -> Result<&Item> {
        self.opened.0.get(&path.0).ok_or_else(|| Error::other(format!("there is no value {path}")))
    }
}
