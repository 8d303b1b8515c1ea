//! Creates a stack and its stack file, in the order that its key allows.

use std::sync::Arc;

use super::config::{ConfigReader, ConfigWriter};
use super::keys::Keys;
use super::store::StackStore;
use super::tags;
use crate::automation::workspace::config_override::ConfigOverride;
use crate::model::{Error, ErrorKind, Manifest, Result, Snapshot};
use crate::project::check_replaceable;
use crate::secrets::Cipher;
use crate::store::{how_to_restore, reference_to};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewStack {
    /// `passphrase`, or the URL of a key service.
    pub secrets_provider: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Creation<'a> {
    pub store: StackStore<'a>,
    pub keys: Keys<'a>,
    pub config: ConfigWriter<'a>,
    /// Of the stack whose config is copied.
    pub config_source: Option<Keys<'a>>,
    pub config_override: &'a ConfigOverride,
}

impl Creation<'_> {
    pub async fn run(self, options: NewStack) -> Result<()> {
        self.store.refuse_if_unfinished().await?;
        let cipher = self.first_key(options.secrets_provider).await?;
        if cipher.provider().kind == "service" {
            self.create_before_file(cipher.as_ref()).await?;
        } else {
            // A stack file without its stack is what any fresh checkout has, and keeps its key.
            self.write_file(cipher.as_ref()).await.map_err(not_created)?;
            self.create(cipher.as_ref()).await?;
        }
        tags::apply_first_tags(ConfigReader { file: self.config.file, keys: self.keys }).await;
        Ok(())
    }

    async fn first_key(self, provider: Option<String>) -> Result<Arc<dyn Cipher>> {
        let wanted = provider.filter(|name| name != "default");
        let Some(declared) = self.keys.declared()? else {
            return self.keys.create(wanted.as_deref()).await;
        };
        let url = declared.state["url"].as_str().unwrap_or(&declared.kind);
        if wanted.as_ref().is_some_and(|wanted| wanted != url) {
            let path = self.config.file.path()?;
            return Err(Error::other(format!("{} names another key", path.display()))
                .with_hint("create the stack as it is, then change its secrets provider"));
        }
        self.keys.keyring.cipher(&declared)
    }

    async fn write_file(self, cipher: &dyn Cipher) -> Result<()> {
        // A new key would take the place of the one that comes back with the stack.
        if self.store.backend.has_unsaved_run(self.store.identity).await? {
            let message = "the stack is currently locked by an interrupted run";
            let hint = how_to_restore(&reference_to(self.store.identity));
            return Err(Error::new(ErrorKind::Locked, message).with_hint(hint));
        }
        let Some(source) = self.config_source else {
            return self.keys.declare(cipher.provider()).await.map(drop);
        };
        let copy = self.config.read_copy(source, None).await?;
        self.keys.declare(cipher.provider()).await?;
        self.config.write_copy(copy).await
    }

    /// Pulumi Cloud encrypts only for a stack that it has.
    async fn create_before_file(self, cipher: &dyn Cipher) -> Result<()> {
        let Some(source) = self.config_source else { return self.create(cipher).await };
        let copy = self.config.read_copy(source, None).await.map_err(not_created)?;
        check_replaceable(&self.config.file.path()?).map_err(not_created)?;
        self.create(cipher).await?;
        self.config.write_copy(copy).await.map_err(|error| {
            let from = reference_to(source.store.identity);
            let to = reference_to(self.store.identity);
            let message = format!("the stack is created, and has no config yet: {error}");
            Error::new(ErrorKind::Unfinished, message)
                .with_hint(format!("`plumb config cp --stack {from} --dest {to}` copies it"))
        })
    }

    async fn create(self, cipher: &dyn Cipher) -> Result<()> {
        let store = self.store;
        let state = Snapshot {
            manifest: Manifest::at(jiff::Timestamp::now()),
            secrets_providers: Some(cipher.provider()),
            ..Snapshot::default()
        };
        self.config_override.claim(store.identity);
        let Err(error) = store.backend.create(store.identity, Some(&state)).await else {
            return Ok(());
        };
        match store.state().await {
            Ok(stored) if stored.manifest == state.manifest => {
                Err(error.after_applying(format_args!("the stack {} is created", store.name())))
            }
            _ if error.kind() == ErrorKind::StackExists => Err(error),
            _ => Err(not_created(error)),
        }
    }
}

fn not_created(error: Error) -> Error {
    error.during("the stack was not created")
}
